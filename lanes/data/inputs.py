"""Which columns of a table are its inputs, and which tie its rows together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lanes.data.clues import Clue, given_groups, read_calendar, read_groups
from lanes.data.encoder import ColumnValues, read_labels, read_numbers
from lanes.data.roles import (
    FEW_LEVELS,
    MAX_CATEGORIES,
    counts_replicates,
    counts_rows,
    index_columns,
    is_identifier,
    is_remarks,
)
from lanes.data.splitting import Splitter
from lanes.data.structure import find_splitter
from lanes.data.targets import require_values
from lanes.tables.cell_grid import TableLimits
from lanes.tables.columns import COMPUTE
from lanes.tables.numerals import is_number
from lanes.tables.table import Column, Table, listed
from lanes.utils.errors import LanesError, choose, quote
from lanes.utils.values import as_list

SPLITS = ("random", "group", "time")
_FEW_GRADES = 10


@dataclass(frozen=True, eq=False)
class Inputs:
    """The input `columns` as they were read, and the clues to how their rows belong together.

    `named` says that the user chose the columns. `split` is one of `SPLITS`, or None to leave it to the
    clues. `incidental` names the inputs that differ between readings of one specimen, such as its date.
    """

    columns: tuple[ColumnValues, ...]
    identifiers: tuple[Clue, ...] = ()
    calendar: Clue | None = None
    named: bool = False
    split: str | None = None
    incidental: tuple[str, ...] = ()

    def take(self, rows: np.ndarray) -> "Inputs":
        return replace(
            self,
            columns=tuple(column.take(rows) for column in self.columns),
            identifiers=tuple(c._replace(values=pd.factorize(c.values[rows])[0]) for c in self.identifiers),
            calendar=self.calendar and self.calendar._replace(values=self.calendar.values[rows]),
        )

    def splitter(self, classes: np.ndarray | None) -> Splitter:
        if self.split == "random":
            return Splitter(np.arange(len(self.columns[0].values)), classes)
        others = [column for column in self.columns if column.name not in self.incidental]
        return find_splitter(others, classes, self.identifiers, self.calendar)


def read_inputs(
    table: Table,
    targets: Sequence[Column],
    notes: list[str],
    names: Sequence[str] | None = None,
    group: str | ArrayLike | None = None,
    time: str | None = None,
    split: str | None = None,
) -> Inputs:
    """Choose and read the inputs. The options are those of `lanes.make_data`."""
    split = None if split is None else choose("split", split, SPLITS)
    for option, value, idle in (("group", group, ["random"]), ("time", time, ["random", "group"])):
        if value is not None and split in idle:
            raise LanesError(
                f"split is {quote(split)}, so {option} would have no effect. Leave one of them out."
            )
    levels = [column for column in index_columns(table) if not table.find(column.name)]
    table = replace(table, columns=(*table.columns, *levels))
    own_group = table.column(group) if isinstance(group, str) else None
    if names is None:
        columns, remarks = default_inputs(table, *targets, *levels, group=own_group)
        notes += remarks
    else:
        columns = [table.column(name) for name in as_list(names)]
    _check_inputs(table, columns, targets, notes)
    read = tuple(_read(table, column, notes) for column in columns)
    TableLimits(cells=table.max_cells).check(
        cells=len(table.rows) * sum(max(1, len(column.categories) - 1) for column in read)
    )
    if split == "random":
        return Inputs(read, named=names is not None, split=split)

    others = [column for column in table.columns if column not in targets and not column.hidden]
    guessed = [c for c in others if not is_remarks(c) and is_identifier(table, c) and not _is_index(table, c)]
    if group is not None:
        identifiers = [read_groups(table, own_group or given_groups(table, group), notes, named=True)]
    else:
        unused = (c for c in guessed if c not in columns and not counts_replicates(c))
        identifiers = [read_groups(table, column, notes) for column in unused]
    calendar = read_calendar(table, others, time, split, notes)
    incidental = [c.name for c in guessed if c.levels <= FEW_LEVELS and c in columns]
    incidental = incidental if len(incidental) < len(columns) else []
    incidental += [calendar.name] if calendar else []
    return Inputs(read, tuple(identifiers), calendar, names is not None, split, tuple(incidental))


def default_inputs(
    table: Table, *targets: Column, group: Column | None = None
) -> tuple[list[Column], list[str]]:
    """Give every visible column of measurements or categories but the targets, and notes on the others."""
    inputs, remarks = list[Column](), dict[str, list[str]]()
    for column in table.columns:
        if column in targets or column.hidden or column is group:
            continue
        if reason := _reason_to_leave_out(table, column):
            remarks.setdefault(reason, []).append(column.name)
        else:
            inputs.append(column)
    notes = [f"Left out {reason}: {listed(names)}." for reason, names in remarks.items()]
    if any(column.uncomputed and column.kind == "empty" for column in table.columns if column not in targets):
        notes.append(f"{COMPUTE}.")
    counter = inputs[0] if inputs[1:] and counts_rows(inputs[0]) else None
    if suspects := [column.name for column in inputs if column.unnamed or column is counter]:
        notes.append(
            f"Used as an input, though it may be an index: {listed(suspects)}. Choose with inputs (--inputs)."
        )
    return inputs, notes


def _reason_to_leave_out(table: Table, column: Column) -> str:
    if column.kind == "empty":
        return "as formulas with no saved values" if column.uncomputed else "as empty"
    if is_remarks(column):
        return "as remarks"
    if counts_replicates(column):
        return "as the number of a replicate"
    if is_identifier(table, column) and (column.levels > FEW_LEVELS or _is_index(table, column)):
        return "as an identifier"
    if _holds_categories(table, column):
        if column.levels > MAX_CATEGORIES:
            return f"for having over {MAX_CATEGORIES} categories"
        if column.levels == 1 and not column.missing.any():
            return "as constant"
    return ""


def _is_index(table: Table, column: Column) -> bool:
    """A frame's own row numbers repeat once frames are joined, but they tie no rows together."""
    pandas_made = column.unnamed or column.name.lower().startswith(("unnamed", "index", "level_0"))
    return column is table.columns[0] and column.kind == "number" and pandas_made


