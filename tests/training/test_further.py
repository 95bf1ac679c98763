"""A model that is trained further on new rows starts exactly where it was."""

import numpy as np
import pandas as pd
import pytest

import lanes
from lanes import LanesError, Settings, Training

QUICK = {"seeds": 2, "lr": 1e-3, "epochs": 2}


def rows(low, high, colours=("red", "green", "blue")):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.uniform(low, high, 120), "b": random.normal(50, high, 120)})
    frame["colour"] = random.choice(colours, 120)
    return frame.assign(y=3 * frame.a + frame.b + 5 * (frame.colour == "red"))


def table(frame, inputs=("a", "b", "colour"), target="y"):
    return lanes.make_data(frame, target, inputs=list(inputs))


@pytest.fixture(scope="module")
def first():
    return lanes.train(table(rows(0, 10)), "Snake-ReLU(D)", width=8, seeds=2, lr=0.02, epochs=20)


def loss(model, data):
    frame = pd.DataFrame(data.validation.x, columns=data.schema.inputs)
    frame = frame.reindex(columns=model.schema.inputs, fill_value=0)
    return np.mean((model.predict(frame) - data.validation.y) ** 2)


def test_a_result_keeps_its_scaling_on_new_rows(first):
    new = table(rows(6, 8))
    result = Training(Settings(new, "Snake-ReLU(D)", width=8, epochs=1).runs(2, 1e-3), start=first).run()
    before = [loss(first.model(run), new) for run in (0, 1)]
    np.testing.assert_allclose(result.runs.validation_curve.sel(epoch=0), before, rtol=1e-3)
    assert result.model().schema == first.model().schema


def test_start_takes_columns_in_any_order_and_rows_that_lack_a_category(first):
    new, model = table(rows(6, 8, ["red", "blue"]), ["colour", "b", "a"]), first.model()
    result = lanes.train(new, start=model, **QUICK)
    np.testing.assert_allclose(result.runs.validation_curve.sel(epoch=0), loss(model, new), rtol=1e-3)
    assert loss(result.model(), new) < loss(model, new)


def test_classes_keep_their_numbers():
    frame = rows(0, 9).assign(kind=lambda frame: np.array(["p", "q", "r"])[frame.a.astype(int) // 3])
    model = lanes.train(table(frame, "ab", "kind"), width=8, seeds=1, lr=0.03, epochs=30).model()
    result = lanes.train(table(frame[frame.kind != "p"], "ab", "kind"), start=model, **QUICK)
    assert result.model().schema.classes == ("p", "q", "r") and (result.runs.accuracy > 0.8).all()


def test_the_command_line(first, cli, tmp_path):
    lanes.save_model(first.model(), tmp_path / "first")
    rows(6, 8).to_csv(tmp_path / "new.csv", index=False)
    data = ["--data", tmp_path / "new.csv", "--target", "y", "--inputs", "a", "b", "colour"]
    files = ["--start", tmp_path / "first", "--save", tmp_path / "second"]
    assert cli("train", *data, *files, "--seeds", 1, "--epochs", 1).status == 0
    assert lanes.load_model(tmp_path / "second").schema == first.model().schema


@pytest.mark.parametrize(
    ("data", "more", "message"),
    [
        (lambda: table(rows(0, 1)), {"width": 4}, "Leave width out"),
        (lambda: table(rows(0, 1), "ab"), {}, "inputs are 'a, b, colour'.*are 'a, b'"),
        (lambda: table(rows(0, 1).assign(y=["p", "q"] * 60)), {}, "predicts values.*classes"),
    ],
)
def test_rows_that_do_not_fit_the_model_are_refused(first, data, more, message):
    with pytest.raises(LanesError, match=message):
        lanes.train(data(), start=first.model(), **more)
