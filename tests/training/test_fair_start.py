"""Matched initial weights, and widths chosen for equal size."""

import tracemalloc

import numpy as np
import pytest
import torch

import lanes
from lanes import LanesError, Settings
from lanes.models.activations import activation_names
from lanes.training.scales import frequencies


@pytest.mark.parametrize("wave", ["sin(z)", "sin(30*z)"])
def test_a_matched_sine_network_fits_twenty_cycles(wave):
    values = {"define": f"Own = {wave}", "range": (0, 1), "width": 64, "seeds": 1, "lr": 1e-3, "epochs": 15}
    assert lanes.train("y = sin(40*pi*x)", "Own", init="matched", **values).runs.test_loss < 1e-3


@pytest.mark.parametrize(
    "name", [name for name in activation_names() if name not in ("Exp", "LogExp", "Power")]
)
def test_inputs_keep_their_size_down_a_deep_network(name):
    run = Settings("max", name, depth=30, init="matched")
    trace = run.build_model().trace(torch.tensor(run.load_data().test.x))
    sizes = [z.detach().square().mean().sqrt().item() for z in trace.preactivations[1:]]
    assert min(sizes) > 1 / 1.5 and max(sizes) < 1.5


def test_every_lanes_units_start_with_inputs_of_the_same_size():
    define = "Faint = z*tanh(z)/50; Loud = a*cos(z), a = 30"
    run = Settings("max", "ReLU-Faint-Loud-Sigmoid(Q)", define=define, width=1024, depth=3, init="matched")
    trace = run.build_model().trace(torch.tensor(run.load_data().test.x[:200]))
    for z in trace.preactivations[1:]:
        sizes = z.detach().reshape(200, 4, 256).square().mean((0, 2)).sqrt()
        np.testing.assert_allclose(sizes, 1, rtol=0.4)


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize(
    ("wave", "speed"), [("sin(z)", 1), ("cos(300*z)", 300), ("abs(mod(z, 4) - 2)", np.pi / 2)]
)
def test_a_periodic_first_layer_spans_the_datas_frequency_whatever_its_own_period(wave, speed, batch_norm):
    values = {"range": (5, 7), "width": 400, "init": "matched", "batch_norm": batch_norm}
    run = Settings("y = sin(50*x)", "Wave-Tanh(D)", define=f"Wave = {wave}", **values)
    z = run.build_model().train().trace(torch.linspace(5, 7, 101)[:, None]).preactivations[0].detach()
    slopes = (z[-1] - z[0]).abs() / 2
    if speed < 300 or not batch_norm:  # whose ε outweighs so small a variance
        assert slopes[:200].max() * speed == pytest.approx(75, rel=0.1)
    assert slopes[200:].max() < 4


def test_frequencies_are_found_for_each_input_and_noise_has_none():
    random = np.random.default_rng(0)
    x, noise = random.uniform(-1, 1, (1500, 2)), random.normal(size=(1500, 1))
    wave = np.sin(12 * x[:, :1]) * np.cos(4 * x[:, 1:])
    np.testing.assert_allclose(frequencies(x, wave), [12, 4], rtol=0.3)
    assert frequencies(x, wave + 0.2 * noise)[0] == pytest.approx(12, rel=0.3)
    assert not frequencies(x, noise).any()


def test_classes_count_as_their_one_hot_vectors_without_taking_that_memory():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (400, 1))
    stripes = np.floor(5 * x[:, 0]).astype(int) % 3
    assert frequencies(x, stripes, classes=True) == pytest.approx(frequencies(x, np.eye(3)[stripes]))
    assert frequencies(x, stripes, classes=True) > 5

    data = lanes.make_data(random.normal(size=(5000, 8)), [f"class {i % 1000}" for i in range(5000)])
    run = Settings(data, "Sine(B)", init="matched")
    tracemalloc.start()
    run.build_model()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


@pytest.mark.parametrize("model", ["ReLU(B)", "Snake-Sine-PReLU(T)", "Tanh-Identity-ReLU-Sine(DQL)"])
@pytest.mark.parametrize("data", ["sine", "digits"])
def test_parameters_picks_the_nearest_width(model, data):
    sizes = {}
    for width in range(1, 80):
        try:
            sizes[width] = sum(
                p.numel() for p in Settings(data, model, width=width).build_model().parameters()
            )
        except LanesError:
            continue
    for wanted in 600, 1500, 2000:
        assert Settings(data, model, width=12).sized(wanted).width == min(
            sizes, key=lambda w: abs(sizes[w] - wanted)
        )


def test_parameters_in_training_and_on_the_command_line(cli):
    result = lanes.train("max", "ReLU-Sine-Tanh(T)", parameters=1000, seeds=1, epochs=1, samples=50)
    assert (result.settings[0].width, result.parameters) == (48, 48**2 // 3 + 5 * 48 + 1)
    flags = ["--data", "max", "--seeds", 1, "--epochs", 1, "--samples", 50, "--init", "matched", "--json"]
    assert cli("train", "--model", "Snake", "--parameters", 545, *flags).json["width"] == 20
    assert cli("eliminate", "--parameters", 73, *flags).json["runs"][0]["parameters_before"] == 73


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"parameters": 100, "width": 8}, "Leave one out"),
        ({"parameters": 100, "model": "[ReLU:3]"}, "has its own"),
        ({"parameters": 2}, "nearest.*13, at width 2"),
        ({"parameters": 1e3}, "whole number"),
    ],
)
def test_a_size_that_cannot_be_had(values, message):
    with pytest.raises(LanesError, match=message):
        lanes.train(**values)
