"""A table of named columns, from a file or a DataFrame. Cells stay text until their column is used."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lanes.tables.cell_grid import TEXT, TableLimits
from lanes.tables.header import spelling
from lanes.tables.numerals import MISSING, NO_NUMBER, is_number, proven_mark
from lanes.tables.times import time_kind
from lanes.utils.errors import LanesError, quote

MAX_NAME = 200
SAMPLED_CELLS = 300
_QUANTITY = re.compile(
    r"(?:[A-Z]{3} |[<>~≈] ?)?[-+]?[0-9]+(?:[.,][0-9]+)?(?: ?± ?[0-9.,]+)? ?(?:[^\d\s:.,-]{1,8}[23]?)?"
)


@dataclass(frozen=True, eq=False)
class Column:
    """A column's `cells` are floats or text.

    `typed` marks the text that was stored as a number. `uncomputed` says that some cells are missing because
    a workbook has no value for their formulas. `unit` comes from a row of units, or from the cells.
    """

    name: str
    cells: np.ndarray
    typed: np.ndarray
    unnamed: bool = False
    categorical: bool = False
    hidden: bool = False
    uncomputed: bool = False
    unit: str = ""
    na_is_label: bool = False

    @cached_property
    def missing(self) -> np.ndarray:
        """This marks the missing cells. Words such as "none" are missing only where they can be no label."""
        if self.cells.dtype != TEXT:
            return np.isnan(self.cells)
        if self.na_is_label:
            return self._among(MISSING - {"NA"})
        return self._among(MISSING) if self.categorical or self.kind == "text" else self._placeholders

    @cached_property
    def levels(self) -> int:
        """This counts the different values."""
        return len(set(self.cells[~self.missing].tolist()))

    def emptied(self, rows: np.ndarray) -> "Column":
        """Return the column with the marked cells missing."""
        if self.cells.dtype != TEXT:
            return replace(self, cells=np.where(rows, np.nan, self.cells))
        return replace(self, cells=np.where(rows, "", self.cells), typed=self.typed & ~rows)

    @cached_property
    def _placeholders(self) -> np.ndarray:
        return self._among(NO_NUMBER)

    def _among(self, words: frozenset[str]) -> np.ndarray:
        return np.fromiter(map(words.__contains__, self.cells.tolist()), bool, len(self.cells))

    @cached_property
    def kind(self) -> str:
        """The kind is "number", "boolean", "date", "duration", "text" or "empty".

        A column of numbers or dates keeps its kind despite some bad cells, so that those get reported.
        """
        if self.cells.dtype != TEXT:
            return "empty" if np.isnan(self.cells).all() else "number"
        if not len(present := np.flatnonzero(~self._placeholders)):
            return "text" if len(set(self.cells.tolist()) - MISSING) > 1 else "empty"
        sample = self.cells[present[:: len(present) // SAMPLED_CELLS + 1]].tolist()
        if {cell.lower() for cell in sample} <= {"true", "false"}:
            return "boolean"
        different = set(sample)
        if kind := time_kind(self.name, different):
            return kind
        quantities = len(different) > 10 and all(map(_QUANTITY.fullmatch, different))
        numbers = set(filter(is_number, different))
        many = 3 * len(numbers) > len(different) or 2 * sum(cell in numbers for cell in sample) > len(sample)
        return "number" if quantities or many else "text"


@dataclass(frozen=True, eq=False)
class Table:
    """A table has named columns, and notes on what was guessed or left out in reading it.

    `rows` holds what the user calls each row. `decimal`, `dates` and `missing` are the user's options,
    and each is None unless the user set it.
    """

    name: str
    columns: tuple[Column, ...]
    rows: Sequence[Any] | np.ndarray
    notes: tuple[str, ...] = ()
    separator: str = ""
    decimal: str | None = None
    has_header: bool = True
    sheets: tuple[str, ...] = ()
    max_cells: int = TableLimits.cells
    dates: str | None = None
    missing: tuple[Any, ...] | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def guesses_codes(self) -> bool:
        """Whether a number such as -999 may be taken as missing. Listing only "<0.1" says nothing of that."""
        return self.missing != () and not any(is_number(str(code)) for code in self.missing or ())

    @property
    def default_target(self) -> Column:
        """Return the last column that can be seen."""
        return next((column for column in reversed(self.columns) if not column.hidden), self.columns[-1])

    def find(self, name: object) -> Column | None:
        """Return the column of that name, or else the only one that differs in case and spaces alone."""
        alike = self._by_spelling.get(spelling(str(name)), [])
        found = [column for column in alike if column.name == str(name)] or alike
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
        """Say where a cell is, for the start of a message."""
        return f"In {self.name}, row {quote(self.rows[row])} of column {quote(column.name)}"

    @cached_property
    def proven_marks(self) -> set[str]:
        """Return the decimal marks that the columns of numbers show beyond doubt."""
        written = (c for c in self.columns if c.cells.dtype == TEXT and c.kind == "number")
        return {mark for c in written if (mark := proven_mark(c.cells[~c.typed][:SAMPLED_CELLS].tolist()))}

    @cached_property
    def _by_spelling(self) -> dict[str, list[Column]]:
        groups: dict[str, list[Column]] = {}
        for column in self.columns:
            groups.setdefault(spelling(column.name), []).append(column)
        return groups


def log_notes(name: str, notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger("lanes").warning("%s: %s", name, note)


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(quote(name, 40) for name in names[:most]) + more


def clean_name(name: str) -> str:
    """Return one printable line of bounded length, with accents in one spelling."""
    words = " ".join(unicodedata.normalize("NFC", name[: 4 * MAX_NAME]).split())
    return re.sub("[\0-\x1f\x7f-\x9f\u202a-\u202e]", "", words)[:MAX_NAME]