def _holds_categories(table: Table, column: Column) -> bool:
    if column.kind != "number":
        return column.kind == "text"
    if column.categorical or (is_identifier(table, column) and column.levels <= FEW_LEVELS):
        return True
    if column.typed.all() or column.levels > _FEW_GRADES:
        return False
    # Grades such as 1, 2 and "3+", or "control" among doses. A word that occurs once is rather a slip.
    cells, counts = np.unique(column.cells[~column.missing].tolist(), return_counts=True)
    words = np.array([not is_number(cell) for cell in cells])
    graded = all(map(str.isdigit, cells[~words])) or all(map(str.isalpha, cells[words]))
    return bool(words.any() and counts[words].min() > 1 and graded)


def _read(table: Table, column: Column, notes: list[str]) -> ColumnValues:
    if not _holds_categories(table, column):
        return read_numbers(table, column, notes)
    if column.levels > MAX_CATEGORIES:
        raise LanesError(
            f"In {table.name}, column {quote(column.name)} holds {column.levels:,} different texts, such "
            f"as {quote(column.cells[~column.missing][0])}. An input can have at most {MAX_CATEGORIES} "
            "categories. Leave it out."
        )
    if column.kind == "number" and not column.categorical:
        notes.append(f"The {column.levels} values of column {quote(column.name)} were taken as categories.")
    return read_labels(table, column, notes)


def _check_inputs(table: Table, columns: list[Column], targets: Sequence[Column], notes: list[str]) -> None:
    for column in columns:
        if column in targets:
            raise LanesError(
                f"{quote(column.name)} is both the target and an input. Take it out of the inputs."
            )
        require_values(table, column)
    if not columns:
        hint = ["If its rows should have been split, set separator (--separator)."]
        hints = notes + hint * bool(len(table.columns) == 1 and table.separator)
        raise LanesError(
            f"{table.name} has no input: its columns are {listed(table.names)}, and the target is "
            f"{listed([target.name for target in targets])}. Give at least one other column, or name it in "
            f"inputs (--inputs). {' '.join(hints)}".strip()
        )
