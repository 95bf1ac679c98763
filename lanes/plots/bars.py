"""Horizontal bars, one a row, with their names and values written on them so that they fit a small card."""

from collections.abc import Sequence

import numpy as np

from lanes.plots import style

_TEXT_ROOM = 0.12  # keeps the longest bar clear of its value


class Bars:
    def __init__(self, title: str, *, log: bool, width: int | None, height: int | None) -> None:
        self._log = log
        self.figure = style.figure(
            title, aspect=2.2, width=width, height=height, log="x" if log else "", tools="save"
        )
        self.figure.yaxis.visible = self.figure.ygrid.visible = False
        if not log:
            self.figure.xaxis.ticker.desired_num_ticks = 4
        self.bars = style.source("row", "start", "end", "colour", "outline", "name", "text", "left", "right")
        self.figure.hbar(
            "row", 0.8, "end", "start", source=self.bars, fill_color="colour", fill_alpha=0.5,
            line_color="outline", line_width=1.5,
        )  # fmt: skip
        font = {"source": self.bars, "text_font_size": "11px", "text_color": style.INK}
        self.figure.text("left", "row", "name", anchor="center_left", x_offset=4, **font)
        self.figure.text("right", "row", "text", anchor="center_right", x_offset=-4, **font)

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
        if self._log:
            low, high = style.log_limits(values, least=1.6)
            low, ends = low / 3, style.positive(values)
            high *= (high / low) ** _TEXT_ROOM
        else:
            (low, high), ends = style.limits(values, zero=True), style.finite(values)
            high += (high - low) * _TEXT_ROOM * 2.5  # their values come with words
        count = len(names)
        self.bars.data = {
            "row": -np.arange(count),
            "start": np.full(count, low if self._log else 0.0),
            "end": ends,
            "colour": list(colours),
            "outline": [style.INK if row == marked else colour for row, colour in enumerate(colours)],
            "name": [style.plain(name, 28) for name in names],
            "text": list(texts),
            "left": np.full(count, low),
            "right": np.full(count, high),
        }
        style.set_range(self.figure.x_range, (low, high))
        style.set_range(self.figure.y_range, (0.5 - max(count, 3), 0.5))
        self.figure.xaxis.axis_label = x_label
