"""Validation loss by epoch for every run, with one run picked out together with its training loss."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models.annotations import Legend, LegendItem, Span

from lanes.plots import style

MOST_POINTS = 400
MOST_LINES = 50
_PICKED, _OTHERS, _TRAINING = "#1D3A57", "#9FB0C1", "#E69F00"


class Plot:
    """Of `Result.runs`. `attrs["run"]` picks a run other than the best, and `attrs["epoch"]` is marked.

    Of more than 50 runs the first 20 get a line, over a band that holds nine in ten of those still training.
    """

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        self.figure = style.figure("", "epoch", "loss", width=width, height=height, log="y")
        self.figure.toolbar.active_drag = None
        self.figure.xaxis.ticker.min_interval = 1
        # One line with gaps draws, and travels to the browser, much faster than a line for each run.
        self.all_runs = style.source("epoch", "loss")
        self.picked = style.source("epoch", "validation", "training", name="picked run")
        self.band = style.source("epoch", "low", "high")
        band = self.figure.varea("epoch", "low", "high", source=self.band, color=_OTHERS, alpha=0.3)
        others = self.figure.line("epoch", "loss", source=self.all_runs, color=_OTHERS, alpha=0.6)
        training = self.figure.line("epoch", "training", source=self.picked, color=_TRAINING, line_width=1.5)
        validation = self.figure.line("epoch", "validation", source=self.picked, color=_PICKED, line_width=2)
        self._mark = Span(dimension="height", line_color=style.MUTED, line_dash="dotted", visible=False)
        entries = [("validation", [validation]), ("training", [training]), ("other runs", [others])]
        self.figure.add_layout(self._mark)
        self._band_entry = LegendItem(label="90 %", renderers=[band])
        items = [*(LegendItem(label=name, renderers=lines) for name, lines in entries), self._band_entry]
        self.figure.add_layout(Legend(items=items, orientation="horizontal", border_line_color=None))
        style.tidy_legend(self.figure)
        self.figure.legend.spacing = 8
        self._notice = style.notice(self.figure)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        variables = data.variables
        count = data.sizes["epoch"]
        kept = np.unique(np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int))
        self._epochs = variables["epoch"].values[kept].astype(np.float32)
        losses = style.positive(np.atleast_2d(variables["validation_curve"].values)[:, kept], 1e-30)
        best = np.nan_to_num(variables["validation_loss"].values, nan=np.inf).argmin()
        run = int(data.attrs.get("run", best))
        training = style.positive(np.atleast_2d(variables["train_curve"].values)[run, kept], 1e-30)
        self._band_entry.visible = many = len(losses) > MOST_LINES
        self._losses = losses[:20] if many else losses
        self.all_runs.data = {
            "epoch": np.tile(np.append(self._epochs, np.float32("nan")), len(self._losses)),
            "loss": np.pad(self._losses, ((0, 0), (0, 1)), constant_values=np.nan).ravel(),
        }
        self.picked.data = {"epoch": self._epochs, "validation": losses[run], "training": training}
        band = _band(self._epochs, losses if many else losses[:0])
        if many or len(self.band.data["epoch"]):
            self.band.data = band

        # The axes move in steps, so that they hold still for most frames of a live training.
        drawn = self._losses.ravel(), losses[run], training, band["low"], band["high"]
        last = max(float(self._epochs[-1]), 1)
        step = 10 ** np.floor(np.log10(last)) / 2 if last > 10 else 5
        low, high = style.log_limits(np.concatenate(drawn), pad=0.02, decades=60)
        low, high = np.floor(np.log10(low) * 2) / 2, np.ceil(np.log10(high) * 2) / 2
        style.set_range(self.figure.x_range, (0, np.ceil(last / step) * step))
        style.set_range(self.figure.y_range, (10**low, 10 ** (high + 0.06 * (high - low))))
        self.figure.yaxis.axis_label = data.attrs.get("loss", "loss")
        self._mark.update(location=data.attrs.get("epoch", 0), visible="epoch" in data.attrs)
        diverged = int(np.sum(variables["status"].values == "diverged"))
        self._notice.text = f"{diverged} of {len(losses)} diverged: lower the learning rate" * bool(diverged)

    def nearest_run(self, epoch: float, loss: float) -> int | None:
        """The run whose curve passes closest to a point, above or below it."""
        if not loss or loss <= 0:
            return None
        gaps = np.abs(np.log(self._losses[:, np.abs(self._epochs - epoch).argmin()] / loss))
        return None if np.isnan(gaps).all() else int(np.nanargmin(gaps))


def _band(epochs: np.ndarray, losses: np.ndarray) -> dict[str, Any]:
    """The 5th and 95th percentile at each epoch. One sort is many times quicker than `nanquantile`."""
    counts = np.count_nonzero(~np.isnan(losses), axis=0)
    ordered, (known,) = np.sort(losses, axis=0), np.nonzero(counts)
    outside = counts[known] // 20
    return {
        "epoch": epochs[known],
        "low": ordered[outside, known],
        "high": ordered[counts[known] - 1 - outside, known],
    }
