"""Finding the table in a grid: its header and rows, among titles, comments, units and totals."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lanes.errors import LanesError, checked_int
from lanes.tables import asides
from lanes.tables.asides import SEARCHED_COLUMNS, SEARCHED_ROWS, is_comment
from lanes.tables.cell_grid import CellGrid
from lanes.tables.header import header_names
from lanes.tables.numerals import MISSING, is_number

_UNIT = re.compile(
    r"[\[(].*[\])]|[-–%1]?|units?|.*[/°²³].*|deg|rad|min|h|ppm|rpm|bar|mol|dB|USD|EUR|[$€£]"
    r"|[nµμumckMG]?(m|g|s|l|L|A|V|W|J|N|K|Pa|Hz|Wh|Ω)[23]?"
)


@dataclass(frozen=True, eq=False)
class Outline:
    """`names` has one entry for each of the grid's columns, or is None if there is no header."""

    names: list[str] | None
    body: np.ndarray
    notes: list[str]


def find_outline(grid: CellGrid, header_row: int | None) -> Outline:
    """`header_row` counts as the file does, and 0 says there is none. No row of numbers is dropped unsaid."""
    if not len(grid.cells):
        raise LanesError("The file is empty. Give a table with a header and rows of numbers.")
    top, whole_grid = grid.rows[0], grid
    disabled = grid.rows[asides.commented_out(grid)]
    disabled = disabled[disabled != header_row]
    if len(disabled):
        grid = grid.take(~np.isin(grid.rows, disabled))
    if header_row is None:
        grid = grid.take(slice(asides.below_prose(grid), None))
        header, start = _find_header(grid, _numeric_columns(grid))
    else:
        header, start = _given_header(grid, header_row)
    body = np.arange(start, len(grid.cells))
    notes = []
    if header is None and header_row is None:
        notes.append(f"No header was found, so the data starts in row {grid.rows[start]}.")
    elif header is not None and header_row is None and not _is_plain_header(grid, header, start, top):
        notes.append(f"Row {grid.rows[header]} was read as the header; header_row (--header-row) sets it.")
    if header is not None and start > header + 1:
        notes.append(f"Left out as units: row {grid.rows[header + 1]}.")

    skipped = asides.comments(grid, body) | asides.totals(grid, body) | asides.footer(grid, body)
    if header is not None:
        first = np.argmax(grid.cells[header] != "")
        alike = body[grid.cells[body, first] == grid.cells[header, first]]
        skipped |= set(alike[(grid.cells[alike] == grid.cells[header]).all(1)].tolist())
        disabled = disabled[disabled > grid.rows[header]]
    if left_out := sorted([*grid.rows[list(skipped)], *disabled]):
        notes.append(f"Left out as a comment, total or repeated header: row {some_rows(left_out)}.")
        body = np.setdiff1d(body, list(skipped))
    if not len(body):
        raise LanesError("The table has no rows below its header. Give at least one.")
    names, more = (None, []) if header is None else header_names(grid, header, body)
    return Outline(names, np.searchsorted(whole_grid.rows, grid.rows[body]), notes + more)


def some_rows(rows: Sequence[int]) -> str:
    return ", ".join(map(str, rows[:8])) + ", …" * (len(rows) > 8)


def _is_plain_header(grid: CellGrid, header: int, start: int, top: int) -> bool:
    return (grid.rows[header], start) == (top, 1) and not any(map(is_number, grid.cells[0].tolist()))


def _numeric_columns(grid: CellGrid) -> list[int]:
    """The columns that hold numbers in a good part of the rows that hold any."""
    rows = np.unique(np.linspace(0, len(grid.cells) - 1, SEARCHED_ROWS).astype(int))
    columns = np.unique(np.linspace(0, grid.cells.shape[1] - 1, SEARCHED_COLUMNS).astype(int))
    counts = np.sum([list(map(is_number, row)) for row in grid.cells[rows][:, columns].tolist()], 0)
    return columns[(counts > 0) & (2 * counts >= counts.max())].tolist()


def _given_header(grid: CellGrid, header_row: int) -> tuple[int | None, int]:
    if checked_int("header_row", header_row, 0, int(grid.rows[-1])) == 0:
        return None, 0
    if header_row not in grid.rows:
        raise LanesError(f"header_row is {header_row}, but that row is blank. Give the row with the names.")
    header = int(np.searchsorted(grid.rows, header_row))
    return header, header + 1


