"""This module traces all stationary states with R ≠ S as one curve.

Dividing the stationarity conditions by Δ = R − S and eliminating α leaves two equations in (Δ, S, C). Their
solutions run from perfect learning at Δ = 1, through the point where the unspecialised state turns unstable
at Δ = 0, to the anti-specialised states. The temperature 1/α is smooth along the way, so folds in α
need no special care.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.optimize.elementwise import find_root

from lanes.theory.hermite import NoTheory
from lanes.theory.kernels import Kernel
from lanes.theory.symmetric import Symmetric, decoupled

_EDGE = 1 - 1e-13
_LONGEST_STEP = 0.03
_ALONG_DELTA = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True, eq=False)
class Curve:
    """`nodes` (n, 3) holds (Δ, S, C) from the specialised end on, and Δ = 0 at number `origin`.

    A position on the curve is a node's number, with a fraction for the way to the next.
    """

    kernel: Kernel
    K: float
    nodes: np.ndarray
    origin: int

    def at(self, position: ArrayLike) -> Symmetric:
        position = np.atleast_1d(position)
        index = np.minimum(position.astype(int), len(self.nodes) - 2)
        chord = self.nodes[index + 1] - self.nodes[index]
        x = self.nodes[index] + (position - index)[:, None] * chord
        if not decoupled(self.kernel, self.K):
            x, _, _ = _correct(self.kernel, self.K, x, chord)
        return _state(self.kernel, self.K, x)

    def temperature(self, position: ArrayLike) -> np.ndarray:
        return self.at(position).temperature()

    @functools.cached_property
    def folds(self) -> list[float]:
        """The positions where α has a local minimum with Δ > 0, so that a specialised minimum is born."""
        temperatures = self.temperature(np.arange(self.origin + 1))
        temperatures = np.append(temperatures, -np.inf)  # a weak transition's fold lies before the first node
        rises, found = np.diff(temperatures), []
        for peak in 1 + np.flatnonzero((rises[:-1] >= 0) & (rises[1:] < 0)):
            best = minimize_scalar(
                lambda shift, peak=peak: -self.temperature(peak + shift)[0],
                bounds=(-1, int(peak < self.origin)),
                options={"xatol": 1e-7},
            )
            if peak < self.origin or -best.fun > temperatures[peak] * (1 + 1e-13):
                found.append(float(peak + best.x))
        return found

    @functools.cached_property
    def marks(self) -> tuple[np.ndarray, np.ndarray]:
        """Positions between which the temperature is monotonic, and the temperatures there."""
        positions = np.union1d(np.arange(len(self.nodes)), self.folds)
        return positions, self.temperature(positions)

    def crossings(self, alpha: np.ndarray) -> tuple[np.ndarray, Symmetric, np.ndarray]:
        """Find every state at these α.

        Return the index of its α, the state, and whether α rises with |Δ| there.
        """
        positions, temperatures = self.marks
        # At a bifurcation itself, to rounding, Δ is still 0.
        above = temperatures > (1 + 1e-14) / alpha[:, None]
        which, cell = np.nonzero(above[:, 1:] != above[:, :-1])
        low, high = positions[cell], positions[cell + 1]
        found = find_root(
            lambda position, a: self.temperature(position) * a - 1,
            (low, high),
            args=(alpha[which],),
            tolerances={"fatol": 1e-14, "xatol": 1e-14},
        )
        nearer = np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), low, high)
        outwards = above[which, cell + 1] == (low < self.origin)
        return which, self.at(np.where(found.success, found.x, nearer)), outwards


@functools.lru_cache(maxsize=256)
def trace(kernel: Kernel, K: float) -> Curve:
    if decoupled(kernel, K):
        half = np.concatenate([[_EDGE], np.cos(np.linspace(0, np.pi / 2, 101)[1:-1])])
        return Curve(kernel, K, np.outer([*half, 0, *-half[::-1]], _ALONG_DELTA), len(half))
    nodes, origin = [_EDGE * _ALONG_DELTA], None
    tangent, step = -_ALONG_DELTA, 1e-3
    while step > 1e-11 and len(nodes) < 2000:
        guess, normal = nodes[-1] + step * tangent, tangent
        if landing := origin is None and guess[0] < 0.2 * step * -tangent[0]:
            guess, normal = nodes[-1] - nodes[-1][0] / tangent[0] * tangent, _ALONG_DELTA
            guess[0] = 0
        (x,), (jacobian,), converged = _correct(kernel, K, guess[None], normal[None], most_steps=7)
        ahead = np.cross(jacobian[0], jacobian[1])
        if converged:
            ahead *= np.sign(ahead @ tangent) / np.linalg.norm(ahead)
        # A sharp turn could mean a jump to another curve. The first tangent is only a guess.
        sharp = ahead @ tangent < 0.99 or abs(x - guess).max() > 0.1 * step
        if not converged or (sharp and len(nodes) > 1):
            step /= 3
            continue
        if landing:
            origin, x[0] = len(nodes), 0
        nodes.append(x)
        tangent, step = ahead, min(1.7 * step, _LONGEST_STEP)
        if _state(kernel, K, x[None]).temperature()[0] <= 0:
            break
    if origin is None:
        raise NoTheory(
            "The specialised states of this activation could not be followed back to the unspecialised one, "
            "so no transition can be given. A simulation still works."
        )
    return Curve(kernel, K, np.array(nodes), origin)


def _state(kernel: Kernel, K: float, x: np.ndarray) -> Symmetric:
    return Symmetric(kernel, K, x[..., 0] + x[..., 1], x[..., 1], x[..., 2])


def _correct(
    kernel: Kernel, K: float, x: np.ndarray, normal: np.ndarray, most_steps: int = 20
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Move each row of `x` to the curve by Newton's method, at right angles to `normal`.

    Return the points, their Jacobians, and whether all converged.
    """
    x, jacobian, rows = x.copy(), np.zeros((len(x), 3, 3)), np.arange(len(x))
    for _ in range(most_steps):
        s = _state(kernel, K, x[rows, None] + 1e-40j * np.eye(3))
        if not np.abs([s.R.real, s.S.real, s.C.real]).max(initial=0) < 1:
            break
        secant, (S1, C1) = kernel.secant(s.R, s.S), kernel(np.stack([s.S, s.C]), 1)
        conditions = s.u * C1 + s.S * secant - S1, s.A * C1 + secant * (s.C - s.S * (s.u + s.delta))
        equations = np.stack(conditions, 1) / kernel.variance
        jacobian[rows, :2], jacobian[rows, 2] = equations.imag * 1e40, normal[rows]
        residual = np.zeros((len(rows), 3, 1))
        residual[:, :2, 0] = equations[..., 0].real
        try:
            step = np.linalg.solve(jacobian[rows], residual)[..., 0]
        except np.linalg.LinAlgError:
            break
        x[rows] -= step
        rows = rows[~(np.abs(step).max(axis=1) < 1e-10)]
        if not len(rows):
            break
    return x, jacobian, not len(rows)
