"""A column's cells as numbers or labels, or a message that names the cell at fault."""

from contextlib import suppress

import numpy as np

from lanes.errors import LanesError, quote
from lanes.tables.cell_grid import TEXT
from lanes.tables.marks import decimal_mark
from lanes.tables.numerals import proven_mark, read_number
from lanes.tables.table import Column, Table

MAX_VALUE = 1e100  # squares and their sums stay finite
COMPUTE = "Open the workbook in a spreadsheet program, and save it again"


def require_complete(table: Table, column: Column, remedy: str = "Fill it in, or remove the row") -> None:
    if column.uncomputed:
        raise LanesError(
            f"In {table.name}, the formulas of column {quote(column.name)} have no saved values. {COMPUTE}."
        )
    if column.missing.any():
        row, count = int(np.argmax(column.missing)), int(column.missing.sum())
        text = column.cells[row] if column.cells.dtype == TEXT else ""
        others = f", and {count - 1} more below it" if count > 1 else ""
        raise LanesError(
            f"{table.cell(column, row)} is missing{f' ({text})' if text else ''}{others}. {remedy}."
        )


def numbers(table: Table, column: Column, remedy: str = "Correct it, or leave the column out") -> np.ndarray:
    """(rows,) floats, with NaN for missing cells and for those alone."""
    values = column.cells if column.cells.dtype != TEXT else _from_text(table, column)
    if (bad := ~column.missing & ~(np.abs(values) <= MAX_VALUE)).any():
        row = int(np.argmax(bad))
        what = "no number" if np.isnan(values[row]) else f"beyond ±{MAX_VALUE:g}"
        if column.cells.dtype == TEXT and np.isnan(values[row]) and proven_mark([column.cells[row]]):
            what = "written with another decimal mark than the rest"
        raise LanesError(
            f"{table.cell(column, row)} holds {quote(column.cells[row])}, which is {what}. {remedy}."
        )
    return values


def labels(table: Table, column: Column) -> np.ndarray:
    """(rows,) text. 1, 1.0 and 1,0 are one label, and so are true and TRUE."""
    if column.kind == "boolean":
        return np.strings.capitalize(column.cells)
    if column.kind == "number":
        try:
            values, rows = np.unique(numbers(table, column) + 0.0, return_inverse=True)
        except LanesError:
            if column.cells.dtype != TEXT:
                raise
        else:
            return np.array([repr(value).removesuffix(".0") for value in values.tolist()], TEXT)[rows]
    return column.cells.astype(TEXT)


def _from_text(table: Table, column: Column) -> np.ndarray:
    values = np.full(len(column.cells), np.nan)
    if column.kind == "boolean":
        lower = np.strings.lower(column.cells)
        values[lower == "true"], values[lower == "false"] = 1, 0
        return values
    values[column.typed] = [float(cell) for cell in column.cells[column.typed].tolist()]
    rows = np.flatnonzero(~column.typed & ~column.missing)
    cells = column.cells[rows].tolist()
    written = "".join(cells)
    mark = "." if "." not in written and "," not in written else decimal_mark(table, column, rows, cells)
    if mark == "." and written.isascii() and "_" not in written:  # float alone would take 1_0 for ten
        with suppress(ValueError):
            values[rows] = [float(cell) for cell in cells]
            return values
    read = [read_number(cell, mark) for cell in cells]
    values[rows] = [value for value, _ in read]
    signs = {sign: row for row, (value, sign) in zip(rows[::-1], read[::-1], strict=True) if abs(value) > 0}
    if len(signs) > 1:
        first, other = sorted(signs.values())[:2]
        raise LanesError(
            f"{table.cell(column, other)} holds {quote(column.cells[other])}, but row {table.rows[first]} "
            f"holds {quote(column.cells[first])}. Write the whole column in one unit."
        )
    return values
