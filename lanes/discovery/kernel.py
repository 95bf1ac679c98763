"""Least squares for the sparse networks of the search, compiled because it runs thousands of times.

This is Levenberg–Marquardt with variable projection: the output weights are solved for exactly at every
step, so a new unit needs no guess at its amplitude. Steps are taken about the centre of the data, so neither
the scale nor the offset of an input matters. Arrays are laid out as in `graph.Graph`.

Elimination's solver cannot serve: it takes a dense torch model, whose overhead would swamp these fits.
"""

import math
from functools import partial

import numpy as np

from lanes.compiled import compiled

INPUT, LINEAR, SINE, RELU, ABS, TANH, EXP, LOG, POWER = range(9)
ATAN, ASIN, SIGMOID, GAUSS, COSH, SINH, STEP = range(9, 16)
TINY = 1e-300

Array = np.ndarray

# Sums may be reordered, which lets them vectorise, but NaN and infinity keep their meaning.
_compiled = partial(compiled, error_model="numpy", fastmath={"reassoc", "contract"})


@_compiled
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for s in range(len(a)):
        total += a[s] * b[s]
    return total


@_compiled
def _add(a: Array, factor: float, b: Array) -> None:
    for s in range(len(a)):
        a[s] += factor * b[s]


@_compiled
def _activate(kind: int, z: Array, slope: Array) -> None:
    """Replace the weighted sums `z` by the unit's values, and fill in its slopes."""
    for s in range(len(z)):
        v = z[s]
        if kind in (EXP, POWER):
            z[s] = slope[s] = math.exp(v)
        elif kind == LINEAR:
            slope[s] = 1.0
        elif kind == SINE:
            z[s], slope[s] = math.sin(v), math.cos(v)
        elif kind == RELU:
            z[s], slope[s] = (0.0, 0.0) if v <= 0 else (v, 1.0)
        elif kind == ABS:
            z[s], slope[s] = abs(v), math.copysign(1.0, v)
        elif kind == TANH:
            z[s] = math.tanh(v)
            slope[s] = 1 - z[s] * z[s]
        elif kind == LOG:
            z[s], slope[s] = math.log(abs(v)), 1 / v
        elif kind == ATAN:
            z[s], slope[s] = math.atan(v), 1 / (1 + v * v)
        elif kind == ASIN:  # continued as a line, so that a fit can find its way back to where it is defined
            inside = min(max(v, -1.0), 1.0)
            z[s], slope[s] = (
                math.asin(inside) + 5 * (v - inside),
                1 / math.sqrt(1 - v * v) if v * v < 1 else 5,
            )
        elif kind == SIGMOID:
            z[s] = 1 / (1 + math.exp(-v))
            slope[s] = z[s] * (1 - z[s])
        elif kind == GAUSS:
            z[s] = math.exp(-v * v / 2)
            slope[s] = -v * z[s]
        elif kind == COSH:
            z[s], slope[s] = math.cosh(v), math.sinh(v)
        elif kind == SINH:
            z[s], slope[s] = math.sinh(v), math.cosh(v)
        else:
            z[s], slope[s] = 1.0 if v > 0 else 0.0 if v < 0 else 0.5, 0.0


@_compiled
def _forward(kinds: Array, weights: Array, free: Array, values: Array, slopes: Array, logs: Array) -> None:
    """Fill in every hidden unit. `logs` gets log|value| of the units that a real exponent applies to."""
    samples = values.shape[1]
    for i in range(len(kinds) - 1):
        kind, z, slope = kinds[i], values[i], slopes[i]
        if kind == INPUT:
            continue
        for s in range(samples):
            z[s] = weights[i, 0]
        for j in range(1, i):
            weight = weights[i, j]
            if kind != POWER:
                if weight != 0:
                    _add(z, weight, values[j])
            elif free[i, j] or weight != math.floor(weight):
                if kinds[j] != INPUT:
                    for s in range(samples):
                        logs[j, s] = math.log(abs(values[j, s]) + TINY)
                _add(z, weight, logs[j])
        _activate(kind, z, slope)
        if kind == POWER:
            for j in range(1, i):
                weight = weights[i, j]
                if not free[i, j] and weight == math.floor(weight):
                    for _ in range(int(abs(weight))):
                        for s in range(samples):
                            z[s] = slope[s] = z[s] * values[j, s] if weight > 0 else z[s] / values[j, s]


@_compiled
def _backward(
    kinds: Array, weights: Array, values: Array, slopes: Array, trust: Array, deltas: Array
) -> None:
    """The output's derivative by each unit's weighted sum, and by each input, times `trust`."""
    last, samples = len(kinds) - 1, values.shape[1]
    for i in range(last + 1):
        for s in range(samples):
            deltas[i, s] = trust[s] if i == last else 0.0
    for i in range(last, 0, -1):
        if kinds[i] == INPUT:
            break
        if i < last:
            for s in range(samples):
                deltas[i, s] *= slopes[i, s]
        for j in range(1, i):
            if weights[i, j] != 0 and kinds[i] != POWER:
                _add(deltas[j], weights[i, j], deltas[i])
            elif weights[i, j] != 0:
                for s in range(samples):
                    if values[j, s] != 0:
                        deltas[j, s] += weights[i, j] * deltas[i, s] / values[j, s]


