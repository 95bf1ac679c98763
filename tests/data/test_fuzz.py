"""Whatever the text or bytes, the parsers give usable data or a `LanesError`."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.data.matching import matched_inputs
from lanes.data.preparation import table_data
from lanes.data.schema import Schema
from lanes.formulas.parser import FUNCTIONS, parse_formula
from lanes.tables.reading import read_table
from tests.fuzzing import fuzz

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


def unless_refused(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except LanesError:
        return None


def try_table(content):
    """The data set, if the content gives one."""
    if (table := unless_refused(read_table, content)) is None:
        return None
    matched = unless_refused(matched_inputs, table, Schema(("a", "c=x", "c=y")))
    assert matched is None or matched.shape == (len(table.rows), 3)
    data = unless_refused(table_data, table, drop_incomplete=True)
    held_out = unless_refused(table_data, table, inputs=table.names[:-1], ood_column=table.names[0])
    for each in filter(None, (data, held_out)):
        assert_usable(each)
    return data


def damaged(content, patches):
    edits = st.lists(st.tuples(st.integers(0, len(content)), st.integers(0, 6), patches), max_size=4)

    def apply(edits):
        result = bytearray(content)
        for start, length, patch in edits:
            result[start : start + length] = patch
        return bytes(result)

    return edits.map(apply)


@fuzz(st.text(max_size=30) | st.lists(st.sampled_from(TOKENS), max_size=12).map("".join), examples=EXAMPLES)
def test_any_text_gives_a_formula_or_a_message(text):
    formulas = [unless_refused(parse_formula, each) for each in (text, f"x1{text}")]
    for formula in filter(None, formulas):
        assert parse_formula(str(formula)) == formula
    return any(formulas)


FORMS = [
    "{}+{}",
    "{} - ({})",
    "{}*{}",
    "{}/({})",
    "{}^{}",
    "-{}*{}",
    "(-{})^({})",
    "max({}, {})",
    "sin({})/{}",
]
EXPRESSIONS = st.recursive(
    st.sampled_from(["x1", "t", "pi", "2", "0.5"]),
    lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts),
    max_leaves=5,
)


@fuzz(st.sampled_from(FORMS), EXPRESSIONS, examples=EXAMPLES // 2)
def test_a_formula_written_out_again_means_what_it_does_in_python(form, part):
    text = form.format("x1", part)
    formula = parse_formula(text)
    again = parse_formula(str(formula))
    assert again == formula
    inputs = {"x1": np.array([0.7, -2.0]), "t": np.array([1.3, 3.0])}
    names = inputs | {"pi": np.float64(np.pi), "max": np.maximum, "sin": np.sin, "number": np.float64}
    with np.errstate(all="ignore"):
        truth = eval(re.sub(r"\b(2|0\.5)", r"number(\1)", text).replace("^", "**"), names)
    np.testing.assert_allclose(again(*(inputs[name] for name in again.inputs)), truth, rtol=1e-12)
    if data := unless_refused(lanes.load_data, str(formula), samples=20, noise=0.1):
        assert_usable(data)
    return data


@fuzz(
    st.lists(
        st.tuples(st.integers(0, 19), st.integers(0, 2), st.sampled_from(CELLS)), min_size=1, max_size=3
    ),
    st.lists(st.tuples(st.integers(0, 21), st.lists(st.sampled_from(CELLS), max_size=4)), max_size=2),
    st.sampled_from(",;\t "),
    st.sampled_from(["utf-8", "utf-16"]),
    examples=EXAMPLES,
)
def test_tables_of_awkward_cells(cells, stray_rows, separator, encoding):
    """A sound table, with such cells put into it and between its rows."""
    sound = [(100 + 7 * n, 300 + n * n % 17, 500 + n * n) for n in range(20)]
    rows = [list(map(str, row)) for row in sound]
    for row, column, cell in cells:
        rows[row][column] = cell
    intact = {row for row, written in zip(sound, rows, strict=True) if written == list(map(str, row))}
    rows.insert(0, ["p", "q", "r"])
    for place, row in stray_rows:
        rows.insert(place, row)
    content = "\n".join(map(separator.join, rows)).encode(encoding)
    data = try_table(content)
    if data and (*data.schema.inputs, data.schema.target) == ("p", "q", "r") and not data.schema.classes:
        read = {(*x, y) for split in data.splits.values() for x, y in zip(*split, strict=True)}
        assert intact <= read or read_table(content).notes, "sound rows were lost or changed without a word"
        return True
    return False


@fuzz(
    st.binary(max_size=60)
    | damaged(FRAME.to_csv().encode(), st.binary(max_size=3) | st.sampled_from(CELLS).map(str.encode)),
    examples=EXAMPLES,
)
def test_damaged_tables(content):
    return try_table(content)


def _workbook():
    file = io.BytesIO()
    FRAME.to_excel(file)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "theme" not in name}


PARTS = _workbook()
SHEET = "xl/worksheets/sheet1.xml"


@fuzz(st.data(), examples=EXAMPLES // 2)
def test_damaged_workbooks(data):
    part = data.draw(st.just(SHEET) | st.sampled_from(sorted(PARTS)))
    patches = st.sampled_from([b"", b"9", b"99999", b"Z", b"-", b"e999", b"nan", b' t="b"', b' t="e"'])
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (PARTS | {part: data.draw(damaged(PARTS[part], patches))}).items():
            archive.writestr(name, content)
    return try_table(file.getvalue())
