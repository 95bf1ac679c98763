import math

import numpy as np
import pytest
import torch

import lanes
from lanes.models.activations import BUILT_IN, ActivationSpec, activation
from lanes.theory.committee import Committee
from lanes.theory.kernels import CLOSED_FORMS, kernel_of, series_kernel

SINGLE = [entry.name for entry in BUILT_IN if isinstance(entry, ActivationSpec)]


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_series_and_closed_form_agree(name):
    series, closed = series_kernel(activation(name), activation(name)), CLOSED_FORMS[name]
    for order in range(3):
        rho = np.linspace(-0.99, 0.99, 23)
        np.testing.assert_allclose(series(rho, order), closed(rho, order), atol=1e-12)
    np.testing.assert_allclose(series([-1, 0.9999, 1]), closed([-1, 0.9999, 1]), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "closed"),
    [
        ("Identity", lambda r: r),
        ("Erf", lambda r: 2 / math.pi * np.arcsin(r / 2)),
        ("Sine", lambda r: np.sinh(r) / math.e),
        ("Exp", lambda r: math.e * np.expm1(r)),
        ("GELU", lambda r: r / 4 + (r * np.arcsin(r / 2) + 1 / np.sqrt(4 - r * r) - 0.5) / (2 * math.pi)),
    ],
)
def test_the_series_of_a_smooth_activation_is_its_closed_form(name, closed):
    rho = np.linspace(-1, 1, 23)
    np.testing.assert_allclose(kernel_of(activation(name), activation(name))(rho), closed(rho), atol=1e-12)


@pytest.mark.parametrize("place", [0.7001, 0.2501, -1 / 3])
def test_a_kink_anywhere(own, place):
    kernel = Committee.parse(own(lambda z: torch.relu(z - place)), 1).kernels[0]
    above, density = math.erfc(place / math.sqrt(2)) / 2, math.exp(-(place**2) / 2) / math.sqrt(2 * math.pi)
    assert [kernel(0, 1), kernel(0, 2)] == pytest.approx([above**2, density**2], rel=1e-11)


def test_a_jump_and_a_gap_in_the_series(own):
    rho = np.array([-0.9, 0.3, 0.98, 1])
    np.testing.assert_allclose(
        Committee.parse(own(torch.sign), 1).kernels[0](rho), np.arcsin(rho) * 2 / np.pi
    )
    assert Committee.parse(own(lambda z: z + torch.sin(30 * z)), 1).kernels[0].variance == pytest.approx(1.5)


@pytest.mark.parametrize("name", [*SINGLE, "ReLU-Erf", "Tanh-LeakyReLU-Softplus", "Sine-Log1p-GELU-Sigmoid"])
def test_error_against_monte_carlo(name):
    K, N, samples, rng = 4, 8, 50_000, np.random.default_rng(0)
    teacher = np.eye(K, N)
    student = teacher + 0.3 * rng.standard_normal((K, N))
    student /= np.linalg.norm(student, axis=1, keepdims=True)
    x, committee = rng.standard_normal((N, samples)), Committee.parse(name, K)

    def output(weights):
        lanes = zip(committee.activations, committee.slices, strict=True)
        return sum(
            g.function(torch.tensor(weights[units] @ x)).sum(0) for g, units in lanes
        ).numpy() / math.sqrt(K)

    errors = (output(student) - output(teacher)) ** 2 / 2
    exact = lanes.committee_state(name, K, R=student @ teacher.T, Q=student @ student.T).eps_g.item()
    assert abs(errors.mean() - exact) < 4 * errors.std() / math.sqrt(samples)