def _find_header(grid: CellGrid, numeric: list[int]) -> tuple[int | None, int]:
    """The header's place, if there is one, and that of the first row of data."""
    if not numeric:
        header = int(np.argmax((grid.cells[:SEARCHED_ROWS] != "").sum(1)))
        return header, header + 1
    top = grid.cells[:SEARCHED_ROWS, numeric].tolist()
    numbers = [sum(map(is_number, row)) for row in top]
    words = [sum(cell not in MISSING and not is_number(cell) for cell in row) for row in top]
    first = int(np.argmax(numbers))  # the first row that is surely data
    for row in range(max(first - 1, 0), first + 1):
        if _counts_columns(grid, row) and max(words[:row], default=0) <= len(numeric) / 2:
            return row, row + 1
    if first > 1 and not numbers[first - 1] + numbers[first - 2] and _interlock(*top[first - 2 : first]):
        return first - 1, first
    # The first column may be an index, which has no name.
    named = [row for row in range(first) if words[row] >= max(1, len(numeric) - 1) and not numbers[row]]
    named = [row for row in named if grid.cells.shape[1] == 1 or _is_row_of_names(grid, row, first)]
    named = [row for row in named if not is_comment(grid, row)] or _commented_header(grid, named, first)
    if named:
        if _is_units(grid, named[-1]) and named[-1] - 1 in named:
            return named[-1] - 1, named[-1] + 1
        header = max(reversed(named), key=words.__getitem__)
        return header, header + 1 + (header + 1 < first and _is_units(grid, header + 1))
    above = [row for row in range(first) if not is_comment(grid, row)]
    for row in above:
        full = row == first - 1 and words[row] + numbers[row] >= max(2, len(numeric) - 1)
        some_numbers = full and (words[row] > numbers[row] or (words[row] and _rises(top[row])))
        some_blanks = words[row] > 1 and not numbers[row]
        if some_numbers or some_blanks:
            return row, row + 1
    return None, next((row for row in above if numbers[row]), first)


def _interlock(upper: list[str], lower: list[str]) -> bool:
    """A header of two rows, with headings merged across and names merged down, has gaps in both."""
    covered = all(above or below for above, below in zip(upper, lower, strict=True))
    return covered and "" in upper[1:] and "" in lower and upper.count("") < len(upper) - 1


def _rises(cells: list[str]) -> bool:
    """Wavelengths or years can be names too. They rise, as the numbers in a row of data seldom do."""
    values = [float(cell) for cell in cells if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]
    return len(values) > 1 and all(a < b for a, b in itertools.pairwise(values))


def _commented_header(grid: CellGrid, comments: list[int], data_row: int) -> list[int]:
    """numpy.savetxt writes the header as a comment. Unlike other comments, it has a name for each column."""
    marked = (grid.cells[comments, 0] == "#") & (grid.separator == " ")
    fits = grid.lengths[comments] - marked == grid.lengths[data_row]
    return list(itertools.compress(comments, fits))


def _is_row_of_names(grid: CellGrid, row: int, data_row: int) -> bool:
    """A title fills only the first cell of its row."""
    filled, used = np.flatnonzero(grid.cells[row] != ""), np.flatnonzero(grid.cells[data_row] != "")
    return len(filled) > 1 or len(used) == 1 or filled[0] > used[0]


def _is_units(grid: CellGrid, row: int) -> bool:
    """Unlike names, units can repeat."""
    cells = [cell[:40] for cell in grid.cells[row].tolist() if cell]
    above = [cell for cell in grid.cells[row - 1].tolist() if cell]
    repeats = len(set(cells)) < len(cells) == len(set(above))
    words = not any(cell in MISSING or cell.startswith("#") or is_number(cell) for cell in cells)
    return all(map(_UNIT.fullmatch, cells)) or (repeats and words)


def _counts_columns(grid: CellGrid, row: int) -> bool:
    """pandas names an array's columns 0, 1, 2 and so on, after a blank if it writes the index."""
    cells, below = grid.cells[row].tolist(), grid.cells[row + 1 : row + 10].tolist()
    indexed = cells[0] == "" and bool(below) and below[0][0] != ""
    counted = cells[indexed:] == [str(number) for number in range(len(cells) - indexed)]
    if not counted or len(cells) < 3:
        return False
    return indexed or all(any(re.search("[.,]", line[column]) for line in below) for column in (-2, -1))
