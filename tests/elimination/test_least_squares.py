import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lanes import LaneNet, Network
from lanes.elimination.least_squares import evaluate, fit_least_squares, jacobian
from lanes.models.activations import BUILT_IN
from lanes.models.weights import initial_weights

NAMES = st.sampled_from([entry.name for entry in BUILT_IN])
WAVE = Network.parse("[Sine:1]", inputs=1)
X = np.linspace(-2, 2, 50)[:, None]
Y = 3 * np.sin(1.5 * X[:, 0] + 0.25) - 1


@given(NAMES, NAMES, NAMES, st.booleans(), st.integers(0, 99))
def test_jacobian_matches_autograd(a, b, c, batch_norm, seed):
    network = Network.parse(f"[{a}:2 > {a}:3 | {b}:1+{c}:2 > {b}:1] [{c}:2]", 3, 1, batch_norm)
    random = np.random.default_rng(seed)
    model = LaneNet(network, seed=0).double().eval()
    weights = initial_weights(network, seed).astype(float)
    weights += random.uniform(0, 0.2, len(weights))
    model.load_vector(weights)
    x = random.normal(size=(4, 3))
    output, rows = jacobian(network, weights, x)
    for sample, value in enumerate(model(torch.tensor(x))[:, 0]):
        slopes = torch.autograd.grad(value, list(model.parameters()), retain_graph=True)
        assert output[sample] == pytest.approx(value.item(), rel=1e-9)
        expected = torch.cat([slope.flatten() for slope in slopes]).numpy()
        np.testing.assert_allclose(rows[:, sample], expected, rtol=1e-7, atol=1e-12)


def test_reaches_the_true_weights_and_leaves_the_start_alone():
    start = np.array([1.2, 0, 1, 0])
    np.testing.assert_allclose(fit_least_squares(WAVE, start, (X, Y), (X, Y), 100), [1.5, 0.25, 3, -1], 1e-10)
    assert start.tolist() == [1.2, 0, 1, 0]


def test_validation_picks_the_step():
    start = np.array([1.2, 0, 1, 0])
    assert fit_least_squares(WAVE, start, (X, Y), (X, evaluate(WAVE, start, X)), 9).tolist() == start.tolist()


def test_weights_that_are_not_finite_come_back():
    assert np.isnan(fit_least_squares(WAVE, np.full(4, np.nan), (X, Y), (X, Y), 9)).all()
