"""The kernel's own elementary functions against torch's, in float64."""

import numba
import numpy as np
import pytest
import torch

from lanes.models.activations import BUILT_IN, ActivationSpec
from lanes.training.engines.fused.activations import activate, machine_code
from lanes.training.engines.fused.bridge import pointer

ULP = 2.0**-23
FUSED = [entry for entry in BUILT_IN if isinstance(entry, ActivationSpec)]


@numba.njit
def _apply(address, values, slopes):
    unused = pointer(slopes)
    activate(address, pointer(values), pointer(slopes), len(values) // 16, unused, unused)


def fused(entry, z):
    values, slopes = np.array(z, np.float32), np.empty(len(z), np.float32)
    _apply(machine_code(entry).address, values, slopes)
    return values, slopes


every_activation = pytest.mark.parametrize("entry", FUSED, ids=lambda entry: entry.name)


@every_activation
@pytest.mark.parametrize("reach", [1e-20, 1e-4, 1, 6, 40, 1e4, 1e5, 1e9, 1e30])
def test_values_and_slopes_are_right_to_float32(entry, reach):
    z = np.random.default_rng(0).uniform(-reach, reach, 16_000).astype(np.float32)
    z[0] = 0
    exact = torch.tensor(z, dtype=torch.float64, requires_grad=True)
    truth = entry.function(exact)
    (slope,) = torch.autograd.grad(truth.sum(), exact)
    values, slopes = fused(entry, z)
    np.testing.assert_allclose(values, truth.detach(), rtol=3 * ULP, atol=3 * ULP * min(reach, 1))
    np.testing.assert_allclose(slopes, slope, rtol=3 * ULP, atol=3 * ULP * (4 if entry.name == "SiLU" else 1))


@every_activation
def test_nan_is_passed_on(entry):
    assert np.isnan(fused(entry, [np.nan] * 16)[0]).all()
