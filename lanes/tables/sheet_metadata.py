"""What a workbook's values do not show: a sheet's reach, hidden and merged cells, and empty formulas."""

import io
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from xml.parsers import expat

from lanes.utils.errors import LanesError
from lanes.utils.watching import checkpoint

Attributes = dict[str, str]
DAMAGED = (
    "The file is no xlsx, xls or ods workbook, is damaged, or has a password. Save it again as xlsx or CSV, "
    "without one."
)


@contextmanager
def damaged_if(*errors: type[Exception]) -> Iterator[None]:
    """Report these errors as damage to the file. Wrap only the call that parses it, to hide no bug."""
    try:
        yield
    except (LanesError, Warning, MemoryError):
        raise
    except BaseException as error:
        # calamine's Rust code panics on some damage, with a class that cannot be imported.
        if isinstance(error, errors) or type(error).__name__ == "PanicException":
            raise LanesError(DAMAGED) from error
        raise


@dataclass
class SheetMetadata:
    """Rows count from 1, as in a `CellGrid`, and columns from 0. The size is counted from the corner.

    `merged` has the column, the first row and the last row of each merged cell.
    """

    rows: int = 0
    columns: int = 0
    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    uncomputed: list[tuple[int, int]] = field(default_factory=list)
    merged: list[tuple[int, int, int]] = field(default_factory=list)

    def reach(self, row: int, column: int) -> None:
        if row > self.rows:
            self.rows = row
        if column >= self.columns:
            self.columns = column + 1


def xls_metadata(content: bytes) -> dict[str, SheetMetadata]:
    import xlrd

    with damaged_if(Exception):  # xlrd fails with whatever error the damage leads to
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    by_sheet = {}
    for sheet in book.sheets():
        by_sheet[sheet.name] = metadata = SheetMetadata(
            hidden_rows=[range(n + 1, n + 2) for n, row in sheet.rowinfo_map.items() if row.hidden],
            hidden_columns=[range(n, n + 1) for n, column in sheet.colinfo_map.items() if column.hidden],
            merged=[(column, top + 1, bottom) for top, bottom, column, _ in sheet.merged_cells],
        )
        for row in range(sheet.nrows):
            if filled := [column for column, value in enumerate(sheet.row_values(row)) if value != ""]:
                metadata.reach(row + 1, filled[-1])
    return by_sheet


def xlsx_metadata(archive: zipfile.ZipFile) -> dict[str, SheetMetadata]:
    def elements(part: str) -> list[tuple[str, Attributes]]:
        found: list[tuple[str, Attributes]] = []
        _walk(archive, part, lambda tag, attributes: found.append((tag, attributes)))
        return found

    paths = {each.get("Id"): each.get("Target", "") for _, each in elements("xl/_rels/workbook.xml.rels")}
    book = elements("xl/workbook.xml")
    awaited = any(_is_set(attributes.get("fullCalcOnLoad")) for _, attributes in book)
    by_sheet = {}
    for attributes in (attributes for tag, attributes in book if tag == "sheet"):
        link = next((value for name, value in attributes.items() if name.endswith(":id")), "")
        if link:  # a macro sheet has no part
            sheet = _XlsxSheet()
            part = posixpath.normpath(posixpath.join("/xl", paths.get(link, ""))).lstrip("/")
            _walk(archive, part, sheet.start, sheet.text)
            by_sheet[attributes.get("name", "")] = sheet.finished(awaited)
    return by_sheet


