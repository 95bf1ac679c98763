"""Fewer inputs: some only scale the target, and some enter only through a sum, a product or a ratio.

Any close fit shows that in its slopes, however unlike the law it is written. If the target depends on a·b
alone, then a·∂/∂a = b·∂/∂b on every row. If a only scales it, then a·∂/∂a is a multiple of the target.
"""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lanes.discovery.graph import Fit, Graph, Samples, Unit, evaluate
from lanes.discovery.graph.operators import LINEAR, POWER, TINY

_MOST_INPUTS = 12
_ROWS = 300

Sum = tuple[tuple[int, float], ...]
"""Inputs, each with its sign."""


class Reduction(NamedTuple):
    """The target is `factor` times some function of the `arguments`."""

    factor: Unit
    arguments: tuple[Unit, ...]

    def applied(self, samples: Samples) -> Samples | None:
        """The samples of that function, or None where they would not be finite."""
        x, x_error = np.stack([_values(argument, samples) for argument in self.arguments], 1)
        factor, error = _values(self.factor, samples)
        sizes = np.abs(np.vstack([x, factor, 1 / factor]))
        return samples.divided(factor, error, x, x_error) if sizes.max() < 1e60 else None

    def undone(self, part: Graph, inputs: int) -> Graph:
        """A graph of the original `inputs`, from one of that function."""
        graph = part.reading(list(self.arguments), inputs)
        return graph.wrapped(lambda inner: Unit.product(self.factor, inner)) if self.factor.sources else graph


def reduction(fit: Fit, tolerance: float) -> Reduction | None:
    """By the relations that the fit's slopes keep, to within this share of their size."""
    used = np.flatnonzero(fit.graph.used[1 : fit.graph.inputs + 1]).tolist()
    if not 1 < len(used) <= _MOST_INPUTS:
        return None
    samples = fit.samples.take(slice(_ROWS))
    slopes: dict[Sum, np.ndarray] = {((j + 1, 1.0),): fit.slopes[j, :_ROWS] for j in used}
    while pair := _added(slopes, tolerance):
        a, b, sign = pair
        slopes[a + tuple((j, sign * weight) for j, weight in b)] = (slopes.pop(a) + sign * slopes.pop(b)) / 2

    values = {total: np.sum([sign * samples.x[j - 1] for j, sign in total], 0) for total in slopes}
    # The target stands beside the inputs, under the empty sum. No few rows may outweigh the rest.
    rates = {total: slope * values[total] for total, slope in slopes.items()}
    rates[()] = fit.prediction[:_ROWS] * samples.row_weights
    sizes = np.linalg.norm(list(rates.values()), axis=0)
    rates = {total: rate / (sizes + np.median(sizes) + TINY) for total, rate in rates.items()}
    products = {total: Counter({total: 1.0} if total else {}) for total in rates}
    for count in range(3):
        for total in [total for total in reversed(rates) if total]:
            exponents = _scaling(total, rates, count, tolerance) if len(rates) > 2 else None
            if exponents and (values[total].min() > 0 or not any(p % 1 for p in exponents.values())):
                gone = products.pop(total)
                del rates[total]
                for other, p in exponents.items():
                    products[other].update({base: p * q for base, q in gone.items()})
    factor, *arguments = (_unit(products[total]) for total in sorted(products))
    return Reduction(factor, tuple(arguments)) if len(arguments) < len(used) else None


def _added(slopes: dict[Sum, np.ndarray], tolerance: float) -> tuple[Sum, Sum, float] | None:
    """Two with the same slope, or with opposite ones."""
    for (a, b), sign in itertools.product(itertools.combinations(slopes, 2), (1.0, -1.0)):
        if np.linalg.norm(slopes[a] - sign * slopes[b]) < tolerance * np.linalg.norm(slopes[a]):
            return a, b, sign
    return None


def _scaling(
    total: Sum, rates: dict[Sum, np.ndarray], count: int, tolerance: float
) -> dict[Sum, float] | None:
    """The powers of this input by which the target and `count` others could be scaled in its place."""
    fits = []
    for others in itertools.combinations([other for other in rates if other and other != total], count):
        design = np.array([rates[other] for other in ((), *others)]).T
        exponents = (2 * np.linalg.lstsq(np.nan_to_num(design), np.nan_to_num(rates[total]))[0]).round() / 2
        miss = np.linalg.norm(rates[total] - design @ exponents) / np.linalg.norm(rates[total])
        # Halves are a last resort: the other input can mostly go in this one's place, with whole exponents.
        if miss < tolerance and not (exponents[1:] % 1).any():
            fits.append((miss, dict(zip(((), *others), exponents.tolist(), strict=True))))
    return min(fits, key=lambda fit: fit[0])[1] if fits else None


def _values(unit: Unit, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """With their rounding errors."""
    fit = evaluate(Graph.constant(len(samples.x)).with_output(unit).ordered(), samples)
    errors = np.linalg.norm(fit.slopes * samples.x_error, axis=0) / samples.row_weights
    return fit.prediction, np.nan_to_num(errors)


def _unit(exponents: Mapping[Sum, float]) -> Unit:
    """Make the product of these powers of sums."""
    powers = [(total, p if p % 1 else int(p)) for total, p in sorted(exponents.items()) if p]
    return Unit(POWER, tuple((Unit(LINEAR, base) if base[1:] else base[0][0], p) for base, p in powers))
