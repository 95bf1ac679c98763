"""Small captioned panels in one figure, which a browser lays out far faster than a grid of figures."""

import math
from collections.abc import Sequence

import numpy as np
from bokeh.models import FixedTicker

from lanes.plots import style

PITCH = 1.06
"""From one tile's corner to the next. A tile is 1 by 1."""


class Tiles:
    """Frames and captions. Subclasses draw inside the tiles, whose corners `arrange` returns."""

    def __init__(
        self, title: str, x_label: str, y_label: str, width: int | None, height: int | None, aspect: float
    ) -> None:
        self.figure = style.figure(title, x_label, y_label, width=width, height=height, aspect=aspect)
        self.figure.grid.visible = False
        self.figure.outline_line_color = None
        for axis in self.figure.axis:
            axis.update(ticker=FixedTicker(ticks=[]), axis_line_color=None)
        self.frames = style.source("x", "y", "top", "caption", "colour")
        self.figure.block(
            "x",
            "y",
            source=self.frames,
            fill_color=None,
            line_color="colour",
            line_width=2,
            level="annotation",
        )
        self.figure.text(
            "x", "top", "caption", source=self.frames, anchor="top_left", x_offset=1, y_offset=1, padding=1,
            text_font_size="10px", text_color=style.INK, background_fill_color="white",
            background_fill_alpha=0.85, level="annotation",
        )  # fmt: skip
        # Where both sides stretch, the size is known only to the browser: take that of a usual card.
        across = width or (aspect * height if height else 400)
        self._shape = (across - 90) / max((height or 260) - 55, 1)
        self._layout: object = None

    def columns_for(self, count: int) -> int:
        """The number of columns that lets square tiles be largest."""
        return max(range(1, count + 1), key=lambda n: (min(self._shape / n, 1 / math.ceil(count / n)), -n))

    def arrange(
        self,
        captions: Sequence[str],
        colours: Sequence[str],
        columns: int,
        cells: Sequence[int] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill `cells` of the grid, counted in reading order, by default all. Returns lower left corners."""
        cells = list(range(len(captions)) if cells is None else cells)
        row, column = np.divmod(cells, columns)
        x, y = column * PITCH, (row.max() - row) * PITCH
        layout = list(captions), list(colours), columns, cells
        if layout != self._layout:
            self._layout = layout
            self.frames.data = {"x": x, "y": y, "top": y + 1, "caption": layout[0], "colour": layout[1]}
            style.set_range(self.figure.x_range, (-0.02, x.max() + 1.02))
            style.set_range(self.figure.y_range, (-0.02, y.max() + 1.02))
        return x, y
