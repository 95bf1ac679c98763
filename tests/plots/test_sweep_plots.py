import threading
from itertools import combinations

import numpy as np
import pytest
import xarray as xr
from coloraide import Color

import lanes
from lanes.plots.catalogue import make_plot

KINDS = ("sweep_losses", "sweep_robustness", "sweep_gradients")


def sweep(data=("sine", "xor"), **options):
    models = ["ReLU(B)", "ReLU-Sine(D)", "ReLU-Sine-Tanh(T)"]
    grid = {"width": [6, 4], "seeds": 3, "lr": [0.01], "epochs": 2, "samples": 60}
    return lanes.sweep(data, models, **grid | options, store=False, progress=False)


@pytest.fixture(scope="module")
def results():
    return sweep()


def test_losses_are_drawn_against_parameters(results):
    sine, xor = make_plot(results).panels
    runs = results.sel(data="xor", model="ReLU-Sine(D)", width=[4, 6], lr=0.01)
    line = [item.label["value"] for item in xor.figure.legend.items].index("ReLU-Sine(D)")
    np.testing.assert_array_equal(xor.lines.data["xs"][line], runs["parameters"])
    np.testing.assert_array_equal(xor.lines.data["ys"][line], runs["test_loss"].median("seed"))
    assert len(sine.seeds.data["y"]) == 15
    assert (
        sine.figure.y_range.start
        < sine.seeds.data["y"].min()
        < sine.seeds.data["y"].max()
        < sine.figure.y_range.end
    )


def test_a_measure_that_the_data_lacks_is_said(results):
    sine, xor = make_plot(results, metric="accuracy").panels
    assert "No run here has a finite test accuracy" in sine.notice.text
    assert not xor.notice.text


def test_the_best_model_on_each_data_set_scores_one(results):
    cells = make_plot(results, "sweep_robustness", by="layout").cells.data
    assert cells["value"].reshape(3, 2).min(0).tolist() == [1, 1]


def test_a_perfect_best_model_leaves_the_others_a_readable_gap(results):
    xor = results.sel(data=["xor"], model=["ReLU(B)", "ReLU-Sine(D)"])
    xor["accuracy"] = xor["accuracy"] * 0 + xr.DataArray([1, 0.95], {"model": xor["model"]})
    assert make_plot(xor, "sweep_robustness", metric="accuracy").cells.data["text"] == ["0", "5"]
    xor["test_loss"] = 1 - xor["accuracy"]
    assert make_plot(xor, "sweep_robustness").cells.data["text"] == ["1", "∞"]


def test_gradient_bars_are_medians_by_width_and_lane(results):
    bars = make_plot(results, "sweep_gradients", data_set="xor", model="ReLU-Sine(D)").bars.data
    expected = results["lane_gradient"].sel(data="xor", model="ReLU-Sine(D)", width=[4, 6], lane=[0, 1])
    np.testing.assert_allclose(bars["median"], expected.median("seed").values.ravel())
    assert bars["lane"] == ["ReLU", "Sine"] * 2


@pytest.mark.parametrize("kind", KINDS)
def test_plots_cope_with_no_runs_one_run_and_divergence(results, kind):
    cancelled = threading.Event()
    cancelled.set()
    plot = make_plot(sweep(cancel=cancelled), kind)
    plot.update(sweep("poly-v1", optimiser="sgd", lr=1e20))
    plot.update(results.isel(data=0, model=1, width=0, lr=0, seed=0))
    plot.update(lanes.best_lr(results))
    source = plot.panels[0].medians if kind == KINDS[0] else plot.cells if kind == KINDS[1] else plot.bars
    assert len(source.data["x"]) >= 3


def test_means_stand_under_the_thesis_s_own():
    shipped = lanes.thesis_results()
    rows = shipped.isel(row=((shipped["data"] == "max") & (shipped["model"] == "ReLU(B)")).values)
    (panel,) = make_plot(rows, statistic="mean", published=True).panels
    means = lanes.best_lr(rows).sortby("parameters")["test_loss"].astype(float).mean("seed")
    np.testing.assert_allclose(panel.lines.data["ys"][0], means, rtol=1e-6)
    theirs = lanes.published_results().query("data == 'max' and model == 'ReLU(B)'")
    assert len(theirs) > 3 and panel.published.data["y"].tolist() == theirs["test_loss"].tolist()
    assert panel.figure.x_range.end > theirs["parameters"].max()
    (panel,) = make_plot(rows, metric="ood_loss", published=True).panels
    assert not len(panel.published.data["y"]) and "has no such figures" in panel.figure.title.text


def test_models_of_equal_size_stand_apart_in_unlike_colours():
    models, small = ["Tanh(B)", "SiLU(B)", "Softplus(B)"], {"seeds": 1, "epochs": 1, "samples": 60}
    (panel,) = make_plot(lanes.sweep("max", models, parameters=100, **small, store=False)).panels
    assert np.diff(np.log(np.sort(panel.medians.data["x"]))).min() > 0.1
    colours = [Color(colour) for colour in panel.medians.data["colour"]]
    assert min(a.delta_e(b, method="2000") for a, b in combinations(colours, 2)) > 25
