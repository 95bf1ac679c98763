"""Functions written in the ways people write them must work everywhere, and as their plain twins do."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import lanes

TWINS = {
    "float32 parameters": (nn.PReLU(init=0.25), lambda z: functional.leaky_relu(z, 0.25)),
    "in place": (nn.ELU(inplace=True), functional.elu),
    "needs contiguous memory": (lambda z: z.view(-1).tanh().view(z.shape), torch.tanh),
    "gives float32": (lambda z: z.float().tanh(), torch.tanh),
    "gives float64": (lambda z: z.double().tanh(), torch.tanh),
}


def figures(function):
    lanes.register_activation("Own", function)
    data = lanes.load_data("max", samples=60, range=(-1, 1))
    result = lanes.train(data, "Own-Sine(D)", width=4, seeds=2, lr=0.01, epochs=1)
    model = result.model(0)
    return np.hstack(
        [
            result.runs["test_loss"],
            lanes.activation_histograms(model, data)["saturated"].values.ravel(),
            lanes.lane_curvature(model, data)["eigenvalue"],
            lanes.eliminate(model, data, keep="Own", epochs=1, polish=1).runs["test_loss"][0, :3],
            lanes.committee_transition("Own", 2)["alpha_c"],
        ]
    )


@pytest.mark.parametrize(("awkward", "twin"), TWINS.values(), ids=TWINS)
def test_an_awkward_function_gives_its_twins_figures(awkward, twin):
    np.testing.assert_allclose(figures(awkward), figures(twin), rtol=1e-3)


def test_adapted_functions_keep_keys_of_their_own():
    keys = set()
    for slope in 0.1, 0.2, 0.1:
        lanes.register_activation("Own", nn.PReLU(init=slope))
        keys.add(lanes.sweep("max", "Own", width=2, samples=20, seeds=1, lr=0.1, epochs=1)["key"].item())
    assert len(keys) == 2


def test_registering_says_when_parameters_will_not_train(caplog):
    lanes.register_activation("Own", nn.ELU())
    assert not caplog.text
    lanes.register_activation("Own", nn.PReLU())
    assert "'Own' will not be trained" in caplog.text


def test_a_class_and_a_missing_second_derivative_are_explained():
    with pytest.raises(lanes.LanesError, match=r"as in ELU\(\)"):
        lanes.register_activation("Own", nn.ELU)

    lanes.register_activation("Own", functional.hardsigmoid)
    with pytest.raises(lanes.LanesError, match="second derivative"):
        lanes.lane_curvature(lanes.Settings("max", "Own", width=2).build_model(), "max")
