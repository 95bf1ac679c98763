"""From an uploaded file and a visitor's choices to a data set, within the host's limits."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from lanes.data.dataset import Data
from lanes.data.inputs import default_inputs
from lanes.data.preparation import table_data
from lanes.data.sets.picture_files import KEEP_MORE, USUAL_SIDE, is_picture, read_picture
from lanes.data.targets import likely_target
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.state.results import fingerprint
from lanes.tables.cell_grid import TableLimits
from lanes.tables.reading import read_table
from lanes.tables.table import Table
from lanes.utils.errors import LanesError
from lanes.utils.values import as_list
from lanes.utils.watching import checkpoint

CELLS_PER_MB = 250_000


def table_limits(limits: Limits) -> TableLimits:
    return TableLimits(limits.upload_mb, limits.samples, cells=limits.upload_mb * CELLS_PER_MB)


@dataclass(frozen=True, eq=False)
class OwnTable:
    """`reading` and `choices` are keywords of `lanes.read_data`. `prepared` fills in the other fields.

    `ticks` says of the columns that the visitor has ticked or unticked whether they are inputs. `table` is
    there if the file could be read at all, and then either `data` or a `refusal`.
    """

    name: str = ""
    content: bytes = b""
    reading: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    ticks: dict[str, bool] = field(default_factory=dict)
    table: Table | None = None
    targets: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    data: Data | None = None
    notes: tuple[str, ...] = ()
    refusal: str = ""

    def prepared(self, last: "OwnTable", limits: Limits) -> "OwnTable":
        """Repeats only those steps whose outcome may differ from `last`."""
        same_table = self.content is last.content and (self.name, self.reading) == (last.name, last.reading)
        if same_table and (self.choices, self.ticks) == (last.choices, last.ticks):
            return last
        if is_picture(self.name, self.content):
            return self._as_picture(limits)
        own = replace(self, table=last.table if same_table else None)
        try:
            bounds = table_limits(limits)
            table = own.table or read_table(self.content, name=self.name, limits=bounds, **self.reading)
            own, choices, guesses = replace(own, table=table), self.choices, list[str]()
            if "target" not in choices:
                guess, guesses = likely_target(table)
                choices = choices | ({"target": guess.name} if guesses else {})
            targets = list(map(table.column, as_list(choices.get("target", table.default_target.name))))
            own = replace(own, targets=tuple(column.name for column in targets))
            usual = default_inputs(table, *targets, group=table.find(choices.get("group", "")))[0]
            ticked = [column for column in table.columns if self.ticks.get(column.name, column in usual)]
            own = replace(own, inputs=tuple(column.name for column in ticked if column not in targets))
            choices = choices | ({"inputs": list(own.inputs)} if self.ticks else {})
            checkpoint()
            data = table_data(table, **choices)
        except LanesError as error:
            return replace(own, refusal=str(error))  # with as much as was found out, for the preview
        kept = replace(data, reading=self.reading | choices, notes=())
        fingerprint(kept)  # here, so that the page's thread need not hash the rows
        used = tuple(column.name for column in data.schema.columns)
        return replace(own, inputs=used, data=kept, notes=(*guesses, *data.notes))

    def _as_picture(self, limits: Limits) -> "OwnTable":
        side = min(USUAL_SIDE, math.isqrt(limits.samples))
        try:
            data = read_picture(self.name, self.content, side)
        except LanesError as error:
            return replace(self, refusal=str(error))
        fingerprint(kept := replace(data, reading={"max_side": side}, notes=()))
        return replace(self, data=kept, notes=tuple(note.removesuffix(KEEP_MORE) for note in data.notes))
