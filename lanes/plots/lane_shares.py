"""Lane-Loss's share of each lane by epoch, stacked: one band of height 1 for each module."""

import numpy as np
import xarray as xr

from lanes.errors import LanesError
from lanes.plots import style
from lanes.plots.curves import MOST_POINTS
from lanes.plots.key import Key

_GAP = 0.08


class Plot:
    """Of `Result.runs`. `attrs["run"]` is the run shown, by default the best."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 260) -> None:
        self.figure = style.figure("", "epoch", "share", width=width, height=height, tools="save")
        self.figure.grid.visible = False
        self.figure.xaxis.ticker.min_interval = 1
        self.bands = style.source("xs", "ys", "colour")
        bands = self.figure.patches(
            "xs", "ys", source=self.bands, fill_color="colour", fill_alpha=0.75, line_color="white"
        )
        self._key = Key(self.figure, bands)
        self.figure.add_layout(self._key.legend, "right")
        self._notice = style.notice(self.figure)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        if "lane_share" not in data or "epoch" not in data["lane_share"].dims:
            raise LanesError(
                "These runs have no lane shares by epoch. Give `lanes.train(..., lane_loss=...)`."
            )
        shares = data["lane_share"].values
        if shares.ndim == 3:
            shares = shares[
                int(data.attrs.get("run", data["validation_loss"].fillna(np.inf).values.argmin()))
            ]
        known = np.flatnonzero(np.isfinite(shares).all(1))
        known = known[np.linspace(0, len(known) - 1, min(len(known), MOST_POINTS)).round().astype(int)]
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
        self._key.show(distinct, [labels.index(label) for label in distinct])
        count = modules.max() + 1
        middles = {0.5 - module * (1 + _GAP): f"module {module + 1}" for module in range(count)}
        style.set_ticks(self.figure.yaxis[0], middles if count > 1 else {0: "0", 0.5: "0.5", 1: "1"})
        style.set_range(self.figure.x_range, (0, epochs.max(initial=1)))
        style.set_range(self.figure.y_range, ((1 - count) * (1 + _GAP), 1))
        self._notice.text = "" if len(known) else "No epoch has finished."
