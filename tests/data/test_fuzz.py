"""Whatever the text or bytes, the parsers give usable data or a `LanesError`."""

import io
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.data.matching import matched_inputs
from lanes.data.preparation import table_data
from lanes.formulas.parser import FUNCTIONS, parse_formula
from lanes.schema import Schema
from lanes.tables.table import read_table

EXAMPLES = 200
FRAME = pd.DataFrame(
    {"a": np.arange(14) / 8, "b": np.arange(14) % 3, "c": list("xy" * 7), "y": np.arange(14) ** 2}
)
TOKENS = [*FUNCTIONS, *"()+-*/^,=. ²π", "x1", "x2", "y", "e", "pi", "0", "9", "1e308", "**", "(x1)"]
CELLS = [
    "",
    " ",
    "1",
    "0",
    "2",
    "1.5",
    "1,5",
    "1.234",
    "-",
    "NA",
    "a",
    "b",
    "y",
    "#",
    "# a",
    "Total",
    "m",
    "5%",
]
CELLS += ['"', '""', "TRUE", "1e400", "é", "\t", ";", ",", "\r", "\0", "sep=;", "\u200b", "\x7f"]


def assert_usable(data):
    assert len(set(data.schema.inputs)) == len(data.schema.inputs) == data.train.x.shape[1]
    for split in (data.train, data.validation, data.test):
        assert len(split.y) and np.isfinite(split.x).all() and np.isfinite(split.y).all()
    assert np.isfinite(data.scaled["train"].x).all()


def try_table(content):
    with suppress(LanesError):
        table = read_table(content)
        with suppress(LanesError):
            assert matched_inputs(table, Schema(("a", "c=x", "c=y"))).shape == (len(table.rows), 3)
        assert_usable(table_data(table, drop_incomplete=True))
        assert_usable(table_data(table, inputs=table.names[:-1], ood_column=table.names[0]))


def damaged(content, patches):
    edits = st.lists(st.tuples(st.integers(0, len(content)), st.integers(0, 6), patches), max_size=4)

    def apply(edits):
        result = bytearray(content)
        for start, length, patch in edits:
            result[start : start + length] = patch
        return bytes(result)

    return edits.map(apply)


@settings(max_examples=EXAMPLES)
@given(st.text(max_size=30) | st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_formulas(text):
    with suppress(LanesError):
        formula = parse_formula(text)
        assert parse_formula(str(formula)) == formula
        assert_usable(lanes.load_data(str(formula), samples=20, noise=0.1))


@settings(max_examples=EXAMPLES)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=14),
    st.sampled_from(",;\t "),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_tables_of_awkward_cells(rows, separator, encoding):
    try_table("\n".join(map(separator.join, rows)).encode(encoding))


@settings(max_examples=EXAMPLES)
@given(
    st.binary(max_size=60)
    | damaged(FRAME.to_csv().encode(), st.binary(max_size=3) | st.sampled_from(CELLS).map(str.encode))
)
def test_damaged_tables(content):
    try_table(content)


def _workbook():
    file = io.BytesIO()
    FRAME.to_excel(file)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "theme" not in name}


PARTS = _workbook()
SHEET = "xl/worksheets/sheet1.xml"


@settings(max_examples=EXAMPLES // 2)
@given(st.data())
def test_damaged_workbooks(data):
    part = data.draw(st.just(SHEET) | st.sampled_from(sorted(PARTS)))
    patches = st.sampled_from([b"", b"9", b"99999", b"Z", b"-", b"e999", b"nan", b' t="b"', b' t="e"'])
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (PARTS | {part: data.draw(damaged(PARTS[part], patches))}).items():
            archive.writestr(name, content)
    try_table(file.getvalue())
