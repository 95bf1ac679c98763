"""Writing CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import itertools
import math
import re

import pandas as pd

_FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_HARMLESS = re.compile(r"[+-]|[+-]?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")


def frame_csv(frame: pd.DataFrame) -> str:
    """Write a DataFrame's columns as CSV, with numbers at full precision. NaN and None give empty cells."""
    lines = []
    for row in itertools.chain([frame.columns], frame.itertuples(index=False, name=None)):
        line = io.StringIO()
        # With its own line ending, the writer also quotes a lone carriage return.
        csv.writer(line).writerow(map(_cell, row))
        lines.append(line.getvalue()[:-2] + "\n")
    return "".join(lines)


def _cell(value: object) -> object:
    """Put text behind an apostrophe if a spreadsheet would run it as a formula. `-1` and `+` are safe."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, int | float):
        return "" if isinstance(value, float) and math.isnan(value) else value
    text = "" if value is None else str(value)
    return "'" + text if _FORMULA_START.match(text) and not _HARMLESS.fullmatch(text) else text
