"""The rows in and around a table that are no data: prose, comments, totals and remarks."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from statistics import stdev
from typing import Any, NamedTuple

import numpy as np

from lanes.tables.cell_grid import CellGrid
from lanes.tables.numerals import NO_NUMBER, ROW_NUMBER, is_number, proven_mark, read_number
from lanes.tables.times import is_time

SEARCHED_ROWS, SEARCHED_COLUMNS = 200, 200
_Statistic = Callable[[np.ndarray], Any]
_STATISTICS: list[_Statistic] = [np.sum, np.mean, np.median, np.min, np.max, np.std, np.var, len, stdev]
_PROSE_ROWS, _FOOTER_ROWS, _SUMMED_ROWS, _SURE_RUN = 2000, 20, 2000, 50
_TOTAL = re.compile(
    r"(grand |sub|overall )?(totals?|sum|summe|gesamt|totaal|totale|mean|average|avg|median|mittelwert"
    r"|std|st(d|andard)?[ ._]*(dev(iation)?|err(or)?)|variance|minimum|maximum)( \(.*\)| [0-9]{4})?\W*",
    re.I,
)
_STATISTIC = re.compile(r"(min|max|sd|se|sem|var|n|count|range)\W*", re.I)  # alone, a person or a state


class _Shape(NamedTuple):
    """This holds a row's length, and the places of its numbers and of its words."""

    length: int
    numbers: set[int]
    words: set[int]


