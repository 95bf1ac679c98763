"""A matrix as coloured cells with named rows and columns."""

from typing import Any

import numpy as np
from bokeh.models import CustomJS
from bokeh.transform import transform

from lanes.plots.base import style
from lanes.plots.base.chart import Chart

_MOST_TICKS = 30
# Only the browser knows how large a stretched figure is.
_FIT_TEXT = """
const longest = (names) => names.reduce((most, name) => Math.max(most, name.length), 0)
const across = plot.inner_width / (plot.x_range.end - plot.x_range.start)
const down = plot.inner_height / (plot.y_range.end - plot.y_range.start)
numbers.visible = across >= 5.5 * longest(cells.data.text) + 2 && down >= 11
axis.major_label_orientation = 5.5 * Math.min(16, longest(cells.data.column)) > across ? 0.9 : "horizontal"
"""


class Matrix(Chart):
    """Numbers are written in the cells when there is room. Pointing at a cell always gives them.

    `labels` are the title and those of the columns and the rows. Other keywords go to `style.figure`.
    """

    row_name_length = 16

    def __init__(
        self, labels: tuple[str, str, str], scale: style.ColourScale, colour_label: str = "", **size: Any
    ) -> None:
        super().__init__(size.pop("width"), size.pop("height"), *labels, tools="save", **size)
        self.figure.grid.visible = False
        self.scale = scale
        tips = [(labels[2], "@row"), (labels[1], "@column"), ("value", "@text")]
        colour = transform("value", scale.mapper)
        self.cells = self.layer("rect", "x", "y", 1, 1, color=colour, line_color=None, dilate=True, tips=tips)
        self.text(source=self.cells, anchor="center", text_color="ink")
        numbers = self.figure.renderers[-1]
        parts = {"plot": self.figure, "cells": self.cells, "numbers": numbers, "axis": self.figure.xaxis[0]}
        fit = CustomJS(args=parts, code=_FIT_TEXT)
        for model, name in (self.figure, "inner_width"), (self.figure, "inner_height"), (self.cells, "data"):
            model.js_on_change(name, fit)
        self.colour_bar = self.add(scale.bar(colour_label), "right")

    def draw(
        self, rows: list[str], columns: list[str], matrix: np.ndarray, texts: list[str], shown: Any = True
    ) -> None:
        """Draw the cells where `shown` is true. `texts` has one entry for each of them, row by row."""
        row, column = np.nonzero(np.broadcast_to(shown, matrix.shape))
        value = matrix[row, column]
        self.cells.data = {
            "x": column,
            "y": -row,
            "value": value,
            "row": [rows[number] for number in row.tolist()],
            "column": [columns[number] for number in column.tolist()],
            "text": texts,
            "ink": self.scale.ink(value),
        }
        self.view((-0.5, max(len(columns), 1) - 0.5), (0.5 - max(len(rows), 1), 0.5))
        style.set_ticks(self.figure.xaxis[0], _ticks(columns, 1), 16)
        style.set_ticks(self.figure.yaxis[0], _ticks(rows, -1), self.row_name_length)


def _ticks(names: list[str], sign: int) -> dict[float, str]:
    return {sign * n: names[n] for n in range(0, len(names), 1 + len(names) // (_MOST_TICKS + 1))}
