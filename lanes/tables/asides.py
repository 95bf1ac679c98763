"""The rows in and around a table that are no data: prose, comments, totals and remarks."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from lanes.tables.cell_grid import CellGrid
from lanes.tables.numerals import NO_NUMBER, is_number, proven_mark, read_number

SEARCHED_ROWS, SEARCHED_COLUMNS = 200, 200
_PROSE_ROWS, _FOOTER_ROWS, _SUMMED_ROWS, _SURE_RUN = 2000, 20, 2000, 50
_TOTAL = re.compile(
    r"(grand |sub|overall )?(totals?|sum|summe|gesamt|totaal|totale|mean|average|avg|median|mittelwert"
    r"|std|st(d|andard)?[ ._]*(dev(iation)?|err(or)?)|variance|minimum|maximum)( \(.*\)| [0-9]{4})?\W*",
    re.I,
)
_STATISTIC = re.compile(r"(min|max|sd|se|sem|var|n|count|range)\W*", re.I)  # alone, a person or a state


class _Shape(NamedTuple):
    """A row's length, and the places of its numbers and of its words."""

    length: int
    numbers: set[int]
    words: set[int]


def below_prose(grid: CellGrid) -> int:
    """The first row after any prose that stands above the table and its names.

    The table is the longest run of rows that have one length, and numbers in the same places.
    """
    shapes, start, longest, run = list[_Shape](), 0, 0, 0
    for row in range(min(len(grid.cells), _PROSE_ROWS)):
        cells = grid.cells[row, :SEARCHED_COLUMNS].tolist()
        numbers = {i for i, cell in enumerate(cells) if is_number(cell)}
        words = {i for i, cell in enumerate(cells) if cell not in NO_NUMBER} - numbers
        shapes.append(_Shape(grid.lengths[row], numbers, words))
        run = 0 if not numbers else run + 1 if row and shapes[-2][:2] == shapes[-1][:2] else 1
        if run > longest:
            start, longest = row + 1 - run, run
        if run >= (_SURE_RUN if words else _SURE_RUN // 5):
            break
    table = shapes[start]
    while start and shapes[start - 1].numbers:  # its first rows may be incomplete
        start -= 1

    def is_data(shape: _Shape) -> bool:
        shared, clashes = shape.numbers & table.numbers, shape.words & table.numbers
        return shape.length == table.length and len(shared) > len(clashes)

    if any(map(is_data, shapes[:start])):
        return 0
    # Far above the table, anything of another length or behind a comment sign is prose too.
    far = range(start - SEARCHED_ROWS // 2)
    prose = [row for row in far if shapes[row].length != table.length or is_comment(grid, row)]
    return max([-1, *prose, *(row for row in range(start) if shapes[row].numbers)]) + 1


def is_comment(grid: CellGrid, row: int) -> bool:
    """A comment in words."""
    first, *others = grid.cells[row].tolist()
    return first.startswith("#") and first not in NO_NUMBER and not any(map(is_number, others))


def commented_out(grid: CellGrid) -> np.ndarray:
    """Rows of data behind a comment sign. In a first column of labels, #1 or #ff0000 is a label."""
    first = grid.cells[:, 0]
    hashed = np.strings.startswith(first, "#")
    marked = hashed | np.strings.startswith(first, "%") | np.strings.startswith(first, "//")
    rows = [row for row in np.flatnonzero(marked).tolist() if first[row] not in NO_NUMBER]
    bare = {row: first[row].lstrip("#%/ ") for row in rows}
    rows = [row for row in rows if any(map(is_number, [bare[row], *grid.cells[row, 1:SEARCHED_COLUMNS]]))]
    if not rows or marked.all():
        return np.array([], int)
    others = first[~marked][-SEARCHED_ROWS:].tolist()
    if 2 * sum(map(is_number, others)) > len(others):
        return np.array(rows, int)
    if 2 * len(rows) >= len(first) - 1:
        return np.array([], int)
    counts = Counter(first[rows].tolist())
    once = (row for row in rows if counts[first[row]] == 1 or bare[row] in ("", *others))
    return np.array([row for row in once if hashed[row]], int)


def comments(grid: CellGrid, body: np.ndarray) -> set[int]:
    marked = body[np.strings.startswith(grid.cells[body, 0], "#")]
    return {row for row in marked.tolist() if is_comment(grid, row)}


def totals(grid: CellGrid, body: np.ndarray) -> set[int]:
    """Anywhere in the table: subtotals, and a total if there is only one.

    Among other values that recur, these words are categories too, unless their rows sum up those above.
    """
    first = grid.cells[body, 0]
    total, subtotal = ((first == word) | (first == word.title()) for word in ("total", "subtotal"))
    found = subtotal | (total & (total.sum() == 1))
    if found.any() and (total | subtotal).sum() > 1:
        others = first[~total & ~subtotal][:_SUMMED_ROWS].tolist()
        if 2 * len(set(others)) <= len(others) and not _sum_up(grid, body[~total], subtotal[~total]):
            return set()
    return set(body[found].tolist())


def _sum_up(grid: CellGrid, body: np.ndarray, marked: np.ndarray) -> bool:
    """Whether in some column each marked row has the sum of the rows since the last, or before the next."""
    places = np.flatnonzero(marked[:_SUMMED_ROWS])
    for cells in grid.cells[body[:_SUMMED_ROWS], 1:20].T.tolist() if len(places) else ():
        mark = proven_mark(cells) or "."
        values = np.array([read_number(cell, mark)[0] for cell in cells])
        sums = [np.nansum(part) for part in np.split(np.where(marked[: len(cells)], 0, values), places)]
        stated = values[places]
        if len(set(stated)) > 1 and any(
            np.allclose(stated, each, 0.005, 0) for each in (sums[:-1], sums[1:])
        ):
            return True
    return False


def footer(grid: CellGrid, body: np.ndarray) -> set[int]:
    """Last rows that are remarks in one cell, or that call themselves a total or statistic."""
    remarks, doubtful, certain = set(), set(), set()
    used = (grid.cells[body[:SEARCHED_ROWS]] != "").sum(1).max(initial=0)
    for row in body[:0:-1][:_FOOTER_ROWS].tolist():
        columns = np.flatnonzero(grid.cells[row] != "")
        text = grid.cells[row, columns[0]]
        unique = (grid.cells[body, columns[0]] == text).sum() == 1  # unlike a class called "average"
        set_off = bool(re.search(r"[ :]|^\W{3,}$", text)) or grid.rows[row] - grid.rows[row - 1] > 1
        remark = len(columns) == 1 < used and set_off and not is_number(text)
        if unique and _TOTAL.fullmatch(text):
            certain.add(row)
        elif is_comment(grid, row) or (unique and remark):
            remarks.add(row)
        elif unique and _STATISTIC.fullmatch(text):
            doubtful.add(row)
        else:
            break
    return remarks | certain | (doubtful if certain or len(doubtful) > 1 else set())