def below_prose(grid: CellGrid) -> int:
    """Return the first row after any prose that stands above the table and its names.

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


def numeric_columns(cells: np.ndarray) -> list[int]:
    """Return the columns that hold numbers in a good part of the rows that hold any."""
    columns = _spread(cells.shape[1], SEARCHED_COLUMNS)
    sample = cells[_spread(len(cells), SEARCHED_ROWS)][:, columns].T.tolist()
    counts = np.array([sum(map(is_number, column)) for column in sample])
    return columns[(counts > 0) & (2 * counts >= counts.max())].tolist()


def _spread(length: int, count: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, count)).astype(int)


def is_comment(grid: CellGrid, row: int) -> bool:
    """Say whether a row is a comment in words. `#1` is the number of a row, and `#N/A` a missing cell."""
    first, *others = grid.cells[row].tolist()
    numbered = ROW_NUMBER.fullmatch(first) and grid.lengths[row] == grid.lengths[row - 1]
    return first.startswith("#") and not (numbered or first in NO_NUMBER or any(map(is_number, others)))


def commented_out(grid: CellGrid) -> np.ndarray:
    """Return the rows of data that stand behind a comment sign, unless that sign is a part of a label."""
    first = grid.cells[:, 0]
    hashed = np.strings.startswith(first, "#")
    marked = hashed | np.strings.startswith(first, "%") | np.strings.startswith(first, "//")
    rows = [row for row in np.flatnonzero(marked).tolist() if first[row] not in NO_NUMBER]
    bare = {row: first[row].lstrip("#%/ ") for row in rows}
    rows = [row for row in rows if any(map(is_number, [bare[row], *grid.cells[row, 1:SEARCHED_COLUMNS]]))]
    if not rows or marked.all():
        return np.array([], int)
    others = first[~marked][-SEARCHED_ROWS:].tolist()
    if not any(is_number(cell) and not cell.isdigit() for cell in others):  # among measurements, #1 is no id
        lengths = {np.bincount(grid.lengths).argmax(), grid.lengths.max()}
        fits = [not grid.separator or length in lengths for length in grid.lengths[rows]]
        rows = [
            row for row, fit in zip(rows, fits, strict=True) if not (fit and ROW_NUMBER.fullmatch(first[row]))
        ]
    if 2 * sum(map(is_number, others)) > len(others):
        return np.array(rows, int)
    if 2 * hashed.sum() >= len(first) - 1:
        return np.array([], int)
    counts = Counter(first[rows].tolist())
    once = (row for row in rows if counts[first[row]] == 1 or bare[row] in ("", *others))
    return np.array([row for row in once if hashed[row]], int)


def comments(grid: CellGrid, body: np.ndarray) -> set[int]:
    marked = body[np.strings.startswith(grid.cells[body, 0], "#")]
    return {row for row in marked.tolist() if is_comment(grid, row)}


def totals(grid: CellGrid, body: np.ndarray) -> set[int]:
    """Return the subtotals anywhere in the table, and a total if there is only one.

    Among other values that recur, these words are categories too, unless their rows sum up their groups.
    """
    first = grid.cells[body, 0]
    total, subtotal = ((first == word) | (first == word.title()) for word in ("total", "subtotal"))
    found = subtotal | (total & (total.sum() == 1))
    if found.any() and (total | subtotal).sum() > 1:
        data = body[~total & ~subtotal]
        others = grid.cells[data[:_SUMMED_ROWS], 0].tolist()
        if 2 * len(set(others)) <= len(others) and not _are_subtotals(grid, body[subtotal], data):
            return set()
    return set(body[found].tolist())


def _are_subtotals(grid: CellGrid, rows: np.ndarray, data: np.ndarray) -> bool:
    """Say whether each of these rows sums up the data since the last of them, or else up to the next."""
    groups = np.split(data, np.searchsorted(data, rows[:_FOOTER_ROWS]))
    return len(rows) > 0 and any(
        all(_summarises(grid, row, group, [np.sum]) for row, group in zip(rows, side, strict=False))
        for side in (groups[:-1], groups[1:-1] or groups[1:])
    )


def _summarises(grid: CellGrid, row: int, data: np.ndarray, statistics: list[_Statistic]) -> bool:
    """Say whether most numbers in a row are one of these statistics of the data, up to rounding."""
    columns = [i for i, cell in enumerate(grid.cells[row].tolist()) if is_number(cell)][:20]
    matches = np.zeros(len(statistics))
    for column in columns:
        stated, cells = grid.cells[row, column], grid.cells[data, column].tolist()
        mark = proven_mark([stated, *cells]) or "."
        values = np.array([read_number(cell, mark)[0] for cell in cells])
        if len(values := values[np.abs(values) < 1e100]) > 1:
            rounding = 0.51 * 0.1 ** len(stated.partition(mark)[2])
            computed = [statistic(values) for statistic in statistics]
            matches += np.isclose(computed, read_number(stated, mark)[0], 1e-3, rounding)
    return bool(2 * matches.max() > len(columns))


def footer(grid: CellGrid, body: np.ndarray) -> set[int]:
    """Return the last rows that are remarks in one cell, or that call themselves a total or statistic."""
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


def beyond_doubt(grid: CellGrid, body: np.ndarray, suspects: set[int], inputs: Collection[int]) -> set[int]:
    """Return those suspects that are no data by more than their looks, given the columns of a model's inputs.

    A row that is wrongly left out of predictions moves all later ones, and a scenario may be called "mean".
    """
    data = np.setdiff1d(body, list(suspects))
    if not suspects or not len(data):
        return set()
    sample = grid.cells[data[_spread(len(data), SEARCHED_ROWS)]].T.tolist()
    measured = {i for i, cells in enumerate(sample) if 2 * sum(map(_is_measurement, cells)) > len(cells)}
    subtotals = np.array([row for row in sorted(suspects) if grid.cells[row, 0].lower() == "subtotal"], int)
    found = set(subtotals.tolist()) if _are_subtotals(grid, subtotals, data) else set()
    for row in sorted(suspects - found):
        cells = {i: cell for i, cell in enumerate(grid.cells[row].tolist()) if cell not in NO_NUMBER}
        if not cells:
            continue
        place, label = next(iter(cells.items()))
        numbers = {i for i, cell in cells.items() if _is_measurement(cell)}
        words = cells.keys() - numbers
        misshapen = bool(grid.separator) and grid.lengths[row] not in grid.lengths[data[:SEARCHED_ROWS]]
        follows_break = grid.rows[row] - grid.rows[row - 1] > 1 or row - 1 in found
        if words & measured & set(inputs) or (misshapen and not _is_summary_label(label)):
            found.add(row)
        elif (words - {place}) & set(inputs):  # neither a total nor a remark has a category
            continue
        elif not numbers:
            wordy = label.count(" ") > 1 + max(cell.count(" ") for cell in sample[place])
            if wordy or follows_break or misshapen or place in measured or re.search(r":|^#\s|^\W+$", label):
                found.add(row)
        elif _is_summary_label(label):
            # Among a few scenarios, one may well be the mean of the others.
            above = np.setdiff1d(body[body < row], list(found))
            is_long = len(above) >= (5 if numbers - set(inputs) else 20)
            statistics = _STATISTICS if is_long else _STATISTICS[:1]
            if (is_long and follows_break) or _summarises(grid, row, above, statistics):
                found.add(row)
    return found


def _is_measurement(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def _is_summary_label(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(cell) or _STATISTIC.fullmatch(cell))
