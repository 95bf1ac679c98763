"""Tables as people save them give the clean file's data, or a message that names the cause."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.data.matching import matched_inputs
from lanes.data.schema import Schema
from lanes.tables.cell_grid import TableLimits
from lanes.tables.columns import numbers
from lanes.tables.reading import read_table

_random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "Größe": _random.uniform(500, 9000, 40).round(2),
        "speed": _random.normal(0, 3, 40).round(4),
        "count": _random.integers(1, 3000, 40),
        "energy": _random.normal(0, 1e4, 40).round(3),
    }
)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines()
GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")


def lines(*parts):
    return "\n".join(parts) + "\n"


def grouped(separator, gap, mark):
    marks = str.maketrans({",": gap, ".": mark})
    rows = (
        separator.join(f'"{value:,}"'.translate(marks) for value in row) for row in FRAME.itertuples(False)
    )
    return lines(HEADER.replace(",", separator), *rows)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def savetxt(**options):
    file = io.StringIO()
    np.savetxt(file, FRAME.to_numpy(), **options)
    return file.getvalue()


def read(content, **options):
    return lanes.read_data(content.encode() if isinstance(content, str) else content, **options)


def values(text, column="a", **options):
    table = read_table(text.encode(), **options)
    return numbers(table, table.column(column)).tolist()


CELLS = [list(FRAME.columns), *map(list, FRAME.itertuples(False))]
NAMED = FRAME.set_axis([f"car {i}" for i in range(40)]).to_csv()
PROSE = """Trial 7, of 1978

Data:     1 response (energy)
          40 observations
     Start 1   Start 2   Estimate   Error
b1 = 500       250       2.38E+02   2.7E+00
b2 = 0.1       0.5       5.50E-04   7.2E-06
b3 = 3         4         1.25E+00   1.0E-01
Degrees of freedom:   37

