"""A column's cells as numbers or labels, or a message that names the cell at fault."""

from contextlib import suppress

import numpy as np

from lanes.tables.cell_grid import TEXT
from lanes.tables.marks import decimal_mark
from lanes.tables.numerals import ROW_NUMBER, proven_mark, read_number
from lanes.tables.table import Column, Table
from lanes.tables.times import possible_orders, read_dates, read_durations
from lanes.utils.errors import LanesError, quote

MAX_VALUE = 1e100  # squares and their sums stay finite
COMPUTE = "Open the workbook in a spreadsheet program, and save it again"


def require_computed(table: Table, column: Column) -> None:
    if column.uncomputed:
        raise LanesError(
            f"In {table.name}, the formulas of column {quote(column.name)} have no saved values. {COMPUTE}."
        )


def numbers(table: Table, column: Column, remedy: str = "Correct it, or leave the column out") -> np.ndarray:
    """Return (rows,) floats, with NaN for the missing cells and for those alone.

    A date gives days since 1970-01-01, and a duration or a time of day gives seconds.
    """
    values = column.cells if column.cells.dtype != TEXT else _from_text(table, column)
    if not (bad := ~column.missing & ~(np.abs(values) <= MAX_VALUE)).any():
        return values
    row = int(np.argmax(bad))
    cell = column.cells[row]
    if not np.isnan(values[row]):
        fault = f"beyond ±{MAX_VALUE:g}"
    elif column.kind == "date":
        fault = f"no {order} date" if (order := date_order(table, column)) else "no date"
    elif column.kind == "duration":
        fault = "no duration or time of day"
    else:
        fault = "written with another decimal mark than the rest" if proven_mark([cell]) else "no number"
    raise LanesError(
        f"{table.cell(column, row)} holds {quote(cell)}, which is {fault}. {remedy}. "
        "If it stands for a missing value, list it in missing (--missing)."
    )


def labels(table: Table, column: Column) -> np.ndarray:
    """Return (rows,) text as it is spelled, so that 1.1 and 1.10 stay apart. A stored 2.0 gives "2"."""
    if column.cells.dtype == TEXT:
        return np.strings.capitalize(column.cells) if column.kind == "boolean" else column.cells
    values, rows = np.unique(column.cells + 0.0, return_inverse=True)  # adding zero turns -0.0 into 0.0
    return np.array([repr(value).removesuffix(".0") for value in values.tolist()], TEXT)[rows]


def date_order(table: Table, column: Column) -> str | None:
    """Return the order in which a column of dates such as 01/02/2024 is read.

    The result is None where the order does not matter, or where neither the user nor the column settles it.
    """
    orders = possible_orders(column.cells.tolist()) if column.kind == "date" else []
    return table.dates if orders and table.dates else orders[0] if len(orders) == 1 else None


def _dates(table: Table, column: Column) -> np.ndarray:
    cells = column.cells.tolist()
    orders = [table.dates] if table.dates else possible_orders(cells) or ["day-first"]
    values, *others = (read_dates(cells, order) for order in orders)
    if others:
        row = int(np.argmax(np.abs(values - others[0]) > 0))
        raise LanesError(
            f"{table.cell(column, row)} holds {quote(cells[row])}, which can be read {' or '.join(orders)}, "
            "and no other cell settles it. Set dates (--dates) to one of these."
        )
    return values


def _from_text(table: Table, column: Column) -> np.ndarray:
    if column.kind == "date":
        return _dates(table, column)
    # A few cells such as 10:30 may be ratios, and count as text. Whoever asks for numbers knows better.
    if column.kind == "duration" or (
        column.kind == "text" and all(":" in cell for cell in column.cells[~column.missing])
    ):
        return read_durations(column.cells.tolist())
    values = np.full(len(column.cells), np.nan)
    if column.kind == "boolean":
        lower = np.strings.lower(column.cells)
        values[lower == "true"], values[lower == "false"] = 1, 0
        return values
    values[column.typed] = [float(cell) for cell in column.cells[column.typed].tolist()]
    rows = np.flatnonzero(~column.typed & ~column.missing)
    cells = column.cells[rows].tolist()
    cells = [cell.removesuffix(column.unit.strip("%")).rstrip() for cell in cells] if column.unit else cells
    written = "".join(cells)
    mark = "." if "." not in written and "," not in written else decimal_mark(table, column, rows, cells)
    if mark == "." and written.isascii() and "_" not in written:  # float alone would take 1_0 for ten
        with suppress(ValueError):
            values[rows] = [float(cell) for cell in cells]
            return values
    read = [read_number(cell[1:] if ROW_NUMBER.fullmatch(cell) else cell, mark) for cell in cells]
    values[rows] = [value for value, _ in read]
    signs = {sign: row for row, (value, sign) in zip(rows[::-1], read[::-1], strict=True) if abs(value) > 0}
    if len(signs) > 1:
        first, other = sorted(signs.values())[:2]
        raise LanesError(
            f"{table.cell(column, other)} holds {quote(column.cells[other])}, but row {table.rows[first]} "
            f"holds {quote(column.cells[first])}. Write the whole column in one unit."
        )
    return values
