"""Levenberg–Marquardt in float64, for a regression network and its flat weight vector.

Everything here is in the network's own units, as in `Data.scaled`. Batch norm keeps its running statistics.
Discovery has a solver of its own, for thousands of tiny sparse fits. This one takes a few steps on one dense
network, whose activations may be any torch function and so cannot be compiled.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import lapack

from lanes.errors import LanesError
from lanes.models.module import span
from lanes.models.network import Network, Segment
from lanes.models.weights import slots, unit_shapes, vector_size
from lanes.watching import stoppable

MAX_FREE = 5_000

_CHUNK = 500_000  # Jacobian entries held at once, few enough to stay in cache
_NORM_EPSILON = 1e-5  # torch.nn.BatchNorm1d's
_PATIENCE = 3

Samples = tuple[np.ndarray, np.ndarray]


class Fit(NamedTuple):
    """The losses are mean squared errors. `validation_loss` is NaN if no such samples were given."""

    weights: np.ndarray
    loss: float
    validation_loss: float
    steps: int


class _Pass(NamedTuple):
    """What the backward pass needs of one layer, each (units, samples)."""

    source: np.ndarray
    normalised: np.ndarray
    slope: np.ndarray
    shape_slopes: list[np.ndarray]  # (parameters, units, samples) for each segment


def evaluate(network: Network, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The (samples,) output for (samples, inputs)."""
    return _forward(network, np.asarray(weights, np.float64), x, None)


