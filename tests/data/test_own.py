import csv
import io

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.data.preparation import table_protocol
from lanes.data.targets import likely_target
from lanes.tables.export import frame_csv
from lanes.tables.frames import frame_table

_random = np.random.default_rng(1)
X = _random.uniform([1e9, 0, -1e-6], [1e9 + 50, 10, 1e-6], (200, 3))
Y = 5000 + 40 * (X[:, 0] - 1e9) + X[:, 1] ** 2
FRAME = pd.DataFrame(X, columns=["clock", "dose", "charge"]).assign(level=Y)


def test_arrays_tensors_lists_and_frames_agree():
    digest = lanes.make_data(FRAME).digest
    for given_as in [
        (X, Y),
        (X, Y[:, None]),
        (X.tolist(), list(Y)),
        (torch.tensor(X, requires_grad=True), torch.tensor(Y)),
        (np.column_stack([X, Y]),),
        (FRAME.iloc[:, :3], FRAME["level"]),
        (FRAME[["level", "clock", "dose", "charge"]], "level"),
        (FRAME.astype(object),),
        (FRAME.convert_dtypes(),),
        (FRAME.to_dict("list"),),
    ]:
        assert lanes.make_data(*given_as).digest == digest
    assert lanes.read_data(FRAME.to_csv(index=False).encode()).digest == digest


def test_names():
    def names(*arguments, **options):
        schema = lanes.make_data(*arguments, **options).schema
        return *schema.inputs, schema.target

    assert names(X, Y) == ("x1", "x2", "x3", "y")
    assert names(X[:, 0], Y) == ("x1", "y")
    assert names(X, Y, names=["x", "y", "z"]) == ("x", "y", "z", "target")
    assert names(FRAME["dose"], FRAME["level"]) == ("dose", "level")
    assert names(FRAME, target="Dose", inputs=["level", "clock"]) == ("level", "clock", "dose")


def test_scaling_comes_from_the_training_split_alone():
    data = lanes.make_data(FRAME.assign(same=0.1), target="level")
    x, y = data.scaled["train"]
    assert np.column_stack([x, y]).mean(0) == pytest.approx(np.zeros(5), abs=1e-6)
    assert np.column_stack([x, y]).std(0) == pytest.approx([1, 1, 1, 0, 1], abs=1e-6)
    spoilt = FRAME.assign(same=0.1, level=np.where(np.isin(Y, data.train.y), Y, 1e9))
    assert lanes.make_data(spoilt, target="level").schema == data.schema


def test_losses_and_predictions_are_in_the_users_units():
    data = lanes.make_data(FRAME)
    result = lanes.train(data, "ReLU(B)", width=16, seeds=1, lr=0.01, epochs=60)
    error = np.mean((result.model().predict(data.test.x) - data.test.y) ** 2)
    assert result.runs["test_loss"].item() == pytest.approx(error, rel=1e-3)
    assert error < 0.01 * Y.var()


@pytest.mark.parametrize(("side", "low", "high"), [("both", 20, 20), ("high", 0, 40), ("low", 40, 0)])
def test_the_ood_split_holds_out_a_columns_outer_range(side, low, high):
    data = lanes.make_data(FRAME, ood_column="dose", ood_side=side)
    inside = np.concatenate([split.x[:, 1] for split in (data.train, data.validation, data.test)])
    held = data.ood.x[:, 1]
    assert ((held < inside.min()).sum(), (held > inside.max()).sum(), len(inside)) == (low, high, 160)


ROWS = np.arange(200)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.array(["b", "a"])[ROWS % 2], ("a", "b")),
        (ROWS % 2 == 0, ("False", "True")),
        (ROWS % 2 * 2 - 1, ("-1", "1")),
        (ROWS % 3 + 1.0, ("1", "2", "3")),
        (pd.Series(ROWS % 3 * 5, name="label"), ("0", "5", "10")),
        (pd.Categorical(ROWS % 3 * 0.5), ("0", "0.5", "1")),
        (np.array(["None", "Na", "-"])[ROWS % 3], ("-", "Na", "None")),
        (ROWS % 6 + 3, ()),
        (ROWS % 25, ()),
        (ROWS % 3 * 0.5, ()),
    ],
)
def test_the_task_is_inferred(y, classes):
    data = lanes.make_data(X, y)
    assert data.schema.classes == classes
    if classes:
        row = int(np.flatnonzero(X[:, 1] == data.train.x[0, 1])[0])
        assert classes[data.train.y[0]] == str(y[row]).removesuffix(".0")


