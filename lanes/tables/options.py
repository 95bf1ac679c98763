"""What files and frames both get once they are columns: codes for missing cells, and the reading of dates."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lanes.tables.cell_grid import TEXT
from lanes.tables.numerals import NO_NUMBER, proven_mark, read_number
from lanes.tables.table import SAMPLED_CELLS, Column, Table, listed
from lanes.tables.times import DATE_NAME, DATE_ORDERS, EVENT_NAME, numbered_dates
from lanes.tables.units import shared_unit
from lanes.utils.errors import choose, quote
from lanes.utils.values import as_list

_REGIONS = {"africa", "apac", "asia", "emea", "eu", "europe", "latam", "oceania"}


def with_options(table: Table, dates: str | None, missing: object) -> Table:
    """Return the table with its order of dates, its `missing` cells emptied, and each NA decided."""
    dates = None if dates is None else choose("order of dates", dates, DATE_ORDERS)
    codes = None if missing is None else tuple(as_list(missing))
    columns = [_emptied(table, column, codes) if codes else column for column in table.columns]
    notes = list(table.notes)
    columns = [with_dates(column, notes) if _may_be_dates(column) else column for column in columns]
    columns = list(map(_with_unit, columns))
    with_na = [column for column in columns if column.cells.dtype == TEXT and (column.cells == "NA").any()]
    texts = [column for column in with_na if column.kind == "text"]
    labelled = [column for column in texts if codes == () or _na_is_label(column, texts != with_na)]
    if labelled and codes != ():
        notes.append(
            f"'NA' was read as a label in column {listed([c.name for c in labelled])}. "
            "If it marks a missing cell, list it in missing (--missing)."
        )
    if gaps := [column.name for column in texts if column not in labelled]:
        notes.append(
            f"'NA' was read as a missing cell in column {listed(gaps)}. If it is a label, set missing to [] "
            "(--missing with no code)."
        )
    columns = [replace(column, na_is_label=True) if column in labelled else column for column in columns]
    return replace(table, columns=tuple(columns), notes=tuple(notes), dates=dates, missing=codes)


def _may_be_dates(column: Column) -> bool:
    """Under a name such as `received` there may also be amounts, so they must lie between 2000 and 2040."""
    if EVENT_NAME.fullmatch(column.name) and column.kind == "number":
        dates = numbered_dates(column.cells[~column.missing])
        return dates is not None and "2000" < str(dates.min()) < str(dates.max()) < "2040"
    return bool(DATE_NAME.search(column.name))


def with_dates(column: Column, notes: list[str]) -> Column:
    """Spell out dates that were saved as numbers."""
    if (dates := numbered_dates(column.cells[~column.missing])) is None:
        return column
    cells = np.full(len(column.cells), "", TEXT)
    cells[~column.missing] = dates.astype(str)
    notes.append(f"The numbers in column {quote(column.name)} were read as dates, the first as {dates[0]}.")
    return replace(column, cells=cells, typed=np.zeros(len(cells), bool))


def _with_unit(column: Column) -> Column:
    """The cells stay as they are spelled, since they may yet be used as labels."""
    if column.cells.dtype != TEXT or not (shared_unit(column.cells[:1]) or column.cells[0] in NO_NUMBER):
        return column
    unit = shared_unit(column.cells[~column.missing])
    return replace(column, unit=unit) if unit else column


def _na_is_label(column: Column, is_gap_elsewhere: bool) -> bool:
    """NA is a label among short codes in capitals, such as EU and APAC, and among continents.

    Where the table also writes NA among numbers, it must be about as common as those codes, too.
    """
    others = column.cells[~column.missing].tolist()
    different = set(others)
    codes = [cell for cell in different - {"YES", "NO"} if re.fullmatch("[A-Z]{2,5}", cell)]
    common = 2 * (column.cells == "NA").sum() * len(different) >= len(others)
    names = {cell.lower() for cell in different}
    regions = bool(names & _REGIONS) and "north america" not in names
    return (regions or 2 * len(codes) > len(different)) and (common or not is_gap_elsewhere)


def _emptied(table: Table, column: Column, codes: Sequence[object]) -> Column:
    """Empty the cells that equal one of the codes: a number by its value, and a text by its spelling."""
    spellings = {str(code).strip() for code in codes}
    values = [value for code in spellings if not math.isnan(value := _value(code, "."))]
    if column.cells.dtype != TEXT:
        # A frame of float32 holds -999.9 only roughly.
        rough = [float(np.float32(value)) for value in values if abs(value) < 1e38]
        return column.emptied(np.isin(column.cells, values + rough))
    cells = column.cells.tolist()
    if values:
        mark = table.decimal or proven_mark(cells[:SAMPLED_CELLS]) or ("," if table.separator == ";" else ".")
        spellings |= {cell for cell in set(cells) if _value(cell, mark) in values}
    return column.emptied(np.array([cell in spellings for cell in cells]))


def _value(text: str, mark: str) -> float:
    """Read a number with that decimal mark, or else with the other."""
    value = read_number(text, mark)[0]
    return read_number(text, "," if mark == "." else ".")[0] if math.isnan(value) else value
