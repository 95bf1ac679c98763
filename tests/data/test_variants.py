"""Derived inputs, and the share of the training samples."""

from pathlib import Path

import numpy as np
import pytest
import torch

import lanes
from lanes import Settings
from tests.training.test_engines import assert_matches_plain_loop

ALL = {"squares": True, "products": True, "sines": True}
QUICK = {"samples": 200, "epochs": 3, "seeds": 1, "lr": 0.01, "width": 4}


def by_hand(z):
    a, b, c = z.T
    return np.c_[z, z**2, a * b, a * c, b * c, np.sin(z)]


def table():
    x = np.random.default_rng(0).normal(5, 3, (80, 3))
    return lanes.make_data(x, x[:, 0] * x[:, 1])


def test_a_model_takes_the_plain_inputs_and_derives_the_others_from_the_scaled_ones(tmp_path):
    data = table()
    model = lanes.train(data, "Identity(B)", width=2, depth=1, epochs=1, seeds=1, **ALL).model()
    fed = torch.tensor(by_hand((data.test.x - data.schema.input_shift) / data.schema.input_scale)).float()
    expected = model.block(1)(model.block(0)(fed))[:, 0] * data.schema.target_scale + data.schema.target_shift
    lanes.save_model(model, tmp_path / "m.safetensors")
    loaded = lanes.load_model(tmp_path / "m.safetensors")
    np.testing.assert_allclose(loaded.predict(data.test.x), expected.detach(), rtol=1e-4)
    assert loaded.schema.fed[3:] == (
        *("x1²", "x2²", "x3²", "x1·x2", "x1·x3", "x2·x3", "sin x1", "sin x2", "sin x3"),
    )


def test_the_fixture_with_derived_inputs_still_multiplies():
    model = lanes.load_model(Path(__file__).parents[1] / "fixtures/model-v3-derived.safetensors")
    assert model.predict([[1.5, -2.0]]).item() == pytest.approx(-3)


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_engines_match_the_plain_loop(engine):
    assert_matches_plain_loop(engine, 2, **ALL, training_share=0.6, init="matched")


def test_squares_let_a_network_with_no_bend_separate_the_circle():
    plain, squared = (
        lanes.train("circle", "Identity(B)", width=2, seeds=1, lr=0.01, squares=on).runs["accuracy"].item()
        for on in (False, True)
    )
    assert plain < 0.8 and squared > 0.97


def test_all_that_takes_a_model_takes_one_with_derived_inputs(tmp_path):
    results = lanes.sweep("max", **QUICK, products=[False, True], store=tmp_path, progress=False)
    assert np.diff(results["parameters"]).item() == 4
    model = lanes.sweep_model(results, products=True)
    data = lanes.load_data("max", samples=200)
    loss = results["test_loss"].sel(products=True).item()
    assert lanes.lane_ablation(model, data)["loss"][0] == pytest.approx(loss, rel=1e-4)
    for analysis in (lanes.error_map, lanes.lane_contributions, lanes.activation_gradients):
        lanes.plot(analysis(model, data))
    assert lanes.unit_contributions(model, data, at=(1, 2))["whole"].notnull().all()
    assert lanes.eliminate(model, data, epochs=2).model().predict([[1, 2]]).shape == (1,)
    further = lanes.train(data, start=model, seeds=1, epochs=1, lr=1e-9, training_share=0.5)
    assert further.runs["test_loss"].item() == pytest.approx(loss, rel=1e-4)
    assert len(further.settings[0].load_data().train.y) == 70
    with pytest.raises(lanes.LanesError, match="Leave sines out"):
        lanes.train(data, start=model, sines=True)


def test_discovery_works_on_the_plain_inputs():
    data = Settings("multiplication", samples=300, **ALL).load_data()
    assert str(lanes.discover(data).formula) == "x1*x2"


def test_a_share_leaves_the_other_splits_and_is_part_of_a_larger_one():
    whole = table()
    half, fifth = (Settings(whole, training_share=share).load_data() for share in (0.5, 0.2))
    assert [len(each.train.y) for each in (whole, half, fifth)] == [56, 28, 11]
    assert set(fifth.train.y) < set(half.train.y) < set(whole.train.y)
    assert np.array_equal(fifth.test.x, whole.test.x) and np.array_equal(
        fifth.validation.y, whole.validation.y
    )
    assert fifth.schema.input_high == tuple(fifth.train.x.max(0))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"data": "digits", "products": True}, "at most 40, and no images. Switch products off"),
        ({"samples": 20, "training_share": 0.05}, "fewer than 2 of the 14"),
        ({"training_share": 50}, "training_share is 50"),
    ],
)
def test_refusals(values, message):
    with pytest.raises(lanes.LanesError, match=message):
        Settings(**values).load_data()
