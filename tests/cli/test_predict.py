import io

import numpy as np
import pandas as pd
import pytest

import lanes

_random = np.random.default_rng(2)
FRAME = pd.DataFrame({"mass": _random.uniform(1e3, 2e3, 90), "speed": _random.normal(size=90)})
FRAME["colour"] = np.array(["red", "blue", "green"])[np.arange(90) % 3]
ENERGY = (FRAME["mass"] * FRAME["speed"]).rename("=energy")
KIND = pd.Series(np.where(FRAME["speed"] > 0, "fast, really", "@slow"), name="kind")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    sets = {
        "values": lanes.make_data(FRAME, ENERGY, inputs=["mass", "speed"]),
        "classes": lanes.make_data(FRAME, KIND),
        "one": lanes.make_data(FRAME[["speed"]], ENERGY),
    }
    trained = {
        name: lanes.train(data, width=8, seeds=1, lr=0.01, epochs=30).model() for name, data in sets.items()
    }
    for name, model in trained.items():
        lanes.save_model(model, folder / name)
    return folder, trained


@pytest.fixture
def predict(cli, models, tmp_path):
    def run(model, text, *flags):
        (tmp_path / "new.csv").write_text(text)
        return cli("predict", models[0] / model, tmp_path / "new.csv", *flags)

    return run


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(index=False),
        FRAME.assign(note=None)[["note", "speed", "colour", "mass"]].to_csv(sep=";", decimal=","),
        FRAME.rename(columns=str.upper).to_csv(),
        FRAME[["mass", "speed"]].to_csv(index=False, header=False),
    ],
    ids=["plain", "other order", "other case", "no header"],
)
def test_one_row_for_each_at_full_precision(predict, models, text):
    header, *rows = predict("values", text).out.splitlines()
    assert header == "'=energy"
    assert list(map(float, rows)) == models[1]["values"].predict(FRAME[["mass", "speed"]]).tolist()


@pytest.mark.parametrize(
    ("model", "text", "x"),
    [
        ("values", "speed,mass\n1,1500", [[1500, 1]]),
        ("values", "1500 1", [[1500, 1]]),
        ("one", "speed\n1,5\n-2\n", [[1.5], [-2]]),
        ("one", "name,speed\nfirst,1\nsecond,2", [[1], [2]]),
    ],
)
def test_the_smallest_tables(predict, models, model, text, x):
    rows = predict(model, text, "--json").json["predictions"]
    assert [row["=energy"] for row in rows] == models[1][model].predict(x).tolist()


def test_a_classifier_gives_labels(predict):
    frame = pd.read_csv(io.StringIO(predict("classes", FRAME.to_csv(), "--probabilities").out))
    assert list(frame) == ["kind", "p(@slow)", "p(fast, really)"]
    assert np.mean(frame["kind"].str.removeprefix("'") == KIND) > 0.9
    assert np.array_equal(frame["p(@slow)"] > 0.5, frame["kind"] == "'@slow")


def test_a_dataframe_keeps_its_index(models):
    model, part = models[1]["values"], FRAME[::-7]
    predicted = lanes.predict(model, part)
    assert predicted.index.equals(part.index)
    assert np.array_equal(predicted, lanes.predict(model, part[["mass", "speed"]].to_numpy()))


def test_skipped_rows_are_said(predict, caplog):
    assert len(predict("one", "speed\n1\n\n2\n").out.splitlines()) == 3
    assert "get no prediction" in caplog.text


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        ("values", "mass,pace\n1,2", "lacks the model's input 'speed'"),
        ("values", "mass,speed\n1,2\n3,fast", "row 3 of column 'speed' holds 'fast'"),
        ("values", "mass,speed\n1,fast", "row 2 of column 'speed' holds 'fast'"),
        ("values", "mass,speed\n1,2\nheavy,", "row 3 of column 'mass'"),
        ("values", "1,2,3\n4,5,6", "no header and 3 column(s)"),
        ("nothing", "mass,speed\n1,2", "nothing"),
    ],
)
def test_refusals(predict, model, text, message):
    outcome = predict(model, text)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
