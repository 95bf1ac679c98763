"""What a column is for, going by its name and its cells: a measurement, an identifier, remarks or time."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from lanes.tables.columns import numbers
from lanes.tables.frames import frame_table
from lanes.tables.table import Column, Table
from lanes.utils.errors import LanesError

MAX_CATEGORIES = 200
FEW_LEVELS = 3
"""An identifier with so few values cannot fill three splits, and is taken for a category."""

_THINGS = (
    "row|sample|record|obs|observation|specimen|subject|subj|patient|participant|respondent|person|individual"
    "|animal|mouse|rat|donor|customer|user|student|batch|lot|run|trial|plate|serial|experiment|probe"
)
_NUMBERED = "case|test|item|entry|line|measurement|reading|part|unit|order|account|invoice|site|device|mix"
_NUMBER = "id|no|nr|num|number|code|name|names|label|#"
_ID = re.compile(
    rf"# ?|index|idx|u?u?id|guid|nr|no|s no|s/n|level 0|unnamed: \d+|barcode|.* id|id .*"
    rf"|({_THINGS}|{_NUMBERED}) ?({_NUMBER})"
)
_THING = re.compile(f"{_THINGS}|name")
_REMARK = re.compile(
    r"(.* )?(remark|comment|note|description|annotation|memo|bemerkung|kommentar|remarque)(s|e|en)?"
)
_CLASS = re.compile(r"(.* )?(class|label|category|digit|species|cluster)(e?s)?( ?id)?")
_PEOPLE = re.compile(r"operator|analyst|technician|observer|experimenter|initials|.* by")
_CODE = re.compile(r"\D{1,12}\d+\D?")
_YEAR = re.compile(r"(calendar |decimal )?(year|yr|yyyy|jahr|année|año)")
_STAMP = re.compile(r"(decimal |unix )?(date|datum|date ?time|time ?stamp)( .*)?|unix( time)?|yyyymmdd")
_PROPERTY = re.compile("birth|born|dob|expir|geburt")
"""Dates with such a name describe the row's subject, and do not say when the row was recorded."""


def index_columns(table: Table) -> list[Column]:
    """Give those levels of a DataFrame's index that have a name or hold times. They are never inputs."""
    if not isinstance(index := table.rows, pd.Index):
        return []
    timed = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    names = [index.name or "the index"] if timed else index.names
    levels = {name: index.get_level_values(place) for place, name in enumerate(names) if name is not None}
    return list(frame_table(levels).columns) if levels else []


def names_people(column: Column) -> bool:
    return column.kind == "text" and bool(_PEOPLE.fullmatch(_words(column)))


def names_classes(column: Column) -> bool:
    return bool(_CLASS.fullmatch(_words(column)))


def is_identifier(table: Table, column: Column) -> bool:
    """Whether the column says which thing a row is about, rather than what was measured."""
    name = _words(column)
    if column.kind == "number":
        first = column is table.columns[0] and column.unnamed
        if not (first or _ID.fullmatch(name) or _THING.fullmatch(name)) or names_classes(column):
            return False
        try:
            return not np.any(numbers(table, column)[~column.missing] % 1)
        except LanesError:  # such as 17, 18a, 18b
            return not first
    if column.kind != "text":
        return False
    cells = column.cells[~column.missing].tolist()
    levels = set(cells)
    if len(levels) > max(FEW_LEVELS, len(cells) / 2):
        return True
    if names_classes(column):
        return False
    coded = all(map(_CODE.fullmatch, levels))
    named = _ID.fullmatch(name) or (_THING.fullmatch(name) and (coded or len(levels) >= 10))
    return bool(named) or (coded and len(levels) >= 20)


def is_remarks(column: Column) -> bool:
    """Whether it holds free text: by its name, or as it is mostly empty and never says the same twice."""
    if column.kind != "text":
        return column.kind == "empty" and bool(_REMARK.fullmatch(_words(column)))
    cells = column.cells[~column.missing].tolist()
    scarce = 2 * len(cells) < len(column.cells) and len(set(cells)) == len(cells)
    return scarce or bool(_REMARK.fullmatch(_words(column)))


def counts_rows(column: Column) -> bool:
    """Whether it reads 0, 1, 2, … or 1, 2, 3, …"""
    cells = [str(cell).removesuffix(".0") for cell in column.cells[:1000].tolist()]
    return len(cells) > 2 and any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def find_calendar(table: Table, columns: list[Column]) -> tuple[str, np.ndarray] | None:
    """Find the column that says when each row was recorded, and give its name and times."""
    for column in columns:
        if column.kind == "date" and not _PROPERTY.search(_words(column)):
            with suppress(LanesError):  # if it is an input too, its faults are reported there
                return column.name, numbers(table, column)
    for column in (column for column in columns if column.kind == "number"):
        name = _words(column)
        if not (_YEAR.fullmatch(name) or _STAMP.fullmatch(name) or name == "time") or _PROPERTY.search(name):
            continue
        with suppress(LanesError):
            times = times_of(table, column)
            # A plain time, or a year counted from a start, is a variable like any other.
            least = 1e8 if name == "time" else 1000
            if np.nanmin(times) >= least:
                return column.name, times
    return None


def times_of(table: Table, column: Column) -> np.ndarray:
    """Give numbers that order the rows in time. A year is refined by the columns of its month and day."""
    times = numbers(table, column, "Correct it, or choose another time (--time)")
    for pattern, size in (("month|mo|monat", 13), ("day|tag", 13 * 32)):
        found = [other for other in table.columns if re.fullmatch(pattern, _words(other))]
        if not (_YEAR.fullmatch(_words(column)) and found and found[0].kind == "number"):
            break
        times = times + np.nan_to_num(numbers(table, found[0])).clip(0, 31) / size
    return times


def _words(column: Column) -> str:
    """Give the name as words in lower case, so that PatientID, patient_id and Patient-Id are all alike."""
    parted = re.sub(r"(?<=[a-z])(?=I[Dd]$|[A-Z][a-z])", " ", column.name)
    return " ".join(re.split(r"[ _.-]+", parted.lower())).strip()
