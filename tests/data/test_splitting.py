"""Groups stay whole, the latest rows are the test, and a model knows its split."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.data.splitting import Splitter

ROWS = np.arange(200)
_random = np.random.default_rng(0)
PLAIN = pd.DataFrame({"a": _random.normal(size=200), "b": _random.normal(size=200), "y": ROWS + 0.5})
REPEATED = PLAIN.assign(a=PLAIN.a[ROWS % 40].values, b=ROWS % 40)
BLOCKS = PLAIN.iloc[np.argsort(ROWS % 40)]
DATES = pd.date_range("2020-01-01", periods=200)


def rows_of(data):
    """The target numbers the rows."""
    return [split.y.astype(int) for split in (data.train, data.validation, data.test)]


def apart(parts, groups):
    return all(set(groups[a]).isdisjoint(groups[b]) for a, b in itertools.combinations(parts, 2))


def in_time(parts):
    return all(early.max() < late.min() for early, late in itertools.pairwise(parts))


@given(
    st.lists(st.integers(1, 9), min_size=3, max_size=40),
    st.sampled_from(["", "strata", "times"]),
    st.integers(0, 9),
)
def test_any_groups_stay_whole_in_every_split_and_fold(sizes, kind, seed):
    random, groups = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    more = {"strata": random.integers(0, 3, len(groups)), "times": groups}
    splitter = Splitter(groups, **({kind: more[kind]} if kind else {}))
    parts = splitter.split(random)
    assert sorted(np.concatenate(parts)) == list(range(len(groups)))
    for each in (parts, *splitter.folds(5, random)):
        assert all(map(len, each)) and apart(each, groups) and (kind != "times" or in_time(each))


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (REPEATED, {}),
        (REPEATED.assign(run=ROWS // 40), {}),
        (PLAIN.assign(patient_id=ROWS % 40), {}),
        (PLAIN.assign(mouse=[f"M{row % 40}" for row in ROWS]), {}),
        (PLAIN.assign(patient_id=ROWS % 40, date=DATES), {}),
        (PLAIN.assign(room=ROWS % 40), {"group": "room"}),
        (PLAIN, {"group": ROWS % 40}),
        (PLAIN.set_index([ROWS % 40, ROWS // 40]).rename_axis(["patient_id", "visit"]), {}),
        (REPEATED.assign(replicate=ROWS // 40 + 1), {}),
        (REPEATED.assign(Rep=np.array(list("abcde")).repeat(40)), {}),
        (REPEATED.assign(run=ROWS // 40 % 3), {}),
        (PLAIN.assign(tree=ROWS % 40), {}),
        (PLAIN.assign(replicate=ROWS % 40), {}),
        (PLAIN.assign(Probennummer=ROWS % 40), {}),
        (PLAIN.assign(sample=[f"S{row % 40}-{row // 40}" for row in ROWS]), {}),
        (PLAIN.assign(sample_id=ROWS % 40 + (ROWS // 40 + 1) / 10), {}),
        (BLOCKS.assign(sample=np.where(ROWS % 5, None, [f"S{row}" for row in ROWS])), {}),
    ],
    ids=[
        *("same inputs", "numbered readings", "numbers", "codes", "over time", "named", "given", "index"),
        *("replicates", "lettered", "three runs", "trees", "many replicates", "German", "suffix", "decimal"),
        "written once",
    ],
)
def test_rows_that_belong_together_stay_together_for_every_seed(frame, options):
    data = lanes.make_data(frame, "y", **options)
    assert "stay together" in " ".join(data.notes)
    for seed in (0, 1):
        again = lanes.Settings(data, data_seed=seed).load_data()
        assert apart(rows_of(again), ROWS % 40)
        assert again.digest == lanes.make_data(frame, "y", **options, seed=seed).digest


def test_a_date_that_is_written_once_a_day_holds_for_the_rows_below():
    data = lanes.make_data(PLAIN.assign(date=DATES.where(ROWS % 5 == 0)), "y")
    assert in_time(rows_of(data)) and len(data.test.y) == 30


@pytest.mark.parametrize(
    ("name", "options"), [("date", {}), ("date", {"time": "date"}), ("sample", {}), ("pen", {"group": "pen"})]
)
def test_a_note_tells_of_gaps_that_took_the_value_above(name, options):
    full = pd.Series(DATES[ROWS // 5] if name == "date" else [f"S{row // 5}" for row in ROWS])
    whole, sparse = (
        lanes.make_data(PLAIN.assign(**{name: column}), "y", inputs=["a", "b"], **options)
        for column in (full, full.where(ROWS % 5 == 0))
    )
    added = [note for note in sparse.notes if note not in whole.notes]
    assert added == [f"For the split, the 160 gaps in column '{name}' took the value above."]
    assert sparse.digest == whole.digest


@pytest.mark.parametrize("inputs", [["a"], ["a", "pen"]])
def test_a_note_tells_once_of_groups_that_were_joined_despite_their_spelling(inputs):
    frame = PLAIN.assign(pen=["p0", *(f"P{row // 20}" for row in ROWS[1:])])
    notes = lanes.make_data(frame, "y", inputs=inputs, group="pen").notes
    assert sum("'p0' counted as 'P0'" in note for note in notes) == 1


def test_rows_declared_independent_are_split_as_if_they_had_no_identifier():
    declared = lanes.make_data(
        PLAIN.assign(patient_id=ROWS % 40, date=DATES), "y", inputs=["a", "b"], split="random"
    )
    assert declared.digest == lanes.make_data(PLAIN).digest


def test_a_group_of_most_rows_is_trained_on_and_one_that_cannot_stay_whole_is_named():
    assert set(range(170)) < set(rows_of(lanes.make_data(PLAIN.assign(batch=ROWS.clip(169)), "y"))[0])
    crossed = lanes.make_data(PLAIN.assign(patient=ROWS % 40, plate=ROWS // 40), "y")
    assert apart(rows_of(crossed), ROWS % 40) and "'plate' cannot be kept together" in " ".join(crossed.notes)


def test_each_setting_of_a_designed_experiment_is_trained_on():
    data = lanes.make_data(PLAIN.assign(a=ROWS % 2, b=ROWS // 2 % 3))
    assert len(np.unique(data.train.x, axis=0)) == len(np.unique(data.test.x, axis=0)) == 6


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (PLAIN.assign(when=DATES), {}),
        (PLAIN.set_index(DATES), {}),
        (PLAIN.assign(Year=2000 + ROWS // 12, Month=ROWS % 12 + 1), {}),
        (PLAIN.assign(timestamp=1.7e9 + ROWS), {}),
        (PLAIN.assign(**{"time (s)": 1.7e9 + ROWS}), {}),
        (PLAIN.assign(t=ROWS), {"time": "t"}),
        (PLAIN.assign(patient_id=ROWS % 40, date=DATES), {"split": "time"}),
    ],
    ids=["date", "index", "year", "timestamp", "with a unit", "named", "despite groups"],
)
def test_the_latest_rows_are_the_test(frame, options):
    data = lanes.make_data(frame.sample(frac=1, random_state=0), "y", **options)
    assert in_time(rows_of(data)) and len(data.test.y) == 30 and "the latest" in " ".join(data.notes)


@pytest.mark.parametrize(("first_year", "guesses"), [(2000, 1), (1, 0)])
def test_a_month_that_refines_the_year_is_reported(first_year, guesses):
    data = lanes.make_data(PLAIN.assign(Year=first_year + ROWS // 12, Month=ROWS % 12 + 1), "y")
    assert sum("'Month' was taken for a part of the date" in note for note in data.notes) == guesses


@pytest.mark.parametrize(
    "column", [{"t": ROWS}, {"time": ROWS}, {"model_year": 1800 + ROWS}, {"birth date": DATES}]
)
def test_a_plain_variable_is_no_calendar(column):
    assert not in_time(rows_of(lanes.make_data(PLAIN.assign(**column), "y")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "side"}, "'side' makes 2 group"),
        ({"time": "side"}, "'side' has 2 different time"),
        ({"split": "time"}, "no calendar column"),
        ({"split": "random", "group": "side"}, "would have no effect"),
        ({"group": [1, 2]}, "has 200 rows"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(LanesError, match=message):
        lanes.make_data(PLAIN.assign(side=ROWS % 2), "y", **options)


def scored(model, data, split="test"):
    return set(lanes.prediction_errors(model, data, split=split).measured.values.ravel())


@pytest.mark.parametrize(
    "frame", [PLAIN, PLAIN[::-1], PLAIN[["b", "a", "y"]]], ids=["same", "reversed", "columns"]
)
def test_a_saved_model_is_tested_on_its_own_test_rows(frame, tmp_path):
    result = lanes.train(lanes.make_data(PLAIN), width=4, seeds=1, epochs=1, data_seed=3)
    lanes.save_model(result.model(), tmp_path / "m")
    own = set(result.settings[0].load_data().test.y)
    assert scored(lanes.load_model(tmp_path / "m"), lanes.read_data(frame.to_csv().encode())) == own


def test_a_sweeps_model_is_tested_on_its_own_test_rows(tmp_path):
    data = lanes.make_data(PLAIN)
    results = lanes.sweep(
        data, model="ReLU", width=4, seeds=1, lr=0.01, epochs=1, data_seed=3, store=tmp_path
    )
    errors = lanes.prediction_errors(lanes.sweep_model(results), data)
    assert errors.rmse[0, 0].item() ** 2 == pytest.approx(results.test_loss.item(), rel=1e-4)


def test_no_training_row_is_a_test_row_once_the_table_has_grown():
    first, grown = lanes.make_data(PLAIN[:150]), lanes.make_data(PLAIN)
    model = lanes.train(first, width=4, seeds=1, epochs=1).model()
    further = lanes.train(grown, start=model, seeds=1, epochs=1)
    trained = set(further.settings[0].load_data().train.y)
    assert set(first.test.y) < scored(model, grown) and set(first.train.y) < trained
    assert trained.isdisjoint(scored(model, grown) | scored(further.model(), lanes.make_data(PLAIN, seed=5)))


def test_a_searchs_model_has_no_validation_rows_but_can_be_trained_further():
    data = lanes.make_data(PLAIN)
    model = lanes.search(data, seconds=0.3, store=False, progress=False).model
    with pytest.raises(LanesError, match="trained on every row that could be in the validation split"):
        scored(model, data, "validation")
    further = lanes.train(data, start=model, seeds=1, epochs=1).settings[0].load_data()
    assert {*further.validation.y, *further.test.y} == set(data.test.y) == scored(model, data)


def test_a_real_set_is_split_by_the_models_seed():
    result = lanes.train("digits", width=8, seeds=1, lr=0.01, epochs=1, data_seed=2)
    assert lanes.confusion_matrix(result.model(), "digits").accuracy == pytest.approx(
        result.runs.accuracy.item()
    )
