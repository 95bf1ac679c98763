"""A lane's whole contribution as a bar, beside that of its average unit as a diamond."""

import numpy as np
import xarray as xr

from lanes.plots import style


class Plot:
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 260) -> None:
        title = "Lane (bar), varying part (|), unit (◆)"
        self.figure = style.figure(title, "|contribution|", width=width, height=height, tools="save", log="x")
        self.figure.ygrid.visible = False
        self.bars = source = style.source("row", "floor", "whole", "varying", "unit", "colour", "lane")
        bars = self.figure.hbar("row", 0.8, "whole", "floor", source=source, color="colour", fill_alpha=0.5)
        marks = {"source": source, "size": 11, "color": style.INK}
        self.figure.scatter("varying", "row", marker="dash", angle=np.pi / 2, line_width=2, **marks)
        self.figure.scatter("unit", "row", marker="diamond", line_color="white", **marks)
        tooltips = [("lane", "@lane"), ("whole", "@whole"), ("varying", "@varying"), ("one unit", "@unit")]
        style.hover(self.figure, [bars], tooltips)
        self._notice = style.notice(self.figure)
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
        style.set_range(self.figure.x_range, (low, high))
        style.set_range(self.figure.y_range, (rows[-1] - 0.6, 0.6))
        style.set_ticks(
            self.figure.yaxis[0], {row: style.plain(n, 18) for row, n in zip(rows, names, strict=True)}
        )
        self._notice.text = (
            "" if np.isfinite(figures["whole"]).any() else "No lane contributes a finite amount."
        )
