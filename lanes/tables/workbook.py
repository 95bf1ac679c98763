"""The cells of one sheet of an xlsx, xls or ods workbook."""

import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum, load_workbook

from lanes.tables.cell_grid import CellGrid, TableLimits, make_grid
from lanes.tables.numerals import is_number
from lanes.tables.sheet_metadata import (
    DAMAGED,
    SheetMetadata,
    damaged_if,
    ods_metadata,
    xls_metadata,
    xlsx_metadata,
)
from lanes.utils.errors import LanesError, choose, quote
from lanes.utils.watching import checkpoint

ZIPPED, COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how xlsx and ods begin, and xls
MAX_CELLS = 5_000_000  # a cell is read far more slowly than one of CSV
MAX_PARTS = 2000
MAX_SETTINGS_BYTES = 10_000_000
_BYTES_PER_CELL, _TAGS_PER_CELL = 60, 6
_PEEKED_SHEETS, _PEEKED_ROWS = 20, 200
# Sheets and their text are streamed, and pictures never read. All other parts are loaded whole.
_STREAMED = re.compile(
    r"worksheets/sheet|sharedstrings|calcchain|pivotcache|content\.xml|(media|embeddings|pictures)/", re.I
)
# zipfile raises RuntimeError for a password, and ValueError for a bad name or offset.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def workbook_grid(content: bytes, sheet: str | None, limits: TableLimits) -> tuple[CellGrid, tuple[str, ...]]:
    """Return the grid of that sheet, or of the first that holds a table, and the visible sheets' names."""
    limits = replace(limits, cells=min(limits.cells, MAX_CELLS))
    by_sheet = _read_metadata(content, limits)
    with damaged_if(CalamineError):
        book = load_workbook(io.BytesIO(content))
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = tuple(each.name for each in sheets if each.visible == SheetVisibleEnum.Visible)
    if not names or not by_sheet.keys() >= set(names):
        raise LanesError(DAMAGED)
    chosen = _first_table(book, names, by_sheet, limits) if sheet is None else sheet
    chosen = chosen if chosen in by_sheet else choose("sheet", chosen, names)
    metadata = by_sheet[chosen]
    _check_reach(chosen, metadata, limits)
    grid = make_grid(_rows(book, chosen, metadata), "", limits)

    uncomputed: dict[int, list[int]] = {}
    for row, column in metadata.uncomputed:
        uncomputed.setdefault(column, []).append(row)
    note = f"Of {len(names)} sheets, {quote(chosen)} was read; sheet (--sheet) chooses."
    return replace(
        grid,
        notes=(note,) if sheet is None and len(names) > 1 else (),
        hidden_rows=_within(grid.rows, metadata.hidden_rows),
        hidden_columns=_within(np.arange(grid.cells.shape[1]), metadata.hidden_columns),
        uncomputed=uncomputed,
        merged=metadata.merged,
    ), names


def _read_metadata(content: bytes, limits: TableLimits) -> dict[str, SheetMetadata]:
    if content.startswith(COMPOUND):
        by_sheet = xls_metadata(content)
    else:
        _check_size(content, limits)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "content.xml" not in archive.namelist():
                return xlsx_metadata(archive)
            by_sheet = ods_metadata(archive)
    # Of these formats, all sheets are loaded at once.
    for name, metadata in by_sheet.items():
        _check_reach(name, metadata, limits)
    limits.check(cells=sum(metadata.rows * metadata.columns for metadata in by_sheet.values()))
    return by_sheet


def _check_reach(name: str, metadata: SheetMetadata, limits: TableLimits) -> None:
    """calamine makes room for the whole rectangle, which one stray cell can make larger than the memory."""
    try:
        limits.check(metadata.rows, metadata.columns)
    except LanesError as error:
        raise LanesError(
            f"Sheet {quote(name)} has cells as far as row {metadata.rows:,} and column {metadata.columns:,}. "
            f"{error}"
        ) from None


def _check_size(content: bytes, limits: TableLimits) -> None:
    """A few kilobytes can unpack to gigabytes. zipfile never gives more of a part than its stated size."""
    with damaged_if(*_ZIP_ERRORS), zipfile.ZipFile(io.BytesIO(content)) as archive:
        most = max(limits.cells * _BYTES_PER_CELL, 1_000_000)
        parts = archive.infolist()
        whole = [part for part in parts if not _STREAMED.search(part.filename)]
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


def _first_table(
    book: CalamineWorkbook, names: tuple[str, ...], by_sheet: dict[str, SheetMetadata], limits: TableLimits
) -> str:
    """Pass over a cover sheet: one with under half as many rows of numbers at its top as another."""

    def rows_of_numbers(name: str) -> int:
        checkpoint()
        if by_sheet[name].rows * by_sheet[name].columns > limits.cells:
            return _PEEKED_ROWS
        rows = itertools.islice(_rows(book, name, by_sheet[name]), _PEEKED_ROWS)
        return sum(any(is_number(str(cell)) for cell in row) for _, row in rows)

    counts = [rows_of_numbers(name) for name in names[:_PEEKED_SHEETS]] if len(names) > 1 else [1]
    return next(name for name, count in zip(names, counts, strict=False) if 2 * count >= min(max(counts), 40))


def _rows(book: CalamineWorkbook, name: str, metadata: SheetMetadata) -> Iterator[tuple[int, list[Any]]]:
    with damaged_if(CalamineError, OverflowError):
        # The metadata has the merged cells, for all formats alike.
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    for number, column in metadata.uncomputed:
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
    """Return those of these rising numbers that lie in one of the spans."""
    steps = np.zeros(len(places) + 1, int)
    for step, ends in (1, [span.start for span in spans]), (-1, [span.stop for span in spans]):
        np.add.at(steps, np.searchsorted(places, np.array(ends, float)), step)
    return frozenset(places[steps.cumsum()[:-1] > 0].tolist())
