"""Which columns of a table are inputs, and whether its target is a value or a class."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lanes.errors import LanesError, quote
from lanes.tables.cell_grid import TableLimits
from lanes.tables.columns import COMPUTE, labels, numbers
from lanes.tables.table import MAX_NAME, Column, Table, clean_name, listed

TASKS = ("regression", "classification")
MAX_CLASSES = 1000
MAX_CATEGORIES = 100
_INDEX_NAME = re.compile(
    r"(?i:#|index|idx|id|nr\.?|no\.?|level_0|unnamed: \d+|.*[ _.]id"
    r"|(row|sample|record|obs|observation)(names?|[ _.]?(id|no|nr|number))?)|.*[a-z]I[Dd]"
)
_REMARK_NAME = re.compile(
    r"(.*[ _.])?(remark|comment|note|description|annotation|memo|bemerkung|kommentar|remarque)(s|e|en)?", re.I
)
_CLASS_NAME = re.compile(r"(.*[ _.])?(class|label|category|digit|species|cluster)(e?s)?([ _.]?id)?", re.I)


def is_index(table: Table, column: Column) -> bool:
    """Whole numbers that come first and have no name, or that all differ under a name such as id."""
    if column.kind != "number" or not (column.unnamed or _INDEX_NAME.fullmatch(column.name)):
        return False
    try:
        values = numbers(table, column)[~column.missing]
    except LanesError:
        return False
    # Joined or resampled tables repeat their row numbers.
    first = column is table.columns[0] and (
        column.unnamed or column.name.lower().startswith(("unnamed", "index"))
    )
    return bool(np.all(values % 1 == 0) and (first or len(np.unique(values)) == len(values)))


def likely_target(table: Table) -> tuple[Column, list[str]]:
    """The last visible column that there is something to learn of, and a note on those passed over.

    It is for someone who sees the guess. A script gets `Table.default_target`, or its refusal.
    """
    passed: list[str] = []
    for column in (column for column in reversed(table.columns) if not column.hidden):
        if not (fault := _fault_as_target(table, column)):
            note = f"Not taken for the target: {'; '.join(passed[:5])}. Choose with target (--target)."
            return column, [note] * bool(passed)
        passed.append(f"{quote(column.name, 40)}, which {fault}")
    return table.default_target, []


def _fault_as_target(table: Table, column: Column) -> str:
    if column.uncomputed:  # the error that follows says how to mend it
        return ""
    cells = column.cells[~column.missing]
    different = len(set(cells.tolist()))
    if 2 * len(cells) < len(column.cells):
        return "is mostly empty"
    if different == 1:
        return "is constant"
    if column.kind == "text" and not column.categorical:
        if _REMARK_NAME.fullmatch(column.name):
            return "seems to hold remarks"
        if different > max(2, min(MAX_CLASSES, len(cells) // 2)):
            return "holds too many different texts for classes"
    return "may be an index" if is_index(table, column) else ""


def default_inputs(table: Table, *targets: Column) -> tuple[list[Column], list[str]]:
    """Every column of numbers but the targets, an index and hidden ones, and notes on the choice."""
    others = [column for column in table.columns if column not in targets and not column.hidden]
    indexes = {column for column in others if is_index(table, column)}
    inputs = [column for column in others if column.kind in ("number", "boolean") and column not in indexes]
    counting = [column for column in inputs[:1] if inputs[1:] and counts_rows(column)]
    empty = [column for column in others if column.kind == "empty"]
    remarks = {
        "Left out as an index: {}.": [column for column in others if column in indexes],
        "Left out as empty: {}.": [column for column in empty if not column.uncomputed],
        f"Left out, as their formulas have no saved values: {{}}. {COMPUTE}.": [
            column for column in empty if column.uncomputed
        ],
        "Left out as text: {}. Name it in inputs (--inputs) to use its values as categories.": [
            column for column in others if column.kind == "text"
        ],
        "Used as an input, though it may be an index: {}. Choose with inputs (--inputs).": [
            column for column in inputs if column.unnamed or column in counting
        ],
    }
    notes = [text.format(listed([c.name for c in columns])) for text, columns in remarks.items() if columns]
    return inputs, notes


def counts_rows(column: Column) -> bool:
    """Whether it reads 0, 1, 2, … or 1, 2, 3, …"""
    cells = [str(cell).removesuffix(".0") for cell in column.cells[:1000].tolist()]
    return len(cells) > 2 and any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def infer_task(table: Table, target: Column) -> tuple[str, list[str]]:
    """Text gives classes. So do whole numbers, if there are two, or a few that count from 0 or 1."""
    if target.kind in ("text", "boolean") or target.categorical:
        return "classification", []
    remedy = "Correct it, or if the column holds classes, set task (--task) to classification"
    values = numbers(table, target, remedy)[~target.missing]
    levels = np.unique(values)
    if np.any(levels % 1) or not 2 <= len(levels) <= min(len(values) / 3, MAX_CLASSES):
        return "regression", []
    counted = len(levels) <= 10 and levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    task, other = TASKS[::-1] if len(levels) == 2 or counted or _CLASS_NAME.fullmatch(target.name) else TASKS
    if task == "regression" and len(levels) > 30:
        return task, []
    return task, [
        f"Column {quote(target.name)} holds {len(levels)} different whole numbers, and was taken for {task}. "
        f"If that is wrong, set task (--task) to {other}."
    ]


def classes(table: Table, target: Column, rows: np.ndarray) -> tuple[tuple[str, ...], np.ndarray, list[str]]:
    """The class names in order, the class number of each of `rows`, and notes on likely slips."""
    names, y = _levels(table, target, rows)
    counts = np.bincount(y)
    if len(names) > max(2, min(MAX_CLASSES, len(y) // 2)):
        raise LanesError(
            f"In {table.name}, column {quote(target.name)} has {len(names):,} different values in "
            f"{len(y):,} rows, such as {quote(names[y[0]])}. There can be at most {MAX_CLASSES} classes, "
            "with two rows each on average. Choose another target, or for regression make it plain numbers."
        )
    notes = []
    if counts.min() == 1:
        row = rows[np.argmax(y == counts.argmin())]
        notes.append(f"Class {quote(names[counts.argmin()])} occurs only in row {table.rows[row]}.")
    folded = [name.casefold() for name in names]
    if twins := [name for name in names if folded.count(name.casefold()) > 1]:
        notes.append(f"These classes differ only in letter case, and were kept apart: {listed(twins)}.")
    return names, y, notes


def input_matrix(table: Table, columns: Sequence[Column], rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Names and (rows, inputs) values. A column of text gives an input of 0 or 1 for each `name=value`."""
    names, parts = [], []
    for column in columns:
        if column.kind != "text":
            names.append(column.name)
            parts.append(numbers(table, column)[rows])
            continue
        levels, codes = _levels(table, column, rows)
        if len(levels) > MAX_CATEGORIES:
            raise LanesError(
                f"In {table.name}, column {quote(column.name)} holds {len(levels):,} different texts, such "
                f"as {quote(levels[0])}. An input can have at most {MAX_CATEGORIES} categories. Leave it out."
            )
        names += [f"{column.name}={level}" for level in levels]
        parts += [codes == code for code in range(len(levels))]
        TableLimits(cells=table.max_cells).check(cells=len(rows) * len(parts))
    return names, np.stack(parts, 1, dtype=np.float64)


def _levels(table: Table, column: Column, rows: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    cells = labels(table, column)[rows].tolist()
    cleaned = {cell: clean_name(cell) for cell in set(cells)}
    names = sorted(set(cleaned.values()))
    long = {" ".join(cell.split()) for cell in cleaned if len(cleaned[cell]) == MAX_NAME}
    if len(long) > len(set(map(clean_name, long))):
        raise LanesError(
            f"In {table.name}, column {quote(column.name)} holds texts that differ only after their first "
            f"{MAX_NAME} characters, which is all that a name keeps. Shorten them."
        )
    with suppress(ValueError):
        names = sorted(names, key=float)
    codes = {name: code for code, name in enumerate(names)}
    return tuple(names), np.array([codes[cleaned[cell]] for cell in cells], np.int64)
