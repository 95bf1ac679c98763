"""Small captioned panels in one figure, which a browser lays out far faster than a grid of figures."""

import math
from collections.abc import Sequence

import numpy as np
from bokeh.models import FixedTicker

from lanes.plots.base import style
from lanes.plots.base.chart import Chart

PITCH = 1.06
"""From one tile's corner to the next. A tile is 1 by 1."""


class Tiles(Chart):
    """This draws the frames and captions.

    Subclasses draw inside the tiles, whose corners `arrange` returns.
    """

    tile_shape = 1.0
    """A tile's width over its height, as it is best seen."""

    def __init__(self, width: int | None, height: int | None, *labels: str, aspect: float) -> None:
        super().__init__(width, height, *labels, aspect=aspect)
        self.figure.grid.visible = False
        self.figure.outline_line_color = None
        for axis in self.figure.axis:
            axis.update(ticker=FixedTicker(ticks=[]), axis_line_color=None)
        self.frames = self.layer("block", color=None, line_color="colour", line_width=2, level="annotation")
        corner = {"anchor": "top_left", "x_offset": 1, "y_offset": 1, "padding": 1, "level": "annotation"}
        self.text("x", "top", "caption", source=self.frames, **corner, **style.ON_WHITE)
        # Where both sides stretch, the size is known only to the browser: take that of a usual card.
        across = width or (aspect * height if height else 400)
        self._shape = (across - 90) / max((height or 260) - 55, 1)
        self._layout: object = None

    def _columns_for(self, count: int) -> int:
        room = self._shape / self.tile_shape
        return max(range(1, count + 1), key=lambda n: (min(room / n, 1 / math.ceil(count / n)), -n))

    def arrange(
        self, captions: Sequence[str], colours: Sequence[str], columns: int = 0, cells: Sequence[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill `cells` of the grid, counted in reading order, and return their lower left corners.

        By default all are filled, in as many `columns` as let the tiles be largest.
        """
        cells, columns = list(cells or range(len(captions))), columns or self._columns_for(len(captions))
        row, column = np.divmod(cells, columns)
        x, y = column * PITCH, (row.max() - row) * PITCH
        layout = list(captions), list(colours), columns, cells
        if layout != self._layout:
            self._layout = layout
            self.frames.data = {"x": x, "y": y, "top": y + 1, "caption": layout[0], "colour": layout[1]}
            if not self.figure.match_aspect:
                self.view((-0.02, x.max() + 1.02), (-0.02, y.max() + 1.02))
        return x, y
