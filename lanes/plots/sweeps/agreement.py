"""Our mean test loss against the published one, a point for each row of a table."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart


class Plot(Chart):
    """`data` has `data`, `model`, `width`, `paper` and `mean` along one dimension."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 480) -> None:
        labels = "The band is a factor 10 either way", "the thesis's mean test loss", "our mean test loss"
        super().__init__(width, height, *labels, log="xy")
        self._band = self.layer("varea", "x", "low", "high", color=style.GRID, alpha=0.7)
        self.layer("line", "x", "x", source=self._band, color=style.MUTED)
        tips = [("row", "@data, @model, width @width"), ("thesis, ours", "@paper, @mean")]
        self._points = self.layer("scatter", color="colour", size=6, alpha=0.8, tips=tips, legend="top_left")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        rows = data[["data", "model", "width", "paper", "mean"]].to_dataframe()
        numbers, names = rows["data"].factorize()
        x, y = style.positive(rows["paper"]), style.positive(rows["mean"])
        colours = [style.category_colour(number) for number in numbers]
        self._points.data = rows.assign(x=x, y=y, colour=colours).to_dict("list")
        ends = np.array(style.log_limits([x, y]))
        self._band.data = {"x": ends, "low": ends / 10, "high": ends * 10}
        self.view((ends[0], ends[1]), (ends[0], ends[1]))
        self.legend.show(list(names), np.unique(numbers, return_index=True)[1].tolist())
