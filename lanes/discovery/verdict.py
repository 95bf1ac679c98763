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

from lanes.discovery.fitting import Candidate, standard_errors
from lanes.discovery.kernel import EXP, POWER, STEP, TINY

_MARGIN = 1.0  # digits, over what a series would gain; among many formulas, luck gives the best less
_FIRST_TERM = 2.5  # digits that a series' first term may give
_OUTERMOST = 0.1  # of the rows, at each end of each input
_STRAY = 5.0  # how many times their rounding those rows may be missed by
_SIGNIFICANT = 3.5  # standard errors
_GAP = 0.05  # of the range of a step's argument
_HARDEST_ROWS = 300

NOT_EVERY_DIGIT = "it misses the last digit of some rows"
NOT_SHORT = "it is not short for the digits that it explains, so other formulas may fit as well"
NOT_PLACED = "its step could lie anywhere in a wide gap between the rows"
NOT_OUTERMOST = "it misses the outermost rows when fitted without them"


class Audit:
    """Of a candidate on all the rows that the search has. Refits are linear, as its errors are so small."""

    def __init__(self, candidate: Candidate) -> None:
        self._candidate, self._graph = candidate, candidate.graph
        self._inputs = np.array(self._graph.inputs_read, int) - 1

    def doubt(self, rival: float) -> str | None:
        """Why it is not exact, if it is not. `rival` is the lowest loss met with fewer constants."""
        if not self.gives_every_digit:
            return NOT_EVERY_DIGIT
        if not self.margin(rival) >= _MARGIN:
            return NOT_SHORT
        if self._widest_gap > _GAP:
            return NOT_PLACED
        return NOT_OUTERMOST if self.stray > _STRAY else None

    @property
    def _widest_gap(self) -> float:
        """Between the rows on either side of a step, as a share of their range."""
        sums = self._graph.weights[self._graph.kinds == STEP] @ self._candidate.values
        gaps = ((z[z > 0].min(initial=np.inf) - z[z < 0].max(initial=-np.inf)) / np.ptp(z) for z in sums)
        return max(gaps, default=0.0)

    @cached_property
    def _leeway(self) -> np.ndarray:
        return self._candidate.samples.leeway(self._candidate.slopes)

    @cached_property
    def _refitted(self) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal (rows, directions) that the constants can move the fit in, and the residual that is
        left. Both are in units of each row's greatest rounding error."""
        candidate = self._candidate
        leeway = self._leeway
        columns = (candidate.jacobian() / leeway).T
        columns /= np.abs(columns).max(0) + TINY
        directions, strengths, _ = np.linalg.svd(columns, full_matrices=False)
        directions, residual = directions[:, strengths > 1e-13], candidate.residual / leeway
        return directions, residual - directions @ (residual @ directions)

    @property
    def misfit(self) -> float:
        """The loss, with each row weighed by its rounding. Rounding alone gives 1."""
        return 3 * float(np.mean(self._refitted[1] ** 2))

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
    def is_settled(self) -> bool:
        """Whether every term matters. Huge ones that cancel, as in (xᵖ − 1) / p for log x, do not."""
        return all(loss_without > 2 * self._noise for _, _, loss_without in self._parts)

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
        if spare < 1 and parts:
            return -math.inf
        margins = [math.inf]
        for variance, constants, loss_without in parts:
            loss_without = min(loss_without, variance, rival if len(parts) == 1 else math.inf) + TINY
            before, gained = _digits(variance + TINY, loss_without), _digits(loss_without, self._noise)
            margins.append(gained - before / max(constants - 1, 1))
        if parts and all(constants <= 1 for _, constants, _ in parts):
            # A line may be the first term of a series, and has no other constant to be measured against.
            margins.append(_digits(self._candidate.samples.variance + TINY, self._noise) - _FIRST_TERM)
        return float(np.min(margins)) - 2 / max(spare, 1)  # few rows leave more to luck

    @cached_property
    def _spare(self) -> int:
        """Distinct rows, less constants."""
        distinct = np.unique(self._candidate.samples.x[self._inputs], axis=1).shape[1]
        return distinct - self._graph.constants

    @cached_property
    def _noise(self) -> float:
        """Not the rounding but the loss: a table of short numbers may be exact to any number of digits."""
        samples = self._candidate.samples
        spare = max(len(samples) - self._graph.constants, 1)
        return max(self._candidate.loss * len(samples) / spare, samples.finest)

    @cached_property
    def _errors(self) -> np.ndarray:
        """As `Candidate.errors`, but the amplitude of an exponential is that at the data, not at zero."""
        graph, jacobian = self._graph, self._candidate.jacobian()
        for row, unit in zip(jacobian, graph.fitted.nonzero()[0], strict=True):
            if graph.kinds[unit] in (EXP, POWER):
                delta = self._candidate.deltas[unit]
                row -= delta * (row @ delta) / (delta @ delta + TINY)
        errors = np.zeros_like(graph.weights)
        errors[graph.fitted] = standard_errors(jacobian) * math.sqrt(self._noise)
        return errors

    @cached_property
    def _parts(self) -> list[tuple[float, int, float]]:
        """For each group of terms that share inputs: its variance, its constants, and the loss without the
        weight that matters least."""
        graph, values = self._graph, self._candidate.values
        units, sources = graph.fitted.nonzero()
        ratios = np.abs(graph.weights[units, sources]) / self._errors[units, sources]
        losses = self._noise * (1 + ratios**2 / len(self._candidate.samples))
        groups = np.append(-1, connected_components(graph.linked[1:-1, 1:-1], directed=False)[1])
        owners = groups[np.where(units == graph.output, sources, units)]
        return [
            (
                self._variance((graph.weights[-1, :-1] * (groups == group)) @ values[:-1]),
                int(np.sum((owners == group) & (ratios > _SIGNIFICANT))),
                float(losses[(owners == group) & (sources > 0)].min(initial=np.inf)),
            )
            for group in np.unique(groups[graph.sources(graph.output)])
        ]

    def _variance(self, terms: np.ndarray) -> float:
        trust = self._candidate.samples.trust
        return float(np.mean((trust * (terms - np.average(terms, weights=(trust / trust.max()) ** 2))) ** 2))

    @cached_property
    def stray(self) -> float:
        """How many times their rounding it misses the outermost rows by, when it is fitted without them."""
        return max(self._strays(), default=0.0)

    def _strays(self) -> Iterator[float]:
        for column in self._candidate.samples.x[self._inputs]:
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
        misses *= np.minimum(self._leeway[outer] / np.median(self._leeway), 1)
        return math.sqrt(np.mean(misses**2))


def _digits(loss: float, lower: float) -> float:
    return (math.log10(loss) - math.log10(lower)) / 2
