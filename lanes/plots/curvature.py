"""The top Hessian eigenvalue of each lane and of the whole model, on a log axis."""

import numpy as np
import xarray as xr

from lanes.plots import style
from lanes.plots.bars import Bars
from lanes.plots.input_plane import values


class Plot(Bars):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 240) -> None:
        super().__init__("Sharpness by lane", log=True, width=width, height=height)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        lanes = [str(name) for name in values(data, "lane")]
        tops = np.append(values(data, "overall"), values(data, "eigenvalue"))
        colours = [style.MUTED, *map(style.lane_colour, lanes)]
        texts = [style.number(top) for top in tops]
        off = str(data.attrs.get("off", "")).split(", ")
        names = [f"{name} (off)" if name in off else name for name in lanes]
        self.draw(["all weights", *names], tops, texts, colours, "top Hessian eigenvalue")
