"""The columns' names, from a header row that may be too short, too long, or split over two rows."""

import re
import unicodedata
from collections import Counter

import numpy as np

from lanes.tables.cell_grid import CellGrid
from lanes.tables.numerals import is_number
from lanes.tables.times import TIME_NAME
from lanes.utils.errors import LanesError, quote

_LEADER = re.compile(r".*:|#+|%+|//|;|!")
_DATE = re.compile(r"[0-9]{1,4}[-/.:][0-9]{1,2}\b.*")
_LABEL_NAME = re.compile(r"(.*[ _.])?(name|id|label|sample|country)", re.I)


def spelling(name: str) -> str:
    """Fold a name's case and spaces, and drop the apostrophe that exports put before a formula."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("'")


def header_names(grid: CellGrid, header: int, body: np.ndarray) -> tuple[list[str], list[str]]:
    """Return a name for each of the grid's columns, which may be empty, and notes."""
    names = [" ".join(name.split()) for name in grid.cells[header].tolist()]
    names[0] = re.sub(r"^# (?!of )", "", names[0])
    names, notes = _aligned(grid, header, body, names) if grid.separator else (names, [])
    return _with_headings(grid, header, names, notes), notes


def _aligned(grid: CellGrid, header: int, body: np.ndarray, names: list[str]) -> tuple[list[str], list[str]]:
    length, longest, row = grid.lengths[header], grid.lengths[body].max(), grid.rows[header]
    if (extra := length - longest) > 0 and names[length - 1]:
        if _LEADER.fullmatch(names[extra - 1]):  # as in "Data: y x"
            return [*names[extra:], *[""] * extra], []
        remedy = "Put quotes round a name with a space in it" if grid.separator == " " else "Check them"
        return names, [
            f"The header in row {row} has {length} names, but no row has more than {longest} cells, so the "
            f"names may be out of place. {remedy}."
        ]
    long = (grid.cells[body, length:] != "").any(1)
    if not long.any():
        return names, []
    short = f"The header in row {row} is one name short"
    if one_short := np.all(grid.lengths[body] == length + 1):
        first = grid.cells[body, 0].tolist()
        counted = first in ([str(number + start) for number in range(len(body))] for start in (0, 1))
        if counted or not any(map(is_number, first)):
            titled = (TIME_NAME.search if _DATE.fullmatch(first[0]) else _LABEL_NAME.fullmatch)(names[0])
            if counted or (len(set(first)) == len(first) and not titled):
                why = "It was taken for row names, as R writes them; if it is not, name every column."
                return ["", *names[:-1]], [f"{short}: column 1 got no name. {why}"]
            if titled:
                why = "The names were given from the left; if one is missing before that, add it."
                return names, [f"{short}: column {length + 1}, the last, got no name. {why}"]
    first_long = body[np.argmax(long)]
    raise LanesError(
        f"Row {grid.rows[first_long]} has {grid.lengths[first_long]} cells, but the header in row {row} has "
        f"{length}{', so it is one name short' if one_short else ''}. Name every column, and put cells that "
        f"hold {quote(grid.separator)} in quotes."
    )


def _with_headings(grid: CellGrid, header: int, names: list[str], notes: list[str]) -> list[str]:
    """A heading over several columns tells apart the names that repeat, and a cell merged down is a name."""
    above = [" ".join(cell.split()) for cell in grid.cells[header - 1].tolist()]
    touching = header > 0 and grid.rows[header] - grid.rows[header - 1] == 1
    if not touching or grid.separator == " " or sum(map(bool, above)) < 2 or above[0].startswith("#"):
        return names
    headings = [above[i] for i in np.maximum.accumulate([i * bool(cell) for i, cell in enumerate(above)])]
    counts = Counter(filter(None, names))
    joined = [
        f"{heading} {name}".strip() if counts[name] > 1 else name
        for heading, name in zip(headings, names, strict=True)
    ]
    spans = any(names[i] and names[i + 1] and above[i] and not above[i + 1] for i in range(len(names) - 1))
    if spans and not any(is_number(cell) or cell.endswith(":") for cell in above):
        joined = [name or cell for name, cell in zip(joined, above, strict=True)]
    if joined == names or len(set(joined)) <= len(set(names)):
        return names
    example = next(new for new, old in zip(joined, names, strict=True) if new != old)
    notes.append(f"Names such as {quote(example)} were completed from row {grid.rows[header - 1]}.")
    return joined


def numbered_apart(names: list[str]) -> tuple[list[str], list[str]]:
    """The second column called p becomes `p (2)`."""
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    renamed = [f"{quote(new, 40)}" for new, old in zip(distinct, names, strict=True) if new != old]
    more = ", …" * (len(renamed) > 8)
    return distinct, [f"Names that repeat got a number: {', '.join(renamed[:8])}{more}."] * bool(renamed)
