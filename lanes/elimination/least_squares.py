"""Levenberg–Marquardt in float64, for a regression network and its flat weight vector.

Everything here is in the network's own units, as in `Data.scaled`. Batch norm keeps its running statistics.
SciPy's solvers would hold and factorise the whole Jacobian, where this one adds up the normal equations in
chunks, between which it can be stopped. Discovery's is compiled, and so cannot call a user's torch function.
"""

import numpy as np
import torch
from scipy.linalg import lapack

from lanes.models.network import Network
from lanes.training.engines.batched.forward import Forward, LayerWeights
from lanes.utils.watching import stoppable

_CHUNK = 500_000  # Jacobian entries held at once, few enough to stay in cache
_NO_MASKS = torch.empty(0)  # only runs with different networks need any
_PATIENCE, _LEAST_GAIN = 3, 1e-6

Samples = tuple[np.ndarray, np.ndarray]


def evaluate(network: Network, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the (samples,) output for (samples, inputs)."""
    forward = Forward([network])
    layers = forward.views(_precise(weights)[None])
    return forward(layers, _NO_MASKS, _precise(x).T[None], training=False).output.flatten().detach().numpy()


@torch.enable_grad()
def jacobian(network: Network, weights: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (samples,) output, and its (parameters, samples) derivatives.

    Each sample goes through the torch engine as a run of its own, so one backward pass keeps them apart.
    """
    forward, copies = Forward([network]), _precise(weights).expand(len(x), -1)
    layers, rows = forward.views(copies), copies.new_zeros(copies.shape)
    leaves = [part.requires_grad_() for part in _trained_parts(layers)]
    output = forward(layers, _NO_MASKS, _precise(x)[:, :, None], training=False).output.flatten()
    slopes = torch.autograd.grad(output.sum(), leaves, materialize_grads=True)
    for part, slope in zip(_trained_parts(forward.views(rows)), slopes, strict=True):
        part.copy_(slope)
    return output.detach().numpy(), rows.numpy()[:, : network.parameters].T


def _precise(values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float64, device="cpu")


def _trained_parts(layers: list[LayerWeights]) -> list[torch.Tensor]:
    parts = (part for layer in layers for part in (*layer.matrices, *layer.biases, layer.scale, layer.shift))
    return [*parts, layers[0].shapes]


@np.errstate(all="ignore")  # a step that overflows is simply refused
def fit_least_squares(
    network: Network, weights: np.ndarray, train: Samples, validation: Samples, steps: int
) -> np.ndarray:
    """Lower the squared error on `train`, and return the weights that did best on `validation`.

    Those may be the ones given. It stops after `steps`, or once three in a row have gained next to nothing.
    """
    best = weights = np.array(weights, np.float64)
    x, y = (np.asarray(part, np.float64) for part in train)

    def loss_at(vector: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
        loss = float(np.mean((evaluate(network, vector, x) - y) ** 2))
        return loss if np.isfinite(loss) else np.inf

    loss, lowest, damping, idle = loss_at(weights, x, y), loss_at(weights, *validation), 1e-3, 0
    for _ in range(steps):
        if not 0 < loss < np.inf or idle == _PATIENCE:
            break
        curvature, gradient = _normal_equations(network, weights, x, y)
        # Marquardt's scaling, with a floor so that a nearly dead unit cannot take a huge step.
        diagonal = curvature.diagonal() + 1e-2 * np.median(curvature.diagonal()) + 1e-30
        growth = 2.0
        while damping < 1e12:
            _, change, failed = lapack.dposv(curvature + np.diag(damping * diagonal), gradient)
            moved = weights.copy()
            moved[: network.parameters] += change
            new_loss = np.inf if failed else loss_at(moved, x, y)
            if new_loss < loss:
                break
            damping, growth = damping * growth, growth * 2
        else:
            break
        ratio = (loss - new_loss) * len(y) / (change @ (gradient + damping * diagonal * change))
        damping = max(damping * max(0.1, 1 - (2 * ratio - 1) ** 3), 1e-15)  # after Nielsen (1999)
        idle = idle + 1 if loss - new_loss < _LEAST_GAIN * loss else 0
        weights, loss = moved, new_loss
        if (held_out := loss_at(weights, *validation)) <= lowest:
            best, lowest = weights, held_out
    return best


def _normal_equations(
    network: Network, weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    curvature, gradient = np.zeros((network.parameters,) * 2), np.zeros(network.parameters)
    size = max(512, _CHUNK // network.parameters)
    for start in stoppable(range(0, len(y), size)):
        output, rows = jacobian(network, weights, x[start : start + size])
        curvature += rows @ rows.T
        gradient += rows @ (y[start : start + size] - output)
    return curvature, gradient
