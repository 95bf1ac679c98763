"""Reading the columns that tie a table's rows together: its identifiers and its calendar."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lanes.data.categories import read_categories
from lanes.data.roles import find_calendar, refine_year
from lanes.tables.columns import numbers
from lanes.tables.frames import frame_table
from lanes.tables.table import Column, Table
from lanes.utils.errors import LanesError, quote

_READING = re.compile(r"(?<=\d)([-_./ ]?[a-z]|[-_./ ](r|rep)?\d\d?)$", re.I)  # the end of S7b, or of S7-2
_FEWEST_STEMS = 10


class Clue(NamedTuple):
    """A column that ties rows together, as a group's number or a time for each row."""

    name: str
    values: np.ndarray
    named: bool = False
    """Whether the user chose it. Otherwise it is a guess, which yields to what conflicts with it."""


def read_calendar(
    table: Table, columns: list[Column], time: str | None, split: str | None, notes: list[str]
) -> Clue | None:
    """Give the times of the column named `time`, or else of the calendar among the `columns`, if any."""
    if time is not None:
        column = table.column(time)
        times = numbers(table, column, "Correct it, or choose another time (--time)")
        times = refine_year(table, column, times, notes)
        return Clue(column.name, _carried_down(column.name, times, notes), named=True)
    if split != "group" and (found := find_calendar(table, columns, notes)):
        return Clue(found[0], _carried_down(*found, notes), named=split == "time")
    if split == "time":
        raise LanesError(
            f"split is 'time', but {table.name} has no calendar column. Name one with time (--time)."
        )
    return None


def given_groups(table: Table, groups: ArrayLike) -> Column:
    if np.shape(groups) != (len(table.rows),):
        raise LanesError(
            f"The groups have shape {np.shape(groups)}, but {table.name} has {len(table.rows):,} rows. Give "
            "a column's name, or a group for each row."
        )
    return frame_table({"group": np.asarray(groups)}).columns[0]


def read_groups(table: Table, column: Column, notes: list[str], named: bool = False) -> Clue:
    """Number the groups. A row with no identifier is one of its own."""
    names, codes = read_categories(table, column, notes)
    if not named and len(names) == (codes >= 0).sum():
        places, stems = pd.factorize(pd.Index([_READING.sub("", name) for name in names], object))
        if _FEWEST_STEMS <= len(stems) <= len(names) / 2:
            codes = np.append(places, -1)[codes]
            notes.append(f"Names such as {quote(names[0])} were taken for readings of {quote(stems[0])}.")
    groups = _carried_down(column.name, np.where(codes < 0, np.nan, codes), notes)
    alone = -1 - np.arange(len(groups))
    return Clue(column.name, pd.factorize(np.where(np.isnan(groups), alone, groups))[0], named)


def _carried_down(name: str, values: np.ndarray, notes: list[str]) -> np.ndarray:
    """A name or a date is often written only in the first row of its block."""
    blank = np.isnan(values)
    if blank[0] or blank.mean() < 0.5:
        return values
    notes.append(f"For the split, the {blank.sum():,} gaps in column {quote(name)} took the value above.")
    return pd.Series(values).ffill().to_numpy()