@_compiled
def _solve_output(
    row: Array, free: Array, values: Array, y: Array, trust: Array, basis: Array, residual: Array
) -> float:
    """Set the free output weights by Gram–Schmidt, leaving their orthonormal `basis`. Gives the loss."""
    columns, triangle = np.empty(len(basis), np.int64), np.zeros((len(basis), len(basis) + 1))
    count, samples = 0, len(y)
    for s in range(samples):
        residual[s] = y[s]
    for j in range(len(row) - 1):
        if not free[j] and row[j] != 0:
            _add(residual, -row[j], values[j])
    for s in range(samples):
        residual[s] *= trust[s]
    for j in range(len(row) - 1):
        if not free[j]:
            continue
        vector = basis[count]
        for s in range(samples):
            vector[s] = values[j, s] * trust[s]
        before = _dot(vector, vector)
        for _ in range(2):  # once is not enough for columns that are nearly parallel
            for k in range(count):
                overlap = _dot(basis[k], vector)
                triangle[k, count] += overlap
                _add(vector, -overlap, basis[k])
        after = _dot(vector, vector)
        triangle[count, count] = math.sqrt(after)
        factor = 0.0 if after <= 1e-26 * before else 1 / math.sqrt(after)
        for s in range(samples):
            vector[s] *= factor
        columns[count] = j
        count += 1
    for _ in range(2):
        for k in range(count):
            overlap = _dot(basis[k], residual)
            triangle[k, count] += overlap
            _add(residual, -overlap, basis[k])
    for k in range(count - 1, -1, -1):
        total = triangle[k, count]
        for m in range(k + 1, count):
            total -= triangle[k, m] * row[columns[m]]
        row[columns[k]] = total / triangle[k, k] if total != 0 and _dot(basis[k], basis[k]) > 0 else 0.0
    return _dot(residual, residual) / samples


@_compiled
def _solve_damped(curvature: Array, gradient: Array, scales: Array, damping: float, step: Array) -> None:
    """By Cholesky's method. A matrix that is not positive definite gives NaN, and the step is refused."""
    size = len(step)
    lower = np.zeros((size, size))
    for a in range(size):
        for b in range(a + 1):
            total = curvature[a, b] - _dot(lower[a], lower[b])
            lower[a, b] = math.sqrt(total + damping * scales[a]) if a == b else total / lower[b, b]
        step[a] = gradient[a]
        for b in range(a):
            step[a] -= lower[a, b] * step[b]
        step[a] /= lower[a, a]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            step[a] -= lower[b, a] * step[b]
        step[a] /= lower[a, a]


@_compiled
def fit(
    kinds: Array,
    weights: Array,
    free: Array,
    moving: Array,
    y: Array,
    trust: Array,
    work: Array,
    steps: int,
    tolerance: float,
) -> float:
    """Improve `weights` in place and give the loss. With `steps` below 0, change nothing.

    `moving` lists the (unit, source) of the hidden weights to fit. `work` is (4, nodes, samples): values,
    logs, deltas and slopes. The caller fills in the inputs' values and logs. The output's row of the values
    receives the residual, which is multiplied by each row's `trust` before it is squared.
    """
    values, logs, deltas, slopes = work[0], work[1], work[2], work[3]
    last, samples, size = len(kinds) - 1, len(y), len(moving)
    solved, terms = np.zeros(last + 1, np.bool_), 0
    for j in range(last):
        solved[j] = free[last, j] and steps >= 0
        terms += solved[j]
    basis, residual = np.empty((terms, samples)), values[last]
    columns, curvature = np.empty((size, samples)), np.zeros((size, size))
    gradient, scales, centres, step = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    trial, current = weights.copy(), True

    _forward(kinds, weights, free, values, slopes, logs)
    loss = _solve_output(weights[last], solved, values, y, trust, basis, residual)
    damping, idle = 1e-3, 0
    for _ in range(steps if size else 0):
        if not 0 < loss < math.inf or idle == 2 or damping > 1e5:
            break
        if current:
            _backward(kinds, weights, values, slopes, trust, deltas)
            for a in range(size):
                i, j = moving[a, 0], moving[a, 1]
                column, delta = columns[a], deltas[i]
                source = logs[j] if kinds[i] == POWER else values[j]
                for s in range(samples):
                    column[s] = delta[s] * source[s]
                centres[a] = _dot(column, delta) / (_dot(delta, delta) + TINY) if j and free[i, 0] else 0.0
                _add(column, -centres[a], delta)
                whole = _dot(column, column)
                for k in range(terms):
                    _add(column, -_dot(basis[k], column), basis[k])
                for b in range(a + 1):
                    curvature[a, b] = _dot(column, columns[b])
                gradient[a], scales[a] = _dot(column, residual), curvature[a, a] + 1e-6 * whole + 1e-200
        _solve_damped(curvature, gradient, scales, damping, step)
        for i in range(last + 1):
            for j in range(i):
                trial[i, j] = weights[i, j]
        for a in range(size):
            trial[moving[a, 0], moving[a, 1]] += step[a]
            trial[moving[a, 0], 0] -= step[a] * centres[a]
        _forward(kinds, trial, free, values, slopes, logs)
        trial_loss = _solve_output(trial[last], solved, values, y, trust, basis, residual)
        current = trial_loss < loss
        if current:
            idle = idle + 1 if loss - trial_loss < tolerance * loss else 0
            loss, damping = trial_loss, max(damping / 8, 1e-14)
            for i in range(last + 1):
                for j in range(i):
                    weights[i, j] = trial[i, j]
        else:
            damping = max(damping * 8, 1e-6)
    if not current:
        _forward(kinds, weights, free, values, slopes, logs)
        loss = _solve_output(weights[last], solved, values, y, trust, basis, residual)
    _backward(kinds, weights, values, slopes, trust, deltas)
    return loss
