"""What a workbook's values do not show: a sheet's reach, what is hidden, and formulas with no value."""

import io
import posixpath
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from xml.parsers import expat

from lanes.tables.cell_grid import TableLimits

Attributes = dict[str, str]


@dataclass
class Survey:
    """Rows count from 1, as in a `CellGrid`, and columns from 0. The size is counted from the corner."""

    rows: int = 0
    columns: int = 0
    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    uncomputed: list[tuple[int, int]] = field(default_factory=list)

    def reach(self, row: int, column: int) -> None:
        if row > self.rows:
            self.rows = row
        if column >= self.columns:
            self.columns = column + 1


def survey_xls(content: bytes) -> dict[str, Survey]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    surveys = {}
    for sheet in book.sheets():
        surveys[sheet.name] = survey = Survey(
            hidden_rows=[range(n + 1, n + 2) for n, row in sheet.rowinfo_map.items() if row.hidden],
            hidden_columns=[range(n, n + 1) for n, column in sheet.colinfo_map.items() if column.hidden],
        )
        for row in range(sheet.nrows):
            if filled := [column for column, value in enumerate(sheet.row_values(row)) if value != ""]:
                survey.reach(row + 1, filled[-1])
    return surveys


def survey_xlsx(archive: zipfile.ZipFile, limits: TableLimits) -> dict[str, Survey]:
    def elements(part: str) -> list[tuple[str, Attributes]]:
        found: list[tuple[str, Attributes]] = []
        _walk(archive, part, limits, lambda tag, attributes: found.append((tag, attributes)))
        return found

    paths = {each["Id"]: each["Target"] for _, each in elements("xl/_rels/workbook.xml.rels") if "Id" in each}
    book = elements("xl/workbook.xml")
    awaited = any(_is_set(attributes.get("fullCalcOnLoad")) for _, attributes in book)
    surveys = {}
    for attributes in (attributes for tag, attributes in book if tag == "sheet"):
        link = next(value for name, value in attributes.items() if name.endswith(":id"))
        if link:  # a macro sheet has no part
            sheet = _XlsxSheet()
            part = posixpath.normpath(posixpath.join("/xl", paths[link])).lstrip("/")
            _walk(archive, part, limits, sheet.start, sheet.text)
            surveys[attributes["name"]] = sheet.finished(awaited)
    return surveys


class _XlsxSheet:
    def __init__(self) -> None:
        self.survey, self.row, self.column, self.tag, self.kind = Survey(), 0, -1, "", ""
        self.formulas: dict[tuple[int, int], str] = {}  # with their saved values

    def start(self, tag: str, attributes: Attributes) -> None:
        self.tag = tag
        if tag == "c":
            self.column, self.kind = self.column + 1, attributes.get("t", "")
            if place := attributes.get("r"):
                letters = place.rstrip("0123456789")
                self.row, self.column = int(place[len(letters) :]), _column_number(letters)
        elif tag in ("v", "is"):
            self.survey.reach(self.row, self.column)
        elif tag == "f" and self.kind != "str":  # empty text is a value
            self.formulas[self.row, self.column] = ""
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), -1
            if _is_set(attributes.get("hidden")):
                self.survey.hidden_rows.append(range(self.row, self.row + 1))
        elif tag == "col" and _is_set(attributes.get("hidden")):
            self.survey.hidden_columns.append(range(int(attributes["min"]) - 1, int(attributes["max"])))
        elif tag == "extLst":  # its rules have formulas too, which belong to no cell
            self.kind = "str"

    def text(self, text: str) -> None:
        if self.formulas and self.tag == "v" and (self.row, self.column) in self.formulas:
            self.formulas[self.row, self.column] += text.strip()

    def finished(self, awaited: bool) -> Survey:
        """Some programs save 0 for every formula, and ask the spreadsheet to compute them when it opens."""
        zeros = awaited and set(self.formulas.values()) == {"0"}
        self.survey.uncomputed = [place for place, value in self.formulas.items() if zeros or not value]
        return self.survey


def survey_ods(archive: zipfile.ZipFile, limits: TableLimits) -> dict[str, Survey]:
    book = _OdsBook()
    _walk(archive, "content.xml", limits, book.start)
    return book.surveys


class _OdsBook:
    def __init__(self) -> None:
        self.surveys: dict[str, Survey] = {}
        self.survey, self.row, self.column = Survey(), 0, 0

    def start(self, tag: str, attributes: Attributes) -> None:
        hidden = attributes.get("table:visibility", "visible") != "visible"
        if tag == "table":
            self.survey = self.surveys.setdefault(attributes["table:name"], Survey())
            self.row = self.column = 0
        elif tag == "table-row":
            first, self.column = self.row + 1, 0
            self.row += abs(int(attributes.get("table:number-rows-repeated", 1)))
            self.survey.hidden_rows += [range(first, self.row + 1)] * hidden
        elif tag in ("table-column", "table-cell", "covered-table-cell"):
            first = self.column
            self.column += abs(int(attributes.get("table:number-columns-repeated", 1)))
            self.survey.hidden_columns += [range(first, self.column)] * hidden
            if any(name.startswith("office:") for name in attributes):
                self.survey.reach(self.row, self.column - 1)
            elif "table:formula" in attributes:
                self.survey.uncomputed.append((self.row, first))
                self.survey.reach(self.row, self.column - 1)


def _walk(
    archive: zipfile.ZipFile,
    part: str,
    limits: TableLimits,
    start: Callable[[str, Attributes], None],
    text: Callable[[str], None] | None = None,
) -> None:
    """Stream a part's elements, named without their prefix."""

    def refuse(*_: object) -> None:
        raise ValueError("A document type can declare entities, which grow without bound.")

    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: start(tag.rpartition(":")[2], attributes)
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, refuse
    with archive.open({name.lower(): name for name in archive.namelist()}[part.lower()]) as stream:
        while chunk := stream.read(2**18):
            limits.checkpoint()
            parser.Parse(chunk)
    parser.Parse(b"", True)


@lru_cache(maxsize=16_384)
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"No column is called {letters}.")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1])) - 1


def _is_set(flag: str | None) -> bool:
    return flag in ("1", "true")
