"""From an uploaded file and a visitor's choices to a data set, within the host's limits."""

from dataclasses import dataclass, field, replace
from typing import Any

from lanes.data.dataset import Data
from lanes.data.preparation import table_data
from lanes.data.selection import default_inputs, likely_target
from lanes.errors import LanesError, as_list
from lanes.explorer.hosting.limits import Limits
from lanes.tables.cell_grid import TableLimits
from lanes.tables.table import Column, Table, read_table
from lanes.watching import checkpoint

CELLS_PER_MB = 250_000


@dataclass(frozen=True, eq=False)
class OwnTable:
    """`reading` and `choices` are keywords of `lanes.read_data`. `prepared` fills in the other fields.

    `table` is there if the file could be read at all, and then either `data` or a `refusal`.
    """

    name: str = ""
    content: bytes = b""
    reading: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    table: Table | None = None
    targets: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    data: Data | None = None
    notes: tuple[str, ...] = ()
    refusal: str = ""

    def prepared(self, last: "OwnTable", limits: Limits) -> "OwnTable":
        """Repeats only those steps whose outcome may differ from `last`."""
        same_table = self.content is last.content and (self.name, self.reading) == (last.name, last.reading)
        if same_table and self.choices == last.choices:
            return last
        cells = limits.upload_mb * CELLS_PER_MB
        allowed = TableLimits(limits.upload_mb, limits.samples, cells=cells)
        table, inputs = last.table if same_table else None, self.choices.get("inputs")
        targets: list[Column] = []
        outcome: dict[str, Any]
        try:
            table = table or read_table(self.content, name=self.name, limits=allowed, **self.reading)
            choices, guesses = self.choices, list[str]()
            if "target" not in choices:
                guess, guesses = likely_target(table)
                choices = choices | ({"target": guess.name} if guesses else {})
            targets = [
                table.column(name) for name in as_list(choices.get("target", table.default_target.name))
            ]
            if inputs is None:
                inputs = [column.name for column in default_inputs(table, *targets)[0]]
            checkpoint()
            data = table_data(table, **choices)
            kept = replace(data, reading=self.reading | choices, notes=())
            outcome = {"data": kept, "notes": (*guesses, *data.notes)}
        except LanesError as error:
            outcome = {"refusal": str(error)}
        names = tuple(column.name for column in targets)
        return replace(self, table=table, targets=names, inputs=tuple(inputs or ()), **outcome)
