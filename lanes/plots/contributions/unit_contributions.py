"""A lane's whole contribution as a bar, beside that of its average unit as a diamond."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart


class Plot(Chart):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 260) -> None:
        title = "Lane (bar), varying part (|), unit (◆)"
        super().__init__(width, height, title, "|contribution|", tools="save", log="x")
        self.figure.ygrid.visible = False
        tips = [("lane", "@lane"), ("whole", "@whole"), ("varying", "@varying"), ("one unit", "@unit")]
        self.bars = self.layer("hbar", "row", 0.8, "whole", "floor", tips=tips, **style.BAR)
        dash = {"marker": "dash", "angle": np.pi / 2, "size": 11, "line_width": 2, "color": style.INK}
        self.figure.scatter("varying", "row", source=self.bars, **dash)
        self.figure.scatter("unit", "row", source=self.bars, **style.DIAMOND)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        names = data["lane"].values.tolist()
        figures = {name: style.positive(data[name].values) for name in ("whole", "varying", "unit")}
        low, high = style.log_limits(list(figures.values()), pad=0.1, decades=8, least=2.2)
        rows = -np.arange(len(names)) - 0.5 * data["module"].values
        self.bars.data = {name: np.maximum(values, low) for name, values in figures.items()} | {
            "row": rows,
            "floor": np.full(len(names), low),
            "colour": [style.lane_colour(name) for name in names],
            "lane": names,
        }
        self.view((low, high), (rows[-1] - 0.6, 0.6))
        style.set_ticks(self.figure.yaxis[0], dict(zip(rows, names, strict=True)), 18)
        self.notice.text = "No lane contributes a finite amount." * bool(np.isnan(figures["whole"]).all())
