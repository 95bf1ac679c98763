"""The page's one table."""

from collections.abc import Callable, Sequence
from typing import Any, Required, TypedDict

import param

from lanes.explorer.widgets.component import Component


class Cell(TypedDict, total=False):
    """A cell or a column's heading that is more than plain text."""

    text: Required[str]
    note: str  # small print after the text
    style: str  # classes of table.css
    colours: list[str]  # dots before the text
    rank: int  # its place when the column is sorted; JSON has no infinity to sort by
    ticked: bool  # a heading's checkbox, which sends ["tick", the column's number, whether it is ticked]
    disabled: bool
    buttons: list[list[str]]  # each [action, its name for screen readers], and sends [action, the row's key]


BUTTONS: Cell = {"text": "", "style": "pinned"}
"""The heading of a last column of buttons, which stays in view while the others scroll."""


class Row(TypedDict, total=False):
    cells: Required[Sequence[Cell | str]]
    key: Any
    hint: str
    style: str


class Table(Component):
    """Rows of text. If they are `pickable`, a click or Enter on one sends ["pick", its key].

    A table grows up to `tallest`, or without that fills its card. Panel's Tabulator is not used, since no key
    picks a row of it and its markup misleads screen readers. panel-material-ui has no table.
    """

    label = param.String(doc="Its name for screen readers")
    columns = param.List([])
    rows = param.List([])
    picked: Any = param.Parameter(None, doc="The key of the row that is marked")
    pickable = param.Boolean(False)
    sortable = param.Boolean(False, doc="Whether a heading sorts the rows, whose cells then need a rank")
    folding = param.Boolean(False, doc="Whether a row's cells wrap on a phone, rather than scroll sideways")
    tallest = param.String("", doc="A CSS length")

    assets = ("form.js", "table.js", "table.css")

    def __init__(self, on_message: Callable[[Any], None] = lambda data: None, **params: Any) -> None:
        sizing = "stretch_width" if "tallest" in params else "stretch_both"
        super().__init__(on_message, sizing_mode=sizing, **params)

    def fill(self, columns: Sequence[Cell | str], rows: Sequence[Row], picked: object = None) -> None:
        self.param.update(columns=list(columns), rows=list(rows), picked=picked)