class _XlsxSheet:
    def __init__(self) -> None:
        self.metadata, self.row, self.column, self.tag, self.kind = SheetMetadata(), 0, -1, "", ""
        self.formulas: dict[tuple[int, int], str] = {}  # with their saved values

    def start(self, tag: str, attributes: Attributes) -> None:
        self.tag = tag
        if tag == "c":
            self.column, self.kind = self.column + 1, attributes.get("t", "")
            if place := attributes.get("r"):
                self.row, self.column = _cell_place(place)
        elif tag in ("v", "is"):
            self.metadata.reach(self.row, self.column)
        elif tag == "f" and self.kind != "str":  # empty text is a value
            self.formulas[self.row, self.column] = ""
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), -1
            if _is_set(attributes.get("hidden")):
                self.metadata.hidden_rows.append(range(self.row, self.row + 1))
        elif tag == "col" and _is_set(attributes.get("hidden")):
            self.metadata.hidden_columns.append(range(int(attributes["min"]) - 1, int(attributes["max"])))
        elif tag == "mergeCell":
            corners = [_cell_place(corner) for corner in attributes["ref"].split(":")]
            self.metadata.merged.append((corners[0][1], corners[0][0], corners[-1][0]))
        elif tag == "extLst":  # its rules have formulas too, which belong to no cell
            self.kind = "str"

    def text(self, text: str) -> None:
        if self.formulas and self.tag == "v" and (self.row, self.column) in self.formulas:
            self.formulas[self.row, self.column] += text.strip()

    def finished(self, awaited: bool) -> SheetMetadata:
        """Some programs save 0 for every formula, and ask the spreadsheet to compute them when it opens."""
        zeros = awaited and set(self.formulas.values()) == {"0"}
        self.metadata.uncomputed = [place for place, value in self.formulas.items() if zeros or not value]
        return self.metadata


def ods_metadata(archive: zipfile.ZipFile) -> dict[str, SheetMetadata]:
    book = _OdsBook()
    _walk(archive, "content.xml", book.start)
    return book.by_sheet


class _OdsBook:
    def __init__(self) -> None:
        self.by_sheet: dict[str, SheetMetadata] = {}
        self.metadata, self.row, self.column = SheetMetadata(), 0, 0

    def start(self, tag: str, attributes: Attributes) -> None:
        hidden = attributes.get("table:visibility", "visible") != "visible"
        if tag == "table":
            self.metadata = self.by_sheet.setdefault(attributes["table:name"], SheetMetadata())
            self.row = self.column = 0
        elif tag == "table-row":
            first, self.column = self.row + 1, 0
            self.row += abs(int(attributes.get("table:number-rows-repeated", 1)))
            self.metadata.hidden_rows += [range(first, self.row + 1)] * hidden
        elif tag in ("table-column", "table-cell", "covered-table-cell"):
            first = self.column
            self.column += abs(int(attributes.get("table:number-columns-repeated", 1)))
            self.metadata.hidden_columns += [range(first, self.column)] * hidden
            if spanned := attributes.get("table:number-rows-spanned"):
                self.metadata.merged.append((first, self.row, self.row + int(spanned) - 1))
            if any(name.startswith("office:") for name in attributes):
                self.metadata.reach(self.row, self.column - 1)
            elif "table:formula" in attributes:
                self.metadata.uncomputed.append((self.row, first))
                self.metadata.reach(self.row, self.column - 1)


def _walk(
    archive: zipfile.ZipFile,
    part: str,
    start: Callable[[str, Attributes], None],
    text: Callable[[str], None] | None = None,
) -> None:
    """Stream a part's elements, named without their prefix."""

    def refuse(*_: object) -> None:
        raise ValueError("A document type can declare entities, which grow without bound.")

    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: start(tag.rpartition(":")[2], attributes)
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, refuse
    with damaged_if(KeyError):
        name = {name.lower(): name for name in archive.namelist()}[part.lower()]
    with archive.open(name) as stream:
        ended = False
        while not ended:
            checkpoint()
            ended = not (chunk := stream.read(2**18))
            with damaged_if(expat.ExpatError, LookupError, ValueError):  # bad XML, or a bad attribute
                parser.Parse(chunk, ended)


def _cell_place(place: str) -> tuple[int, int]:
    """Return the row and column of a cell such as B7."""
    letters = place.rstrip("0123456789")
    return int(place[len(letters) :]), _column_number(letters)


@lru_cache(maxsize=16_384)
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"No column is called {letters}.")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1])) - 1


def _is_set(flag: str | None) -> bool:
    return flag in ("1", "true")
