"""The top Hessian eigenvalue of each lane and of the whole model, on a log axis."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.bars import Bars
from lanes.plots.base.variables import labels, values


class Plot(Bars):
    title, log = "Sharpness by lane", True

    def update(self, data: xr.Dataset) -> None:
        lanes = labels(data, "lane")
        tops = np.append(values(data, "overall"), values(data, "eigenvalue"))
        colours = [style.MUTED, *map(style.lane_colour, lanes)]
        texts = [style.number(top) for top in tops]
        off = str(data.attrs.get("off", "")).split(", ")
        names = [f"{name} (off)" if name in off else name for name in lanes]
        self.draw(["all weights", *names], tops, texts, colours, "top Hessian eigenvalue")
