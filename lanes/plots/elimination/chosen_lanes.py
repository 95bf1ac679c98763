"""How many runs Lane-Loss led to each lane."""

import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.bars import Bars


class Plot(Bars):
    title = "Lanes chosen"

    def update(self, data: xr.Dataset) -> None:
        self.figure.xaxis.ticker.min_interval = 1
        names, counts = data["lane"].values.tolist(), data["chosen"].values
        texts = [f"{count} of {data.attrs['runs']}" for count in counts]
        self.draw(names, counts, texts, [style.lane_colour(name) for name in names], "runs")
