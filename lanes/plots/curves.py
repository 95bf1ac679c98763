"""Validation loss by epoch for every run, with one run picked out together with its training loss."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, Range1d
from bokeh.models.annotations import Legend, Span

from lanes.plots import style

MOST_POINTS = 400
_PICKED, _OTHERS, _TRAINING = "#1D3A57", "#9FB0C1", "#E69F00"


class Plot:
    """Of `Result.runs`. `attrs["run"]` picks a run other than the best, and `attrs["epoch"]` is marked."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        ranges: dict[str, Any] = {
            "x_range": Range1d(),
            "y_range": Range1d(start=0.1, end=1),
            "y_axis_type": "log",
        }
        self.figure = style.figure("", "epoch", "loss", width=width, height=height, **ranges)
        self.figure.toolbar.active_drag = None
        self.figure.xaxis.ticker.min_interval = 1
        # One line with gaps draws, and travels to the browser, much faster than a line for each run.
        self.all_runs = ColumnDataSource({"epoch": [], "loss": []})
        self.picked = ColumnDataSource({"epoch": [], "validation": [], "training": []}, name="picked run")
        others = self.figure.line("epoch", "loss", source=self.all_runs, color=_OTHERS, alpha=0.6)
        training = self.figure.line("epoch", "training", source=self.picked, color=_TRAINING, line_width=1.5)
        validation = self.figure.line("epoch", "validation", source=self.picked, color=_PICKED, line_width=2)
        self._mark = Span(dimension="height", line_color=style.MUTED, line_dash="dotted", visible=False)
        entries = [("validation", [validation]), ("training", [training]), ("other runs", [others])]
        self.figure.add_layout(self._mark)
        self.figure.add_layout(Legend(items=entries, orientation="horizontal", border_line_color=None))
        style.tidy_legend(self.figure)
        self.figure.legend.spacing = 8
        self._notice = style.notice(self.figure)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        variables = data.variables
        count = data.sizes["epoch"]
        kept = np.unique(np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int))
        self._epochs = variables["epoch"].values[kept].astype(np.float32)
        self._losses, training = (
            style.positive(np.atleast_2d(variables[name].values)[:, kept], 1e-30)
            for name in ("validation_curve", "train_curve")
        )
        best = np.nan_to_num(variables["validation_loss"].values, nan=np.inf).argmin()
        run = int(data.attrs.get("run", best))
        self.all_runs.data = {
            "epoch": np.tile(np.append(self._epochs, np.float32("nan")), len(self._losses)),
            "loss": np.pad(self._losses, ((0, 0), (0, 1)), constant_values=np.nan).ravel(),
        }
        self.picked.data = {"epoch": self._epochs, "validation": self._losses[run], "training": training[run]}

        # The axes move in steps, so that they hold still for most frames of a live training.
        last = max(float(self._epochs[-1]), 1)
        step = 10 ** np.floor(np.log10(last)) / 2 if last > 10 else 5
        low, high = style.log_limits([*self._losses, training[run]], pad=0.02, decades=60)
        low, high = np.floor(np.log10(low) * 2) / 2, np.ceil(np.log10(high) * 2) / 2
        style.set_range(self.figure.x_range, (0, np.ceil(last / step) * step))
        style.set_range(self.figure.y_range, (10**low, 10 ** (high + 0.06 * (high - low))))
        self.figure.yaxis.axis_label = data.attrs.get("loss", "loss")
        self._mark.update(location=data.attrs.get("epoch", 0), visible="epoch" in data.attrs)
        diverged = int(np.sum(variables["status"].values == "diverged"))
        self._notice.text = f"{diverged} of {len(self._losses)} diverged: lower the learning rate" * bool(
            diverged
        )

    def nearest_run(self, epoch: float, loss: float) -> int | None:
        """The run whose curve passes closest to a point, above or below it."""
        if not loss or loss <= 0:
            return None
        gaps = np.abs(np.log(self._losses[:, np.abs(self._epochs - epoch).argmin()] / loss))
        return None if np.isnan(gaps).all() else int(np.nanargmin(gaps))
