"""Finding the table in a grid: its header and rows, among titles, comments, units and totals."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lanes.tables import non_data_rows
from lanes.tables.cell_grid import CellGrid
from lanes.tables.header import header_names, spelling
from lanes.tables.non_data_rows import SEARCHED_COLUMNS, SEARCHED_ROWS, is_comment, numeric_columns
from lanes.tables.numerals import MISSING, NO_NUMBER, ROW_NUMBER, is_number
from lanes.tables.units import UNIT
from lanes.utils.errors import LanesError, checked_int

_SEARCHED_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Outline:
    """An outline says where the table lies in a grid.

    `names` has an entry for each column of the grid, or is None if there is no header. `units` go by column.
    """

    names: list[str] | None
    units: dict[int, str]
    body: np.ndarray
    notes: list[str]


def find_outline(grid: CellGrid, header_row: int | None, expected: Sequence[str]) -> Outline:
    """Find the header and the rows of data. Every row that is left out below the header gets a note.

    `header_row` counts as the file does, and 0 says there is none. `expected` names a model's inputs.
    """
    if not len(grid.cells):
        raise LanesError("The file is empty. Give a table with a header and rows of numbers.")
    commented = non_data_rows.commented_out(grid)
    known = set(map(spelling, expected))
    notes = []
    if header_row is None:
        header, start = _guess_header(grid, commented, known)
        if header is None:
            notes.append(f"No header was found, so the data starts in row {grid.rows[start]}.")
        elif header or any(map(is_number, grid.cells[0].tolist())):
            notes.append(
                f"Row {grid.rows[header]} was read as the header; header_row (--header-row) sets it."
            )
    else:
        header, start = _given_header(grid, header_row)

    units = None if header is None else _units(grid, start)
    if units is not None:
        notes.append(f"Row {grid.rows[start]} was read as the units.")
        start += 1
        if _is_subheader(grid, start):
            notes.append(f"Row {grid.rows[start]} has words in place of all numbers, and was left out.")
            start += 1

    body = np.arange(start, len(grid.cells))
    if skipped := sorted(_non_data(grid, header, body, commented, known)):
        notes.append(f"Left out as a comment, total or repeated header: row {some_rows(grid.rows[skipped])}.")
        body = np.setdiff1d(body, skipped)
    if not len(body):
        raise LanesError("The table has no rows below its header. Give at least one.")
    hashed = body[np.strings.startswith(grid.cells[body, 0], "#")]
    rows = [grid.rows[row] for row in hashed if ROW_NUMBER.fullmatch(grid.cells[row, 0])]
    if rows and not known and 2 * len(hashed) < len(body):
        notes.append(f"Read as data, though it begins with #: row {some_rows(rows)}. A comment needs '# '.")
    names, more = (None, []) if header is None else header_names(grid, header, body)
    return Outline(names, units or {}, body, notes + more)


def _units(grid: CellGrid, row: int) -> dict[int, str] | None:
    """Return the unit of each column that has one, or None if this is no row of units."""
    if row + 1 >= len(grid.cells) or not _is_units(grid, row, numeric_columns(grid.cells[row + 1 :])):
        return None
    cells = (re.sub(r"^[\[(]([^()]*)[\])]$", r"\1", cell) for cell in grid.cells[row].tolist())
    return {i: cell for i, cell in enumerate(cells) if cell.lower() not in {"1", "unit", "units", *NO_NUMBER}}


def _is_subheader(grid: CellGrid, row: int) -> bool:
    """Loggers put a further row of words, such as Avg or Max, between the units and the data."""
    numeric = numeric_columns(grid.cells[row:])
    cells = [cell for cell in grid.cells[row, numeric].tolist() if cell not in NO_NUMBER]
    below = set(grid.cells[row + 1 : SEARCHED_ROWS, numeric].flat)
    return len(cells) > 1 and not any(cell in below or re.match(r"[<>]|\W?\d", cell) for cell in cells)


def _non_data(
    grid: CellGrid, header: int | None, body: np.ndarray, commented: np.ndarray, known: set[str]
) -> set[int]:
    """Return the rows of the body that are comments, totals, remarks or the header again."""
    rest = np.setdiff1d(body, commented)
    skipped = set(np.intersect1d(body, commented).tolist())
    for find in non_data_rows.comments, non_data_rows.totals, non_data_rows.footer:
        skipped |= find(grid, rest)
    if known:
        inputs = range(grid.cells.shape[1]) if header is None else _places_of(known, grid.cells[header])
        skipped = non_data_rows.beyond_doubt(grid, body, skipped, inputs)
    if header is not None:
        first = np.argmax(grid.cells[header] != "")
        alike = body[grid.cells[body, first] == grid.cells[header, first]]
        skipped |= set(alike[(grid.cells[alike] == grid.cells[header]).all(1)].tolist())
    return skipped


def _guess_header(grid: CellGrid, commented: np.ndarray, known: set[str]) -> tuple[int | None, int]:
    """Return the header's place, if there is one, and that of the first row below it."""
    places = np.setdiff1d(np.arange(len(grid.cells)), commented)
    rest = grid.take(places) if len(commented) else grid
    top = non_data_rows.below_prose(rest)
    found, first = _find_header(rest.take(slice(top, None)))
    header = None if found is None else int(places[top + found])
    if known:
        header = _row_naming(known, grid, header)
    return header, int(places[top + first]) if header is None else header + 1


