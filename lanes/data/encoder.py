"""The one way from a table's columns to a network's inputs: read, fit on the training rows, encode."""

import itertools
import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lanes.data.categories import match_categories, read_categories
from lanes.data.missing_codes import without_codes
from lanes.data.schema import InputColumn, Schema
from lanes.tables.columns import date_order, numbers, require_computed
from lanes.tables.table import Column, Table, listed
from lanes.tables.times import duration_notes
from lanes.utils.errors import LanesError, quote

MISSING = "(missing)"
"""The category of the empty cells in a column of categories."""
_UNITS = {"date": "days since 1970", "duration": "s"}
_FREQUENT = 10  # rows; enough to learn a category from, so that little is lost if it was only a spelling


@dataclass(frozen=True, eq=False)
class ColumnValues:
    """A column that has been read, but not yet encoded.

    `values` holds floats with NaN for a gap or, if the `kind` is category, each row's place in `categories`.
    """

    name: str
    kind: str
    values: np.ndarray
    categories: tuple[str, ...] = ()
    unit: str = ""
    date_order: str | None = None

    def take(self, rows: np.ndarray) -> "ColumnValues":
        return replace(self, values=self.values[rows])


def read_numbers(
    table: Table,
    column: Column,
    notes: list[str],
    remedy: str = "Correct it, or leave the column out",
    usual: tuple[float, float] | None = None,
) -> ColumnValues:
    """Read numbers, dates or durations. `usual` is the range that training saw, if there was any."""
    require_computed(table, column)
    name, values, order = column.name, numbers(table, column, remedy), date_order(table, column)
    if order and not table.dates:
        notes.append(f"The dates in column {quote(name)} were read {order}; dates (--dates) sets that.")
    if column.kind == "duration":
        notes += duration_notes(name, column.cells.tolist())
    if column.kind in _UNITS:
        return ColumnValues(name, column.kind, values, unit=_UNITS[column.kind], date_order=order)
    if table.guesses_codes:
        values = without_codes(name, values, notes, usual)
    return ColumnValues(name, "number", values, unit=column.unit)


def read_labels(table: Table, column: Column, notes: list[str], known: Sequence[str] = ()) -> ColumnValues:
    """Read an input's categories, for a new model or one with `known` categories. The gaps are one more."""
    require_computed(table, column)
    names, codes = read_categories(table, column, notes, known, math.inf if known else _FREQUENT)
    names = names if MISSING in names else (*names, MISSING)
    return ColumnValues(column.name, "category", np.where(codes < 0, names.index(MISSING), codes), names)


def gaps(column: ColumnValues) -> np.ndarray:
    """Which rows have no value."""
    if column.kind == "category":
        return column.values == column.categories.index(MISSING)
    return np.isnan(column.values)


def fit_column(training: ColumnValues, categories: Sequence[str] | None = None) -> InputColumn:
    """Learn a column's encoding from its training rows.

    A gap among numbers gets their median. Each category gets an input of 0 or 1, and one that training never
    saw gets the others' shares. The `categories` are by default those that occur.
    """
    if training.kind != "category":
        known = training.values[~np.isnan(training.values)]
        fill = float(np.median(known)) if len(known) else 0.0
        return InputColumn(training.name, training.kind, (fill,), date_order=training.date_order)
    counts = np.bincount(training.values, minlength=len(training.categories))
    shares = dict(zip(training.categories, (counts / counts.sum()).tolist(), strict=True))
    names = tuple(categories or (name for name, share in shares.items() if share))
    return InputColumn(training.name, "category", tuple(shares.get(name, 0.0) for name in names), names)


def encode(fitted: InputColumn, column: ColumnValues) -> np.ndarray:
    """Give the column's inputs, (rows, inputs)."""
    if fitted.kind != "category":
        return np.where(np.isnan(column.values), fitted.fill[0], column.values)[:, None]
    return np.vstack([np.eye(len(fitted.fill)), fitted.fill])[_places(fitted, column)]


def encode_all(fitted: Sequence[InputColumn], columns: Sequence[ColumnValues]) -> np.ndarray:
    """Give all inputs, (rows, inputs). The `columns` go by their names, and there may be more of them."""
    named = {column.name: column for column in columns}
    return np.hstack([encode(encoding, named[encoding.name]) for encoding in fitted])


def input_names(fitted: Sequence[InputColumn]) -> tuple[str, ...]:
    names = tuple(name for column in fitted for name in column.inputs)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise LanesError(f"{quote(twice[0])} names more than one input. Use each name once.")
    return names


def unseen(fitted: InputColumn, column: ColumnValues) -> np.ndarray:
    """Which rows hold a category that training never saw. A gap is no such category."""
    if fitted.kind != "category":
        return np.zeros(len(column.values), bool)
    return (_places(fitted, column) < 0) & ~gaps(column)


def encoding_notes(fitted: Sequence[InputColumn], columns: Sequence[ColumnValues]) -> list[str]:
    """Say which cells were filled, and which categories training never saw."""
    notes, filled = [], []
    for encoding, column in zip(fitted, columns, strict=True):
        if count := gaps(column).sum():
            filled.append(f"{count:,} in {quote(column.name, 40)}")
        if (new := unseen(encoding, column)).any():
            names = [column.categories[place] for place in np.unique(column.values[new])]
            notes.append(
                f"In column {quote(column.name)}, {new.sum():,} row(s) hold a value that training has not "
                f"seen: {listed(names, 6)}. They count as an average of {listed(encoding.categories, 6)}."
            )
    if filled:
        more = f" and more in {len(filled) - 8} other columns" * (len(filled) > 8)
        notes.append(f"Missing cells were filled from the training rows: {', '.join(filled[:8])}{more}.")
    return notes


def _places(fitted: InputColumn, column: ColumnValues) -> np.ndarray:
    """Each row's place among the fitted categories, or -1 if no training row had its category."""
    places = match_categories(column.categories, fitted.categories)
    return np.where(np.array([*fitted.fill, 0])[places] > 0, places, -1)[column.values]


def implied_columns(schema: Schema, names: Container[str]) -> tuple[InputColumn, ...]:
    """Give the encoder of a model that has none: that of a formula, or of a model file before version 4.

    There an input `colour=red` is a category, unless it is itself among the `names` of a table's columns.
    The training rows' means fill gaps, or nothing does if they are not known.
    """
    fills = dict(zip(schema.inputs, schema.input_shift or [math.nan] * len(schema.inputs), strict=True))

    def column_of(name: str) -> str:
        cuts = [name[:place] for place, sign in enumerate(name) if sign == "=" and place]
        return next((each for each in (name, *cuts) if each in names), cuts[0] if cuts else name)

    columns = []
    for column, members in itertools.groupby(schema.inputs, column_of):
        inputs = list(members)
        if inputs == [column]:
            columns.append(InputColumn(column, "number", (fills[column],)))
        else:
            # A share of 0 would mark a category as never seen.
            shares = [max(fills[name], 1e-12) if schema.input_shift else 1 / len(inputs) for name in inputs]
            categories = tuple(name.removeprefix(f"{column}=") for name in inputs)
            columns.append(InputColumn(column, "category", tuple(shares), categories))
    return tuple(columns)
