"""What a column is for, going by its name and its cells: a measurement, an identifier, remarks or time."""

import re
from contextlib import suppress
from string import ascii_lowercase

import numpy as np
import pandas as pd

from lanes.tables.columns import numbers
from lanes.tables.frames import frame_table
from lanes.tables.table import Column, Table
from lanes.utils.errors import LanesError, quote

MAX_CATEGORIES = 200
FEW_LEVELS = 3
"""An identifier with so few values cannot fill three splits, and is taken for a category."""

_THINGS = (
    "row|sample|record|obs|observation|specimen|subject|subj|patient|participant|respondent|person|individual"
    "|animal|mouse|rat|donor|customer|user|student|batch|lot|run|trial|plate|serial|experiment|probe|volunteer|speaker"
)
_SPECIMENS = "tree|plant|plot|cow|pig|cage|tube|vial|flask|coupon|wafer|well|pid|mrn|rep|replicate"
"""Under these names, a few different values are rather kinds or sizes."""
_NUMBERED = (
    "case|test|item|entry|line|measurement|reading|part|unit|order|account|invoice|site|device|mix"
    "|pat|usubj|household"
)
_GERMAN = "proben|patienten|probanden|versuchs|chargen|lauf|lfd"
_NUMBER = "id|no|nr|num|number|nummer|code|name|names|label|#"
_SURE_ID = re.compile(rf"({_THINGS}|{_SPECIMENS}|{_NUMBERED}|{_GERMAN}) ?({_NUMBER})")
_ID = re.compile(
    r"# ?|index|idx|u?u?id|guid|nr|no|s no|s/n|level 0|unnamed: \d+|barcode|.* id|id [^(\[]*|(run|std) order|"
    + _SURE_ID.pattern
)
_THING = re.compile(f"{_THINGS}|name")
_REPLICATE = re.compile(
    r"((bio|tech)\w* )?(rep|repl|replicate|replication|repeat|repetition|reading|wdh|wiederholung)"
    rf"( ?({_NUMBER}))?"
)
_MANY_LEVELS = 10
_REMARK = re.compile(
    r"(.* )?(remark|comment|note|description|annotation|memo|bemerkung|kommentar|remarque)(s|e|en)?"
    "|observations|observaciones|comentarios?|commentaires?|anmerkung(en)?|notiz(en)?"
)
_CLASS = re.compile(r"(.* )?(class|label|category|digit|species|cluster)(e?s)?( ?id)?")
_PEOPLE = re.compile(r"operator|analyst|technician|observer|experimenter|initials|.* by")
_CODE = re.compile(r"\D{1,12}\d+\D?")
_YEAR = re.compile(
    r"((calendar|decimal|fiscal|sampling|survey|study|harvest) )?(year|yr|yyyy|jahr|année|año)"
)
_TIME = re.compile(r"(time|epoch)( (s|ms|utc))?")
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
    if counts_replicates(column):
        return True
    specimens = re.fullmatch(_SPECIMENS, name) and column.levels >= _MANY_LEVELS
    if column.kind == "number":
        if column is table.columns[0] and column.unnamed:
            return _is_whole(table, column)
        named = specimens or _ID.fullmatch(name) or _THING.fullmatch(name)
        if not named or column.unit or names_classes(column) or _is_nitric_oxide(column):
            return False
        # Readings may be numbered 7.1 and 7.2, and a late specimen 18b.
        return bool(_SURE_ID.fullmatch(name)) or _is_whole(table, column, unreadable=True)
    if column.kind != "text":
        return False
    if column.levels > max(FEW_LEVELS, (~column.missing).sum() / 2):
        return True
    if names_classes(column):
        return False
    coded = all(map(_CODE.fullmatch, set(column.cells[~column.missing].tolist())))
    if _ID.fullmatch(name) or (_THING.fullmatch(name) and (coded or column.levels >= _MANY_LEVELS)):
        return True
    return coded and (bool(specimens) or column.levels >= 2 * _MANY_LEVELS)


def counts_replicates(column: Column) -> bool:
    """Whether it tells the readings of one specimen apart, as 1, 2 and 3, or a, b and c."""
    if not _REPLICATE.fullmatch(_words(column)) or not 1 < column.levels < _MANY_LEVELS:
        return False
    marks = {str(cell).removesuffix(".0").lower() for cell in column.cells[~column.missing].tolist()}
    counted = {str(number + 1) for number in range(column.levels)}
    return {mark.lstrip("rep ") for mark in marks} == counted or marks == set(ascii_lowercase[: len(marks)])


def _is_whole(table: Table, column: Column, unreadable: bool = False) -> bool:
    try:
        return not np.any(numbers(table, column)[~column.missing] % 1)
    except LanesError:
        return unreadable


def _is_nitric_oxide(column: Column) -> bool:
    """Under the name NO, the numbers of rows or specimens rise, and concentrations do not."""
    return column.name == "NO" and bool(np.any(np.diff(pd.to_numeric(column.cells.tolist(), "coerce")) < 0))


def is_remarks(column: Column) -> bool:
    """Whether it holds free text: by its name, or as it is mostly empty and never says the same twice."""
    name, filled = _words(column), (~column.missing).sum()
    if _REMARK.fullmatch(name):
        return column.kind in ("text", "empty")
    scarce = column.kind == "text" and 2 * filled < len(column.cells) and column.levels == filled
    return scarce and not (_ID.fullmatch(name) or _THING.fullmatch(name))


def counts_rows(column: Column) -> bool:
    """Whether it reads 0, 1, 2, … or 1, 2, 3, …"""
    cells = [str(cell).removesuffix(".0") for cell in column.cells[:1000].tolist()]
    return len(cells) > 2 and any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def find_calendar(table: Table, columns: list[Column], notes: list[str]) -> tuple[str, np.ndarray] | None:
    """Find the column that says when each row was recorded, and give its name and times."""
    for column in columns:
        if column.kind == "date" and not _PROPERTY.search(_words(column)):
            with suppress(LanesError):  # if it is an input too, its faults are reported there
                return column.name, numbers(table, column)
    for column in (column for column in columns if column.kind == "number"):
        name = re.sub(r" ?[(\[].*", "", _words(column))  # without its unit
        if not (_YEAR.fullmatch(name) or _STAMP.fullmatch(name) or _TIME.fullmatch(name)) or _PROPERTY.search(
            name
        ):
            continue
        with suppress(LanesError):
            times = numbers(table, column)
            # A plain time, or a year counted from a start, is a variable like any other.
            least = 1e8 if _TIME.fullmatch(name) else 1000
            if np.nanmin(times) >= least:
                return column.name, refine_year(table, column, times, notes)
    return None


def refine_year(table: Table, column: Column, times: np.ndarray, notes: list[str]) -> np.ndarray:
    """If the column's `times` are years, add the columns of their months and days as fractions."""
    for pattern, size in (("month|mo|monat", 13), ("day|tag", 13 * 32)):
        found = [other for other in table.columns if re.fullmatch(pattern, _words(other))]
        if not (_YEAR.fullmatch(_words(column)) and found and found[0].kind == "number"):
            break
        times = times + np.nan_to_num(numbers(table, found[0])).clip(0, 31) / size
        notes.append(f"For the split, column {quote(found[0].name)} was taken for a part of the date.")
    return times


def _words(column: Column) -> str:
    """Give the name as words in lower case, so that PatientID, patient_id and Patient-Id are all alike."""
    parted = re.sub(r"(?<=[a-z])(?=I[Dd]$|[A-Z][a-z])", " ", column.name)
    return " ".join(re.split(r"[ _.-]+", parted.lower())).strip()