def _row_naming(known: set[str], grid: CellGrid, guess: int | None) -> int | None:
    """Return the first row that holds most of the known names. The guess wins a tie."""
    names = {name for name in known if not is_number(name)}  # a row of data may hold any number
    rows = grid.cells[: 1 + _SEARCHED_CELLS // grid.cells.shape[1]]
    counts = [len({spelling(row[i]) for i in _places_of(names, row)}) for row in rows]
    if guess is not None and guess < len(rows):
        # Names that are merged down stand in the row above.
        merged = np.where(rows[guess] == "", rows[max(guess - 1, 0)], rows[guess])
        if len(_places_of(names, merged)) >= max(counts):
            return guess
    return int(np.argmax(counts)) if max(counts) else guess


def _places_of(names: set[str], row: np.ndarray) -> list[int]:
    return [i for i, cell in enumerate(row.tolist()) if spelling(cell.removeprefix("# ")) in names]


def some_rows(rows: Sequence[int] | np.ndarray) -> str:
    return ", ".join(map(str, rows[:8])) + ", …" * (len(rows) > 8)


def _given_header(grid: CellGrid, header_row: int) -> tuple[int | None, int]:
    if checked_int("header_row", header_row, 0, int(grid.rows[-1])) == 0:
        return None, 0
    if header_row not in grid.rows:
        raise LanesError(f"header_row is {header_row}, but that row is blank. Give the row with the names.")
    header = int(np.searchsorted(grid.rows, header_row))
    return header, header + 1


def _find_header(grid: CellGrid) -> tuple[int | None, int]:
    """Return the header's place, if there is one, and that of the first row of data."""
    if not (numeric := numeric_columns(grid.cells)):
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
    data = [row for row in range(first, len(top)) if numbers[row]]
    named[1:] = [row for row in named[1:] if not _is_like_data(grid, row, data, numeric)]
    if named:
        for row in named[-2:]:
            if row - 1 in named and _is_units(grid, row, numeric):
                return row - 1, row
        header = max(reversed(named), key=words.__getitem__)
        return header, header + 1
    above = [row for row in range(first) if not is_comment(grid, row)]
    for row in above:
        full = row == first - 1 and words[row] + numbers[row] >= max(2, len(numeric) - 1)
        some_numbers = full and (words[row] > numbers[row] or (words[row] and _rises(top[row])))
        some_blanks = words[row] > 1 and not numbers[row]
        if some_numbers or some_blanks:
            return row, row + 1
    return None, next((row for row in above if numbers[row]), first)


def _is_like_data(grid: CellGrid, row: int, data: list[int], numeric: list[int]) -> bool:
    """Say whether a row without numbers is data by its other cells, as `S1, <0.1` is above `S2, 0.4`."""
    labels = np.delete(grid.cells[[row, *data]], numeric, 1)[:, :SEARCHED_COLUMNS].tolist()
    own, *others = ([re.sub("[0-9]+", "0", cell) for cell in line] for line in labels)
    bounds = (re.fullmatch(r"[<>] ?[0-9.,]+", cell) for cell in grid.cells[row, numeric].tolist())
    return (any(own) and own in others) or any(bounds)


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


def _is_units(grid: CellGrid, row: int, numeric: list[int]) -> bool:
    """Say whether a row holds units above the columns of numbers. Unlike names, units can repeat."""
    cells = [cell[:40] for cell in grid.cells[row, numeric].tolist() if cell not in NO_NUMBER and cell != "1"]
    if not cells:  # a dash says that a column has no unit
        return grid.cells.shape[1] > 1 and set(grid.cells[row].tolist()) <= {"", "-", "–"}
    if any(is_number(cell) or cell.startswith(("#", "<", ">")) for cell in cells):
        return False
    above = set(grid.cells[row - 1, numeric].tolist())
    repeats = 1 < len(set(cells)) < len(cells) == len(above)
    unknown = [cell for cell in cells if not UNIT.fullmatch(cell)]
    # Below a full row of names, a few short words among units are units too.
    share = 1 / 2 if len(above - {""}) == len(numeric) and max(map(len, unknown), default=0) < 6 else 1 / 3
    return repeats or len(unknown) <= share * len(cells)


def _counts_columns(grid: CellGrid, row: int) -> bool:
    """pandas names an array's columns 0, 1, 2 and so on, after a blank if it writes the index."""
    cells, below = grid.cells[row].tolist(), grid.cells[row + 1 : row + 10].tolist()
    indexed = cells[0] == "" and bool(below) and below[0][0] != ""
    counted = cells[indexed:] == [str(number) for number in range(len(cells) - indexed)]
    if not counted or len(cells) < 3:
        return False
    return indexed or all(any(re.search("[.,]", line[column]) for line in below) for column in (-2, -1))
