"""The cells of a CSV or TSV file, whatever its encoding and separator."""

import codecs
import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import mode

from lanes.tables.cell_grid import CellGrid, TableLimits, make_grid
from lanes.tables.numerals import is_number
from lanes.tables.units import UNIT
from lanes.utils.errors import LanesError, quote

SEPARATORS = ("\t", ";", "|", ",", " ")
_NO_SEPARATOR = "\x1f"  # stands in for one when there is a single column
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 200_000
# A table has too few letters to tell code pages apart: with more to choose from, Western names get garbled.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def delimited_grid(
    content: bytes, encoding: str | None, separator: str | None, limits: TableLimits
) -> CellGrid:
    text, notes = _decode(content, encoding)
    text = text.replace("\ufeff", "").replace("\u200b", "").rstrip("\x1a\0")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if stray := re.search("[\0-\x08]", text[:_SAMPLE_CHARACTERS]) or re.search("\0", text):
        line = text.count("\n", 0, stray.start()) + 1
        raise LanesError(
            f"Line {line} holds the control character U+{ord(stray[0]):04X}. "
            "Remove it, or save the table as CSV, TSV or xlsx."
        )
    if hint := re.match(r'"?sep=([^\n"])"?[^\w\n]*(?=\n)', text):  # Excel's way of naming the separator
        text, separator = text[hint.end() :], separator or hint[1]
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator) or _separator(text)
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
        raise LanesError(f"separator is {quote(separator)}. Give one character, or tab or space.")
    if separator == _NO_SEPARATOR:  # this is how a gap in a single column is told from a blank row
        text = re.sub('(?m)^""$', "NaN", text)
    # Counting refuses a large file before any row is parsed.
    limits.check(rows=text.count("\n") - 1, cells=0 if separator == " " else text.count(separator))
    return replace(make_grid(_rows(text, separator, limits), separator, limits), notes=notes)


def _decode(content: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    import chardet

    detect = partial(chardet.detect, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    if not (found := encoding or detect(content)["encoding"]):
        raise LanesError("The file is neither text nor a workbook. Save the table as CSV, TSV or xlsx.")
    try:
        text = content.decode(found, "strict" if encoding else "backslashreplace")
        text.encode()  # some codecs give lone surrogates, which nothing can print
    except LookupError:
        raise LanesError(f"Unknown encoding {quote(found)}. Give one such as utf-8 or cp1250.") from None
    except ValueError:
        raise LanesError(
            f"The file is not {quote(found)} text, or is cut off. Save it as CSV in UTF-8."
        ) from None
    name = codecs.lookup(found).name
    note = f"The file is not UTF-8, and was read as {name}. If names look wrong, set encoding (--encoding)."
    plain = name.startswith("utf-8") or (name == "cp1252" and text.isascii())
    return text, () if encoding or plain else (note,)


def _separator(text: str) -> str:
    """Return the separator that leaves most characters in cells that are numbers.

    It has to split those rows.
    """
    lines = [line.strip(" ") for line in text[:_SAMPLE_CHARACTERS].split("\n") if line.strip()]
    # The first lines have the names. Prose may fill them all, so the rest is sampled too.
    lines = lines[: _SAMPLE_LINES // 2] + lines[_SAMPLE_LINES // 2 :: 1 + len(lines) // _SAMPLE_LINES]

    def score(separator: str) -> tuple[int, int]:
        # Line by line, so that one stray quotation mark spoils one row.
        parsed = (csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True) for line in lines)
        rows = [row for row in map(next, parsed) if len(row) > 1]
        cells = (cell.strip() for row in rows for cell in row)
        return sum(len(cell) for cell in cells if is_number(cell)), 0 if separator == " " else len(rows)

    scores = {separator: score(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if best == " ":  # cells such as "20 °C" or "Day 1" have spaces too
        is_unit = (UNIT.fullmatch(line.partition(" ")[2]) for line in lines[1:])
        best = _NO_SEPARATOR if lines[1:] and " " not in lines[0] and all(is_unit) else best
        best = next((other for other in SEPARATORS[:-1] if _splits_evenly(lines, other)), best)
    return _NO_SEPARATOR if scores.get(best) == (0, 0) or (best == "," and _one_column(lines)) else best


def _splits_evenly(lines: list[str], separator: str) -> bool:
    """Say whether nearly all lines have equally many of this separator, from a row of names on."""
    counts = [line.count(separator) for line in lines]
    usual = mode(counts or [0])
    if not usual or counts.count(usual) < 0.8 * len(counts):
        return False
    return not any(name.strip()[:1].isdigit() for name in lines[counts.index(usual)].split(separator))


def _one_column(lines: list[str]) -> bool:
    """Under a name with no comma in it, 1,5 is one number."""
    above = list(itertools.takewhile(lambda line: not is_number(line.strip()), lines))
    return 0 < len(above) < len(lines) and "," not in above[-1]


def _rows(text: str, separator: str, limits: TableLimits) -> Iterator[tuple[int, list[str]]]:
    def lines() -> Iterator[str]:
        for found in re.finditer(r"[^\n]*\n|[^\n]+", text):
            line = " ".join(found[0].split(None, limits.columns)) + "\n" if separator == " " else found[0]
            if len(line) > limits.columns and line.count(separator) > 2 * limits.columns:
                limits.check(columns=line.count(separator))
            yield line

    reader, number = csv.reader(lines(), delimiter=separator, skipinitialspace=True), 1
    try:
        for row in reader:
            if reader.line_num > number and any(_swallows_rows(cell, separator, len(row)) for cell in row):
                raise csv.Error
            if row:
                yield number, row
            number = reader.line_num + 1
    except csv.Error:
        raise LanesError(
            f"Row {number} has a quotation mark that is not closed, or a cell of more than "
            f"{csv.field_size_limit():,} characters. Correct that row."
        ) from None


def _swallows_rows(cell: str, separator: str, width: int) -> bool:
    """A quoted cell may hold line breaks, but not what looks like a row of the table."""
    rows = (line.split(separator) for line in cell.split("\n")[1:])
    return any(len(row) >= width and any(is_number(part.strip()) for part in row) for row in rows)
