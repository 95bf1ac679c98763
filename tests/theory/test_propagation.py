import math

import numpy as np
import pytest
import torch
from bokeh.embed import json_item
from torch import nn

import lanes

NARROW = {"width": 8, "depth": 6}  # for tests that do not look at the measurement


@pytest.mark.parametrize(("name", "leak"), [("ReLU", 0), ("LeakyReLU", 0.01), ("PReLU", 0.25)])
def test_rectifiers_follow_the_arc_cosine_kernel(name, leak):
    found = lanes.signal_propagation(name, weight_variance=1.5, bias_variance=0.1, **NARROW)
    gain, c = 1.5 * (1 + leak**2) / 2, found.input_correlation
    product = leak * c + (1 - leak) ** 2 * (np.sqrt(1 - c * c) + c * (np.pi - np.arccos(c))) / (2 * np.pi)
    assert found.critical_weight_variance == pytest.approx(2 / (1 + leak**2))
    np.testing.assert_allclose(found.variance_map, gain * found.input_variance + 0.1)
    np.testing.assert_allclose(found.correlation_map, (1.5 * product + 0.1) / (gain + 0.1), atol=1e-6)
    np.testing.assert_allclose(found.gradient, gain ** (6 - found.layer))


def test_erf_follows_the_arcsine_kernel():
    found = lanes.signal_propagation("Erf", weight_variance=3, bias_variance=0.2, **NARROW)
    q, c, gains = [1], [0.5], []
    for _ in range(5):
        gains.append(3 * 2 / math.pi / math.sqrt(1 + 2 * q[-1]))
        variance, product = (3 * 2 / math.pi * math.asin(r * q[-1] / (1 + q[-1])) + 0.2 for r in (1, c[-1]))
        q, c = [*q, variance], [*c, product / variance]
    np.testing.assert_allclose([found.variance, found.correlation], [q, c], rtol=1e-9)
    np.testing.assert_allclose(
        [found.gradient[0], found.gradient_gain], [np.prod(gains), gains[-1]], rtol=1e-9
    )


@pytest.mark.parametrize(
    ("activation", "bias", "critical"),
    [
        ("ReLU", 0, 2),
        ("Tanh", 0, 1),
        ("Erf", 0, math.pi / 2),
        ("Erf", 4 - 3 * math.asin(0.8), 1.5 * math.pi),  # the arcsine kernel's fixed point at q = 4
        ("Exp", 0, math.exp(-2)),
        ("Own = 3*abs(z)", 0, 1 / 9),
        ("Softplus", 0, math.nan),
    ],
)
def test_the_critical_weight_variance(activation, bias, critical):
    found = lanes.signal_propagation(activation, bias_variance=bias, **NARROW)
    assert found.critical_weight_variance.item() == pytest.approx(critical, rel=1e-7, nan_ok=True)


@pytest.mark.parametrize(("name", "bias"), [("ReLU", 0), ("Tanh", 0.05), ("GELU", 0), ("Snake", 0.05)])
def test_the_measured_layers_are_within_a_tenth(name, bias):
    found = lanes.signal_propagation(name, bias_variance=bias)
    for quantity in "variance", "correlation", "gradient":
        np.testing.assert_allclose(found[f"measured_{quantity}"], found[quantity], rtol=0.1)
    assert "do not follow" not in found.summary


def test_a_plain_torch_network_agrees_too():
    torch.manual_seed(0)
    z, variances = torch.randn(200, 1000), []
    for _ in range(6):
        variances.append(z.square().mean().item())
        z = nn.functional.linear(z.tanh(), torch.randn(1000, 1000) * 0.05, torch.randn(1000) * 0.3)
    found = lanes.signal_propagation("Tanh", weight_variance=2.5, bias_variance=0.09, **NARROW)
    np.testing.assert_allclose(variances, found.variance, rtol=0.05)


def test_at_an_unstable_point_the_measurement_follows_narrow_networks_and_not_the_theory():
    torch.manual_seed(0)
    found = [
        lanes.signal_propagation("GELU", bias_variance=0.05, width=48, depth=10, seed=n) for n in range(8)
    ]
    z = first = torch.randn(2000, 2, 48, requires_grad=True)  # each network has weights of its own
    for _ in range(9):
        weights = torch.randn(2000, 48, 48) * math.sqrt(found[0].weight_variance / 48)
        z = nn.functional.gelu(z) @ weights + torch.randn(2000, 1, 48) * math.sqrt(0.05)
    plain = torch.autograd.grad(z, first, torch.randn_like(z))[0].square().mean().item()
    assert np.mean([each.measured_gradient[0] for each in found]) == pytest.approx(plain, rel=0.08)
    assert plain > 1.15 * found[0].gradient[0]


def test_where_the_theory_fails_the_summary_says_so():
    assert "do not follow" in lanes.signal_propagation("Exp", width=64).summary
    exploding = lanes.signal_propagation("Own = z^3", weight_variance=4, width=8)
    assert "overflows" in exploding.summary and json_item(lanes.plot(exploding))


@pytest.mark.parametrize(
    ("options", "words"),
    [({"depth": 1}, "depth is 1"), ({"depth": 200, "width": 4000}, "memory"), ({"bias_variance": -1}, "-1")],
)
def test_bad_input(options, words):
    with pytest.raises(lanes.LanesError, match=words):
        lanes.signal_propagation("ReLU", **options)


def test_the_spectrum_of_a_polynomial_and_of_relu():
    # z + z² + z³ = 1 + 4·He₁ + He₂ + He₃, and Heₙ has the variance n!.
    found = lanes.hermite_spectrum("Own = z + z^2 + z^3", 4)
    np.testing.assert_allclose(found.share, np.array([16, 2, 6, 0, 0, 0, 0]) / 24, atol=1e-12)
    assert found.estimate == pytest.approx(1 / (2 * 2 + 6 * 6 / 4))
    relu = lanes.hermite_spectrum("ReLU", "inf")
    assert [relu.estimate, relu.alpha_c] == pytest.approx([2 * math.pi] * 2)
    assert json_item(lanes.plot(relu)) and np.isnan(lanes.hermite_spectrum("Identity").estimate)
