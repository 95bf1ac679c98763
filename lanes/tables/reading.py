"""From a file to a table: its bytes, their grid of cells, the outline in that grid, and then the columns."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np

from lanes.tables.cell_grid import CellGrid, TableLimits
from lanes.tables.delimited import delimited_grid
from lanes.tables.header import numbered_apart
from lanes.tables.numerals import MARKS
from lanes.tables.options import with_options
from lanes.tables.outline import Outline, find_outline, some_rows
from lanes.tables.table import Column, Table, clean_name, listed
from lanes.tables.unpack import unpacked
from lanes.tables.workbook import COMPOUND, ZIPPED, workbook_grid
from lanes.utils.errors import LanesError, choose, quote

File = str | os.PathLike[str] | bytes | IO[bytes]


def read_table(
    file: File,
    *,
    name: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    dates: str | None = None,
    missing: object = None,
    expected: Sequence[str] | None = None,
    limits: TableLimits | None = None,
) -> Table:
    """Read a path, bytes or an open file. The content decides the format, and the file's name does not.

    `expected` names the input columns of a model. The header is then the row that holds those names, and a
    row below it is left out only if it cannot be data. The other options are those of `lanes.read_data`.
    """
    limits = limits or TableLimits()
    if decimal not in (None, *MARKS):
        decimal = {"point": ".", "comma": ","}[choose("decimal mark", decimal, ("point", "comma"))]
    name = name or (Path(file).name if isinstance(file, str | os.PathLike) else "the table")
    content = unpacked(file_content(file, limits), limits.bytes, name)
    try:
        grid, sheets = _grid(content, sheet, encoding, separator, limits)
        outline = find_outline(grid, header_row, expected or ())
    except LanesError as error:
        raise LanesError(f"Cannot read {name}. {error}") from None
    grid.fill_merged(outline.body[0])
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
    table = Table(
        name, columns, rows, tuple(notes), grid.separator, decimal, has_header, sheets, limits.cells
    )
    return with_options(table, dates, missing)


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
            unit=clean_name(outline.units.get(i, "")),
            hidden=i in grid.hidden_columns,
            uncomputed=i in grid.uncomputed and bool(np.isin(grid.uncomputed[i], grid.rows[body]).any()),
        )
        for i, title in zip(kept, called, strict=True)
    )


def file_content(file: File, limits: TableLimits) -> bytes:
    """Read the file's bytes, up to one more than the limit."""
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
