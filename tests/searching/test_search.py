import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lanes
from lanes import LanesError
from lanes.data.dataset import Split
from lanes.searching.candidates import USUAL, Candidate, entrants
from lanes.searching.folds import Folds
from lanes.searching.race import FINAL, Race
from lanes.searching.trials import Length, Trainer
from lanes.searching.verdict import constant_losses, judge

QUIET = {"store": False, "threads": 1, "progress": False}


def table(rows=200, seed=0, signal=1.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    return lanes.make_data(x, 50 + signal * 5 * np.abs(x[:, 0]) + random.normal(size=rows))


def test_a_wave_is_won_by_sine_and_its_settings_train_it_again():
    found = lanes.search("sine", seconds=2, activations=["Tanh", "Sine"], **QUIET)
    assert (
        "Sine" in found.winner and found.winner == found.ranking["model"].iloc[0] == found.settings[0].model
    )
    assert found.beats_relu and found.ratio < 0.1 and found.p_value < 0.05 and found.finished
    assert "ReLU(B)" in found.ranking["model"].values
    x = np.random.default_rng(0).uniform(1, 11, (50, 2))
    np.testing.assert_allclose(found.model.predict(x), np.sin(x.sum(1)), atol=0.05)
    assert found.settings[0].data == "sine"


@pytest.mark.parametrize("kind", ["values", "classes"])
def test_noise_has_no_winner(kind):
    data = table(signal=0)
    if kind == "classes":
        data = lanes.make_data(data.train.x, np.where(data.train.y > 50.5, "a", "b"))
    found = lanes.search(data, seconds=0.5, **QUIET)
    assert (found.winner, found.beats_relu) == (None, False) and found.summary.startswith("No winner")


def test_relu_under_other_names_does_not_beat_relu():
    twins = [f"Twin{n} = relu(z) + 0*z*{n}" for n in range(3)]
    found = lanes.search(table(), seconds=2, activations=[], define=twins, **QUIET)
    assert found.winner and not found.beats_relu
    assert {"Twin0(B)", "Twin2(B)"} <= set(found.ranking["model"])


def test_even_odds_do_not_beat_the_constant_on_even_classes():
    """A held-out row's class is the rarer for it in training, so the training shares would lose to them."""
    data = lanes.make_data(np.arange(400.0)[:, None], [f"c{row % 100}" for row in range(400)])
    folds = Folds(data, 0).for_verdict()
    runs = [SimpleNamespace(settings=lanes.Settings(folds.fold(n, 400))) for n in range(folds.count)]
    assert constant_losses(SimpleNamespace(runs=runs)).mean() == pytest.approx(np.log(100), rel=0.01)


def test_repeated_readings_of_noise_have_no_winner():
    random = np.random.default_rng(0)
    x, y = np.repeat(random.normal(size=(60, 3)), 6, 0), np.repeat(random.normal(0, 10, 60), 6)
    data = lanes.make_data(x, y + random.normal(0, 0.1, 360))
    found = lanes.search(data, seconds=0.5, **QUIET)
    rmse = found.errors["rmse"].squeeze("target")
    assert found.winner is None and 5 < rmse.sel(predictor="network") < 1.1 * rmse.sel(predictor="constant")
    assert f"on {len(data.test.y)} test rows" in str(found) and data.splitter.description in found.summary
    folds = Folds(data, 0).for_verdict()
    held = [np.unique(folds.fold(number, 360).validation.x[:, 0]) for number in range(folds.count)]
    assert len(held) == 16 and len(set(np.concatenate(held))) == sum(map(len, held))


def test_a_verdict_says_so_if_its_runs_were_shorter_than_the_leaders():
    data = table(40)
    trainer = Trainer(lanes.Settings(data), "", 0, {"store": False, "threads": 1})
    race = Race(trainer, Folds(data, 0), lambda race: None)
    race.results[FINAL] = trainer.trials([Candidate(("Gaussian",))], race.folds, 1, Length(1000, 40))
    assert re.search(r"trained again for [12]\d% as many steps", judge(race, 0).summary)


def test_too_few_rows_give_no_verdict_and_the_number_needed():
    summary = lanes.search(table(8), seconds=0.5, **QUIET).summary
    assert re.match(r"No winner: there are only 7 independent .* needs \d", summary)


def test_searches_in_threads_give_the_result_of_one_alone():
    def search(_):
        return lanes.search(data, seconds=0.3, **QUIET)

    data = table(100)
    with ThreadPoolExecutor(2) as threads:
        alone, *together = search(0), *threads.map(search, range(2))
    for found in together:
        assert found.finished and found.summary == alone.summary and found.ranking.equals(alone.ranking)


def test_a_search_goes_on_where_the_default_store_cannot_be_written(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LANES_STORE", str(tmp_path / "file" / "store"))
    assert lanes.search(table(8), seconds=0.1, progress=False).finished and "keeps no runs" in caplog.text
    with pytest.raises(LanesError, match="Cannot write"):
        lanes.search(table(8), seconds=0.1, store=tmp_path / "file" / "store")


def test_test_rows_have_no_say_and_the_store_resumes(tmp_path):
    data = table()
    first = lanes.search(data, seconds=1, **QUIET | {"store": tmp_path})
    spoilt = replace(data, test=Split(data.test.x * 9, -data.test.y))
    again = lanes.search(spoilt, seconds=1, **QUIET | {"store": tmp_path, "threads": 2})
    assert (again.runs_trained, again.runs_cached, first.runs_cached) == (0, first.runs_trained, 0)
    pd.testing.assert_frame_equal(first.ranking, again.ranking)
    assert first.summary == again.summary
    np.testing.assert_array_equal(first.model.vector(), again.model.vector())
    rmse = np.sqrt(np.mean((first.model.predict(data.test.x) - data.test.y) ** 2))
    assert first.errors["rmse"].sel(predictor="network").item() == pytest.approx(rmse) and rmse < 1.5
    seen = np.concatenate([data.train.x, data.validation.x])
    assert first.model.schema.input_high == tuple(seen.max(0))


@given(rows=st.integers(10, 80), seed=st.integers(0, 99), classes=st.booleans())
def test_each_row_but_the_test_rows_is_held_out_once(rows, seed, classes):
    x = np.arange(rows, dtype=float)
    data = lanes.make_data(x[:, None], np.array(["a", "b"])[np.arange(rows) % 2] if classes else x**2)
    folds, allowed = Folds(data, seed), sorted(set(x) - set(data.test.x[:, 0]))
    parts = [folds.fold(number, rows) for number in range(folds.count)]
    assert sorted(np.concatenate([part.validation.x[:, 0] for part in parts])) == allowed
    for part in parts:
        assert sorted(np.r_[part.train.x[:, 0], part.validation.x[:, 0]]) == allowed
    assert sorted(folds.whole().train.x[:, 0]) == allowed


def test_cancelling_keeps_the_best_so_far_and_claims_nothing():
    cancel, rankings = threading.Event(), []

    def watch(ranking):
        rankings.append(ranking)
        cancel.set()

    found = lanes.search(table(), seconds=60, **QUIET | {"progress": watch}, cancel=cancel)
    assert (found.finished, found.winner) == (False, None) and "Stopped" in found.summary
    assert len(rankings[0]) and found.runs_trained < 20
    assert np.isfinite(found.errors["rmse"]).all()
    with pytest.raises(LanesError, match="before it had trained"):
        lanes.search(table(), **QUIET, cancel=cancel)


def test_registered_activations_take_part():
    lanes.register_activation("Ripple", "z + sin(3*z)")
    lanes.register_activation("Slow", torch.cos)
    names, notes = entrants(None, ())
    assert set(names) == {"Ripple", *USUAL} and "Slow" in notes[0]
    assert entrants("slow", ()) == (["ReLU", "Slow"], [])


@pytest.mark.parametrize(
    ("given", "message"),
    [({"seconds": 0}, "seconds is 0"), ({"activations": ["Sin"]}, "'Sine'"), ({"seed": -1}, "seed is -1")],
)
def test_bad_input(given, message):
    with pytest.raises(LanesError, match=message):
        lanes.search("sine", **QUIET, **given)


def test_the_command_saves_a_model_of_several_targets(cli, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (120, 2)), columns=["a", "b"])
    frame.assign(p=frame.a * 1000, q=frame.a - frame.b).to_csv(file := tmp_path / "t.csv", index=False)
    saved = tmp_path / "m.safetensors"
    found = cli("search", file, "--target", "q", "p", "--seconds", 1, "--save", saved, "--json").json
    assert found["ranking"][0]["rank"] == 1 and found["winner"] == found["ranking"][0]["model"]
    assert [row["target"] for row in found["errors"]] == ["q"] * 3 + ["p"] * 3
    predicted = pd.DataFrame(cli("predict", saved, file, "--json").json["predictions"])
    np.testing.assert_allclose(predicted["p"], frame.a * 1000, atol=60)
    np.testing.assert_allclose(predicted["q"], frame.a - frame.b, atol=0.1)
    again = cli("search", file, "--target", "q", "p", "--seconds", 1)
    assert "0 runs trained" in again.out and "straight line" in again.out
    further = cli(
        "train", "--data", file, "--target", "p", "q", "--start", saved, "--epochs", 1, "--json"
    ).json
    assert further["errors"][0]["target"] == "q" and further["errors"][0]["r2"] > 0.95
    assert "Name it first" in cli("search", "--target", "q", file).err
