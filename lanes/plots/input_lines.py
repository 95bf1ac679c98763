"""Named curves over one input, with the target or the samples behind them."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from lanes.plots import style
from lanes.plots.input_plane import InputPlane, values
from lanes.plots.key import Key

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
        self.samples = style.source("x", "y", "colour")
        self.lines = style.source("x", *Line._fields)
        self._dots = self.figure.scatter(
            "x", "y", source=self.samples, color="colour", alpha=0.7, line_color=None
        )
        lines = self.figure.multi_line(
            "x", "y", source=self.lines, line_color="colour", line_width="width", line_dash="dash"
        )
        style.hover(self.figure, [lines], "@name: $snap_y")
        self._key = Key(self.figure, lines)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        raise NotImplementedError

    def draw(self, data: xr.Dataset, lines: list[Line], y_label: str) -> None:
        """A classifier's samples go along the bottom, a row for each class."""
        if "target" in data:
            lines = [Line("target", values(data, "target"), PALE, 5), *lines]
        lines = [line._replace(y=style.finite(line.y)) for line in lines]
        columns = style.by_column(lines, *Line._fields)
        self.lines.data = {"x": [values(data, "x")] * len(lines), **columns}
        self._key.show(columns["name"])
        self.figure.yaxis.axis_label = style.plain(y_label, 30)

        x, y = values(data, "sample_x"), values(data, "sample_target")
        if "class" in data.dims:
            low, high = style.limits(columns["y"])
            colours = [style.category_colour(label) for label in y]
            y = low - (high - low) * 0.1 * y / data.sizes["class"]
        else:
            colours = [PALE if "target" in data else style.category_colour(0)] * len(x)
        self._dots.glyph.size = style.dot_size(len(x))
        self.samples.data = {"x": x, "y": style.finite(y), "colour": colours}
        style.set_range(self.figure.y_range, style.limits(np.concatenate([*columns["y"], y])))
