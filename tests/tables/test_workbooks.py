"""xlsx, xls and ods read alike, and what a workbook hides is never used unannounced."""

import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

import lanes
from lanes import LanesError
from lanes.tables.reading import read_table
from lanes.utils.watching import watched_by

CELLS = [["x", "w", "y", "check"], *([n / 4, n % 7 + 0.5, n * n / 8, n * n / 4] for n in range(24))]
FRAME = pd.DataFrame(CELLS[1:], columns=CELLS[0])


def xlsx(cells, rows=(), columns=()):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in cells:
        book.active.append(row)
    for row in rows:
        book.active.row_dimensions[row].hidden = True
    if columns:  # as one run, which is how spreadsheets save neighbours
        book.active.column_dimensions.group("ABCD"[columns[0]], "ABCD"[columns[-1]], hidden=True)
    book.save(file)
    return file.getvalue()


def xls(cells, rows=(), columns=()):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Sheet")
    for number, row in enumerate(cells):
        for column, value in enumerate(row):
            sheet.write(number, column, value)
    for hidden in (*(sheet.row(row - 1) for row in rows), *map(sheet.col, columns)):
        hidden.hidden = True
    book.save(file)
    return file.getvalue()


def ods(cells, rows=(), columns=(), after=""):
    def cell(value):
        if not isinstance(value, str):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        if value.startswith("="):
            return f'<table:table-cell table:formula="of:{value}"/>'
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'

    def shown(hidden):
        return ' table:visibility="collapse"' * hidden

    body = "".join(f"<table:table-column{shown(column in columns)}/>" for column in range(4))
    for number, row in enumerate(cells, 1):
        body += f"<table:table-row{shown(number in rows)}>{''.join(map(cell, row))}</table:table-row>"
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet">{body}{after}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        }
    )


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert any(old in archive.read(name) for name in archive.namelist())
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


@pytest.fixture(params=[xlsx, xls, ods])
def save(request):
    return request.param


def test_every_format_gives_the_frames_data(save):
    data, truth = lanes.read_data(save(CELLS)), lanes.make_data(FRAME)
    assert (data.schema, data.digest, data.notes) == (truth.schema, truth.digest, truth.notes)
    with pytest.raises(LanesError, match="damaged"):
        lanes.read_data(save(CELLS)[:700])


@pytest.mark.parametrize(
    ("columns", "inputs", "target"), [([3], "xw", "y"), ([2, 3], "x", "w"), ([0], "wy", "check")]
)
def test_a_hidden_column_is_used_only_where_named(save, columns, inputs, target):
    content, hidden = save(CELLS, columns=columns), CELLS[0][columns[0]]
    data = lanes.read_data(content)
    assert (data.schema.inputs, data.schema.target) == (tuple(inputs), target)
    named = lanes.read_data(content, target=hidden)
    assert named.schema.target == hidden
    assert all("Hidden" in each.notes[0] and repr(hidden) in each.notes[0] for each in (data, named))


def test_hidden_rows_are_announced(save):
    data = lanes.read_data(save(CELLS, rows=[3, 25]))
    assert "hidden or filtered out in the workbook: 2 of 24 rows (row 3, 25)" in data.notes[0]


def merged_xlsx():
    book, file = openpyxl.load_workbook(io.BytesIO(xlsx(CELLS))), io.BytesIO()
    book.active.merge_cells("B3:B5")
    book.save(file)
    return file.getvalue()


def merged_xls():
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Sheet", cell_overwrite_ok=True)
    for (row, column), value in np.ndenumerate(np.array(CELLS, object)):
        sheet.write(row, column, value)
    sheet.write_merge(2, 4, 1, 1, 1.5)
    book.save(file)
    return file.getvalue()


def merged_ods():
    content = ods([CELLS[0], *([x, {1: 77, 2: 88, 3: 88}.get(4 * x, w), y] for x, w, y, _ in CELLS[1:])])
    covered = b'<table:table-cell office:value-type="float" office:value="88"/>'
    content = edited(content, covered, b"<table:covered-table-cell/>")
    return edited(content, b'"77"', b'"1.5" table:number-rows-spanned="3"')


@pytest.mark.parametrize("content", [merged_xlsx, merged_xls, merged_ods])
def test_a_merged_cell_holds_for_all_its_rows(content):
    assert read_table(content()).column("w").cells[:5].tolist() == ["0.5", "1.5", "1.5", "1.5", "4.5"]


FORMULAS = [CELLS[0], *([*row[:3], "=1+1"] for row in CELLS[1:])]


@pytest.mark.parametrize(
    "content",
    [xlsx(FORMULAS), ods(FORMULAS), xlsx([*CELLS[:20], *FORMULAS[20:]])],
    ids=["xlsx", "ods", "in some rows"],
)
def test_formulas_that_were_never_computed_are_named(content):
    with pytest.raises(LanesError, match=r"formulas of column 'check' have no saved values.*save it again"):
        lanes.read_data(content, drop_incomplete=True)
    assert lanes.read_data(content, target="y", inputs=["x"]).schema.inputs == ("x",)


def test_zeros_that_stand_in_for_values_are_no_data():
    content = edited(xlsx(FORMULAS), b"</f><v />", b"</f><v>0</v>")
    assert "formulas with no saved values: 'check'" in lanes.read_data(content, target="y").notes[0]
    computed = edited(content, b'fullCalcOnLoad="1"', b"")
    assert lanes.read_data(computed, target="y").schema.inputs == ("x", "w", "check")


def test_a_stray_cell_in_the_far_corner_is_refused_and_empty_rows_are_not():
    stray = edited(xlsx(CELLS), b'r="D25"', b'r="XFD1048576"')
    with pytest.raises(LanesError, match="as far as row 1,048,576 and column 16,384"):
        read_table(stray)
    rows = '<table:table-row table:number-rows-repeated="1000000"><table:table-cell {}/></table:table-row>'
    wide = 'table:number-columns-repeated="1000" '
    assert len(read_table(ods(CELLS, after=rows.format(wide))).rows) == 24
    with pytest.raises(LanesError, match="5,000,000 cells"):
        read_table(ods(CELLS, after=rows.format(wide + 'office:value-type="float" office:value="1"')))


def test_a_stop_is_not_taken_for_damage():
    def stop():
        raise TimeoutError

    with pytest.raises(TimeoutError), watched_by(checkpoint=stop):
        read_table(xlsx(CELLS))


@pytest.mark.parametrize("error", [DeprecationWarning, TypeError, KeyError, MemoryError])
@pytest.mark.parametrize("function", ["load_workbook", "make_grid"])
def test_a_warning_or_a_bug_is_not_blamed_on_the_file(function, error, monkeypatch):
    def fail(*_):
        raise error

    monkeypatch.setattr(f"lanes.tables.workbook.{function}", fail)
    with pytest.raises(error):
        read_table(xlsx(CELLS))