def test_a_guessed_task_is_noted_and_can_be_overridden():
    assert "--task" in lanes.make_data(X, ROWS % 3).notes[0]
    assert lanes.make_data(X, ROWS % 3, task="regression").schema.classes == ()
    assert len(lanes.make_data(X, ROWS % 25, task="classification").schema.classes) == 25


def test_classes_keep_their_shares_and_all_reach_training():
    y = np.array(["a"] * 159 + ["b"] * 40 + ["c"])
    for seed in range(5):
        data = lanes.make_data(X, y, seed=seed)
        counts = np.array([np.bincount(split.y, minlength=3) for split in data.splits.values()])
        assert np.abs(counts - [[111, 28, 1], [24, 6, 0], [24, 6, 0]]).max() <= 1 and counts[0, 2] == 1
    assert "'c' occurs only in row 199" in data.notes[0]


@given(st.integers(10, 200), st.booleans(), st.integers(0, 2**31 - 1))
def test_every_row_lands_in_one_split(rows, classify, seed):
    data = lanes.make_data(ROWS[:rows], ROWS[:rows] % 2 if classify else Y[:rows], seed=seed)
    assert sorted(np.concatenate([split.x[:, 0] for split in data.splits.values()])) == list(range(rows))
    assert len(data.validation.y) == len(data.test.y) == round(0.15 * rows)


def test_text_becomes_categories_when_named():
    frame = FRAME.assign(colour=np.array(["red", "blue"])[ROWS % 2], odd=ROWS % 2)
    data = lanes.make_data(frame, "level", inputs=["colour", "odd"])
    assert data.schema.inputs == ("colour=blue", "colour=red", "odd")
    assert np.array_equal(data.train.x[:, 0], data.train.x[:, 2])


@pytest.mark.parametrize("rows", [7, 100, 7000, 50_000, 1_400_000])
def test_the_protocol_gives_enough_steps_and_no_endless_epochs(rows):
    protocol = table_protocol(rows)
    steps = -(-rows // protocol.batch_size)
    assert steps * protocol.epochs >= 2000 and steps < 6000


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[:-1]), {}, "200 rows"),
        ((X, X[1:]), {}, "one value or class a row"),
        ((np.zeros((20, 2, 2)), Y[:20]), {}, "more than two dimensions"),
        (("table.csv",), {}, "read_data"),
        ((np.where(ROWS == 7, np.inf, Y), Y), {}, "row 7 of column 'x1' holds inf"),
        ((X, Y + 1j), {}, "different values"),
        ((X, Y), {"names": ["a"]}, "each of 3 columns"),
        ((X, Y), {"task": "classification"}, "200 different values"),
        ((X, Y), {"task": "clustering"}, "Choose from"),
        ((FRAME,), {"target": "height"}, "no column 'height'.*'dose'"),
        ((FRAME,), {"inputs": ["level"]}, "both the target and an input"),
        ((FRAME.assign(dose=1),), {"ood_column": "dose"}, "too many equal values"),
        ((FRAME[:8],), {"ood_column": "dose", "ood_share": 0.5}, "leaves 4 rows"),
        ((FRAME,), {"ood_column": "dose", "ood_share": 20}, "ood_share is 20"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(LanesError, match=message):
        lanes.make_data(*arguments, **options)


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_exported_text_stays_text(text):
    assert cells(frame_csv(pd.DataFrame({text: [text]}))) == [["'" + text], ["'" + text]]


def test_exported_numbers_stay_numbers_at_full_precision():
    row = [-0.1 - 0.2, np.float32(0.1), np.int64(-3), "-1", np.nan, None, 'a,"b"\n']
    expected = ["-0.30000000000000004", "0.10000000149011612", "-3", "-1", "", "", 'a,"b"\n']
    assert cells(frame_csv(pd.DataFrame([row], dtype=object)))[1] == expected


@pytest.mark.parametrize(
    "last",
    [
        {"batch": 7},
        {"Remarks": ["ok", "check"] * 20},
        {"operator": [f"said {n} things" for n in range(40)]},
        {"flag": [1.5, 2.5] + [None] * 38},
        {"id": range(40), "site": "north"},
    ],
    ids=lambda last: next(iter(last)),
)
def test_the_likely_target_is_no_remark_constant_or_index(last):
    frame = pd.DataFrame({"a": np.arange(40) / 3, "yield": np.arange(40) ** 1.5} | last)
    target, (note,) = likely_target(frame_table(frame))
    assert target.name == "yield" and all(repr(name) in note for name in last)


def test_classes_that_differ_only_past_the_longest_name_are_not_merged():
    with pytest.raises(LanesError, match="differ only after"):
        lanes.make_data(np.arange(30.0)[:, None], ["x" * 250 + "a", "x" * 250 + "b", "c"] * 10)
