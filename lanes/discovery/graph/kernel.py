"""Least squares for the sparse networks of the search, compiled because it runs thousands of times.

This is Levenberg–Marquardt with variable projection: the output weights are solved for exactly at every
step, so a new unit needs no guess at its amplitude. Steps are taken about the centre of the data, so neither
the scale nor the offset of an input matters. Arrays are laid out as in `graph.Graph`.

Elimination's solver cannot serve: it takes a dense torch model, whose overhead would swamp these fits.
"""

import inspect
import math
from functools import partial
from typing import Any

import numba
import numpy as np

from lanes.discovery.graph import operators
from lanes.discovery.graph.operators import INPUT, OPERATORS, POWER, TINY
from lanes.utils.compiled import compiled

Array = np.ndarray

# Sums may be reordered, which lets them vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_cached: Any = partial(compiled, depends_on=inspect.getsource(operators), **_OPTIONS)
_inner = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


@_inner
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for s in range(len(a)):
        total += a[s] * b[s]
    return total


@_inner
def _add(a: Array, factor: float, b: Array) -> None:
    for s in range(len(a)):
        a[s] += factor * b[s]


@_inner
def _multiply(product: Array, a: Array, b: Array) -> None:
    for s in range(len(a)):
        product[s] = a[s] * b[s]


def _activation(first: int, last: int) -> Any:
    """Build the function that replaces weighted sums `z` by a unit's values, and fills in its slopes.

    It serves the operators from `first` to `last`. Numba cannot index a table of functions, so it bisects.
    """
    if first < last:
        middle = (first + last) // 2
        lower, upper = _activation(first, middle), _activation(middle + 1, last)
        return _inner(lambda kind, z, out: lower(kind, z, out) if kind <= middle else upper(kind, z, out))
    operator, (low, high) = OPERATORS[first], OPERATORS[first].domain
    value = operator.value if isinstance(operator.value, np.ufunc) else _inner(operator.value)
    slope, bounded = _inner(operator.slope), math.isfinite(low) or math.isfinite(high)

    def activate(kind: int, z: Array, slopes: Array) -> None:
        for s in range(len(z)):
            inside = min(max(z[s], low), high) if bounded else z[s]
            result = value(inside)
            if bounded and not low < z[s] < high:  # a line leads on from the edge, so that a fit finds back
                z[s], slopes[s] = result + 5 * (z[s] - inside), 5.0
            else:
                z[s], slopes[s] = result, slope(inside, result)

    return _inner(activate)


_activate = _activation(INPUT + 1, len(OPERATORS) - 1)


@_inner
def _forward(kinds: Array, weights: Array, free: Array, values: Array, slopes: Array, logs: Array) -> None:
    """Fill in every hidden unit. `logs` gets log|value| of the nodes that a real exponent applies to.

    An input's row is filled only once. Until then it begins with NaN.
    """
    samples = values.shape[1]
    for i in range(len(kinds) - 1):
        kind, z, slope = kinds[i], values[i], slopes[i]
        if kind == INPUT:
            continue
        z[:] = weights[i, 0]
        for j in range(1, i):
            weight = weights[i, j]
            if kind != POWER:
                if weight != 0:
                    _add(z, weight, values[j])
            elif free[i, j] or weight != math.floor(weight):
                if kinds[j] != INPUT or math.isnan(logs[j, 0]):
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


@_inner
def _backward(
    kinds: Array, weights: Array, values: Array, slopes: Array, row_weights: Array, deltas: Array
) -> None:
    """The output's derivative by each unit's weighted sum, and by each input, times `row_weights`."""
    last, samples = len(kinds) - 1, values.shape[1]
    deltas[:] = 0.0
    _add(deltas[last], 1.0, row_weights)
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


@_inner
def _orthogonalise(vector: Array, basis: Array, overlaps: Array) -> float:
    """Move the vector's parts along an orthonormal basis into `overlaps`, and give the square of the rest."""
    for _ in range(2):  # once is not enough for vectors that are nearly parallel
        for k in range(len(basis)):
            overlap = _dot(basis[k], vector)
            overlaps[k] += overlap
            _add(vector, -overlap, basis[k])
    return _dot(vector, vector)