"""
SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "semicolons and points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": FRAME.to_string(index=False),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-le"),
    "UTF-16, big-endian": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "accents decomposed": CLEAN.replace("ö", "o\u0308"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": lines("Trial 7", "", HEADER, *ROWS),
    "padded title": lines("Trial 7,,,", ",,,", HEADER, *ROWS),
    "title with commas": "Trial 7, run 2, March, by hand\n" + GERMAN,
    "title as wide as the table": lines("Trial,of,the,day", HEADER, *ROWS),
    "metadata": lines("Samples:,40", "Date:,2024-01-01", HEADER, *ROWS),
    "headings over the header": lines("inputs,,,output", HEADER, *ROWS),
    "units": lines(HEADER, "mm,m/s,-,[J]", *ROWS),
    "units in words": lines(HEADER, "metres,metres,pieces,joules", *ROWS),
    "comments": lines("# made by hand, 3 times", HEADER, "# first, second", *ROWS[:5], "# more", *ROWS[5:]),
    "separator hint": "sep=;\r\n" + GERMAN,
    "blank rows": lines("", HEADER, "", *ROWS[:9], ",,,", "  ", *ROWS[9:], "", ",,,"),
    "padding": lines(*(" " + " ,\t".join(line.split(",")) + "\u00a0" for line in (HEADER, *ROWS))),
    "space after commas": CLEAN.replace(",", ", "),
    "margins": lines(*(f",{line},," for line in (HEADER, *ROWS))),
    "trailing commas below the header": lines(HEADER, *(row + "," for row in ROWS)),
    "index": FRAME.to_csv(),
    "index saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "index of a sample": FRAME.set_axis(_random.integers(0, 30, 40)).to_csv(),
    "named index": FRAME.to_csv(index_label="ID"),
    "index called #": FRAME.to_csv(index_label="#"),
    "R's index": FRAME.set_axis(range(1, 41)).to_csv(index_label=False),
    "row names": FRAME.set_axis([f"car {i}" for i in range(40)]).to_csv(),
    "repeated header": lines(HEADER, *ROWS[:20], HEADER, *ROWS[20:]),
    "fenced": lines("```csv", HEADER, *ROWS, "```"),
    "footer": lines(HEADER, *ROWS, "", "Source: our lab"),
    "total": FRAME.set_axis([f"car {i}" for i in range(40)]).to_csv() + "Total,1e5,3,5e4,7e4\n",
    "thousands with commas": grouped(",", ",", "."),
    "thousands with points": grouped(";", ".", ","),
    "thousands with spaces": grouped(";", "\u202f", ","),
    "thousands with apostrophes": grouped(";", "'", "."),
    "typographic minus": CLEAN.replace("-", "−"),
    "numpy.savetxt": savetxt(header=HEADER, delimiter=","),
    "numpy.savetxt with spaces": savetxt(header=HEADER.replace(",", " ")),
    "Fortran's exponents": savetxt(header=HEADER, delimiter=",").replace("e+", "D+").replace("e-", "d-"),
    "rows commented out": lines(
        HEADER, "#1,2,3,4", *ROWS[:9], "# 5,6,7,8,9", "%1,2,3,4", *ROWS[9:], "//1,2,3,4"
    ),
    "labelled rows commented out": NAMED.replace("car 7,", "#old car,1,2,3,4\ncar 7,"),
    "labels with a hash": NAMED.replace("car ", "#"),
    "R's row names": NAMED.removeprefix(","),
    "prose with figures": PROSE + "Data:  " + FRAME.to_string(index=False),
    "long prose": PROSE * 30 + "Column names: " + FRAME.to_string(index=False),
    "prose over commas": PROSE + CLEAN,
    "a long commented preamble": "# COLUMN 7: radius, in km\n" * 400 + GERMAN,
    "MATLAB's header": "% " + FRAME.to_string(index=False),
    "xlsx": workbook(Data=CELLS),
    "xlsx with title and margin": workbook(Data=[["Trial 7"], [], *([None, *row] for row in CELLS)]),
    "xlsx with a cover sheet": workbook(About=[["Trial", 7]], Data=CELLS),
    "xlsx with a remark": workbook(Data=[*CELLS[:3], [*CELLS[3], None, "check"], *CELLS[4:]]),
    "xlsx with numbers as text": workbook(
        Data=[*CELLS[:20], *([str(cell).replace(".", ",") for cell in row] for row in CELLS[20:])]
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_frames_data(form):
    data, truth = read(SAME[form]), lanes.make_data(FRAME)
    assert data.schema == truth.schema
    assert data.digest == truth.digest
    assert sorted(np.concatenate([split.y for split in data.splits.values()])) == sorted(FRAME["energy"])


@pytest.mark.parametrize("text", [lines(*ROWS), savetxt(header="made by hand"), lines("Trial 7", *ROWS)])
def test_a_table_without_header_keeps_its_first_row(text):
    data = read(text)
    assert (data.schema.inputs, data.schema.target) == (("x1", "x2", "x3"), "y")
    assert data.digest == lanes.make_data(FRAME).digest
    assert "No header" in data.notes[0]


@pytest.mark.parametrize(
    ("header", "index"),
    [("0,1,2,3", False), ("0,1,2,3", True), ("400,410,420,protein", False), ("a,b,7,c", False)],
)
def test_numbers_can_be_names(header, index):
    frame = FRAME.set_axis(header.split(","), axis=1).astype(float)
    data = read(frame.to_csv(index=index))
    assert ",".join([*data.schema.inputs, data.schema.target]) == header
    assert "Row 1 was read as the header" in data.notes[0]
    assert data.digest == lanes.make_data(FRAME).digest


@given(
    st.lists(
        st.text("abcxyz µ°²±€£äöüßéèñåøç’–", min_size=1, max_size=9).map("n{}".format), min_size=4, max_size=4
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]),
    st.integers(3, 40),
)
def test_unicode_and_western_text_need_no_flag(names, encoding, rows):
    text = lines(",".join(names), *ROWS[:rows])
    table = read_table(text.encode(encoding))
    assert table.names == read_table(text.encode(), encoding="utf-8").names
    guessed = not encoding.startswith("utf-8") and text.encode(encoding) != text.encode()
    assert any(encoding in note and "--encoding" in note for note in table.notes) == guessed


def test_an_accent_far_down_a_file_decides_its_encoding():
    for encoding in "utf-8", "cp1252":
        table = read_table(lines("city,a", *["Rome,1.5"] * 30_000, "Málaga,2.5").encode(encoding))
        assert table.columns[0].cells[-1] == "Málaga"


def test_another_code_page_is_noted_and_takes_the_flag():
    content = lines("температура,давление,масса,энергия", *ROWS).encode("cp1251")
    assert "read as cp1252" in read(content).notes[0]
    assert read(content, encoding="cp1251").schema.target == "энергия"


def test_options_settle_what_the_content_cannot():
    polish = lines("długość,b,c,d", *ROWS).encode("cp1250")
    assert read(polish, encoding="cp1250").schema.inputs[0] == "długość"
    assert read(lines("10,30,20,40", *ROWS), header_row=1).schema.inputs == ("10", "30", "20")
    assert read(workbook(First=CELLS[:30], Second=CELLS), sheet="second").digest == read(CLEAN).digest
    assert read(CLEAN.replace(",", ":"), separator=":").digest == read(CLEAN).digest


def with_cell(text, row=5, column=1):
    cells = ROWS[row - 2].split(",")
    cells[column] = text
    return lines(HEADER, *ROWS[: row - 2], ",".join(cells), *ROWS[row - 1 :])


@pytest.mark.parametrize("row", [2, 3, 41])
@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize("text", ["inf", "1e999", "abc", "12 kg", "1_0", "1.2.3", "<0.1"])
def test_a_bad_cell_is_named(text, row, column):
    with pytest.raises(LanesError, match=f"row {row} of column '{FRAME.columns[column]}'"):
        read(with_cell(text, row, column))


@pytest.mark.parametrize("row", [2, 41])
@pytest.mark.parametrize("text", ["", "NA", "nan", "#DIV/0!", "-"])
def test_a_missing_input_is_filled_and_a_row_without_a_target_is_left_out(text, row):
    filled, short = read(with_cell(text, row, 1)), read(with_cell(text, row, 3))
    assert size(filled) == 40 and any(
        "filled from the training rows: 1 in 'speed'" in note for note in filled.notes
    )
    assert size(short) == 39 and any(
        f"no target: 1 of 40 rows, the first being row {row}" in note for note in short.notes
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell('"1,5"'), "row 5 of column 'speed'.*another decimal mark"),
        (with_cell("1,5"), "Row 5 has 5 cells, but the header in row 1 has 4"),
        (with_cell('"1.5'), "Row 5 has a quotation mark"),
        (with_cell("5%"), "row 5 of column 'speed'.*one unit"),
        ("Trial\n\n" + with_cell("x"), "row 7 of column 'speed'"),
        (lines(HEADER, *ROWS[:3], "a,b,c,d", *ROWS[3:]), "row 5 of column"),
        (lines(HEADER, *ROWS, ",".join(map(str, FRAME.sum()))), "row 42 is the sum"),
        (lines("a,b", *(f"{i} {'kg' if i else 'g'},{i}" for i in range(20))), "column 'a' holds '0 g'"),
        (lines("a,b", *(f"{i} ± 0.1,{i}" for i in range(20))), "row 2 of column 'a' holds '0 ± 0.1'"),
        (lines("day,y", "2020-01-31,BDL", *(f"2020-02-1{i},{i}.5" for i in range(9))), "row 2 of column 'y'"),
        (lines("a,y", "<0.1,<0.1", *(f"{i}.5,{i}.25" for i in range(9))), "row 2 of column 'a'"),
        (lines(HEADER, *ROWS[:4]), "4 usable row.*at least 5"),
        (FRAME.assign(energy=3.5).to_csv(index=False), "'energy' is constant"),
        (FRAME.assign(energy=None).to_csv(index=False), "'energy' is empty"),
        (lines("a,b,c", *ROWS), "has 3, so it is one name short"),
        (FRAME.to_string(index=False).replace("speed", "air speed"), "names may be out of place"),
        (FRAME["energy"].to_csv(index=False), "has no input"),
        (workbook(Data=CELLS)[:-300], "damaged"),
        ("0\n1", "has no input"),
        (HEADER, "no rows"),
        ("", "empty"),
        (lines(HEADER, *ROWS[:2], ROWS[2] + "\0", *ROWS[3:]), "Line 4 holds the control character U.0000"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "has a password"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "no picture that lanes can read"),
        (b"\x7fELF\2\1\1" + bytes(9) + bytes(range(256)), "neither text nor a workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_bad_table_is_refused(content, message):
    with pytest.raises(LanesError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,234;1\n2,500;2", [1.234, 2.5]),
        ("a;b\n1.234;0,5\n950;2", [1234, 950]),
        ("a;b\n1.234;0.5\n950;2", [1.234, 950]),
        ("a,b\n1.234,1\n950,2", [1.234, 950]),
        ("a\tb\n1.234\t1\n2.500\t2", [1.234, 2.5]),
        ('a,b\n"1,234",0.5\n950,2', [1234, 950]),
        ('a,b\n"1,234,567",1\n"1,234",2', [1234567, 1234]),
        ("a\n1,5\n2\n-3,25", [1.5, 2, -3.25]),
        ("a,b\n1,5\n2,6", [1, 2]),
        ("a;b\n1,5E-3;1\n,5;2", [0.0015, 0.5]),
        ("a,b\n12.3%,1\n-0.7 %,2", [0.123, -0.007]),
        ('a,b\n"$1,234.50",1\n($3.00),2\n-$4,3', [1234.5, -3, -4]),
        ("a,b\nTRUE,1\nfalse,2", [1, 0]),
    ],
)
def test_numbers_as_written(text, expected):
    assert values(text) == expected


@pytest.mark.parametrize(
    "text",
    ["a;b\n1.234;1\n950;2", "a\tb\n1.234\t1\n950\t2", "a\tb\n1,234\t1\n950\t2", 'a,b\n"1,234",1\n950,2'],
)
def test_an_ambiguous_number_needs_the_option(text):
    with pytest.raises(LanesError, match=r"row 2 of column 'a'.*can mean.*--decimal"):
        values(text)
    by_point, by_comma = (values(text, decimal=mark)[0] for mark in ("point", "comma"))
    assert (by_point, by_comma) == ((1.234, 1234) if "." in text else (1234, 1.234))


def test_incomplete_rows_can_be_dropped():
    data = read(with_cell(""), drop_incomplete=True)
    assert data.digest == read(lines(HEADER, *ROWS[:3], *ROWS[4:])).digest
    assert "1 of 40 rows" in data.notes[0]


def test_what_is_left_out_is_said(caplog):
    data = read(FRAME.assign(name="x")[["name", *FRAME]].to_csv() + "Source: our lab\n")
    assert [note.split(":")[1].split(".")[0] for note in data.notes[:3]] == [
        " row 42",
        " 'column 1'",
        " 'name'",
    ]
    assert all(note in caplog.text for note in data.notes)
    assert "Row 2 was read as the units." in read(SAME["units"]).notes


@pytest.mark.parametrize("content", [CLEAN.encode(), SAME["xlsx"]], ids=["csv", "xlsx"])
@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"rows": 30}, "30 rows"),
        ({"columns": 3}, "3 columns"),
        ({"cells": 99}, "99 cells"),
        ({"megabytes": 1e-3}, "0.001 MB"),
    ],
)
def test_limits(content, limit, message):
    with pytest.raises(LanesError, match=message):
        read_table(content, limits=TableLimits(**limit))


def repacked(part, content):
    source, file = zipfile.ZipFile(io.BytesIO(SAME["xlsx"])), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, content(source.read(name)) if name == part else source.read(name))
    return file.getvalue()


SHEET = "xl/worksheets/sheet1.xml"


@pytest.mark.parametrize(
    ("part", "content", "message"),
    [
        (SHEET, lambda old: old + b" " * 7_000_000, "unpacks to more than 6 MB"),
        (SHEET, lambda old: old.replace(b"</row>", b"<c/>" * 700_000 + b"</row>", 1), "100,000 cells"),
        (SHEET, lambda old: old.replace(b'41"', b'2000000000"'), "1,000 rows"),
        (SHEET, lambda old: b'<!DOCTYPE a [<!ENTITY b "c">]>' + old, "damaged"),
    ],
)
def test_a_small_workbook_that_unpacks_to_a_huge_one_is_refused(part, content, message):
    with pytest.raises(LanesError, match=message):
        read_table(repacked(part, content), limits=TableLimits(rows=1000, cells=100_000))


def test_rows_of_unequal_length_survive_being_read_in_chunks(monkeypatch):
    monkeypatch.setattr("lanes.tables.cell_grid._CHUNK_CELLS", 7)
    for form in ("title", "blank rows", "footer", "xlsx with a remark", "xlsx with numbers as text"):
        assert read(SAME[form]).digest == lanes.make_data(FRAME).digest


def test_a_gzip_bomb_is_refused():
    with pytest.raises(LanesError, match="more than 1 MB"):
        read_table(gzip.compress(b"1,2\n" * 10**6), limits=TableLimits(megabytes=1))


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        (["Mean", "SD"], 20),
        (["Min", "Max"], 20),
        (["n", "Std. dev.", "Total 2024"], 20),
        (["Max"], 21),  # a person
        (["SD"], 21),  # a state
    ],
)
def test_statistics_below_a_table_are_no_samples(labels, rows):
    lines = [f"{name},{n}.5,{n * n}.25" for n, name in enumerate([*(f"p{n}" for n in range(20)), *labels])]
    data = lanes.read_data("\n".join(["who,a,y", *lines]).encode())
    assert sorted(np.hstack([split.x[:, 0] for split in data.splits.values()])) == list(np.arange(rows) + 0.5)
    assert any("row 22" in note for note in data.notes) == (rows == 20)


def test_an_index_in_the_last_column_is_not_silently_the_target():
    data = lanes.read_data("\n".join(["a,y,id", *(f"{n % 7}.5,{n}.25,{n}" for n in range(40))]).encode())
    assert data.schema.target == "y" and "'id', which seems to be an identifier" in data.notes[0]


def size(data):
    return sum(len(split.y) for split in data.splits.values())


def test_the_inputs_are_named_unless_they_were_given():
    assert (
        "The target is 'count', and the inputs are 'Größe', 'speed', 'energy'"
        in read(CLEAN, target="count").notes[0]
    )
    assert "'energy'" in lanes.make_data(FRAME, target="count").notes[0]
    assert not read(CLEAN, inputs=["speed"]).notes + lanes.make_data(FRAME[["speed"]], FRAME["energy"]).notes


def test_a_header_that_is_one_name_short_is_reported():
    dated = [f"{1960 + n}-03,{row}" for n, row in enumerate(ROWS)]
    table = read_table(lines("Date,a,b,c", *dated).encode())
    assert table.names == ["Date", "a", "b", "c", "column 5"]
    assert "one name short: column 5, the last, got no name" in table.notes[0]
    assert read_table(lines(HEADER, *dated).encode()).names[1:] == list(FRAME)
    assert "one name short: column 1 got no name" in read(SAME["R's row names"]).notes[0]


@pytest.mark.parametrize(
    "kinds", [["partial", "subtotal", "total"], ["Subtotal", "none"], ["subtotal", "total"]]
)
def test_a_category_may_be_called_total(kinds):
    assert size(read(FRAME.set_axis((kinds * 20)[:40]).to_csv(index_label="kind"))) == 40


def test_subtotals_that_add_up_are_left_out_among_categories():
    groups = [FRAME[n : n + 10].set_axis([f"site {n}"] * 10) for n in range(0, 40, 10)]
    parts = [part for group in groups for part in (group, group.sum().to_frame("Subtotal").T)]
    assert (
        lanes.read_data(pd.concat(parts).to_csv().encode(), inputs=list(FRAME)[:3]).digest
        == read(CLEAN).digest
    )


@pytest.mark.parametrize("text", ["-", "–", "---", ".", "n.a.", "N.D.", "None", "#DIV/0!", "#WERT!", "#####"])
@pytest.mark.parametrize(("row", "column"), [(2, 0), (5, 1), (41, 3)])
def test_placeholders_among_numbers_are_missing(text, row, column):
    data = read(with_cell(text, row, column), drop_incomplete=True)
    assert data.digest == lanes.make_data(FRAME.drop(index=row - 2)).digest
    assert "1 of 40 rows" in data.notes[0]


def test_placeholders_can_be_most_of_a_column_or_name_a_class():
    sparse = FRAME.assign(speed=FRAME["speed"].where(FRAME.index < 12)).to_csv(index=False, na_rep="-")
    assert read(sparse, drop_incomplete=True).digest == lanes.make_data(FRAME[:12]).digest
    for classes, task in (("+", "-"), None), (("-", "none"), None), (("-", "1"), "classification"):
        assert read(FRAME.assign(y=classes * 20).to_csv(), task=task).schema.classes == classes


@pytest.mark.parametrize(
    ("cells", "other", "said"),
    [
        (["8.873", "5.090"], "0,5", "'8.873' (row 2) was read as 8873"),
        (["8,873", "950"], "0.5", "'8,873' (row 2) was read as 8873"),
        (["8,5", "8.873"], "1", "'8.873' (row 3) was read as 8873"),
        (["8.873", "950"], "0.5", "'8.873' (row 2) was read as 8.873"),
        (["8,873", "950"], "1", "'8,873' (row 2) was read as 8.873"),
        (["8.873", "5.090"], "0.5", None),
        (["8.873", "1.234,5"], "0,5", None),
        (["8,873", "0,25"], "1", None),
    ],
)
def test_a_mark_taken_from_elsewhere_is_noted(cells, other, said, caplog):
    text = lines("a;b;y", *(f"{cell};{other};{n * n}" for n, cell in enumerate(cells * 6)))
    notes = [note for note in read(text).notes if "decimal mark" in note]
    assert [said in note for note in notes] == [True] * bool(said)
    caplog.clear()
    matched_inputs(read_table(text.encode()), Schema(("a", "b")))
    assert caplog.text.count("decimal mark") == bool(said)


def test_labels_are_no_fortran_numbers():
    assert read(FRAME.assign(y=["3D1", "4d2"] * 20).to_csv()).schema.classes == ("3D1", "4d2")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["Inlet,,Outlet,", "T,p,T,p"], ["Inlet T", "Inlet p", "Outlet T", "Outlet p"]),
        (["Inlet,Inlet,Outlet,Outlet", "T,p,v,p"], ["T", "Inlet p", "v", "Outlet p"]),
        (["Time,Inlet,,Flow", ",T,p,"], ["Time", "T", "p", "Flow"]),
        (["Trial 7,,,", "a,b,a,a"], ["a", "b", "a (2)", "a (3)"]),
        (["a,a,a (2),b"], ["a", "a (3)", "a (2)", "b"]),
    ],
)
def test_names_that_repeat_are_told_apart(header, names):
    data = read(lines(*header, *ROWS))
    assert [*data.schema.inputs, data.schema.target] == names
    assert data.digest == read(CLEAN).digest
    assert "Names" in data.notes[-2]