def jacobian(network: Network, weights: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (samples,) output, and its (parameters, samples) derivatives."""
    weights, passes = np.asarray(weights, np.float64), list[_Pass]()
    output = _forward(network, weights, x, passes)
    rows = np.empty((network.parameters, len(x)))
    delta = np.ones((1, len(x)))
    for layer, place, kept in reversed(list(zip(network.layers, slots(network), passes, strict=True))):
        for segment, shapes, slopes in zip(layer.segments, place.shapes, kept.shape_slopes, strict=True):
            rows[shapes] = (slopes * delta[span(segment.units)]).reshape(-1, len(x))
        delta = delta * kept.slope
        if network.batch_norm and layer.segments:
            rows[place.scale], rows[place.shift] = delta * kept.normalised, delta
            delta = delta * (weights[place.scale] / np.sqrt(weights[place.variance] + _NORM_EPSILON))[:, None]
        before = np.zeros_like(kept.source)
        for block, weight, bias in zip(layer.blocks, place.weights, place.biases, strict=True):
            part, source = delta[span(block.target)], kept.source[span(block.source)]
            np.multiply(part[:, None], source, out=rows[weight].reshape(len(part), len(source), len(x)))
            rows[bias] = part
            before[span(block.source)] = weights[weight].reshape(len(part), -1).T @ part
        delta = before
    return output, rows


def _forward(network: Network, weights: np.ndarray, x: np.ndarray, passes: list[_Pass] | None) -> np.ndarray:
    values = np.ascontiguousarray(np.transpose(x), np.float64)
    for layer, place, segments in zip(
        network.layers, slots(network), unit_shapes(network, weights), strict=True
    ):
        z = np.empty((layer.width, len(x)))
        for block, weight, bias in zip(layer.blocks, place.weights, place.biases, strict=True):
            matrix = weights[weight].reshape(len(block.target), -1)
            z[span(block.target)] = matrix @ values[span(block.source)] + weights[bias, None]
        normalised = z
        if network.batch_norm and layer.segments:
            spread = np.sqrt(weights[place.variance, None] + _NORM_EPSILON)
            normalised = (z - weights[place.mean, None]) / spread
            z = normalised * weights[place.scale, None] + weights[place.shift, None]
        activated, slope, shape_slopes = _activate(segments, z, passes is not None)
        if passes is not None:
            passes.append(_Pass(values, normalised, slope, shape_slopes))
        values = activated
    return values[0]


def _activate(
    segments: list[tuple[Segment, np.ndarray]], z: np.ndarray, with_slope: bool
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Values, slopes, and slopes by the shapes. Autograd gives them for users' activations too."""
    if not segments:
        return z, np.ones(1), []
    # Each sample has a copy of the shapes, and so a slope of its own.
    copies = [shapes[:, :, None].repeat(z.shape[1], 2) for _, shapes in segments]
    leaves = [torch.from_numpy(each).requires_grad_(with_slope) for each in (z, *copies)]
    with torch.set_grad_enabled(with_slope):
        parts = zip(segments, leaves[0].split([len(s.units) for s, _ in segments]), leaves[1:], strict=True)
        value = torch.cat([segment.applied.function(part, *own) for (segment, _), part, own in parts])
        if not with_slope:
            return value.numpy(), np.ones(1), []
        slope, *others = torch.autograd.grad(value.sum(), leaves, materialize_grads=True)
    return value.detach().numpy(), slope.detach().numpy(), [each.detach().numpy() for each in others]


def fit_least_squares(
    network: Network,
    weights: np.ndarray,
    train: Samples,
    *,
    validation: Samples | None = None,
    free: np.ndarray | None = None,
    steps: int = 100,
    tolerance: float = 1e-6,
) -> Fit:
    """Lower the squared error on `train` from `weights`, which stay as they are.

    `free` is a Boolean mask of the `network.parameters` that may move. With `validation`, the result is the
    step that did best there, the start included. It stops after `steps`, or once three steps in a row each
    gain less than the share `tolerance`.
    """
    weights = np.array(weights, np.float64)
    moving = _moving(network, weights, free)
    x, y = (np.asarray(part, np.float64) for part in train)

    def loss_at(vector: np.ndarray, samples: Samples | None) -> float:
        if samples is None:
            return np.nan
        loss = float(np.mean((evaluate(network, vector, samples[0]) - samples[1]) ** 2))
        return loss if np.isfinite(loss) else np.inf

    with np.errstate(all="ignore"):  # a step that overflows is simply refused
        loss, damping, idle = loss_at(weights, (x, y)), 1e-3, 0
        best = Fit(weights, loss, loss_at(weights, validation), 0)
        for step in range(1, steps + 1):
            if not (0 < loss < np.inf and len(moving)) or idle == _PATIENCE:
                break
            curvature, gradient = _normal_equations(network, weights, x, y, moving)
            # Marquardt's scaling, with a floor so that a nearly dead unit cannot take a huge step.
            diagonal = curvature.diagonal() + 1e-2 * np.median(curvature.diagonal()) + 1e-30
            growth = 2.0
            while damping < 1e12:
                _, change, failed = lapack.dposv(curvature + np.diag(damping * diagonal), gradient)
                trial = weights.copy()
                trial[moving] += change
                trial_loss = np.inf if failed else loss_at(trial, (x, y))
                if trial_loss < loss:
                    break
                damping, growth = damping * growth, growth * 2
            else:
                break
            ratio = (loss - trial_loss) * len(y) / (change @ (gradient + damping * diagonal * change))
            damping = max(damping * max(0.1, 1 - (2 * ratio - 1) ** 3), 1e-15)  # after Nielsen (1999)
            idle = idle + 1 if loss - trial_loss < tolerance * loss else 0
            weights, loss = trial, trial_loss
            held_back = loss_at(weights, validation)
            if validation is None or held_back <= best.validation_loss:
                best = Fit(weights, loss, held_back, step)
    return best


def _moving(network: Network, weights: np.ndarray, free: np.ndarray | None) -> np.ndarray:
    if network.outputs != 1:
        raise LanesError(f"This network has {network.outputs} outputs. Least squares fits a single one.")
    if weights.shape != (vector_size(network),):
        raise LanesError(f"The weights have shape {weights.shape}. Give ({vector_size(network)},).")
    if free is not None and np.shape(free) != (network.parameters,):
        raise LanesError(f"The mask has shape {np.shape(free)}. Give ({network.parameters},).")
    moving = np.arange(network.parameters) if free is None else np.flatnonzero(free)
    if len(moving) > MAX_FREE:
        raise LanesError(f"{len(moving):,} parameters are free; the limit is {MAX_FREE:,}. Mask some.")
    return moving


def _normal_equations(
    network: Network, weights: np.ndarray, x: np.ndarray, y: np.ndarray, moving: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    curvature, gradient = np.zeros((len(moving), len(moving))), np.zeros(len(moving))
    size = max(512, _CHUNK // network.parameters)
    for start in stoppable(range(0, len(y), size)):
        output, rows = jacobian(network, weights, x[start : start + size])
        if len(moving) < len(rows):
            rows = rows[moving]
        curvature += rows @ rows.T
        gradient += rows @ (y[start : start + size] - output)
    return curvature, gradient