@_inner
def _solve_output(
    row: Array, free: Array, values: Array, y: Array, row_weights: Array, basis: Array, residual: Array
) -> float:
    """Set the free output weights by Gram–Schmidt, leaving their orthonormal `basis`. Gives the loss."""
    columns, triangle = np.empty(len(basis), np.int64), np.zeros((len(basis) + 1, len(basis)))
    count, samples = 0, len(y)
    _multiply(residual, y, row_weights)
    for j in range(len(row) - 1):
        if free[j]:
            vector, columns[count] = basis[count], j
            _multiply(vector, values[j], row_weights)
            before = _dot(vector, vector)
            after = _orthogonalise(vector, basis[:count], triangle[count])
            # An infinite length gives a term that adds nothing new the weight 0.
            triangle[count, count] = length = math.inf if after <= 1e-26 * before else math.sqrt(after)
            for s in range(samples):
                vector[s] /= length
            count += 1
        elif row[j] != 0:
            for s in range(samples):
                residual[s] -= row[j] * values[j, s] * row_weights[s]
    left = _orthogonalise(residual, basis, triangle[count])
    for k in range(count - 1, -1, -1):
        row[columns[k]] = triangle[count, k] / triangle[k, k]
        _add(triangle[count, :k], -row[columns[k]], triangle[k])
    return left / samples


@_inner
def _solve_damped(equations: Array, scales: Array, damping: float) -> Array:
    """Solve [curvature | gradient] by Gauss–Jordan elimination. That leaves the curvature diagonal.

    The curvature is positive definite, so it needs no pivoting. A singular one gives NaN, which is refused.
    """
    rows = equations.copy()
    for a in range(len(rows)):
        rows[a, a] += damping * scales[a]
        for b in range(len(rows)):
            if b != a:
                _add(rows[b], -rows[b, a] / rows[a, a], rows[a])
    return rows


@_cached
def fit(
    kinds: Array,
    weights: Array,
    free: Array,
    moving: Array,
    y: Array,
    row_weights: Array,
    work: Array,
    steps: int,
    tolerance: float,
) -> tuple[Array, float, int]:
    """Give better weights, their loss and the steps taken. With `steps` below 0, all weights stay.

    `moving` lists the (unit, source) of the hidden weights to fit. `work` is (2, nodes, samples): values
    and deltas. The caller fills in the inputs' values. The output's row of the values receives the residual,
    multiplied by `row_weights`.
    """
    last, samples, size = len(kinds) - 1, len(y), len(moving)
    values, deltas, logs, slopes = work[0], work[1], np.empty((last, samples)), np.empty((last, samples))
    logs[:, 0] = math.nan
    solved = free[last] if steps >= 0 else np.zeros(last + 1, np.bool_)
    terms = solved.sum()
    basis, residual = np.empty((terms, samples)), values[last]
    columns, equations = np.empty((size, samples)), np.zeros((size, size + 1))
    scales, centres = np.zeros(size), np.zeros(size)

    _forward(kinds, weights, free, values, slopes, logs)
    loss = _solve_output(weights[last], solved, values, y, row_weights, basis, residual)
    damping, idle, taken, current = 1e-3, 0, 0, True
    for _ in range(steps if size else 0):
        if not 0 < loss < math.inf or idle == 2 or damping > 1e5:
            break
        taken += 1
        if current:
            _backward(kinds, weights, values, slopes, row_weights, deltas)
            for a in range(size):
                i, j = moving[a, 0], moving[a, 1]
                column, delta = columns[a], deltas[i]
                _multiply(column, delta, logs[j] if kinds[i] == POWER else values[j])
                centres[a] = _dot(column, delta) / (_dot(delta, delta) + TINY) if j and free[i, 0] else 0.0
                _add(column, -centres[a], delta)
                whole = _dot(column, column)
                for k in range(terms):
                    _add(column, -_dot(basis[k], column), basis[k])
                for b in range(a + 1):
                    equations[a, b] = equations[b, a] = _dot(column, columns[b])
                equations[a, size] = _dot(column, residual)
                scales[a] = equations[a, a] + 1e-6 * whole + 1e-200
        trial, solution = weights.copy(), _solve_damped(equations, scales, damping)
        for a in range(size):
            step = solution[a, size] / solution[a, a]
            trial[moving[a, 0], moving[a, 1]] += step
            trial[moving[a, 0], 0] -= step * centres[a]
        _forward(kinds, trial, free, values, slopes, logs)
        trial_loss = _solve_output(trial[last], solved, values, y, row_weights, basis, residual)
        current = trial_loss < loss
        if current:
            idle = idle + 1 if loss - trial_loss < tolerance * loss else 0
            weights, loss, damping = trial, trial_loss, max(damping / 8, 1e-14)
        else:
            damping = max(damping * 8, 1e-6)
    if not current:
        _forward(kinds, weights, free, values, slopes, logs)
        loss = _solve_output(weights[last], solved, values, y, row_weights, basis, residual)
    _backward(kinds, weights, values, slopes, row_weights, deltas)
    return weights, loss, taken
