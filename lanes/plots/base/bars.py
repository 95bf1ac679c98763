"""Horizontal bars, one a row, with their names and values written on them so that they fit a small card."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart

_TEXT_ROOM = 0.3  # keeps the longest bar clear of its value, in the narrowest card too


class Bars(Chart):
    """A subclass sets `title` and `log`, and its `update` calls `draw`."""

    title: str
    log = False

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 240) -> None:
        super().__init__(width, height, self.title, aspect=2.2, log="x" * self.log, tools="save")
        self.figure.yaxis.visible = self.figure.ygrid.visible = False
        if not self.log:
            self.figure.xaxis.ticker.desired_num_ticks = 4
        self.bars = self.layer(
            "hbar", "row", 0.8, "end", "start", line_color="outline", line_width=1.5, **style.BAR
        )
        font = {"source": self.bars, "text_font_size": "11px"}
        self.text("left", "row", "name", anchor="center_left", x_offset=4, **font)
        self.text("right", "row", "text", anchor="center_right", x_offset=-4, **font)
        self.update(data)

    def draw(
        self,
        names: Sequence[str],
        values: np.ndarray,
        texts: Sequence[str],
        colours: Sequence[str],
        x_label: str,
        marked: int | None = None,
    ) -> None:
        """The row `marked` is outlined."""
        if self.log:
            low, high = style.log_limits(values, least=1.6)
            low, ends = low / 3, style.positive(values)
            high *= (high / low) ** _TEXT_ROOM
        else:
            (low, high), ends = style.limits(values, zero=True), style.finite(values)
            high += (high - low) * _TEXT_ROOM
        count = len(names)
        self.bars.data = {
            "row": -np.arange(count),
            "start": np.full(count, low if self.log else 0.0),
            "end": ends,
            "colour": list(colours),
            "outline": [style.INK if row == marked else colour for row, colour in enumerate(colours)],
            "name": [style.plain(name, 28) for name in names],
            "text": list(texts),
            "left": np.full(count, low),
            "right": np.full(count, high),
        }
        self.view((low, high), (0.5 - max(count, 3), 0.5))
        self.figure.xaxis.axis_label = x_label
