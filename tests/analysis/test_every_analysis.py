"""What holds for all analyses and their figures."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import xarray as xr
from bokeh.embed import file_html

import lanes
from lanes.analysis import probe
from lanes.plots.catalogue import make_plot
from tests.analysis.subjects import DQL, KINDS, data, diverged, model

ANALYSES = {
    "errors": partial(lanes.error_map, resolution=6),
    "contributions": partial(lanes.lane_contributions, resolution=6),
    "gradients": lanes.activation_gradients,
    "ablation": lanes.lane_ablation,
    "histograms": lanes.activation_histograms,
    "landscape": partial(lanes.loss_landscape, resolution=3),
    "curvature": partial(lanes.lane_curvature, samples=12),
    "images": lanes.lane_images,
}
each_analysis = pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)


@each_analysis
def test_the_model_is_left_as_it_was(analysis):
    net = model("digits", batch_norm=True)
    expected, before, random = analysis(net, data("digits")), net.vector(), torch.get_rng_state()
    assert all(p.grad is None for p in net.parameters())
    net.train().layers[0].eval().requires_grad_(False)
    modes = [module.training for module in net.modules()]
    with torch.inference_mode():
        xr.testing.assert_allclose(analysis(net, data("digits")), expected)
    assert [module.training for module in net.modules()] == modes
    assert not net.block(0).weight.requires_grad
    assert net.vector().tobytes() == before.tobytes()
    assert torch.equal(torch.get_rng_state(), random)


@each_analysis
def test_batches_and_precision_make_no_difference(analysis, monkeypatch):
    expected = analysis(model("digits"), data("digits"))
    monkeypatch.setattr(probe, "_CELLS_AT_ONCE", 2000)
    found = analysis(model("digits").double(), data("digits"))
    xr.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@each_analysis
def test_no_tensor_is_made_on_the_default_device(analysis):
    net = model("digits")
    expected = analysis(net, data("digits"))
    with torch.device("meta"):  # stands in for a model that lives elsewhere than the default device
        xr.testing.assert_allclose(analysis(net, data("digits")), expected)


@pytest.mark.gpu
@each_analysis
def test_cuda_gives_the_cpu_s_result(analysis):
    found, expected = (analysis(model("digits").to(device), data("digits")) for device in ("cuda", "cpu"))
    xr.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@each_analysis
def test_figures_follow_any_result_in_place(analysis):
    plots = {}
    # The figures of the weights do not depend on the kind of data, and their analyses are the slowest.
    of_weights = analysis in (ANALYSES["landscape"], ANALYSES["curvature"])
    for kind in ["digits"] if analysis is lanes.lane_images else ["table", "bands"] if of_weights else KINDS:
        subjects = [(model(kind), ()), (model(kind, "ReLU-Sine(R)"), (0,)), (model(kind, DQL, 4), range(4))]
        for net, off in [*subjects, (diverged(kind), ()), (diverged(kind, value=1e30), ())]:
            result = analysis(net, data(kind), off=off)
            assert all("long_name" in variable.attrs for variable in result.data_vars.values())
            if result.attrs["plot"] not in plots:
                plots[result.attrs["plot"]] = make_plot(result)
            plot = plots[result.attrs["plot"]]
            plot.update(result)
            for axis in plot.figure.x_range, plot.figure.y_range:
                assert -np.inf < axis.start < axis.end < np.inf
    for plot in plots.values():
        assert "<script" in file_html(plot.figure, "cdn")


@each_analysis
def test_results_are_drawn_again_after_a_trip_through_netcdf(analysis, tmp_path):
    kind = "digits" if analysis is lanes.lane_images else "sine"
    result = analysis(model(kind), data(kind))
    result.to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    loaded = xr.load_dataset(tmp_path / "result.nc", engine="h5netcdf")
    xr.testing.assert_equal(loaded, result)
    assert lanes.plot(loaded).title.text == lanes.plot(result).title.text


def test_a_model_that_does_not_fit_its_data_is_refused():
    three = data("three")
    shuffled = replace(three, schema=replace(three.schema, inputs=("c", "a", "b")))
    for net, given, words in [
        (model("three"), data("sine"), "has 3 input"),
        (model("sine"), data("circle"), "1 output"),
        (model("three"), shuffled, "inputs are 'a, b, c'"),
        (torch.nn.Linear(2, 1), data("sine"), "result.model"),
        (model("sine"), np.zeros((3, 2)), "make_data"),
    ]:
        with pytest.raises(lanes.LanesError, match=words):
            lanes.lane_ablation(net, given)
    for analysis, words in [
        (partial(lanes.lane_ablation, split="ood"), "train, validation, test"),
        (partial(lanes.activation_gradients, by="layer"), "lane, activation"),
        (lanes.lane_images, "no images"),
        (lanes.confusion_matrix, "no classes"),
    ]:
        with pytest.raises(lanes.LanesError, match=words):
            analysis(model("table"), data("table"))
