"""The cells of one sheet of an xlsx, xls or ods workbook."""

import io
import itertools
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from lanes.errors import LanesError, choose, quote
from lanes.tables.cell_grid import CellGrid, TableLimits, make_grid
from lanes.tables.numerals import is_number
from lanes.tables.survey import Survey, survey_ods, survey_xls, survey_xlsx

ZIPPED, COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how xlsx and ods begin, and xls
MAX_CELLS = 5_000_000  # a cell is read far more slowly than one of CSV
MAX_PARTS = 2000
MAX_SETTINGS_BYTES = 10_000_000
_BYTES_PER_CELL, _TAGS_PER_CELL = 60, 6
_PEEKED_SHEETS, _PEEKED_ROWS = 20, 200


def workbook_grid(content: bytes, sheet: str | None, limits: TableLimits) -> tuple[CellGrid, tuple[str, ...]]:
    """The grid of that sheet, or of the first that holds a table, and the names of all visible sheets."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

    limits = replace(limits, cells=min(limits.cells, MAX_CELLS))
    with _naming_damage(limits) as watched:
        surveys = _surveys(content, watched)
        book = load_workbook(io.BytesIO(content))
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        names = tuple(each.name for each in sheets if each.visible == SheetVisibleEnum.Visible)
        chosen = _first_table(book, names, surveys, watched) if sheet is None else sheet
        chosen = chosen if chosen in surveys else choose("sheet", chosen, names)
        survey = surveys[chosen]
        _check_reach(chosen, survey, watched)
        grid = make_grid(_rows(book.get_sheet_by_name(chosen), survey), "", watched)

    uncomputed: dict[int, list[int]] = {}
    for row, column in survey.uncomputed:
        uncomputed.setdefault(column, []).append(row)
    note = f"Of {len(names)} sheets, {quote(chosen)} was read; sheet (--sheet) chooses."
    return replace(
        grid,
        notes=(note,) if sheet is None and len(names) > 1 else (),
        hidden_rows=_within(grid.rows, survey.hidden_rows),
        hidden_columns=_within(np.arange(grid.cells.shape[1]), survey.hidden_columns),
        uncomputed=uncomputed,
    ), names


@contextmanager
def _naming_damage(limits: TableLimits) -> Iterator[TableLimits]:
    """Damage shows as any of a dozen errors, by the part it hit. What the checkpoint raises is no damage."""
    stops: list[BaseException] = []

    def checkpoint() -> None:
        try:
            limits.checkpoint()
        except BaseException as stop:
            stops.append(stop)
            raise

    try:
        yield replace(limits, checkpoint=checkpoint)
    except (LanesError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in calamine is no Exception
        if stops:
            raise
        raise LanesError(
            "The file is no xlsx, xls or ods workbook, is damaged, or has a password. Save it again as xlsx "
            "or CSV, without one."
        ) from error


def _surveys(content: bytes, limits: TableLimits) -> dict[str, Survey]:
    if content.startswith(COMPOUND):
        surveys = survey_xls(content)
    else:
        _check_size(content, limits)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "content.xml" not in archive.namelist():
                return survey_xlsx(archive, limits)
            surveys = survey_ods(archive, limits)
    # Of these formats, all sheets are loaded at once.
    for name, survey in surveys.items():
        _check_reach(name, survey, limits)
    limits.check(cells=sum(survey.rows * survey.columns for survey in surveys.values()))
    return surveys


def _check_reach(name: str, survey: Survey, limits: TableLimits) -> None:
    """calamine makes room for the whole rectangle, which one stray cell can make larger than the memory."""
    try:
        limits.check(survey.rows, survey.columns)
    except LanesError as error:
        raise LanesError(
            f"Sheet {quote(name)} has cells as far as row {survey.rows:,} and column {survey.columns:,}. "
            f"{error}"
        ) from None


def _check_size(content: bytes, limits: TableLimits) -> None:
    """A few kilobytes can unpack to gigabytes. zipfile never gives more of a part than its stated size."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        most = max(limits.cells * _BYTES_PER_CELL, 1_000_000)
        parts = archive.infolist()
        # Sheets and their text are streamed, and pictures never read. All else is loaded whole.
        streamed: tuple[str, ...] = (
            "worksheets/sheet",
            "sharedstrings",
            "media/",
            "calcchain",
            "pivotcache",
            "embeddings/",
        )
        streamed += ("content.xml", "pictures/")
        whole = [part for part in parts if not any(word in part.filename.lower() for word in streamed)]
        fits = (
            len(parts) <= MAX_PARTS
            and all(part.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in parts)
            and sum(part.file_size for part in parts) <= most
            and sum(part.file_size for part in whole) <= MAX_SETTINGS_BYTES
        )
        tags = 0
        for part in parts if fits else ():
            with archive.open(part) as stream:
                while chunk := stream.read(2**20):
                    tags += chunk.count(b"<")
    if not fits or tags > max(limits.cells * _TAGS_PER_CELL, 100_000):
        raise LanesError(
            f"The workbook unpacks to more than {most // 10**6} MB or {limits.cells:,} cells, the limits. "
            "Save the one sheet as CSV."
        )


def _first_table(book: Any, names: tuple[str, ...], surveys: dict[str, Survey], limits: TableLimits) -> str:
    """Passes over a cover sheet: one with under half as many rows of numbers at its top as another."""

    def rows_of_numbers(name: str) -> int:
        limits.checkpoint()
        if surveys[name].rows * surveys[name].columns > limits.cells:
            return _PEEKED_ROWS
        rows = itertools.islice(_rows(book.get_sheet_by_name(name), surveys[name]), _PEEKED_ROWS)
        return sum(any(is_number(str(cell)) for cell in row) for _, row in rows)

    counts = [rows_of_numbers(name) for name in names[:_PEEKED_SHEETS]] if len(names) > 1 else [1]
    return next(name for name, count in zip(names, counts, strict=False) if 2 * count >= min(max(counts), 40))


def _rows(sheet: Any, survey: Survey) -> Iterator[tuple[int, list[Any]]]:
    rows = sheet.to_python(skip_empty_area=False)
    for number, column in survey.uncomputed:
        with suppress(IndexError):
            rows[number - 1][column] = ""
    for number, values in enumerate(rows, 1):
        row = [_cell(value) for value in values]
        while row and row[-1] == "":
            row.pop()
        if row:
            yield number, row


def _cell(value: Any) -> str | float:
    if type(value) in (int, float):
        return int(value) if value % 1 == 0 and abs(value) < 1e15 else value  # a year can be a column's name
    return str(value).removesuffix(" 00:00:00")


def _within(places: np.ndarray, spans: list[range]) -> frozenset[int]:
    """Those of these rising numbers that lie in one of the spans."""
    steps = np.zeros(len(places) + 1, int)
    for step, ends in (1, [span.start for span in spans]), (-1, [span.stop for span in spans]):
        np.add.at(steps, np.searchsorted(places, np.array(ends, float)), step)
    return frozenset(places[steps.cumsum()[:-1] > 0].tolist())
