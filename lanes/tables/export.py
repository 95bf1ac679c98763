"""Writing CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_HARMLESS = re.compile(r"[+-]|[+-]?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")


def as_text(text: str) -> str:
    """`text` behind an apostrophe, if a spreadsheet would run it as a formula. `-1` and `+` are safe."""
    return "'" + text if _FORMULA_START.match(text) and not _HARMLESS.fullmatch(text) else text


def csv_text(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """CSV with numbers at full precision. NaN and None give empty cells."""
    lines = []
    for row in itertools.chain([header], rows):
        line = io.StringIO()
        # With its own line ending, the writer also quotes a lone carriage return.
        csv.writer(line).writerow(map(_cell, row))
        lines.append(line.getvalue()[:-2] + "\n")
    return "".join(lines)


def frame_csv(frame: "pd.DataFrame") -> str:
    """A DataFrame's columns as CSV. To include its index, pass `frame.reset_index()`."""
    return csv_text(list(frame.columns), frame.itertuples(index=False, name=None))


def _cell(value: object) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, int | float):
        return "" if isinstance(value, float) and math.isnan(value) else value
    return "" if value is None else as_text(str(value))
