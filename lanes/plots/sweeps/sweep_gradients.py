"""Each lane's activation gradient across the widths of a sweep (Fig. 5.10 of Brändle 2023)."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.sweeps.comparison.leaderboard import leaderboard
from lanes.utils.errors import choose


class Plot(Chart):
    """Bars are medians over seeds, and whiskers quartiles.

    `data` is a sweep's results. `data_set` is by default its first, and `model` the one with the most lanes.
    """

    def __init__(
        self,
        data: xr.Dataset,
        *,
        data_set: str | None = None,
        model: str | None = None,
        width: int | None = None,
        height: int | None = 320,
    ) -> None:
        self._data_set, self._model = data_set, model
        super().__init__(width, height, " ", "width", "mean |∂L/∂a|", log="y", tools="save")
        self.figure.xgrid.visible = False
        tips, sides = [("lane", "@lane"), ("median", "@text")], ("x", "thickness", "median", "floor")
        self.bars = self.layer(
            "vbar", *sides, color="colour", line_color="white", tips=tips, legend="top_right"
        )
        self.layer("segment", "x", "low", "x", "high", source=self.bars, color=style.INK)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        table = self._chosen(leaderboard(data)).sortby("width")
        row, lane = np.nonzero(table["lane_name"].values != "")
        lanes, names = lane.max(initial=0) + 1, table["lane_name"].values[row, lane].tolist()
        low, median, high = (
            style.positive(table[f"gradient_{name}"].values[row, lane])
            for name in ("lower_quartile", "median", "upper_quartile")
        )
        floor, top = style.log_limits([low, median, high], pad=0.2)
        self.bars.data = {
            "x": row + 0.8 * ((lane + 0.5) / lanes - 0.5),
            "thickness": np.full(len(row), 0.8 / lanes),
            "floor": np.full(len(row), floor),
            "median": median,
            "low": low,
            "high": high,
            "colour": [style.lane_colour(name) for name in names],
            "lane": names,
            "text": [style.number(value) for value in median],
        }
        self.view((-0.6, max(table.sizes["row"], 1) - 0.4), (floor, top))
        style.set_ticks(self.figure.xaxis[0], dict(enumerate(map(str, table["width"].values))))
        title = f"{table['name'].values[0]} on {table['data'].values[0]}" if len(row) else "No finished runs"
        self.figure.title.text = style.plain(title, 90)
        self.legend.show(names[:lanes])

    def _chosen(self, table: xr.Dataset) -> xr.Dataset:
        if not table.sizes["row"]:
            return table
        sets = table["data"].values
        table = table.isel(row=sets == choose("data set", self._data_set or sets[0], sets.tolist()))
        names, lanes = table["name"].values, (table["lane_name"].values != "").sum(1)
        return table.isel(row=names == choose("model", self._model or names[lanes.argmax()], names.tolist()))
