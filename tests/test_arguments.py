"""Arguments as they come out of NumPy, pandas and xarray, and the slips that are easy to make."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import lanes
from lanes import Lane, LanesError, Network, Settings
from lanes.sweeps.comparison.leaderboard import leaderboard

SMALL = {"width": 4, "samples": 60, "epochs": 1}


@pytest.fixture(scope="module")
def result():
    return lanes.train("max", seeds=1, lr=0.01, **SMALL)


def test_a_sweeps_labels_serve_as_settings(tmp_path):
    results = lanes.sweep("max", seeds=2, lane_loss=[None, "weights"], store=tmp_path, **SMALL)
    best = lanes.best_lr(results).isel(lane_loss=0)
    labels = {name: best[name] for name in ("data", "model", "width", "lr", "samples", "lane_loss")}
    again = lanes.train(**labels, epochs=best["max_epochs"], seeds=best["seed"])
    np.testing.assert_array_equal(again.runs["test_loss"], best["test_loss"])
    assert lanes.Store(tmp_path).runs(**labels).sizes["run"] == 2


def test_lanes_may_be_picked_from_an_analysis(result):
    model, x = result.model(), [[3.0, 4.0]]
    names = lanes.activation_gradients(model, "max")["lane"]
    for off in np.int64(1), names[1], names[1:]:
        assert model.predict(x, off) == model.predict(x, "Sine") != model.predict(x, None)


def test_a_phase_diagrams_size_serves_as_units():
    phase = lanes.committee_phases("Leaky-ReLU", [2, np.inf]).isel(K=0)
    assert lanes.committee_transition("LeakyReLU", phase["K"])["alpha_c"] == phase["alpha_c"]


def test_a_name_may_have_a_papers_dashes():
    assert Settings(model="Log\u2013Exp \u2212 Sine (D)").model == "LogExp-Sine(D)"


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x2": [1.0], "other": [9.0], "x1": [5.0]}),
        pd.DataFrame([[5.0, 1.0]]),
        torch.tensor([[5.0, 1.0]], requires_grad=True),
        [{"x2": 1.0, "x1": 5.0}],
        np.rec.fromarrays([[1.0], [5.0]], names="x2,x1"),
    ],
)
def test_columns_go_by_name_wherever_they_have_one(result, table):
    model = result.model()
    truth = pytest.approx(model(torch.tensor([[5.0, 1.0]])).item())
    assert lanes.predict(model, table)["y"].item() == truth
    if isinstance(table, pd.DataFrame | torch.Tensor):
        assert model.predict(table).item() == truth


def test_records_keep_their_names():
    schema = lanes.make_data([{"mass": n * n, "energy": n / 2} for n in range(20)]).schema
    assert (schema.inputs, schema.target) == (("mass",), "energy")


def test_the_torch_engine_trains_in_inference_mode(result):
    with torch.inference_mode():
        runs = lanes.train("max", seeds=1, lr=0.01, engine="torch", **SMALL).runs
    assert runs["test_loss"].item() == pytest.approx(result.runs["test_loss"].item(), rel=1e-4)


def test_a_hand_built_network_stands_once_among_several_widths():
    results = lanes.sweep("max", ["ReLU", "[Sine:3]"], seeds=1, store=False, **SMALL | {"width": [4, 6]})
    assert leaderboard(results)["width"].values.tolist() == [4, 6, 3]


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda r: r.model()(torch.ones(2, 3)), r"shape \(samples, 2\)"),
        (lambda r: r.model().predict(pd.DataFrame({"x2": [1], "x3": [2]})), "Add or rename columns"),
        (lambda r: r.model().predict("table.csv"), "lanes.predict takes files"),
        (lambda r: lanes.predict("model.safetensors", [[1, 2]]), "load_model"),
        (lambda r: lanes.predict(r.model(), [[1, 2]], decimal="comma"), "applies to a file"),
        (lambda r: lanes.save_model(r, "model.safetensors"), r"result.model\(\)"),
        (lambda r: lanes.load_model(None), "Give a path"),
        (lambda r: lanes.eliminate(r, progress=True), "Give a function"),
        (lambda r: lanes.discover("max", cancel=True), "threading.Event"),
        (lambda r: lanes.Training(["ReLU"]), "Give Settings"),
        (lambda r: lanes.LaneNet("ReLU(B)"), "build_model"),
        (lambda r: Lane([("ReLU", 8)]), "list of layers"),
        (lambda r: Network([Lane.of("ReLU", 2)]), "list of modules"),
        (lambda r: Network("[ReLU:2]"), "Network.parse"),
        (lambda r: lanes.train(lr=xr.DataArray(0.0)), "lr is 0.0"),
    ],
)
def test_a_slip_gets_its_remedy(result, slip, remedy):
    with pytest.raises(LanesError, match=remedy):
        slip(result)
