"""Validation loss by epoch for every run, with one run picked out together with its training loss."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models.annotations import Span

from lanes.plots.base import style
from lanes.plots.base.chart import Chart

MOST_POINTS = 400
MOST_LINES = 50
_PICKED, _OTHERS, _TRAINING = "#1D3A57", "#9FB0C1", "#E69F00"


class Plot(Chart):
    """This draws `Result.runs`.

    `attrs["run"]` picks a run other than the best, and `attrs["epoch"]` is marked.

    Of more than 50 runs the first 20 get a line, over a band that holds nine in ten of those still training.
    """

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        super().__init__(width, height, "", "epoch", "loss", log="y")
        self.figure.toolbar.active_drag = None
        self.figure.xaxis.ticker.min_interval = 1
        self.band = self.layer("varea", "epoch", "low", "high", color=_OTHERS, alpha=0.3, legend_label="90 %")
        # One line with gaps draws, and travels to the browser, much faster than a line for each run.
        line = partial(self.layer, "line", "epoch")
        self.all_runs = line("loss", color=_OTHERS, alpha=0.6, legend_label="other runs")
        self.picked = line("training", color=_TRAINING, line_width=1.5, legend_label="training")
        line("validation", source=self.picked, color=_PICKED, line_width=2, legend_label="validation")
        self.picked.name = "picked run"
        self._epoch = self.add(Span(dimension="height", line_color=style.MUTED, line_dash="dotted"))
        style.tidy_legend(self.figure)
        (key,) = self.figure.legend
        key.update(items=key.items[::-1], orientation="horizontal", border_line_color=None, spacing=8)
        self._band_entry = key.items[-1]
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        variables, kept, run = data.variables, thinned(np.arange(data.sizes["epoch"])), picked_run(data)
        self._epochs = variables["epoch"].values[kept].astype(np.float32)
        losses = style.positive(np.atleast_2d(variables["validation_curve"].values)[:, kept], 1e-30)
        training = style.positive(np.atleast_2d(variables["train_curve"].values)[run, kept], 1e-30)
        self._band_entry.visible = many = len(losses) > MOST_LINES
        self._losses = losses[:20] if many else losses
        self.all_runs.data = {
            "epoch": np.tile(np.append(self._epochs, np.float32("nan")), len(self._losses)),
            "loss": np.pad(self._losses, ((0, 0), (0, 1)), constant_values=np.nan).ravel(),
        }
        self.picked.data = {"epoch": self._epochs, "validation": losses[run], "training": training}
        band = _band(self._epochs, losses if many else losses[:0])
        if many or len(self.band.data.get("epoch", [0])):  # an empty band is sent only once
            self.band.data = band

        # The axes move in steps, so that they hold still for most frames of a live training.
        drawn = self._losses.ravel(), losses[run], training, band["low"], band["high"]
        last = max(float(self._epochs[-1]), 1)
        step = 10 ** np.floor(np.log10(last)) / 2 if last > 10 else 5
        low, high = style.log_limits(np.concatenate(drawn), pad=0.02, decades=60)
        low, high = np.floor(np.log10(low) * 2) / 2, np.ceil(np.log10(high) * 2) / 2
        self.view((0, np.ceil(last / step) * step), (10**low, 10 ** (high + 0.06 * (high - low))))
        self.figure.yaxis.axis_label = data.attrs.get("loss", "loss")
        self._epoch.update(location=data.attrs.get("epoch", 0), visible="epoch" in data.attrs)
        diverged = int(np.sum(variables["status"].values == "diverged"))
        self.notice.text = f"{diverged} of {len(losses)} diverged: lower the learning rate" * bool(diverged)

    def nearest_run(self, epoch: float, loss: float) -> int | None:
        """Return the run whose curve passes closest to a point, above or below it."""
        if not loss or loss <= 0:
            return None
        gaps = np.abs(np.log(self._losses[:, np.abs(self._epochs - epoch).argmin()] / loss))
        return None if np.isnan(gaps).all() else int(np.nanargmin(gaps))


def picked_run(runs: xr.Dataset) -> int:
    """Return `attrs["run"]`, or else the run with the lowest validation loss."""
    losses = np.nan_to_num(runs.variables["validation_loss"].values, nan=np.inf)
    return int(runs.attrs.get("run", losses.argmin()))


def thinned(epochs: np.ndarray) -> np.ndarray:
    """Return at most `MOST_POINTS` of them, evenly spread, with the first and the last."""
    return epochs[np.linspace(0, len(epochs) - 1, min(len(epochs), MOST_POINTS)).round().astype(int)]


def _band(epochs: np.ndarray, losses: np.ndarray) -> dict[str, Any]:
    """Return the 5th and 95th percentile at each epoch. One sort is many times quicker than `nanquantile`."""
    counts = np.count_nonzero(~np.isnan(losses), axis=0)
    ordered, (known,) = np.sort(losses, axis=0), np.nonzero(counts)
    outside = counts[known] // 20
    low, high = ordered[[outside, counts[known] - 1 - outside], known]
    return {"epoch": epochs[known], "low": low, "high": high}
