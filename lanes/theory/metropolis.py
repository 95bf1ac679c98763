"""A Metropolis move of a finite student turns one unit's weights in the plane of two inputs.

Kernels and activations arrive as tables, so that one compilation serves every activation, a user's too.
Weights are unit vectors here, and the inputs have unit variance.
"""

import functools

import numpy as np
from numba import njit

from lanes.utils.compiled import compiled

RHO = np.linspace(-1, 1, 16_385)
# Zero lies between two points, which steps past a singular point such as that of log|z|.
FIELD = np.linspace(-8, 8, 4096)
_HALF = (len(RHO) - 1) / 2
_FIELD_SCALE = np.float32(1 / (FIELD[1] - FIELD[0]))
_FIELD_END = np.float32(len(FIELD) - 1)
_FIELD_CENTRE = _FIELD_END / 2


@njit(inline="always")
def _read(table: np.ndarray, rho: float) -> float:
    position = min(max((rho + 1) * _HALF, 0.0), 2 * _HALF - 1e-6)
    cell = int(position)
    return table[cell] + (position - cell) * (table[cell + 1] - table[cell])


@njit(inline="always")
def _turn(weights: np.ndarray, unit: int, i: int, j: int, turn: np.ndarray) -> tuple[float, float]:
    """Return the changes in the two weights."""
    cos, sin, first, second = turn[0] - 1, turn[1], weights[i, unit], weights[j, unit]
    return cos * first - sin * second, sin * first + cos * second


@compiled
def averaged_moves(
    weights: np.ndarray,
    overlaps: np.ndarray,
    lane_of: np.ndarray,
    kernels: np.ndarray,
    picks: np.ndarray,
    turns: np.ndarray,
    accepted: np.ndarray,
) -> None:
    """Make moves with the energy K·ε_g.

    `weights` (N, 2K) holds the students, then the teachers, and `overlaps` (K, 2K) is Q beside R. A move's
    `picks` are its unit and two inputs, and its `turns` a cosine, a sine and the rise in energy allowed.
    """
    K = len(overlaps)
    trial = np.empty(2 * K)
    for move in range(len(picks)):
        unit, i, j = picks[move, 0], picks[move, 1], picks[move, 2]
        di, dj = _turn(weights, unit, i, j, turns[move])
        rise = 0.0
        for other in range(2 * K):
            trial[other] = overlaps[unit, other] + di * weights[i, other] + dj * weights[j, other]
            if other != unit:
                table = kernels[lane_of[unit], lane_of[other]]
                change = _read(table, trial[other]) - _read(table, overlaps[unit, other])
                rise += change if other < K else -change
        if rise < turns[move, 2]:
            accepted[unit] += 1
            weights[i, unit] += di
            weights[j, unit] += dj
            for other in range(2 * K):
                overlaps[unit, other] = trial[other]
            for other in range(K):
                overlaps[other, unit] = trial[other]


@functools.partial(compiled, fastmath=True)
def example_moves(
    weights: np.ndarray,
    inputs: np.ndarray,
    fields: np.ndarray,
    outputs: np.ndarray,
    residuals: np.ndarray,
    lane_of: np.ndarray,
    activations: np.ndarray,
    picks: np.ndarray,
    turns: np.ndarray,
    accepted: np.ndarray,
) -> None:
    """Make moves with the energy ½ Σ residual² over real examples, in float32.

    `inputs` is (N, P). `fields` and `outputs` are each student unit's (K, P), before and after its
    activation, and `residuals` is the sum of the students' outputs less the teachers'. An entry of
    `activations` is 64 bits: a value and the step to the next.
    """
    P = len(residuals)
    cells, trial, entries = np.empty(P, np.uint32), np.empty(P, np.float32), np.empty(P, np.uint64)
    pairs = entries.view(np.float32)
    for move in range(len(picks)):
        unit, i, j = picks[move, 0], picks[move, 1], picks[move, 2]
        di, dj = _turn(weights, unit, i, j, turns[move])
        table, field, output = activations[lane_of[unit]], fields[unit], outputs[unit]
        first, second, a, b = inputs[i], inputs[j], np.float32(di), np.float32(dj)
        # Three loops, because the look-up would stop the arithmetic around it from vectorising.
        for p in range(P):
            position = (field[p] + a * first[p] + b * second[p]) * _FIELD_SCALE + _FIELD_CENTRE
            position = min(max(position, np.float32(0)), _FIELD_END)
            cells[p], trial[p] = np.int32(position), position - np.floor(position)
        for p in range(P):
            entries[p] = table[cells[p]]
        rise = np.float32(0)
        for p in range(P):
            trial[p] = change = pairs[2 * p] + trial[p] * pairs[2 * p + 1] - output[p]
            rise += change * (residuals[p] + np.float32(0.5) * change)
        if rise < turns[move, 2]:
            accepted[unit] += 1
            weights[i, unit] += di
            weights[j, unit] += dj
            for p in range(P):
                field[p] += a * first[p] + b * second[p]
            for p in range(P):
                output[p] += trial[p]
                residuals[p] += trial[p]
