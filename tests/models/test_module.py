import copy
import math

import numpy as np
import pandas as pd
import pytest
import torch

import lanes
from lanes import LaneNet, LanesError, Network
from lanes.data.schema import Schema
from lanes.models.activations import activation
from lanes.models.layouts import build_network

X = torch.linspace(-2, 3, 20).reshape(10, 2)

CLOSED_FORMS = {
    "Identity": lambda z: z,
    "Sigmoid": lambda z: 1 / (1 + math.exp(-z)),
    "Tanh": math.tanh,
    "ReLU": lambda z: max(z, 0),
    "Sine": math.sin,
    "Erf": lambda z: math.erf(z / 2**0.5),
    "GELU": lambda z: z * (1 + math.erf(z / 2**0.5)) / 2,
    "SiLU": lambda z: z / (1 + math.exp(-z)),
    "Softplus": lambda z: math.log1p(math.exp(z)),
    "LeakyReLU": lambda z: max(z, 0.01 * z),
    "Log1p": lambda z: math.log1p(max(z, 0)),
    "LogAbs": lambda z: math.log(abs(z)),
    "Exp": math.exp,
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_an_activation_equals_its_closed_form(name):
    points, entry = [-3.5, -0.2, 0.7, 4.0], activation(name)
    truth = [CLOSED_FORMS[name](z) for z in points]
    np.testing.assert_allclose(entry.function(torch.tensor(points, dtype=torch.float64)), truth, rtol=1e-10)


def test_two_lanes_are_two_separate_networks_added_up():
    model = LaneNet(build_network("ReLU-Sine(D)", 6), seed=4)
    z, (weights, bias) = model.block(0)(X), model.block(2).parameters()
    relu = model.block(1, 0)(z[:, :3].relu()).relu() @ weights[:, :3].T
    sine = model.block(1, 1)(z[:, 3:].sin()).sin() @ weights[:, 3:].T
    torch.testing.assert_close(model(X), relu + sine + bias)
    torch.testing.assert_close(model(X, off="Sine"), relu + bias)


def test_power_represents_a_product_exactly():
    weights = np.array([1, 0, 0, 1, 0, 0, 2, -1, 0, 1, 0], np.float32)
    model = LaneNet(Network.parse("[Power:2 > Power:1]"), weights=weights)
    np.testing.assert_allclose(model.predict([[3, 2], [50, 4]]), [9 / 2, 2500 / 4], rtol=1e-5)


def test_initial_weights_follow_each_blocks_own_fan_in():
    state = torch.get_rng_state()
    model = LaneNet(Network.parse("[ReLU:400 > ReLU:400 | Sine:100 > Sine:400]"), seed=0)
    assert torch.equal(state, torch.get_rng_state())
    for block in (model.block(0), model.block(1, 0), model.block(1, 1)):
        for tensor in (block.weight, block.bias):
            assert 0.97 < tensor.abs().max() * block.in_features**0.5 <= 1 + 1e-6


def test_scaling_keeps_digits_that_float32_would_lose():
    schema = Schema(("time",), input_shift=(1.7e9,), input_scale=(10.0,), target_shift=5e8, target_scale=2.0)
    model = LaneNet(Network.parse("[Identity:1]", 1), schema, weights=np.array([1, 0, 1, 0], np.float32))
    np.testing.assert_allclose(model.predict([[1.7e9 + 5]]) - 5e8, [1], atol=1e-6)


def test_it_is_an_ordinary_module():
    model = LaneNet(build_network("ReLU-Sine(MM)", 8, batch_norm=True))
    other = LaneNet(model.network, seed=1)
    other.load_state_dict(model.state_dict())
    torch.testing.assert_close(other(X), model(X))
    torch.testing.assert_close(copy.deepcopy(model).double()(X).float(), model(X))


def test_without_a_seed_it_follows_torchs_and_is_ready_to_train():
    network, drawn = build_network("ReLU", 4, batch_norm=True), []
    for seed in 1, 1, 2:
        torch.manual_seed(seed)
        drawn.append([LaneNet(network).vector().tobytes() for _ in range(2)])
    assert drawn[0] == drawn[1] and len({*drawn[0], *drawn[2]}) == 4
    assert LaneNet(network, seed=0).vector().tobytes() == LaneNet(network, seed=0).vector().tobytes()
    assert LaneNet(network).training and not LaneNet(network, weights=LaneNet(network).vector()).training


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm_takes_any_leading_dimensions(training):
    model = LaneNet(build_network("Snake-ReLU(D)", 4, batch_norm=True)).train(training)
    for shape in (2, 5, 2), (2, 1, 5, 2):
        torch.testing.assert_close(model(X.reshape(shape)), model(X).reshape(*shape[:-1], 1))


def test_predict_takes_the_categories_that_it_was_trained_on(caplog):
    frame = pd.DataFrame({"size": np.arange(30.0) % 7, "colour": ["red", "green", "blue"] * 10})
    schema = Schema(("size", "colour=blue", "colour=green", "colour=red"))
    model = LaneNet(build_network("Tanh", 4, inputs=4), schema)
    coded = pd.get_dummies(frame, prefix_sep="=", dtype=float)
    np.testing.assert_array_equal(model.predict(frame), model.predict(coded))
    model.predict(frame.assign(colour="pink"))
    assert "column 'colour', 30 row(s) hold a value that training has not seen: 'pink'" in caplog.text


def test_predict_names_the_shape_it_needs():
    with pytest.raises(LanesError, match=r"shape \(3,\).*\(samples, 2\)"):
        LaneNet(build_network("ReLU")).predict([1, 2, 3])


def test_a_registered_activation_trains_on_the_torch_engine():
    lanes.register_activation("Square", lambda z: z * z)
    settings = {
        "samples": 300,
        "range": (-1, 1),
        "width": 4,
        "depth": 1,
        "seeds": 1,
        "lr": 0.03,
        "epochs": 40,
    }
    result = lanes.train("multiplication", "square(B)", **settings)
    assert result.engine == "torch"
    assert result.runs.test_loss.item() < 1e-4  # x·y is a difference of two squares
    with pytest.raises(LanesError, match=r"'Square'.*'torch' or 'auto'"):
        lanes.train("multiplication", "square(B)", engine="fused", **settings)


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("relu", torch.sin, "built-in"),
        ("my-own", torch.sin, "letters, digits"),
        ("Mixing", lambda z: z.softmax(-1), "mixes the elements"),
        ("Detached", lambda z: z.detach(), "differentiable"),
    ],
)
def test_unusable_activations_are_refused(name, function, message):
    with pytest.raises(LanesError, match=message):
        lanes.register_activation(name, function)
