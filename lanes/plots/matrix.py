"""A matrix as coloured cells with named rows and columns."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import CustomJS
from bokeh.transform import transform

from lanes.plots import style

_MOST_TICKS = 30
# Only the browser knows how large a stretched figure is.
_FIT_TEXT = """
const longest = (names) => names.reduce((most, name) => Math.max(most, name.length), 0)
const across = plot.inner_width / (plot.x_range.end - plot.x_range.start)
const down = plot.inner_height / (plot.y_range.end - plot.y_range.start)
numbers.visible = across >= 5.5 * longest(cells.data.text) + 2 && down >= 11
axis.major_label_orientation = 5.5 * Math.min(16, longest(cells.data.column)) > across ? 0.9 : "horizontal"
"""


class Matrix:
    """Numbers are written in the cells when there is room. Pointing at a cell always gives them."""

    def __init__(
        self,
        labels: tuple[str, str, str],
        scale: style.ColourScale,
        width: int | None,
        height: int | None,
        colour_label: str = "",
        *,
        aspect: float,
    ) -> None:
        self.figure = style.figure(*labels, width=width, height=height, aspect=aspect, tools="save")
        self.figure.grid.visible = False
        self.scale = scale
        self.cells = style.source("x", "y", "value", "row", "column", "text", "ink")
        colour = transform("value", scale.mapper)
        cells = self.figure.rect(
            "x", "y", 1, 1, source=self.cells, fill_color=colour, line_color=None, dilate=True
        )
        numbers = self.figure.text(
            "x", "y", "text", source=self.cells, anchor="center", text_font_size="10px", text_color="ink"
        )
        parts = {"plot": self.figure, "cells": self.cells, "numbers": numbers, "axis": self.figure.xaxis[0]}
        fit = CustomJS(args=parts, code=_FIT_TEXT)
        for model, name in (self.figure, "inner_width"), (self.figure, "inner_height"), (self.cells, "data"):
            model.js_on_change(name, fit)
        self.figure.add_layout(scale.bar(colour_label), "right")
        style.hover(self.figure, [cells], [(labels[2], "@row"), (labels[1], "@column"), ("value", "@text")])

    def draw(
        self,
        rows: Sequence[str],
        columns: Sequence[str],
        matrix: np.ndarray,
        shown: np.ndarray,
        texts: list[str],
    ) -> None:
        """Draw the cells where `shown` is true. `texts` has one entry for each of them, row by row."""
        row, column = np.nonzero(shown)
        value = self.scale.fit(matrix)[shown]
        self.cells.data = {
            "x": column,
            "y": -row,
            "value": value,
            "row": [rows[number] for number in row.tolist()],
            "column": [columns[number] for number in column.tolist()],
            "text": texts,
            "ink": np.where(np.abs(value) > 0.6 * self.scale.mapper.high, "white", style.INK).tolist(),
        }
        style.set_range(self.figure.x_range, (-0.5, len(columns) - 0.5))
        style.set_range(self.figure.y_range, (0.5 - len(rows), 0.5))
        for axis, names, sign in (self.figure.xaxis[0], columns, 1), (self.figure.yaxis[0], rows, -1):
            every = range(0, len(names), 1 + (len(names) - 1) // _MOST_TICKS)
            style.set_ticks(axis, {sign * number: names[number] for number in every}, 16)
