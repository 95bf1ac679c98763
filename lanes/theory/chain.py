"""A Markov chain has a teacher, a student and, if wanted, a set of examples."""

import math
from collections.abc import Iterator

import numpy as np

from lanes.theory.committee import Committee
from lanes.theory.hermite import expansion, values
from lanes.theory.metropolis import FIELD, RHO, averaged_moves, example_moves
from lanes.utils.watching import stoppable

_MOVES_A_CALL = 50_000
_WORK_AT_ONCE = 20_000_000  # examples times moves, or random numbers


class Chain:
    """A chain samples students from exp(−βE). With `beta` None, βE is its average over examples, αNKε_g."""

    def __init__(
        self,
        committee: Committee,
        alpha: float,
        N: int,
        beta: float | None,
        start: str,
        rng: np.random.Generator,
    ) -> None:
        self.K = K = int(committee.units)
        self.N, self.rng, self.with_examples = N, rng, beta is not None
        lanes = range(len(committee.sizes))
        self.lane_of = np.tile(np.repeat(lanes, np.array(committee.sizes, int)), 2)
        teacher = np.linalg.qr(rng.standard_normal((N, K)))[0]
        student = teacher if start == "teacher" else rng.standard_normal((N, K))
        self.weights = np.ascontiguousarray(np.hstack([student / np.linalg.norm(student, axis=0), teacher]))
        self.angles = np.full(K, 0.5)
        if beta is None:
            self.temperature = 1 / (alpha * N)
            self.tables = np.array([[committee.kernel(*sorted((a, b)))(RHO) for b in lanes] for a in lanes])
            return
        # β is trimmed so that a whole number of examples gives exactly this α.
        P = examples(alpha, N, K, beta)
        self.temperature = P / (alpha * N)
        tables = np.array([values(committee.function(lane), FIELD) for lane in lanes])
        tables -= np.array([[expansion(committee.function(lane)).mean] for lane in lanes])  # spares float32
        steps = np.diff(tables, append=tables[:, -1:])
        self.tables = np.stack([tables, steps], axis=-1).astype(np.float32).view(np.uint64)[..., 0].copy()
        self.inputs = np.empty((N, P), np.float32)
        for part in _stretches(N, P):
            rng.standard_normal(dtype=np.float32, out=self.inputs[part])
        fields = self.weights.T.astype(np.float32) @ self.inputs
        outputs = np.array(
            [
                np.interp(x, FIELD, tables[lane])
                for x, lane in stoppable(zip(fields, self.lane_of, strict=True))
            ]
        )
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
            self.angles = np.minimum(
                self.angles * np.exp(2 * (accepted - 0.4 * tried) / (tried + 10)), math.pi
            )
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


def examples(alpha: float, N: int, K: int, beta: float) -> int:
    return max(1, round(alpha * N * K / beta))
