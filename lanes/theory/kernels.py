"""All that committees need of activations is k(ρ) = Cov[g(x), h(y)], for unit Gaussians of correlation ρ.

The means are left out because they cancel between student and teacher. Every kernel takes complex ρ too,
for complex-step derivatives.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from lanes.models.activations import LEAK, ActivationSpec
from lanes.theory.hermite import TERMS, expansion, values
from lanes.utils.watching import checkpoint

Curve = Callable[[np.ndarray], np.ndarray]
_NODES, _WEIGHTS = legendre.leggauss(8)


class Kernel:
    """A kernel holds k and its first two derivatives."""

    def __init__(self, *derivatives: Curve) -> None:
        self.derivatives = derivatives

    def __call__(self, rho: ArrayLike, order: int = 0) -> np.ndarray:
        checkpoint()  # every search of the theory comes through here
        return self.derivatives[order](np.asarray(rho) * 1.0)

    @functools.cached_property
    def variance(self) -> float:
        return float(self(1.0))

    @functools.cached_property
    def linear(self) -> float:
        """c₁², the part of the variance that a linear unit could give."""
        return float(self(0.0, 1))

    @functools.cached_property
    def degree(self) -> int:
        """This is 1 for a linear activation, 2 for a quadratic one and 3 for any other."""
        if self(1 - 1e-9, 2) == 0:
            return 1
        return 2 if self(1 - 1e-9, 2) == self(0.0, 2) else 3

    def secant(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Compute (k′(a) − k′(b)) / (a − b), as the mean of k″ where the difference would lose digits."""
        gap = a - b
        near = np.abs(gap) < 0.05
        result = np.empty_like(gap)
        if near.any():
            result[near] = self(b[near, None] + gap[near, None] * (1 + _NODES) / 2, 2) @ _WEIGHTS / 2
        if not near.all():
            slopes = self(np.stack([a[~near], b[~near]]), 1)
            result[~near] = (slopes[0] - slopes[1]) / gap[~near]
        return result


def _rectifier(leak: float) -> Kernel:
    linear, bent = (1 + leak) ** 2 / 4, (1 - leak) ** 2 / (2 * math.pi)
    return Kernel(
        lambda r: linear * r + bent * r * (np.arcsin(r) - r / (1 + np.sqrt(1 - r * r))),
        lambda r: linear + bent * np.arcsin(r),
        lambda r: bent / np.sqrt(1 - r * r),
    )


# The series is exact to rounding for smooth activations, but converges slowly at a kink.
CLOSED_FORMS = {"ReLU": _rectifier(0), "LeakyReLU": _rectifier(LEAK)}


@functools.lru_cache(maxsize=256)
def kernel_of(first: ActivationSpec, second: ActivationSpec) -> Kernel:
    if first == second and first.name in CLOSED_FORMS:
        return CLOSED_FORMS[first.name]
    return series_kernel(first, second)


def series_kernel(first: ActivationSpec, second: ActivationSpec) -> Kernel:
    """Build the kernel Σ aₙbₙρⁿ over the two Hermite series."""
    a, b = expansion(first).coefficients, expansion(second).coefficients
    terms = a[: len(b)] * b[: len(a)]
    powers, weights = _tail(first, second, terms)
    series = np.polynomial.Polynomial(terms)
    return Kernel(
        _series_function(terms, powers, weights),
        _series_function(series.deriv().coef, powers - 1, weights * powers),
        _series_function(series.deriv(2).coef, powers - 2, weights * powers * (powers - 1)),
    )


def _tail(first: ActivationSpec, second: ActivationSpec, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return powers and weights for the terms past the last, which kinks make decay as a power of n.

    They matter only for |ρ| > 0.995. Their even and odd sums are known exactly, from k(1) and k(−1).
    """
    powers, weights = [np.zeros(0)], [np.zeros(0)]
    if len(terms) > TERMS // 2:
        a, b = expansion(first), expansion(second)
        rule = a if len(a.nodes) >= len(b.nodes) else b
        g = (values(first, rule.nodes) - a.mean) * rule.weights
        same, mirrored = (g @ (values(second, sign * rule.nodes) - b.mean) for sign in (1, -1))
        edges = TERMS * 2 ** (np.arange(121) / 4)
        for parity, total in enumerate([(same + mirrored) / 2, (same - mirrored) / 2]):
            own = terms[parity::2]
            rest, last_octave = total - own.sum(), own[TERMS // 4 :].sum()
            if rest * last_octave > 0 and abs(rest) > 1e-13 * np.abs(terms).sum():
                beyond = rest * (TERMS / edges) ** math.log2(1 + last_octave / rest)
                powers.append(2 * np.round(np.sqrt(edges[1:] * edges[:-1]) / 2) + parity)
                weights.append(-np.diff(np.append(beyond[:-1], 0)))
    return np.concatenate(powers), np.concatenate(weights)


def _series_function(terms: np.ndarray, powers: np.ndarray, weights: np.ndarray) -> Curve:
    """Return a function that sums the tail and the terms, as a matrix product of ρⁱ and ρ^(side·j)."""
    side = math.isqrt(len(terms) - 1) + 1
    square = np.pad(terms, (0, side * side - len(terms))).reshape(side, side)

    def total(rho: np.ndarray) -> np.ndarray:
        flat = np.ravel(rho)
        low = np.vander(flat, side + 1, increasing=True)
        high = np.vander(low[:, -1], side, increasing=True)
        result = np.einsum("ij,ij->i", high @ square, low[:, :-1])
        if len(powers) and (edge := np.abs(flat) > 0.99).any():
            sign = np.sign(flat[edge, None].real)
            raised = np.exp(np.log(flat[edge, None] * sign) * powers) * sign ** (powers % 2)
            result[edge] += raised @ weights
        return result.reshape(np.shape(rho))

    return total
