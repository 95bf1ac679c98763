"""A legend whose entries can change from one update to the next."""

from collections.abc import Sequence
from typing import Any

from bokeh.models.annotations import Legend, LegendItem

from lanes.plots.base import style

MAX_ENTRIES = 12


class RowLegend:
    """Each entry names one row of a renderer's source. Too many entries to read are not shown."""

    def __init__(self, figure: Any, renderer: Any, location: str = "top_left", side: str = "center") -> None:
        self._renderer = renderer
        self._entries: list[tuple[str, int]] = []
        self.legend = Legend(items=[])
        figure.add_layout(self.legend, side)
        style.tidy_legend(figure, location)

    def show(self, names: Sequence[str], rows: Sequence[int] | None = None) -> None:
        rows = range(len(names)) if rows is None else rows
        entries = (
            list(zip(style.plain_apart(names, 18), rows, strict=True)) if len(rows) <= MAX_ENTRIES else []
        )
        if entries != self._entries:
            self._entries = entries
            items = [
                LegendItem(label={"value": name}, renderers=[self._renderer], index=int(row))
                for name, row in entries
            ]
            self.legend.update(items=items, ncols=1 + (len(items) > 6))
