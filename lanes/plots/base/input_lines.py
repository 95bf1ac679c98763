"""Named curves over one input, with the target or the samples behind them."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.input_plane import InputPlane
from lanes.plots.base.variables import values

PALE = "#BBBBBB"


class Line(NamedTuple):
    name: str
    y: np.ndarray
    colour: str
    width: float = 2
    dash: str = "solid"


class InputLines(InputPlane):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        super().__init__(width, height, aspect=2)
        self.samples = self.layer("scatter", color="colour", alpha=0.7, line_color=None)
        look: dict[str, Any] = {"line_color": "colour", "line_width": "width", "line_dash": "dash"}
        self.lines = self.layer("multi_line", "x", "y", tips="@name: $snap_y", legend="top_left", **look)
        self.update(data)

    def draw(self, data: xr.Dataset, lines: list[Line], y_label: str) -> None:
        """A classifier's samples go along the bottom, a row for each class."""
        if "target" in data:
            lines = [Line("target", values(data, "target"), PALE, 5), *lines]
        lines = [line._replace(y=style.finite(line.y)) for line in lines]
        columns = style.by_column(lines, *Line._fields)
        self.lines.data = {"x": [values(data, "x")] * len(lines), **columns}
        self.legend.show(columns["name"])
        self.figure.yaxis.axis_label = style.plain(y_label, 30)

        x, y = values(data, "sample_x"), values(data, "sample_target")
        if "class" in data.dims:
            low, high = style.limits(columns["y"])
            colours = [style.category_colour(label) for label in y]
            y = low - (high - low) * 0.1 * y / data.sizes["class"]
        else:
            colours = [PALE if "target" in data else style.category_colour(0)] * len(x)
        self.renderer(self.samples).glyph.size = style.dot_size(len(x))
        self.samples.data = {"x": x, "y": style.finite(y), "colour": colours}
        style.set_range(self.figure.y_range, style.limits(np.concatenate([*columns["y"], y])))
