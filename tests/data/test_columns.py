"""From a table's columns to inputs: categories, dates, identifiers and gaps."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lanes
from lanes import LanesError

ROWS = np.arange(120)
_random = np.random.default_rng(0)
LAB = pd.DataFrame(
    {
        "Sample No": 1001 + ROWS,
        "date": pd.date_range("2025-01-06", periods=120),
        "catalyst": _random.choice(["Ni", "Pd", "Pt"], 120),
        "temp": _random.uniform(20, 80, 120).round(1),
    }
)
LAB["yield"] = 0.3 * LAB.temp + LAB.catalyst.map({"Ni": 0, "Pd": 15, "Pt": 30}) + _random.normal(size=120)
LAB["Operator"] = "AB"
LAB["Comments"] = np.where(ROWS % 9, None, "spilt")


def untrained(data):
    return lanes.Settings(data, width=4).build_model()


def said(data):
    return " ".join(data.notes)


@pytest.mark.parametrize("read", [lanes.make_data, lambda frame: lanes.read_data(frame.to_csv().encode())])
def test_categories_are_inputs_and_identifiers_and_remarks_are_not(read):
    schema = read(LAB).schema
    assert (schema.target, schema.inputs) == ("yield", ("catalyst=Ni", "catalyst=Pd", "catalyst=Pt", "temp"))


@pytest.mark.parametrize(
    ("name", "first", "is_calendar"),
    [("fiscal_year", 1900, True), ("model year", 1900, False), ("epoch", 17e8, True), ("epoch", 5000, False)],
)
def test_years_and_seconds_since_1970_are_a_calendar(name, first, is_calendar):
    data = lanes.make_data(LAB[["temp", "yield"]].assign(**{name: first + ROWS}), "yield")
    assert ("latest" in said(data)) == is_calendar


def test_observations_in_words_are_no_target():
    frame = LAB[["temp", "yield"]].assign(Observations=np.array(["ok", "cloudy", None])[ROWS % 3])
    assert lanes.make_data(frame).schema.target == "yield"


@pytest.mark.parametrize("trend", [0, 2])
def test_a_long_tail_or_a_wild_reading_hides_no_trend_in_time(trend):
    random = np.random.default_rng(1)
    frame = LAB[["date"]].assign(dose=np.exp(2 * random.normal(size=120)))
    y = np.log(frame.dose) + trend * ROWS / 120 + random.normal(0, 0.1, 120) + 60 * (ROWS == 7)
    assert ("date" in lanes.make_data(frame.assign(y=y)).schema.inputs) == bool(trend)


def test_a_step_past_the_short_end_of_a_long_tail_is_outside_the_range():
    dose = np.exp(np.linspace(-4, 6, 120))
    data = lanes.make_data(pd.DataFrame({"dose": dose, "y": np.log(dose)}))
    assert lanes.predict(untrained(data), pd.DataFrame({"dose": [1, -2, 50]})).attrs["outside"] == [1]


@pytest.mark.parametrize("name", ["id", "PatientID", "run", "Specimen #", "sample_name", "Lot No.", "PATNO"])
@pytest.mark.parametrize("cells", [ROWS + 7, [f"A-{row}" for row in ROWS]], ids=["numbers", "text"])
def test_an_identifier_is_no_input_and_no_target(name, cells):
    schema = lanes.make_data(LAB[["temp", "yield"]].assign(**{name: cells})).schema
    assert (schema.inputs, schema.target) == (("temp",), "yield")


@pytest.mark.parametrize("name", ["Reynolds number", "lipid", "grid", "cases", "t", "ID (mm)", "reading"])
def test_a_measurement_in_whole_numbers_is_an_input(name):
    assert name in lanes.make_data(LAB.assign(**{name: 3 * ROWS}), "yield").schema.inputs


def test_the_number_of_a_replicate_is_no_input():
    assert "rep" not in lanes.make_data(LAB.assign(rep=ROWS % 3 + 1), "yield").schema.inputs


def test_kinds_of_tree_are_categories_but_numbered_trees_are_not():
    kinds, numbered = (np.array([*names])[ROWS % 12] for names in ("abcdefghijkl", map("T{}".format, ROWS)))
    assert "tree=a" in lanes.make_data(LAB.assign(tree=kinds), "yield").schema.inputs
    assert len(lanes.make_data(LAB.assign(tree=numbered), "yield").schema.inputs) == 4


def test_no_is_a_gas_unless_it_counts():
    assert lanes.make_data(LAB.assign(NO=ROWS * 7 % 50)).schema.target == "NO"
    assert lanes.make_data(LAB.assign(NO=ROWS // 2)).schema.target == "yield"


@pytest.mark.parametrize("effect", [0.05 * ROWS, 4 * np.sin(ROWS / 4)], ids=["trend", "cycle"])
def test_a_date_is_one_input_if_the_target_changes_with_it(effect):
    data = lanes.make_data(LAB.assign(**{"yield": LAB["yield"] + effect}))
    assert data.schema.inputs[0] == "date" and data.train.x[0, 0] == 20094  # days since 1970
    assert "date" in lanes.make_data(LAB, inputs=["date", "temp"]).schema.inputs


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_dates_durations_and_decimals_are_the_same_numbers_in_any_form(unit):
    plain = pd.DataFrame({"wait": 60.0 * ROWS, "dose": ROWS % 7 / 4, "y": LAB["yield"]})
    typed = plain.assign(
        wait=pd.to_timedelta(ROWS, "min").as_unit(unit), dose=[Decimal(int(row % 7)) / 4 for row in ROWS]
    )
    assert lanes.make_data(typed).digest == lanes.make_data(plain).digest


def test_categories_match_by_value_and_despite_spaces_and_capitals(caplog):
    frame = pd.DataFrame({"grade": pd.Categorical(ROWS % 3), "metal": LAB.catalyst, "y": LAB["yield"]})
    model = untrained(lanes.make_data(frame))
    clean = pd.DataFrame({"grade": [2, 1, 0], "metal": ["Pt", "Ni", "Pd"]})
    typed = pd.DataFrame({"grade": [2.0, 1.0, np.nan], "metal": [" pt", "NI ", "Pd"]})
    assert np.array_equal(model.predict(typed)[:2], model.predict(clean)[:2])
    assert "has not seen" not in caplog.text and "1 in 'grade'" in caplog.text


def test_a_stray_spelling_in_training_makes_no_new_category():
    data = lanes.make_data(LAB.assign(catalyst=LAB.catalyst.mask(ROWS == 5, "pt ")))
    assert len(data.schema.inputs) == 4 and "'pt' counted as 'Pt'" in said(data)


@pytest.mark.parametrize(("rows", "names"), [(9, ("Co", "Ni")), (10, ("CO", "Co", "Ni"))])
def test_frequent_spellings_are_two_categories_of_an_input_but_one_class(rows, names):
    frame = pd.DataFrame({"kind": ["CO"] * rows + ["Co", "Ni"] * 30}).assign(y=lambda frame: frame.index / 7)
    data = lanes.make_data(frame, "y")
    assert data.schema.columns[0].categories == names
    assert ("'CO' and 'Co' are both frequent" if "CO" in names else "'CO' counted as 'Co'") in said(data)
    assert lanes.make_data(frame, "kind", inputs=["y"]).schema.classes == ("Co", "Ni")


def test_spellings_that_a_model_tells_apart_stay_apart_in_a_few_new_rows():
    model = untrained(
        lanes.make_data(pd.DataFrame({"kind": ["CO", "Co", "Ni"] * 20, "y": np.arange(60) / 7}))
    )
    found = lanes.predict(model, pd.DataFrame({"kind": ["CO", "Co", "Co", "ni"]}))
    np.testing.assert_allclose(found["y"], model.predict(np.eye(3)[[0, 1, 1, 2]]), 1e-6)


def test_labels_keep_their_spelling():
    text = "x,region,code\n" + "".join(
        f"{n},{['NA', 'EU', 'AS'][n % 3]},{['1.1', '1.10'][n % 2]}\n" for n in ROWS
    )
    data = lanes.read_data(text.encode(), task="classification")
    assert data.schema.classes == ("1.1", "1.10") and "region=NA" in data.schema.inputs
    model = untrained(data)
    alone = lanes.predict(model, b"x,region\n4,NA", probabilities=True)
    assert alone["p(1.1)"].item() == model.predict([[4, 0, 0, 1]])[0, 0]


def test_an_unseen_category_is_named_by_its_column(caplog):
    lanes.predict(untrained(lanes.make_data(LAB)), LAB[:2].assign(catalyst="Au"))
    assert "column 'catalyst', 2 row(s) hold a value that training has not seen: 'Au'" in caplog.text
    with pytest.raises(LanesError, match=r"lacks the model's input 'catalyst'\."):
        lanes.predict(untrained(lanes.make_data(LAB)), LAB[["temp"]])


def test_a_gap_is_filled_from_the_training_rows_alone():
    frame = pd.DataFrame({"x": np.where(ROWS % 10, ROWS**2.0, np.nan), "z": ROWS, "y": LAB["yield"]})
    data = lanes.make_data(frame, time="z")
    median = frame.x[: len(data.train.y)].median()
    assert np.sum(np.concatenate([split.x[:, 0] for split in data.splits.values()]) == median) >= 12
    model = untrained(data)
    assert (
        model.predict([[np.nan, 3]]) == model.predict([[median, 3]]) == lanes.predict(model, b"x,z\n,3").y[0]
    )
    assert len(lanes.make_data(frame, drop_incomplete=True).order) == 108


@pytest.mark.parametrize("code", [-999, -9999, 9999, -99.9])
def test_a_code_far_from_the_rest_is_missing(code):
    frame = pd.DataFrame(
        {"x": np.where(ROWS % 20, ROWS / 10, code), "y": np.where(ROWS == 3, code, ROWS / 7)}
    )
    data = lanes.make_data(frame)
    assert len(data.order) == 119 and np.abs(data.train.x).max() < 12 and f"6 cell(s) of {code}" in said(data)
    rows = [len(lanes.make_data(frame, missing=codes).order) for codes in ([], [-1], ["<0.1"])]
    assert rows == [120, 120, 119]


def test_a_negative_code_is_no_class():
    data = lanes.make_data({"x": ROWS / 10, "y": np.where(ROWS % 20, ROWS % 3, -999)})
    assert (data.schema.classes, len(data.order)) == (("0", "1", "2"), 114)


def test_a_formula_copied_down_beyond_the_data_adds_no_rows():
    data = lanes.read_data((LAB[["catalyst", "temp", "yield"]].to_csv(index=False) + ",,0\n" * 20).encode())
    assert len(data.order) == 120 and "the last 20 rows" in said(data)


def test_a_code_within_the_rest_is_data():
    assert "missing" not in said(lanes.make_data({"x": 999.0 - 3 * ROWS, "y": ROWS % 50 + 50.5}))


def test_a_declared_code_is_missing_in_predicting_too(tmp_path):
    text = LAB.assign(temp=LAB.temp.astype(str).mask(ROWS == 4, "<0.1")).to_csv().encode()
    with pytest.raises(LanesError, match=r"'<0.1'.*--missing"):
        lanes.read_data(text)
    lanes.save_model(untrained(lanes.read_data(text, missing=["<0.1"])), tmp_path / "m")
    assert len(lanes.predict(lanes.load_model(tmp_path / "m"), text)) == 120


def test_units_stand_beside_the_errors(cli, tmp_path):
    rows = LAB[["temp", "yield"]].to_csv(index=False, header=False)
    (tmp_path / "t.csv").write_text(f"temp,yield\nK,mg/L\n{rows}")
    out = cli("train", "--data", tmp_path / "t.csv", "--ood-column", "temp", "--seeds", 1, "--epochs", 2).out
    assert "yield (mg/L)" in out and "OOD RMSE" in out and "The rows were split at random" in out


def test_a_long_tail_is_taken_by_its_logarithm_only_where_that_helps():
    x = np.exp(2 * np.random.default_rng(0).normal(size=(200, 1)))
    noise = np.random.default_rng(1).normal(size=200) / 10
    assert lanes.make_data(x, np.log(x[:, 0]) + noise).schema.log_scales
    assert not lanes.make_data(x, 3 * x[:, 0] + noise).schema.log_scales
    assert not lanes.make_data(x, np.log(x[:, 0]) + noise, long_tails=False).schema.log_scales


@settings(max_examples=25)
@given(st.lists(st.integers(0, 119), min_size=1, max_size=6))
def test_a_rows_prediction_does_not_depend_on_the_rows_beside_it(rows):
    gappy = LAB.assign(temp=LAB.temp.mask(ROWS % 4 == 0), catalyst=LAB.catalyst.mask(ROWS % 5 == 0))
    model = untrained(lanes.make_data(gappy))
    some = lanes.predict(model, gappy.iloc[rows].to_csv(index=False).encode())
    np.testing.assert_allclose(some["yield"], model.predict(gappy)[rows], rtol=1e-5)
