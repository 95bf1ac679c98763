"""Hermite coefficients come from a quadrature that closes in on an activation's kinks and jumps."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.polynomial import legendre

from lanes.models.activations import ActivationSpec
from lanes.utils.errors import LanesError
from lanes.utils.watching import checkpoint, stoppable

TERMS = 4096
_REACH = 36.0  # the root of the Gaussian density is 1e-141 here, and still a normal float
_PANEL = 0.25  # holds 2.5 waves of the last Hermite function, which 16 nodes integrate to rounding error
_NODES, _WEIGHTS = legendre.leggauss(16)
# The outer probes catch a kink that hides between a panel's edge and its first node.
_PROBES = np.array([-1 + 1e-9, -0.5, 0.0123, 0.5, 1 - 1e-9])
_INTERPOLATE = legendre.legvander(_PROBES, 15) @ np.linalg.inv(legendre.legvander(_NODES, 15))
_MOST_PANELS = 1500
_MOST_HALVINGS = 80


class NoTheory(LanesError):
    """The activation lies outside the theory. The message says why."""


@dataclass(frozen=True)
class Expansion:
    """This holds g(z) = mean + Σ cₙ Heₙ(z) / √n!. `coefficients[0]` is 0, and final zeros are left off."""

    mean: float
    coefficients: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray  # with the Gaussian density


def values(activation: ActivationSpec, z: np.ndarray) -> np.ndarray:
    checkpoint()
    with torch.no_grad():
        result = activation.function(torch.tensor(z.reshape(-1, 1), dtype=torch.float64))
    return result.detach().numpy().reshape(z.shape)


@functools.lru_cache(maxsize=64)
def expansion(activation: ActivationSpec) -> Expansion:
    def weighted(z: np.ndarray) -> np.ndarray:
        g = values(activation, z)
        if np.isnan(g).any():
            where = z[np.isnan(g)]
            raise NoTheory(
                f"{activation.name} is not a number at z = {where[np.abs(where).argmin()]:.3g}, so it has no "
                "average over Gaussian inputs. The theory needs a function defined for every real z."
            )
        return g * root_density(z)

    rounding = torch.finfo(activation.precision).eps
    with np.errstate(over="ignore", invalid="ignore"):
        rule = _quadrature(weighted, rounding)
    if rule is None:
        raise NoTheory(
            f"The second moment of {activation.name} over Gaussian inputs diverges, or cannot be integrated, "
            "so it has no generalisation error. The theory needs a function whose square has a finite mean."
        )
    z, dz = rule
    root, g = root_density(z), values(activation, z)
    weights = dz * root**2
    mean = float(weights @ g)
    noise = 400 * rounding * math.sqrt(weights @ g**2)
    coefficients = _project((g - mean) * root * dz, z, math.sqrt(weights @ (g - mean) ** 2), noise)
    return Expansion(mean, coefficients, z, weights)


def root_density(z: np.ndarray) -> np.ndarray:
    return np.exp(-z * z / 4) / (2 * math.pi) ** 0.25


def hermite_functions(z: np.ndarray) -> Iterator[np.ndarray]:
    """Yield Heₙ(z)/√n! times the root of the density, which stays bounded where the polynomials overflow."""
    before, current = np.zeros_like(z), root_density(z)
    for n in itertools.count(1):
        yield current
        before, current = current, (z * current - math.sqrt(n - 1) * before) / math.sqrt(n)


def _quadrature(
    weighted: Callable[[np.ndarray], np.ndarray], rounding: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return nodes and weights on panels where `weighted` is a polynomial.

    The result is None if its square has no integral.
    """
    centres = np.arange(-_REACH + _PANEL / 2, _REACH, _PANEL)
    half = _PANEL / 2
    heights = np.abs(weighted(centres[:, None] + half * _NODES)).max(axis=1)
    scale = heights.max()
    if not scale < 1e100 or max(heights[0], heights[-1]) > 1e-9 * scale:
        return None
    centres = centres[np.abs(centres) <= max(10, np.abs(centres[heights >= 1e-18 * scale]).max())]
    nodes, weights, total = [], [], 0.0
    for halvings in range(_MOST_HALVINGS + 1):
        z = centres[:, None] + half * _NODES
        h = weighted(z)
        misfit = np.abs(h @ _INTERPOLATE.T - weighted(centres[:, None] + half * _PROBES)).max(axis=1)
        size = np.maximum(np.abs(h).max(axis=1), scale)
        error = half * misfit * size
        rough = ~(error <= 5 * rounding * scale**2)
        if halvings == _MOST_HALVINGS or rough.sum() > _MOST_PANELS or half < 1e-13 * np.abs(centres).max():
            # Halving must stop. What is still unresolved has to be negligible.
            if not error[rough].sum() <= 1e-6 * total:
                return None
            rough[:] = False
        nodes.append(z[~rough].ravel())
        weights.append(np.tile(half * _WEIGHTS, (~rough).sum()))
        total += weights[-1] @ h[~rough].ravel() ** 2
        if not rough.any():
            break
        half /= 2
        centres = np.concatenate([centres[rough] - half, centres[rough] + half])
    return np.concatenate(nodes), np.concatenate(weights)


def _project(weighted: np.ndarray, z: np.ndarray, spread: float, noise: float) -> np.ndarray:
    """Take products with the Hermite functions, until the series is complete."""
    coefficients = np.zeros(TERMS)
    for n, current in stoppable(enumerate(itertools.islice(hermite_functions(z), 1, TERMS), 1)):
        coefficients[n] = weighted @ current
        # A gap in the series is not its end: the terms so far must also account for the whole variance.
        in_gap = n % 128 == 0 and np.abs(coefficients[n - 64 : n]).max() <= noise
        if in_gap and spread - math.hypot(*coefficients) <= noise:
            break
    # Whether a coefficient is exactly 0 decides the kind of transition, so rounding error must not count.
    coefficients[np.abs(coefficients) <= noise] = 0
    if abs(coefficients[1]) < 1e-7 * np.linalg.norm(coefficients):
        coefficients[1] = 0
    return coefficients[: max(2, np.flatnonzero(coefficients).max(initial=0) + 1)]
