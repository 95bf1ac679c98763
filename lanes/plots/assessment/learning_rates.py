"""How each activation's validation loss depends on the learning rate, over the suite."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.plots.base.legend import RowLegend
from lanes.plots.base.variables import labels

_WORST = 1e6  # a diverged run counts as this


class Plot(Chart):
    """A line is the geometric mean over tasks of the median over seeds, at the rates that all have tried."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 340) -> None:
        texts = "Loss against learning rate", "learning rate", "validation loss ÷ the task's best"
        super().__init__(width, height, *texts, aspect=2.2, log="xy")
        tips = [("activation", "@name")]
        self.lines = self.layer("multi_line", line_color="colour", line_width="width", tips=tips)
        self._legend = RowLegend(self.figure, self.figure.renderers[-1], side="right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        loss = data["validation_loss"].isel(task=~data["own"].values).dropna("lr").median("seed")
        behind = (loss / loss.min(["activation", "lr"])).clip(max=_WORST)
        names, rates = labels(data, "activation"), loss["lr"].values
        means = np.exp(np.log(behind.values).mean(0))
        self.lines.data = {
            "xs": [rates] * len(names),
            "ys": list(means),
            "colour": list(map(style.lane_colour, names)),
            "width": [3.5] + [1.5] * (len(names) - 1),
            "name": names,
        }
        self._legend.show(names)
        self.view(style.log_limits(rates), style.log_limits(means))
