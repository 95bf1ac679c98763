"""How far each lane lifts the right class's logit, class by class."""

import numpy as np
import xarray as xr

from lanes.plots import style
from lanes.plots.contributions import footnote
from lanes.plots.input_plane import values
from lanes.plots.matrix import Matrix


class Plot(Matrix):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 240) -> None:
        labels = "Lift of the right class's logit", "class", "lane"
        super().__init__(labels, style.ColourScale("diverging"), width, height, aspect=2.4)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        classes = [str(name) for name in values(data, "class")]
        rows = [*map(str, values(data, "lane")), *(f"{name}*" for name in values(data, "earlier_lane"))]
        lifts = np.vstack(
            [values(data, name).reshape(-1, len(classes)) for name in ("by_class", "effect_by_class")]
        )
        texts = [f"{lift:.1f}" if abs(lift) < 100 else f"{lift:.0e}" for lift in lifts.ravel()]
        self.draw(rows, classes, lifts, np.ones(lifts.shape, bool), texts)
        self.figure.xaxis.axis_label = "class" + footnote(data)
