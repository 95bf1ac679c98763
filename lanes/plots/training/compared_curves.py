"""A few runs' validation curves, each in a colour of its own."""

import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart


class Plot(Chart):
    """This draws `validation_curve` (run, epoch).

    `run` names the curves; `attrs["colours"]` may colour them.
    """

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 300) -> None:
        super().__init__(width, height, "", "epoch", "validation loss", log="y")
        self.lines = self.layer(
            "multi_line", "epoch", "loss", color="colour", line_width=1.5, legend="top_right"
        )
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        epochs, losses = data["epoch"].values, style.positive(data["validation_curve"].values)
        self.lines.data = {
            "epoch": [epochs.astype(float)] * len(losses),
            "loss": list(losses),
            "colour": data.attrs.get("colours") or list(map(style.category_colour, range(len(losses)))),
        }
        self.legend.show([str(name) for name in data["run"].values])
        self.view((0, max(epochs[-1], 1) * 1.16), style.log_limits(losses))  # with room for the legend
