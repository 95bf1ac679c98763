"""Our mean test loss against the published one, a point for each row of a table."""

import numpy as np
import xarray as xr

from lanes.plots import style
from lanes.plots.key import Key


class Plot:
    """`data` has `data`, `model`, `width`, `paper` and `mean` along one dimension."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 480) -> None:
        title, labels = (
            "The band is a factor 10 either way",
            ("the thesis's mean test loss", "our mean test loss"),
        )
        self.figure = style.figure(title, *labels, width=width, height=height, log="xy")
        self._band = style.source("x", "low", "high")
        self._points = style.source("x", "y", "colour", "row", "text")
        self.figure.varea("x", "low", "high", source=self._band, color=style.GRID, alpha=0.7)
        self.figure.line("x", "x", source=self._band, color=style.MUTED)
        points = self.figure.scatter("x", "y", source=self._points, color="colour", size=6, alpha=0.8)
        style.hover(self.figure, [points], [("row", "@row"), ("thesis, ours", "@text")])
        self._key = Key(self.figure, points)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        rows = data[["data", "model", "width", "paper", "mean"]].to_dataframe()
        numbers, names = rows["data"].factorize()
        x, y = style.positive(rows["paper"]), style.positive(rows["mean"])
        self._points.data = {
            "x": x,
            "y": y,
            "colour": [style.category_colour(number) for number in numbers],
            "row": [f"{row.data}, {row.model}, width {row.width}" for row in rows.itertuples()],
            "text": [
                f"{style.number(theirs)}, {style.number(ours)}" for theirs, ours in zip(x, y, strict=True)
            ],
        }
        ends = np.array(style.log_limits([x, y]))
        self._band.data = {"x": ends, "low": ends / 10, "high": ends * 10}
        for axis_range in self.figure.x_range, self.figure.y_range:
            style.set_range(axis_range, (ends[0], ends[1]))
        self._key.show(list(names), np.unique(numbers, return_index=True)[1].tolist())
