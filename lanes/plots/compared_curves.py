"""A few runs' validation curves, each in a colour of its own."""

import xarray as xr

from lanes.plots import style
from lanes.plots.key import Key


class Plot:
    """Of `validation_curve` (run, epoch). `run` names the curves; `attrs["colours"]` may colour them."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 300) -> None:
        self.figure = style.figure("", "epoch", "validation loss", width=width, height=height, log="y")
        self.lines = style.source("epoch", "loss", "colour")
        lines = self.figure.multi_line("epoch", "loss", source=self.lines, color="colour", line_width=1.5)
        self._key = Key(self.figure, lines, "top_right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        epochs, losses = data["epoch"].values, style.positive(data["validation_curve"].values)
        self.lines.data = {
            "epoch": [epochs.astype(float)] * len(losses),
            "loss": list(losses),
            "colour": data.attrs.get("colours") or list(map(style.category_colour, range(len(losses)))),
        }
        self._key.show([str(name) for name in data["run"].values])
        style.set_range(self.figure.x_range, (0, max(epochs[-1], 1) * 1.16))  # room for the key
        style.set_range(self.figure.y_range, style.log_limits(losses))
