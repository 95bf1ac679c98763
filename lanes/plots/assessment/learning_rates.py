"""How each activation's validation loss depends on the learning rate, over the suite."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.legend import RowLegend
from lanes.plots.base.variables import labels

_WORST = 1e6  # a diverged run counts as this


class Plot:
    """A line is the geometric mean over tasks of the median over seeds, at the rates that all have tried."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 340) -> None:
        texts = "Loss against learning rate", "learning rate", "validation loss ÷ the task's best"
        self.figure = style.figure(*texts, width=width, height=height, aspect=2.2, log="xy")
        self.lines = style.source("xs", "ys", "colour", "width", "name")
        lines = self.figure.multi_line(source=self.lines, line_color="colour", line_width="width")
        style.hover(self.figure, [lines], [("activation", "@name")])
        self._legend = RowLegend(self.figure, lines, side="right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        loss = data["validation_loss"].isel(task=~data["own"].values).dropna("lr").median("seed")
        behind = (loss / loss.min(["activation", "lr"])).clip(max=_WORST)
        names, rates, means = (
            labels(data, "activation"),
            loss["lr"].values,
            np.exp(np.log(behind.values).mean(0)),
        )
        self.lines.data = {
            "xs": [rates] * len(names),
            "ys": list(means),
            "colour": list(map(style.lane_colour, names)),
            "width": [3.5] + [1.5] * (len(names) - 1),
            "name": names,
        }
        self._legend.show(names)
        style.set_range(self.figure.x_range, style.log_limits(rates))
        style.set_range(self.figure.y_range, style.log_limits(means))
