"""Lane-Loss's share of each lane by epoch, stacked: one band of height 1 for each module."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.plots.base.legend import RowLegend
from lanes.plots.training.curves import picked_run, thinned
from lanes.utils.errors import LanesError

_GAP = 0.08


class Plot(Chart):
    """This draws `Result.runs`. `attrs["run"]` is the run shown, by default the best."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 260) -> None:
        super().__init__(width, height, "", "epoch", "share", tools="save")
        self.figure.grid.visible = False
        self.figure.xaxis.ticker.min_interval = 1
        self.bands = self.layer("patches", color="colour", fill_alpha=0.75, line_color="white")
        self.legend = RowLegend(self.figure, self.renderer(self.bands), side="right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        if "lane_share" not in data or "epoch" not in data["lane_share"].dims:
            raise LanesError("These runs have no lane shares by epoch. Train with `lane_loss=...`.")
        shares = data["lane_share"].values
        shares = shares[picked_run(data)] if shares.ndim == 3 else shares
        known = thinned(np.flatnonzero(np.isfinite(shares).all(1)))
        # The first epoch's mean is drawn from where that epoch began.
        epochs, shares = np.r_[known[:1] - 1, known], shares[np.r_[known[:1], known]]
        names, modules = data["lane"].values.tolist(), data["module"].values
        outlines = []
        for lane, module in enumerate(modules):
            top = 1 - module * (1 + _GAP) - shares[:, :lane][:, modules[:lane] == module].sum(1)
            outlines.append(np.r_[top, (top - shares[:, lane])[::-1]].astype(np.float32))
        self.bands.data = {
            "xs": [np.r_[epochs, epochs[::-1]].astype(np.float32)] * len(names),
            "ys": outlines,
            "colour": [style.lane_colour(name) for name in names],
        }
        labels = [name.rpartition(":")[2] for name in names]
        distinct = list(dict.fromkeys(labels))
        self.legend.show(distinct, [labels.index(label) for label in distinct])
        count = modules.max() + 1
        middles = {0.5 - module * (1 + _GAP): f"module {module + 1}" for module in range(count)}
        style.set_ticks(self.figure.yaxis[0], middles if count > 1 else {0: "0", 0.5: "0.5", 1: "1"})
        self.view((0, epochs.max(initial=1)), ((1 - count) * (1 + _GAP), 1))
        self.notice.text = "" if len(known) else "No epoch has finished."
