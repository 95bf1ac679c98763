"""Levenberg–Marquardt in float64, for a regression network and its flat weight vector.

Everything here is in the network's own units, as in `Data.scaled`. Batch norm keeps its running statistics.
SciPy's solvers would hold and factorise the whole Jacobian, where this one adds up the normal equations in
chunks, between which it can be stopped. Discovery's is compiled, and so cannot call a user's torch function.
"""

import numpy as np
import torch
from scipy.linalg import blas, lapack

from lanes.models.network import Network
from lanes.models.weights import shape_area, slots, trained_size
from lanes.training.engines.batched.forward import NORM_EPSILON, Forward
from lanes.utils.watching import stoppable

_CHUNK = 500_000  # Jacobian entries held at once, few enough to stay in cache
_NO_MASKS = torch.empty(0)  # only runs with different networks need any
_PATIENCE, _LEAST_GAIN = 3, 1e-6

Samples = tuple[np.ndarray, np.ndarray]


@torch.no_grad()
def evaluate(network: Network, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the (samples,) output for (samples, inputs)."""
    forward = Forward([network])
    layers = forward.views(_precise(weights)[None])
    return forward(layers, _NO_MASKS, _precise(x).T[None], training=False).output.flatten().numpy()


@torch.enable_grad()
def jacobian(network: Network, weights: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (samples,) output, and its (parameters, samples) derivatives.

    Autograd would sum a weight's slopes over the samples. So it only gives the slopes by each unit's input,
    which it keeps apart, and by a copy of the shapes for each sample.
    """
    forward, places = Forward([network]), slots(network)
    layers = forward.views(_precise(weights)[None])
    shapes = layers[0].shapes.repeat(1, 1, len(x)).requires_grad_()
    record = forward([each._replace(shapes=shapes) for each in layers], _NO_MASKS, _precise(x).T[None], False)
    wanted = [shapes, *record.products, *(normalised for _, normalised in record.norms)]
    slopes = map(_array, torch.autograd.grad(record.output.sum(), wanted, materialize_grads=True))
    rows, sources = np.empty((trained_size(network), len(x))), map(_array, record.sources)
    rows[shape_area(network)] = next(slopes)
    for place in places:
        for matrix, bias in zip(place.weights, place.biases, strict=True):
            rows[bias] = slope = next(slopes)
            np.multiply(slope[:, None], next(sources), out=rows[matrix].reshape(len(slope), -1, len(x)))
    for place, (z, _), slope in zip(places, record.norms, slopes, strict=False):
        spread = np.sqrt(weights[place.variance, None] + NORM_EPSILON)
        rows[place.scale], rows[place.shift] = slope * (_array(z) - weights[place.mean, None]) / spread, slope
    return _array(record.output)[0], rows[: network.parameters]


def _precise(values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float64, device="cpu")


def _array(of_one_run: torch.Tensor) -> np.ndarray:
    return of_one_run.detach().numpy()[0]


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
            damped = curvature + np.diag(damping * diagonal).T  # both in LAPACK's own order
            _, change, failed = lapack.dposv(damped, gradient, overwrite_a=True)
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
    """Return JᵀJ, of which only the upper triangle is filled in, and Jᵀ times the residuals."""
    curvature, gradient = np.zeros((network.parameters,) * 2, order="F"), np.zeros(network.parameters)
    size = max(512, _CHUNK // network.parameters)
    for start in stoppable(range(0, len(y), size)):
        output, rows = jacobian(network, weights, x[start : start + size])
        curvature = blas.dsyrk(1, rows.T, beta=1, c=curvature, trans=True, overwrite_c=True)
        gradient += rows @ (y[start : start + size] - output)
    return curvature, gradient
