"""A table of named columns, from a file or a DataFrame. Cells stay text until their column is used."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from lanes.errors import LanesError, choose, quote
from lanes.tables.cell_grid import TEXT, CellGrid, TableLimits
from lanes.tables.delimited import delimited_grid
from lanes.tables.header import numbered_apart
from lanes.tables.numerals import MARKS, MISSING, NO_NUMBER, is_number, proven_mark
from lanes.tables.outline import Outline, find_outline, some_rows
from lanes.tables.unpack import unpacked
from lanes.tables.workbook import COMPOUND, ZIPPED, workbook_grid

File = str | os.PathLike[str] | bytes | IO[bytes]

MAX_NAME = 200
_SAMPLE = 300
_QUANTITY = re.compile(r"(?:[A-Z]{3} |[<>~≈] ?)?[-+]?[0-9]+(?:[.,][0-9]+)? ?(?:[^\d\s:.,-]{1,8}[23]?)?")


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` holds floats or text. `typed` marks the text that was stored as a number.

    `uncomputed` says that some cells are missing because a workbook has no value for their formulas.
    """

    name: str
    cells: np.ndarray
    typed: np.ndarray
    unnamed: bool = False
    categorical: bool = False
    hidden: bool = False
    uncomputed: bool = False

    @cached_property
    def missing(self) -> np.ndarray:
        if self.cells.dtype != TEXT:
            return np.isnan(self.cells)
        return self._among(MISSING) if self.categorical or self.kind == "text" else self._placeholders

    @cached_property
    def _placeholders(self) -> np.ndarray:
        return self._among(NO_NUMBER)

    def _among(self, words: frozenset[str]) -> np.ndarray:
        return np.fromiter(map(words.__contains__, self.cells.tolist()), bool, len(self.cells))

    @cached_property
    def kind(self) -> str:
        """number, boolean, text or empty. Numbers with slips or units count, so that those get reported."""
        if self.cells.dtype != TEXT:
            return "empty" if np.isnan(self.cells).all() else "number"
        if not len(present := np.flatnonzero(~self._placeholders)):
            return "text" if len(set(self.cells.tolist()) - MISSING) > 1 else "empty"
        sample = self.cells[present[:: len(present) // _SAMPLE + 1]].tolist()
        if {cell.lower() for cell in sample} <= {"true", "false"}:
            return "boolean"
        different = set(sample)
        quantities = len(different) > 10 and all(map(_QUANTITY.fullmatch, different))
        numbers = set(filter(is_number, different))
        many = 3 * len(numbers) > len(different) or 2 * sum(cell in numbers for cell in sample) > len(sample)
        return "number" if quantities or many else "text"


@dataclass(frozen=True, eq=False)
class Table:
    """`rows` holds what the user calls each row. `decimal` is the mark they named, if they did."""

    name: str
    columns: tuple[Column, ...]
    rows: Sequence[Any] | np.ndarray
    notes: tuple[str, ...] = ()
    separator: str = ""
    decimal: str | None = None
    has_header: bool = True
    sheets: tuple[str, ...] = ()
    max_cells: int = TableLimits.cells

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def default_target(self) -> Column:
        """The last column that can be seen."""
        return next((column for column in reversed(self.columns) if not column.hidden), self.columns[-1])

    def find(self, name: object) -> Column | None:
        """The column of that name, or else the only one that differs from it in case and spaces alone."""
        found = self._by_name.get(str(name)) or self._by_spelling.get(_spelling(str(name)), [])
        if len(found) > 1:
            raise LanesError(
                f"{self.name} has {len(found)} columns named {quote(str(name))}. Rename all but one."
            )
        return found[0] if found else None

    def column(self, name: object) -> Column:
        if column := self.find(name):
            return column
        raise LanesError(
            f"{self.name} has no column {quote(str(name))}. Its columns are {listed(self.names)}."
        )

    def cell(self, column: Column, row: int) -> str:
        """Where a cell is, for the start of a message."""
        return f"In {self.name}, row {quote(self.rows[row])} of column {quote(column.name)}"

    @cached_property
    def proven_marks(self) -> set[str]:
        """The decimal marks that the columns of numbers show beyond doubt."""
        written = (
            c.cells[~c.typed][:_SAMPLE] for c in self.columns if c.cells.dtype == TEXT and c.kind == "number"
        )
        return {mark for cells in written if (mark := proven_mark(cells.tolist()))}

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        return _grouped(self.names, self.columns)

    @cached_property
    def _by_spelling(self) -> dict[str, list[Column]]:
        return _grouped(map(_spelling, self.names), self.columns)


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(quote(name, 40) for name in names[:most]) + more


def _grouped(keys: Iterable[str], columns: Sequence[Column]) -> dict[str, list[Column]]:
    groups: dict[str, list[Column]] = {}
    for key, column in zip(keys, columns, strict=True):
        groups.setdefault(key, []).append(column)
    return groups


def _spelling(name: str) -> str:
    """An apostrophe in front is how exports keep a name from running as a formula."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("'")


def read_table(
    file: File,
    *,
    name: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    limits: TableLimits | None = None,
) -> Table:
    """From a path, bytes or an open file. The content decides the format, and the file's name does not."""
    limits = limits or TableLimits()
    if decimal not in (None, *MARKS):
        decimal = {"point": ".", "comma": ","}[choose("decimal mark", decimal, ("point", "comma"))]
    name = name or (Path(file).name if isinstance(file, str | os.PathLike) else "the table")
    content = unpacked(_content(file, limits), limits.bytes, name)
    try:
        grid, sheets = _grid(content, sheet, encoding, separator, limits)
        outline = find_outline(grid, header_row)
    except LanesError as error:
        raise LanesError(f"Cannot read {name}. {error}") from None
    notes = [*grid.notes, *outline.notes]
    columns, rows = _columns(name, grid, outline, notes), grid.rows[outline.body]
    if hidden := [column.name for column in columns if column.hidden]:
        notes.append(f"Hidden in the workbook, and used only where named: column {listed(hidden)}.")
    if unseen := sorted(grid.hidden_rows.intersection(rows.tolist() if grid.hidden_rows else ())):
        notes.append(
            f"Used, though hidden or filtered out in the workbook: {len(unseen):,} of {len(rows):,} rows "
            f"(row {some_rows(unseen)}). To leave them out, delete them."
        )
    has_header = outline.names is not None
    return Table(name, columns, rows, tuple(notes), grid.separator, decimal, has_header, sheets, limits.cells)


def _columns(name: str, grid: CellGrid, outline: Outline, notes: list[str]) -> tuple[Column, ...]:
    body = outline.body
    rows = slice(body[0], body[-1] + 1) if body[-1] - body[0] < len(body) else body  # a slice copies nothing
    cells, typed = grid.cells[rows], grid.typed[rows]
    filled = (cells != "").sum(0)
    names = outline.names or [""] * cells.shape[1]
    # A column with no name and few cells is a margin, or holds remarks.
    kept = [i for i, given in enumerate(names) if given or 2 * filled[i] > len(cells)]
    if stray := np.setdiff1d(np.flatnonzero(filled), kept).tolist():
        row = grid.rows[body[np.argmax(cells[:, stray[0]] != "")]]
        if outline.names is None:
            raise LanesError(f"In {name}, row {row} has more cells than most. Correct it, or add a header.")
        notes.append(
            f"Column {stray[0] + 1} has no name and few cells, the first in row {row}. It was left out."
        )
    if not kept:
        raise LanesError(f"Cannot read {name}: it has no column of values. Give a table with a header.")
    if outline.names is None:
        called = [*(f"x{i}" for i in range(1, len(kept))), "y" if len(kept) > 1 else "x1"]
    else:
        called, renamed = numbered_apart([clean_name(names[i]) or f"column {i + 1}" for i in kept])
        notes += renamed
    return tuple(
        Column(
            title,
            cells[:, i],
            typed[:, i],
            unnamed=bool(outline.names) and not names[i],
            hidden=i in grid.hidden_columns,
            uncomputed=i in grid.uncomputed and bool(np.isin(grid.uncomputed[i], grid.rows[body]).any()),
        )
        for i, title in zip(kept, called, strict=True)
    )


def clean_name(name: str) -> str:
    """One printable line of bounded length, with accents in one spelling."""
    words = " ".join(unicodedata.normalize("NFC", name[: 4 * MAX_NAME]).split())
    return re.sub("[\0-\x1f\x7f-\x9f\u202a-\u202e]", "", words)[:MAX_NAME]


def _content(file: File, limits: TableLimits) -> bytes:
    if isinstance(file, str | os.PathLike):
        try:
            with Path(file).expanduser().open("rb") as stream:
                return stream.read(limits.bytes + 1)
        except (OSError, ValueError, RuntimeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise LanesError(
                f"Cannot open {quote(str(file), 200)}: {reason}. Give the path of a table."
            ) from None
    content = file.read(limits.bytes + 1) if hasattr(file, "read") else file
    if not isinstance(content, str | bytes | bytearray | memoryview):
        raise LanesError(
            f"The file is a {type(file).__name__}. Give a path or bytes, or use lanes.make_data."
        )
    return content.encode(errors="replace") if isinstance(content, str) else bytes(content)


def _grid(
    content: bytes, sheet: str | None, encoding: str | None, separator: str | None, limits: TableLimits
) -> tuple[CellGrid, tuple[str, ...]]:
    if content.startswith((ZIPPED, COMPOUND)):
        return workbook_grid(content, sheet, limits)
    if sheet is not None:
        raise LanesError(f"sheet is {quote(sheet)}, but only a workbook has sheets. Leave it out.")
    return delimited_grid(content, encoding, separator, limits), ()
