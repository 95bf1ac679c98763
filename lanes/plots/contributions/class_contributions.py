"""How far each lane lifts the right class's logit, class by class."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.matrix import Matrix
from lanes.plots.base.variables import labels, values
from lanes.plots.contributions.contributions import footnote


class Plot(Matrix):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 240) -> None:
        titles = "Lift of the right class's logit", "class", "lane"
        super().__init__(titles, style.ColourScale("diverging"), width=width, height=height, aspect=2.4)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        classes = labels(data, "class")
        rows = [*labels(data, "lane"), *(f"{name}*" for name in values(data, "earlier_lane"))]
        lifts = np.append(values(data, "by_class"), values(data, "effect_by_class")).reshape(len(rows), -1)
        texts = [f"{lift:.1f}" if abs(lift) < 100 else f"{lift:.0e}" for lift in lifts.ravel()]
        self.draw(rows, classes, self.scale.fit(lifts), texts)
        self.figure.xaxis.axis_label = "class" + footnote(data)
