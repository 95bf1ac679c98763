"""What a cell means: labels, units, codes for a missing cell, and the rows of a table to predict."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import lanes
from lanes.data.matching import matched_inputs
from lanes.tables.columns import labels, numbers
from lanes.tables.frames import frame_table
from lanes.tables.reading import read_table


def table_of(*lines, **options):
    return read_table("\n".join(lines).encode(), **options)


def test_numbers_in_an_object_column_are_numbers():
    table = frame_table({"a": [Decimal("1.234"), Fraction(1, 4), 7, np.float32(0.5), "2.5", None]})
    np.testing.assert_equal(numbers(table, table.columns[0]), [1.234, 0.25, 7, 0.5, 2.5, np.nan])


def test_a_label_keeps_its_spelling():
    table = table_of("x,code", "1,1.1", "2,1.10", "3,007")
    assert labels(table, table.column("code")).tolist() == ["1.1", "1.10", "007"]
    table = frame_table({"floats": [2.0, 2.5], "objects": pd.Series([2.0, "b"], dtype=object)})
    assert [labels(table, column).tolist() for column in table.columns] == [["2", "2.5"], ["2", "b"]]


@pytest.mark.parametrize(
    ("others", "options", "is_missing"),
    [
        (["EU", "APAC"], {}, False),
        (["EU", "APAC"], {"missing": "NA"}, True),
        (["Europe", "Asia"], {}, False),
        (["Europe", "North America"], {}, True),
        (["red", "green"], {}, True),
        (["red", "green"], {"missing": []}, False),
        (["YES", "NO"], {}, True),
    ],
)
def test_na_among_codes_is_a_label(others, options, is_missing):
    table = table_of("a,y", *(f"{cell},1.5" for cell in ["NA", *others] * 4), **options)
    assert table.columns[0].missing.tolist() == [is_missing, False, False] * 4
    assert any("'NA'" in note for note in table.notes) == (not options)


@pytest.mark.parametrize(
    ("row", "units"),
    [
        (",°C,mg/L", ["", "°C", "mg/L"]),
        ("-,[K],(%)", ["", "K", "%"]),
        ("unit,1,kg m-3", ["", "", "kg m-3"]),
        (",degC,NTU", ["", "degC", "NTU"]),
        (",µM,OD600", ["", "µM", "OD600"]),
        (",-,-", ["", "", ""]),
    ],
)
def test_a_row_of_units_is_kept(row, units):
    table = table_of("name,a,b", row, "p,1.5,2.5", "q,3.5,4.5")
    assert [column.unit for column in table.columns] == units
    assert list(table.rows) == [3, 4]


def test_one_unit_behind_every_number_is_the_columns(caplog):
    data = lanes.read_data("\n".join(["a;y", "-;0", *(f"{n},5 mg/L;{n}" for n in range(20))]).encode())
    assert data.schema.label("a") == "a (mg/L)"
    assert matched_inputs(table_of("a", "2.5mg/L", expected=["a"]), data.schema).tolist() == [[2.5]]
    assert "as in training" not in caplog.text
    matched_inputs(table_of("a", "2.5 g/L", expected=["a"]), data.schema)
    assert "is in g/L, but is read as mg/L" in caplog.text


def test_a_loggers_rows_above_the_data_are_told_apart():
    head = ["TOA5,Station,CR1000", "TIMESTAMP,Battery,Air", "TS,Volts,°C", ",Min,Avg"]
    table = table_of(*head, *(f"2024-05-01 0{n}:00,12.{n},2{n}.5" for n in range(6)))
    assert [(column.name, column.unit) for column in table.columns[1:]] == [
        ("Battery", "Volts"),
        ("Air", "°C"),
    ]
    assert table.rows[0] == 5


def test_names_with_units_in_them_are_no_row_of_units():
    assert table_of("Inlet,Outlet", "T (°C),Flow (L/min)", "1.5,2.5", "3,4").names == [
        "T (°C)",
        "Flow (L/min)",
    ]


@pytest.mark.parametrize("cell", ["{} °C", "Day {}", "{}.5 ± 0.2"])
def test_spaces_inside_cells_do_not_separate_them(cell):
    table = table_of("a,y", *(f"{cell.format(n + 10)},{n}" for n in range(9)))
    assert (table.names, table.columns[0].cells[0]) == (["a", "y"], cell.format(10))


def test_a_word_among_a_few_levels_is_a_level_but_a_slip_is_not():
    frame = pd.DataFrame({"dose": ["control", "0.5", "1.5"] * 9, "y": np.arange(27) / 2})
    assert lanes.make_data(frame).schema.inputs == ("dose=0.5", "dose=1.5", "dose=control")
    with pytest.raises(lanes.LanesError, match="holds 'oops'"):
        lanes.make_data(frame.assign(dose=["oops", *["0.5", "1.5"] * 13]))


def test_powers_of_ten_and_full_width_digits():
    table = table_of("a,y", "1.5×10^-3,1", "2 x 10^4,2", "－４２．５,3")
    assert numbers(table, table.columns[0]).tolist() == [0.0015, 20_000, -42.5]


def test_declared_codes_are_missing():
    table = table_of("a;b", "1,5;x", "-999,0;void", "<0.1;y", "2;x", missing=[-999, "<0.1", "void"])
    np.testing.assert_equal(numbers(table, table.column("a")), [1.5, np.nan, np.nan, 2])
    assert table.column("b").missing.tolist() == [False, True, False, False]
    frame = frame_table(np.array([[1], [-999.9]], np.float32), missing="-999.9")
    assert frame.columns[0].missing.tolist() == [False, True]


def test_declaring_no_code_differs_from_saying_nothing():
    assert [table_of("a", "1", missing=given).missing for given in (None, [], -9)] == [None, (), (-9,)]


@pytest.mark.parametrize(
    "rows",
    [
        ["today,40,6,Pt", "min,25,6,Pt", "mean,50,7,Pt", "max,75,8,Pt"],
        ["#1,50,7,Pt", "2,50,7,Pd", "3,50,7,Ni"],
        ["1,50,7,Pt", "#2,50,7,Pd", "# 3,50,7,Ni"],
        ["a,50,7,Pt", "Total,50,7,Pd"],
        ["a,,,Pt", "b,50,7,Pd", "c,,,"],
        ["a,NA,NA,NA", "b,50,7,Pd"],
        ["a,-,-,Pt", "b,50,7,Pd"],
        ["only,50,7,Pt"],
    ],
)
def test_every_row_of_a_table_to_predict_is_kept(rows):
    table = table_of("id,temp,pH,catalyst", *rows, expected=["temp", "pH", "catalyst"])
    assert table.columns[0].cells.tolist() == [row.split(",")[0] for row in rows]


def test_a_gap_in_a_single_column_keeps_its_row():
    table = table_of(pd.DataFrame({"x": [1.5, None, 2.5]}).to_csv(index=False), expected=["x"])
    assert table.columns[0].missing.tolist() == [False, True, False]


def test_a_total_of_scenarios_with_the_names_of_statistics_is_left_out():
    table = table_of("id,a,b", "today,40,6", "min,25,6", "max,75,8", "Total,140,20", expected=["a", "b"])
    assert table.columns[0].cells.tolist() == ["today", "min", "max"]


def test_dashes_below_the_only_column_of_numbers_are_its_unit():
    table = table_of("day,y", ",-", "2020-01-01,1.5", "2020-01-02,2.5")
    assert (table.names, list(table.rows)) == (["day", "y"], [3, 4])


def test_a_table_to_predict_may_spell_its_dates_and_labels_otherwise():
    frame = pd.DataFrame({"begun": pd.date_range("2024-01-01", periods=30), "metal": ["Pt", "Pd"] * 15})
    schema = lanes.make_data(frame.assign(y=np.arange(30) / 2), inputs=list(frame)).schema
    table = table_of("begun,metal", "45292,Pt.", expected=list(frame))
    assert matched_inputs(table, schema).tolist() == [[19_723, 0, 1]]


def test_a_table_to_predict_still_loses_what_cannot_be_data():
    rows = [f"s{n},{n}.5,{n % 3}" for n in range(8)]
    lines = [
        "Trial 7",
        "id,temp,pH",
        ",°C,-",
        *rows[:4],
        "# new day",
        *rows[4:],
        "Total,32,7",
        "",
        "Source: us",
    ]
    table = table_of(*lines, expected=["temp", "pH"])
    assert table.columns[0].cells.tolist() == [f"s{n}" for n in range(8)]
