"""From an uploaded file and a visitor's choices to a data set, within the host's limits."""

from dataclasses import dataclass, field, replace
from typing import Any

from lanes.data.dataset import Data
from lanes.data.preparation import table_data
from lanes.data.selection import default_inputs
from lanes.errors import LanesError
from lanes.explorer.hosting.limits import Limits
from lanes.tables.cell_grid import TableLimits
from lanes.tables.table import Table, read_table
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
    inputs: tuple[str, ...] = ()
    data: Data | None = None
    refusal: str = ""

    def prepared(self, last: "OwnTable", limits: Limits) -> "OwnTable":
        """Repeats only those steps whose outcome may differ from `last`."""
        same_table = self.content is last.content and (self.name, self.reading) == (last.name, last.reading)
        if same_table and self.choices == last.choices:
            return last
        cells = limits.upload_mb * CELLS_PER_MB
        allowed = TableLimits(limits.upload_mb, limits.samples, cells=cells)
        table, inputs = last.table if same_table else None, self.choices.get("inputs")
        try:
            table = table or read_table(self.content, name=self.name, limits=allowed, **self.reading)
            if inputs is None:
                target = table.column(self.choices.get("target", table.default_target.name))
                inputs = [column.name for column in default_inputs(table, target)[0]]
            checkpoint()
            data = replace(table_data(table, **self.choices), reading=self.reading | self.choices)
        except LanesError as error:
            return replace(self, table=table, inputs=tuple(inputs or ()), refusal=str(error))
        return replace(self, table=table, inputs=tuple(inputs), data=data)
