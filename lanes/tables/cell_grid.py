"""A file's cells before anything is known about them, and the limits on their number."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lanes.utils.errors import LanesError
from lanes.utils.watching import checkpoint

TEXT = np.dtypes.StringDType()  # a quarter of the memory of Python's strings
_CHUNK_CELLS = 200_000


@dataclass(frozen=True)
class TableLimits:
    """The defaults hold MNIST as one CSV file. A host gives its visitors less. A `check` is a checkpoint."""

    megabytes: float = 250
    rows: int = 2_000_000
    columns: int = 5000
    cells: int = 50_000_000

    @property
    def bytes(self) -> int:
        return int(self.megabytes * 1e6)

    def check(self, rows: int = 0, columns: int = 0, cells: int = 0) -> None:
        checkpoint()
        for what, count in {"rows": rows, "columns": columns, "cells": max(cells, rows * columns)}.items():
            if count > (limit := getattr(self, what)):
                raise LanesError(f"The table has more than {limit:,} {what}, the limit. Use a part of it.")


@dataclass(frozen=True, eq=False)
class CellGrid:
    """`cells` (rows, columns) holds stripped text, and no blank row. `rows` numbers them as the file does.

    `lengths` counts each row's cells before padding. `typed` marks the cells that a workbook stores as
    numbers. `separator` is empty for a workbook, which alone has `hidden_rows` (by their numbers),
    `hidden_columns`, `merged` cells, and for some columns the rows with an `uncomputed` formula.
    """

    cells: np.ndarray
    rows: np.ndarray
    lengths: np.ndarray
    typed: np.ndarray
    separator: str
    notes: tuple[str, ...] = ()
    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: frozenset[int] = frozenset()
    uncomputed: Mapping[int, list[int]] = field(default_factory=dict)
    merged: Sequence[tuple[int, int, int]] = ()

    def take(self, rows: slice | np.ndarray) -> "CellGrid":
        cells, lengths, typed = self.cells[rows], self.lengths[rows], self.typed[rows]
        return replace(self, cells=cells, rows=self.rows[rows], lengths=lengths, typed=typed)

    def fill_merged(self, start: int) -> None:
        """Copy each merged cell's value down to all its rows, from the grid's row `start` on."""
        for column, first, last in sorted(self.merged):
            top, stop = bisect_left(self.rows, first), bisect_right(self.rows, last)
            spans = start <= top < stop - 1 and self.rows[top] == first and column < self.cells.shape[1]
            if spans and self.cells[top, column] and not self.cells[top + 1, column]:
                for array in (self.cells, self.typed):
                    array[top:stop, column] = array[top, column]


def make_grid(rows: Iterable[tuple[int, Sequence[Any]]], separator: str, limits: TableLimits) -> CellGrid:
    """Make a grid of numbered rows of text, or of a workbook's text and numbers.

    It stops as soon as a limit is passed.
    """
    chunks: list[tuple[np.ndarray, np.ndarray]] = []
    pending: list[Sequence[Any]] = []
    numbers: list[int] = []
    lengths, width, pending_width = [], 1, 1

    for number, row in rows:
        if len(row) > pending_width:
            pending_width, width = len(row), max(width, len(row))
            limits.check(len(numbers), width)
        numbers.append(number)
        lengths.append(len(row))
        pending.append(row)
        if len(pending) * pending_width >= _CHUNK_CELLS:
            limits.check(len(numbers), width)
            chunks.append(_packed(pending, pending_width, separator))
            pending, pending_width = [], 1
    limits.check(len(numbers), width)
    chunks.append(_packed(pending, pending_width, separator))

    filled = [(part != "").any(1) for part, _ in chunks]
    kept = np.concatenate(filled)
    cells, typed, start = np.empty((kept.sum(), width), TEXT), np.zeros((kept.sum(), width), bool), 0
    for keep in filled:
        part, marks = chunks.pop(0)
        place = slice(start, start + keep.sum()), slice(part.shape[1])
        cells[place], typed[place] = part[keep], marks[keep]
        start += keep.sum()
    return CellGrid(cells, np.array(numbers, int)[kept], np.array(lengths, int)[kept], typed, separator)


def _packed(rows: list[Sequence[Any]], width: int, separator: str) -> tuple[np.ndarray, np.ndarray]:
    padded = [row if len(row) == width else [*row, *[""] * (width - len(row))] for row in rows]
    cells = np.strings.strip(np.array(padded, TEXT).reshape(-1, width))
    if separator:
        return cells, np.zeros(cells.shape, bool)
    typed = [not isinstance(cell, str) for row in padded for cell in row]
    return cells, np.array(typed, bool).reshape(cells.shape)
