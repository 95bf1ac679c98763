"""Which decimal mark a column is written with, and a note where that was a guess."""

from collections.abc import Iterable

import numpy as np

from lanes.tables.cell_grid import TEXT
from lanes.tables.numerals import proven_mark, read_number
from lanes.tables.table import Column, Table
from lanes.utils.errors import LanesError, quote


def decimal_mark(table: Table, column: Column, rows: np.ndarray, cells: list[str]) -> str:
    """Return the column's decimal mark. `cells` are the column's written cells, from `rows`."""
    if mark := table.decimal or proven_mark(cells):
        return mark
    # All cells look like 1,234 or 950.
    if (i := _first_ambiguous(cells)) is None:
        return "."
    if len(table.proven_marks) == 1:
        return next(iter(table.proven_marks))
    if not table.proven_marks:
        # Semicolons exist to free the comma, and commas rule it out. Elsewhere 1.234 beside 950 is suspect.
        if "," in cells[i] and table.separator == ";":
            return ","
        if "." in cells[i] and table.separator != ";" and _plainly_pointed(table, cells):
            return "."
    point, comma = (read_number(cells[i], mark)[0] for mark in ".,")
    raise LanesError(
        f"{table.cell(column, rows[i])} holds {quote(cells[i])}, which can mean {point:g} or {comma:g}. "
        "Set decimal (--decimal) to point or comma."
    )


def mark_notes(table: Table, columns: Iterable[Column]) -> list[str]:
    """Return a note for each column with cells such as 8.873, which can be misread."""
    written = (c for c in dict.fromkeys(columns) if c.cells.dtype == TEXT)
    notes = [note for column in written if (note := _mark_note(table, column))]
    return notes[:5] + [f"The same goes for {len(notes) - 5} more columns."] * (len(notes) > 5)


def _mark_note(table: Table, column: Column) -> str | None:
    if table.decimal or column.kind != "number":
        return None
    rows = np.flatnonzero(~column.typed & ~column.missing)
    marked = {mark: np.strings.find(column.cells, mark)[rows] >= 0 for mark in ".,"}
    if not marked[","].any() and (not marked["."].any() or proven_mark(column.cells[rows[:300]]) == "."):
        return None
    cells = column.cells[rows].tolist()
    try:
        mark = decimal_mark(table, column, rows, cells)
    except LanesError:  # a column of classes, such as 1.234 and 950
        return None
    grouped = marked["," if mark == "." else "."]
    suspects = np.flatnonzero(grouped if grouped.any() else marked[mark])
    shown = column.cells[rows[suspects]].tolist()
    plain = mark == "." and not grouped.any() and _plainly_pointed(table, cells)
    if plain or proven_mark(shown) or (i := _first_ambiguous(shown)) is None:
        return None
    return (
        f"In column {quote(column.name)}, {quote(shown[i])} (row {table.rows[rows[suspects[i]]]}) was read "
        f"as {read_number(shown[i], mark)[0]:g}, taking the {'point' if mark == '.' else 'comma'} for the "
        "decimal mark as the rest of the file suggests. If that is wrong, write one mark throughout, or set "
        "decimal (--decimal)."
    )


def _plainly_pointed(table: Table, cells: list[str]) -> bool:
    return table.separator == "," or all("." in cell for cell in cells)


def _first_ambiguous(cells: list[str]) -> int | None:
    both = ((read_number(cell, ".")[0], read_number(cell, ",")[0]) for cell in cells)
    return next((i for i, (point, comma) in enumerate(both) if abs(point - comma) > 0), None)
