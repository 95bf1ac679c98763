"""This module samples a finite student by moves that turn one unit's weights in the plane of two inputs.

Kernels and activations reach the compiled moves as tables, so that one compilation serves every activation,
a user's too. Weights are unit vectors here, and the inputs have unit variance.
"""

import functools
import math
from collections.abc import Iterator

import numpy as np
from numba import njit

from lanes.theory.committee import Committee
from lanes.theory.hermite import expansion, values
from lanes.utils.compiled import compiled
from lanes.utils.watching import stoppable

_MOVES_A_CALL = 50_000
_WORK_AT_ONCE = 20_000_000  # examples times moves, or random numbers
RHO = np.linspace(-1, 1, 16_385)
# Zero lies between two points, which steps past a singular point such as that of log|z|.
FIELD = np.linspace(-8, 8, 4096)
_HALF = (len(RHO) - 1) / 2
_FIELD_SCALE = np.float32(1 / (FIELD[1] - FIELD[0]))
_FIELD_END = np.float32(len(FIELD) - 1)
_FIELD_CENTRE = _FIELD_END / 2


class Chain:
    """A chain samples students from exp(−βE). With `beta` None, βE is its average over examples, αNKε_g."""

    def __init__(
        self, committee: Committee, alpha: float, N: int, beta: float | None, start: str, seed: list[int]
    ) -> None:
        K, rng = int(committee.units), np.random.default_rng(seed)
        self.K, self.N, self.rng, self.with_examples = K, N, rng, beta is not None
        lanes = range(len(committee.sizes))
        self.lane_of = np.tile(np.repeat(lanes, np.array(committee.sizes, int)), 2)
        teacher = np.linalg.qr(rng.standard_normal((N, K)))[0]
        student = teacher if start == "teacher" else rng.standard_normal((N, K))
        self.weights = np.ascontiguousarray(np.hstack([student / np.linalg.norm(student, axis=0), teacher]))
        self.angles = np.full(K, 0.5)
        if beta is None:
            self.temperature = 1 / (alpha * N)
            self.tables = np.array([[committee.kernel(a, b)(RHO) for b in lanes] for a in lanes])
            return
        # β is trimmed so that a whole number of examples gives exactly this α.
        P = example_count(alpha, N, K, beta)
        self.temperature = P / (alpha * N)
        tables = np.array([values(committee.function(lane), FIELD) for lane in lanes])
        tables -= np.array([[expansion(committee.function(lane)).mean] for lane in lanes])  # spares float32
        steps = np.diff(tables, append=tables[:, -1:])
        self.tables = np.stack([tables, steps], axis=-1).astype(np.float32).view(np.uint64)[..., 0].copy()
        self.inputs = np.empty((N, P), np.float32)
        for part in _stretches(N, P):
            rng.standard_normal(dtype=np.float32, out=self.inputs[part])
        fields = self.weights.T.astype(np.float32) @ self.inputs
        pairs = stoppable(zip(fields, tables[self.lane_of], strict=True))
        outputs = np.array([np.interp(field, FIELD, table) for field, table in pairs])
        self.fields, self.outputs = fields[:K], outputs[:K].astype(np.float32)
        self.residuals = (outputs[:K].sum(axis=0) - outputs[K:].sum(axis=0)).astype(np.float32)

    def overlaps(self) -> np.ndarray:
        """Return Q beside R, with the shape (K, 2K)."""
        return self.weights[:, : self.K].T @ self.weights

    def advance(self, moves: int, *, tune: bool) -> float:
        """Try that many moves, and give the share accepted. During burn-in, `tune` steers it to 0.4."""
        tried, accepted = np.zeros((2, self.K))
        for picks, turns in stoppable(self._proposals(moves)):
            tried += np.bincount(picks[:, 0], minlength=self.K)
            if self.with_examples:
                state = (self.inputs, self.fields, self.outputs, self.residuals)
                for part in _stretches(len(picks), len(self.residuals)):
                    some = picks[part], turns[part]
                    example_moves(self.weights, *state, self.lane_of, self.tables, *some, accepted)
            else:
                averaged_moves(
                    self.weights, self.overlaps(), self.lane_of, self.tables, picks, turns, accepted
                )
        if tune:
            growth = np.exp(2 * (accepted - 0.4 * tried) / (tried + 10))
            self.angles = np.minimum(self.angles * growth, math.pi)
        return float(accepted.sum() / moves)

    def _proposals(self, moves: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng = self.rng
        for done in range(0, moves, _MOVES_A_CALL):
            count = min(_MOVES_A_CALL, moves - done)
            unit, i, j = (rng.integers(limit, size=count) for limit in (self.K, self.N, self.N - 1))
            # From the tangent of half the angle, which saves a sine and a cosine.
            t = rng.uniform(-0.5, 0.5, count) * self.angles[unit]
            turns = [(1 - t * t) / (1 + t * t), 2 * t / (1 + t * t), rng.exponential(self.temperature, count)]
            yield np.stack([unit, i, j + (j >= i)], axis=1), np.stack(turns, axis=1)


def _stretches(count: int, work: int) -> Iterator[slice]:
    size = max(1, _WORK_AT_ONCE // work)
    return stoppable(slice(first, first + size) for first in range(0, count, size))


def example_count(alpha: float, N: int, K: int, beta: float) -> int:
    return max(1, round(alpha * N * K / beta))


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
