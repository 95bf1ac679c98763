"""This module finds the transition of a committee with one activation."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from lanes.theory.curve import Curve, trace
from lanes.theory.kernels import Kernel
from lanes.theory.symmetric import decoupled, relax

# Below this relative width, two free energies differ by little more than their rounding error.
_NARROW = 1e-7


@dataclass(frozen=True)
class Critical:
    """A specialised minimum appears at α_a and is the lowest from α_b, where R − S jumps by `jump`.

    The unspecialised minimum ends at α_c.
    """

    order: str = "none"
    alpha_a: float = math.nan
    alpha_b: float = math.nan
    alpha_c: float = math.nan
    jump: float = math.nan


@functools.lru_cache(maxsize=256)
def critical(kernel: Kernel, K: float) -> Critical:
    if K == 1 or kernel.degree == 1:
        return Critical()
    curve = trace(kernel, K)
    critical_temperature = float(curve.temperature(curve.origin)[0])
    alpha_c = 1 / critical_temperature if critical_temperature > 0 else math.inf
    onsets = [1 / float(curve.temperature(fold)[0]) for fold in curve.folds]
    crossover = functools.partial(_crossover, curve, alpha_c)
    alpha_b, jump = min(map(crossover, curve.folds, onsets), default=(math.inf, 0.0))
    if alpha_b < alpha_c:
        return Critical("first", min(onsets), alpha_b, alpha_c, jump)
    return Critical("first" if has_cubic_term(kernel, K) else "second", alpha_c, alpha_c, alpha_c, 0.0)


def has_cubic_term(kernel: Kernel, K: float) -> bool:
    """Tell whether f has the term in (K − 2) k‴(R) Δ³, which makes any transition first order."""
    return K > 2 and kernel.degree > 2 and not decoupled(kernel, K)


def _crossover(curve: Curve, alpha_c: float, fold: float, onset: float) -> tuple[float, float]:
    """Find the α and Δ at which the minimum born at `fold` gets as low as the unspecialised state."""
    if onset >= alpha_c:
        return math.inf, 0.0
    delta = float(curve.at(fold).delta[0])
    if onset > alpha_c * (1 - _NARROW) and delta < 0.01:  # here f is a quartic in Δ, whose answer is known
        return onset + (alpha_c - onset) / 9, delta * 4 / 3

    def excess(position: np.ndarray | float) -> np.ndarray:
        state = curve.at(position)
        alpha = 1 / state.temperature()
        return state.free_energy(alpha) - relax(curve.kernel, curve.K, alpha, 0).free_energy(alpha)

    positions = np.array([fold, *range(math.ceil(fold) - 1, 0, -1)])
    lower = np.flatnonzero(excess(positions) < 0)
    if not len(lower):  # the rest of the curve, up to Δ = 1, is a single step
        positions = np.geomspace(1, 1e-8, 17)
        lower = np.flatnonzero(excess(positions) < 0)
    bracket = positions[lower[0] - 1 : lower[0] + 1]
    state = curve.at(brentq(lambda p: excess(p)[0], *bracket, xtol=1e-12) if lower[0] else fold)
    return 1 / float(state.temperature()[0]), float(state.delta[0])
