"""Whether a formula that fits to rounding error may be called exact.

Any flexible formula gets down to the rounding of a smooth table, given enough constants. What marks the law
is that it gives every digit, gains far more from its constants than a series does, and reaches beyond the
rows that it was fitted to.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components

from lanes.discovery.graph import Fit, span
from lanes.discovery.graph.fitting import standard_errors
from lanes.discovery.graph.operators import EXP, POWER, STEP, TINY
from lanes.discovery.graph.samples import weighted_variance

_MARGIN = 1.0  # digits, over what a series would gain; among many formulas, luck gives the best less
_FIRST_TERM = 2.5  # digits that a series' first term may give
_OUTERMOST = 0.1  # of the rows, at each end of each input
_STRAY = 5.0  # how many times their rounding those rows may be missed by
_SIGNIFICANT = 3.5  # standard errors
_GAP = 0.05  # of the range of a step's argument
_HARDEST_ROWS = 300

NOT_EVERY_DIGIT = "it misses the last digit of some rows"
NOT_SHORT = "it is not short for the digits that it explains, so other formulas may fit as well"
HAS_RIVAL = "another formula with no more constants gives every digit too"
ONE_ROW = "one of its constants rests on a single row"
NOT_PLACED = "its step could lie anywhere in a wide gap between the rows"
NOT_OUTERMOST = "it misses the outermost rows when fitted without them"


class Audit:
    """It examines a fit on all the rows of the search. Refits are linear, as the errors are so small."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._graph = fit, fit.graph
        self._inputs = np.array(self._graph.inputs_read, int) - 1

    def doubt(self, rival: float) -> str | None:
        """Why it is not exact, if it is not. `rival` is the lowest loss met with fewer constants."""
        if not self.gives_every_digit:
            return NOT_EVERY_DIGIT
        if not self.margin(rival) >= _MARGIN:
            return NOT_SHORT
        if np.sum(self._refitted[0] ** 2, 1).max() > 1 - 1e-10:
            return ONE_ROW
        if self._widest_gap > _GAP:
            return NOT_PLACED
        return NOT_OUTERMOST if any(stray > _STRAY for stray in self._strays()) else None

    @property
    def _widest_gap(self) -> float:
        """Between the rows on either side of a step, as a share of their range."""
        sums = self._graph.weights[self._graph.kinds == STEP] @ self._fit.values
        gaps = ((z[z > 0].min(initial=np.inf) - z[z < 0].max(initial=-np.inf)) / np.ptp(z) for z in sums)
        return max(gaps, default=0.0)

    @cached_property
    def _rounding_bound(self) -> np.ndarray:
        return self._fit.samples.rounding_bound(self._fit.slopes)

    @cached_property
    def _refitted(self) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal (rows, directions) that the constants can move the fit in, and the residual that is
        left. Both are in units of each row's greatest rounding error."""
        directions = span(self._fit.jacobian() / self._rounding_bound, 1e-13).T
        residual = self._fit.residual / self._rounding_bound
        return directions, residual - directions @ (residual @ directions)

    @property
    def noise(self) -> float:
        """A typical row's variance, if each is in proportion to its rounding and none is clearly below it."""
        misfit = max(3 * np.mean(self._refitted[1] ** 2), 0.6)
        return float(np.exp(2 * np.log(self._rounding_bound).mean()) / 3 * misfit)

    @cached_property
    def gives_every_digit(self) -> bool:
        """Whether some values of its constants round to every row. That is far stricter than a mean error."""
        directions, residual = self._refitted
        if np.abs(residual).max() <= 1:
            return True
        if np.mean(residual**2) > 1 or not directions.size:
            return False
        rows = np.argsort(-np.abs(residual))[:_HARDEST_ROWS]
        moves, misses = directions[rows] * math.sqrt(len(residual)), residual[rows]
        limits = np.vstack([moves, -moves]), np.concatenate([1 + misses, 1 - misses])
        return bool(linprog(np.zeros(moves.shape[1]), *limits, bounds=(None, None)).success)

    @property
    def constants(self) -> int:
        """Those that shape the fit: not the constant term, nor any that may as well be zero."""
        return sum(constants for _, constants, _ in self._parts)

    def margin(self, rival: float) -> float:
        """By how many digits the constant that matters least outdoes the others' average.

        Each term of a series adds about as many digits as the one before, so its margin is near 0. A law's
        last constant adds all that are left. Terms in separate inputs are judged separately.
        """
        parts, spare = list(self._parts), self._spare
        # A term no larger than the last digit may only be following the pattern that rounding makes.
        if any(spare < 1 or loss_without < self._last_digit for _, _, loss_without in parts):
            return -math.inf
        margins = [math.inf]
        for variance, constants, loss_without in parts:
            loss_without = min(loss_without, variance, rival if len(parts) == 1 else math.inf) + TINY
            before, gained = _digits(variance + TINY, loss_without), _digits(loss_without, self._noise)
            margins.append(gained - before / max(constants - 1, 1))
        if parts and all(constants <= 1 for _, constants, _ in parts):
            # A line may be the first term of a series, and has no other constant to be measured against.
            margins.append(_digits(self._fit.samples.variance + TINY, self._noise) - _FIRST_TERM)
        return float(np.min(margins)) - 2 / max(spare, 1)  # few rows leave more to luck

    @cached_property
    def _spare(self) -> int:
        """Distinct rows, less constants."""
        distinct = np.unique(self._fit.samples.x[self._inputs], axis=1).shape[1]
        return distinct - self._graph.constants

    @cached_property
    def _noise(self) -> float:
        """The loss and not the rounding, since a table of short numbers may be exact to any number of digits.

        But over a narrow range any law is nearly a line, which on a grid may well hit every rounded value.
        """
        samples, x = self._fit.samples, self._fit.samples.x[self._inputs]
        narrow = (np.ptp(x, axis=1) < np.abs(x).min(1)).all() and (samples.y % 1).any()
        loss = self._fit.loss * len(samples) / max(len(samples) - self._graph.constants, 1)
        return max(loss, samples.finest, samples.rounding if narrow else 0)

    @cached_property
    def _last_digit(self) -> float:
        """The variance of a term as small as the last digit. Whole numbers may be counts."""
        samples = self._fit.samples
        rounding = float(np.median(samples.y_error)) ** 2
        return 4 * rounding if (samples.y % 1).any() else min(rounding, 1 / 12)

    @cached_property
    def _errors(self) -> np.ndarray:
        """As `Fit.errors`, but the amplitude of an exponential is that at the data, not at zero."""
        graph, jacobian = self._graph, self._fit.jacobian()
        for row, unit in zip(jacobian, graph.fitted.nonzero()[0], strict=True):
            if graph.kinds[unit] in (EXP, POWER):
                delta = self._fit.deltas[unit]
                row -= delta * (row @ delta) / (delta @ delta + TINY)
        errors = np.zeros_like(graph.weights)
        errors[graph.fitted] = standard_errors(jacobian) * math.sqrt(self._noise)
        return errors

    @cached_property
    def _parts(self) -> list[tuple[float, int, float]]:
        """For each group of terms that share inputs: its variance, its constants, and the loss without the
        weight that matters least."""
        graph, values, row_weights = self._graph, self._fit.values, self._fit.samples.row_weights
        units, sources = graph.fitted.nonzero()
        weights = graph.weights[units, sources]
        # Without its freedom, an exponent would be the nearest whole number, and any other weight zero.
        plain = weights.round() * (graph.kinds[units] == POWER)
        ratios = np.abs(weights - plain) / self._errors[units, sources]
        losses = self._noise * (1 + ratios**2 / len(self._fit.samples))
        groups = np.append(-1, connected_components(graph.linked[1:-1, 1:-1], directed=False)[1])
        owners = groups[np.where(units == graph.output, sources, units)]
        parts = []
        for group in np.unique(groups[graph.sources(graph.output)]):
            terms, own = (graph.weights[-1, :-1] * (groups == group)) @ values[:-1], owners == group
            count, loss = np.sum(ratios[own] > _SIGNIFICANT), losses[own & (sources > 0)].min(initial=np.inf)
            parts.append((weighted_variance(terms, row_weights), int(count), float(loss)))
        return parts

    def _strays(self) -> Iterator[float]:
        """How many times their rounding it misses the rows at each end by, when it is fitted without them."""
        for column in self._fit.samples.x[self._inputs]:
            if len(np.unique(column)) < 3:  # a switch, which has no beyond
                continue
            for x in (column, -column):
                # Only the rows beyond a kink near the edge can place it, so then leave out the last alone.
                misses = (self._missed(x >= edge) for edge in (np.quantile(x, 1 - _OUTERMOST), x.max()))
                yield next((miss for miss in misses if miss is not None), math.inf)

    def _missed(self, outer: np.ndarray) -> float | None:
        """None if the other rows do not settle the constants."""
        directions, residual = (part[outer] for part in self._refitted)
        inner = np.eye(directions.shape[1]) - directions.T @ directions
        if np.linalg.eigvalsh(inner).min(initial=1) < 1e-12:
            return None
        misses = residual + directions @ np.linalg.solve(inner, residual @ directions)
        # Where significant digits are kept, rows near zero are far finer than the others could predict.
        misses *= np.minimum(self._rounding_bound[outer] / np.median(self._rounding_bound), 1)
        return math.sqrt(np.mean(misses**2))


def _digits(loss: float, lower: float) -> float:
    return (math.log10(loss) - math.log10(lower)) / 2
