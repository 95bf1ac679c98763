"""All that the search may know of the data: numbers, and how finely they were written down."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lanes.discovery.graph.operators import TINY

_ARITHMETIC = 30 * np.finfo(float).eps  # what a handful of float64 operations may lose
_FINEST = 1e-26
"""An error below this share of the target's variance is always rounding."""
_COARSEST = 1e-3
"""An error above this share of the target's variance is never put down to rounding."""
_COARSEST_WHOLE = 1e-7
"""The same for whole numbers, which are more often counted than rounded."""
_STEEPEST = 1e5
"""No slope is believed beyond so many spreads of the target for an input's own size, or its range."""


class Scatter(NamedTuple):
    """The noise's variance `between` groups and `within` them, and how many errors are `independent`.

    Where the rows of a group share no error, the two are equal and every row counts.
    """

    between: float
    within: float
    independent: int


def weighted_variance(values: np.ndarray, weights: np.ndarray) -> float:
    mean = np.average(values, weights=(weights / weights.max()) ** 2)
    return float(np.mean((weights * (values - mean)) ** 2))


@dataclass(frozen=True, eq=False)
class Samples:
    """`x` is (inputs, samples). `x_error` and `y_error` are each number's standard rounding error.

    `gaps` holds each input's smallest step between values, which bounds the frequencies that can be seen.
    Each row's error is multiplied by its entry of `row_weights`, in losses, `variance` and `y_error` alike.
    `noise` says whether those stand for absolute, relative or given errors. Rows with the same number in
    `groups`, such as repeated readings, may share a part of their error.
    """

    x: np.ndarray
    y: np.ndarray
    x_error: np.ndarray
    y_error: np.ndarray
    gaps: np.ndarray
    variance: float
    coarsest: float
    row_weights: np.ndarray
    groups: np.ndarray
    noise: str = "absolute"

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> "Samples":
        """Make samples from (samples, inputs) and (samples,)."""
        x, y = np.ascontiguousarray(x.T, np.float64), np.ascontiguousarray(y, np.float64)
        y_error, x_error = _rounding(y, 1), _ARITHMETIC * np.abs(x)
        gaps = np.array([np.diff(np.unique(column)).min(initial=np.inf) for column in x])
        if y_error.any():  # a target written in full was computed from the inputs just as they stand
            x_error += [_input_rounding(column, gap) for column, gap in zip(x, gaps, strict=True)]
        coarsest = y.var() * (_COARSEST if (y % 1).any() else _COARSEST_WHOLE)
        y_error += _ARITHMETIC * np.abs(y)
        groups = np.arange(len(y)) if groups is None else groups
        return cls(x, y, x_error, y_error, gaps, float(y.var()), float(coarsest), np.ones(len(y)), groups)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> "Samples":
        names = "x", "y", "x_error", "y_error", "row_weights", "groups"
        return replace(self, **{name: getattr(self, name)[..., rows] for name in names})

    def weighted(self, errors: np.ndarray, noise: str) -> "Samples":
        """For noise in proportion to `errors`. The weights have a geometric mean of 1, so that the losses
        under two weightings compare as their likelihoods do."""
        row_weights = np.exp(np.log(errors).mean()) / errors
        return self._with(self.y, row_weights, self.y_error * row_weights / self.row_weights, noise)

    def relative_to(self, values: np.ndarray) -> "Samples":
        """For noise in proportion to `values`, which are the target's or a fit's."""
        return self.weighted(np.abs(values) + self.small, "relative")

    def transformed(self, y: np.ndarray, slopes: np.ndarray) -> "Samples":
        """With a function of the target in its place, weighed so that errors keep their size."""
        row_weights = self.row_weights / slopes
        return self._with(y, row_weights, self.y_error + _ARITHMETIC * np.abs(y) * row_weights, "transformed")

    def divided(self, factor: np.ndarray, error: np.ndarray, x: np.ndarray, x_error: np.ndarray) -> "Samples":
        """With other inputs, and the target over a `factor` that has this rounding `error`."""
        scale = np.exp(np.log(np.abs(factor)).mean())
        y_error = np.hypot(self.y_error, self.y * self.row_weights * error / factor) / scale
        part = self._with(self.y / factor, self.row_weights * np.abs(factor) / scale, y_error, self.noise)
        return replace(part, x=np.ascontiguousarray(x), x_error=x_error, gaps=np.zeros(len(x)))

    def _with(self, y: np.ndarray, row_weights: np.ndarray, y_error: np.ndarray, noise: str) -> "Samples":
        variance = weighted_variance(y, row_weights)
        coarsest = self.coarsest * variance / (self.variance + TINY)
        changed = replace(self, y=y, row_weights=row_weights, y_error=y_error, noise=noise)
        return replace(changed, variance=variance, coarsest=coarsest)

    @cached_property
    def membership(self) -> csr_array:
        """The (groups, samples) matrix whose rows are orthonormal, and equal within their group."""
        _, numbers, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return csr_array((sizes[numbers] ** -0.5, (numbers, np.arange(len(self)))))

    def shared(self, values: np.ndarray) -> np.ndarray:
        """Replace each of the (…, samples) values by the mean of its group."""
        return np.asarray(self.membership.T @ (self.membership @ values.T)).T

    def scatter(self, residual: np.ndarray, constants: int) -> "Scatter":
        """Estimate the noise that a fit of so many constants leaves, by a one-way random-effects model."""
        rows, groups = len(self), len(np.unique(self.groups))
        pooled = max(residual @ residual / max(rows - constants, 1), self.floor)
        if groups < rows:
            shared = self.shared(residual)
            within = np.sum((residual - shared) ** 2) / (rows - groups) + self.rounding
            if (between := shared @ shared / max(groups - constants, 1)) > within and pooled > self.floor:
                return Scatter(between, within, groups)
        return Scatter(pooled, pooled, rows)

    @cached_property
    def small(self) -> float:
        """The size below which the target counts as near zero, where relative errors mean nothing."""
        sizes = np.abs(self.y[self.y != 0]) if self.y.any() else np.ones(1)
        if self.y.min() * self.y.max() > 0:
            return float(max(np.quantile(sizes, 0.05) / 10, 1e-60 * sizes.max()))
        return float(max(np.quantile(sizes, 0.15), 1e-60 * sizes.max()))

    @cached_property
    def span(self) -> float:
        """How many times larger the target's large values are than its small ones."""
        sizes = np.abs(self.y) + self.small
        return float(np.quantile(sizes, 0.95) / np.quantile(sizes, 0.05))

    @cached_property
    def positive(self) -> list[int]:
        """The nodes of the inputs that vary and are all above zero, and so may take any exponent."""
        return (np.flatnonzero((self.x.min(1) > 0) & (np.ptp(self.x, axis=1) > 0)) + 1).tolist()

    @cached_property
    def logs(self) -> np.ndarray:
        return np.log(np.abs(self.x) + TINY)

    @cached_property
    def floor(self) -> float:
        """The loss that the target's own rounding leaves."""
        return self._bounded(np.mean(self.y_error**2))

    @cached_property
    def rounding(self) -> float:
        """The variance of a typical row's rounding, which no weighting of the rows changes."""
        return min(np.exp(np.mean(np.log(self.y_error**2 + _FINEST * self.y.var() + TINY))), self.floor)

    @cached_property
    def finest(self) -> float:
        """The loss that arithmetic alone may leave."""
        arithmetic = np.mean((_ARITHMETIC * self.y * self.row_weights) ** 2)
        return float(max(_FINEST * self.variance, arithmetic) + TINY)

    @cached_property
    def effective_rows(self) -> float:
        """How many rows a mean squared error rests on. If significant digits are kept, the largest few."""
        shares = (self.y_error / (self.y_error.max() + TINY)) ** 2 + 1e-100
        return float(shares.sum() ** 2 / (shares @ shares))

    def excess(self, loss: float, slopes: np.ndarray) -> float:
        """`loss` over what rounding leaves, for a function with these (inputs, samples) derivatives."""
        if loss > max(self.coarsest, self.floor):
            return np.inf
        return loss / self._bounded(np.mean(self.y_error**2 + np.sum(self._passed_on(slopes) ** 2, 0)))

    def rounding_bound(self, slopes: np.ndarray) -> np.ndarray:
        """The most by which rounding can have moved each row off such a function."""
        return np.sqrt(3) * (self.y_error + self._passed_on(slopes).sum(0)) + 30 * self.finest**0.5

    def _passed_on(self, slopes: np.ndarray) -> np.ndarray:
        """The inputs' errors, as errors of the target."""
        read = slopes.any(1)
        x = self.x[read]
        # A faint wave of absurd frequency would otherwise excuse any error by its slope.
        scale = np.minimum(np.abs(x), np.ptp(x, axis=1, keepdims=True)) + TINY
        return np.minimum(np.abs(slopes[read]), _STEEPEST * self.variance**0.5 / scale) * self.x_error[read]

    def _bounded(self, loss: float) -> float:
        return float(min(max(loss, _FINEST * self.variance), max(self.coarsest, self.finest)) + TINY)


def _input_rounding(column: np.ndarray, gap: float) -> np.ndarray:
    """Whole steps of a grid that is coarser than the digits written were chosen, and so are exact."""
    error, steps = _rounding(column, 4), (column - column.min()) / gap
    on_grid = gap > 10 * error.max() and np.abs(steps - steps.round()).max() < 1e-6
    return 0 * error if on_grid else error


def _rounding(column: np.ndarray, least_digits: int) -> np.ndarray:
    """The standard error of numbers cut to so many digits or decimals, or to float32. Zero if they were not.

    Numbers with fewer than `least_digits` are taken for settings that were chosen, and so as exact.
    """
    probe = column[column != 0][:200]
    if not len(probe):
        return np.zeros(len(column))
    written = [np.format_float_scientific(value, trim="-").lstrip("-").split("e") for value in probe]
    digits = np.array([len(mantissa.replace(".", "")) for mantissa, _ in written])
    decimals = digits - 1 - np.array([int(exponent) for _, exponent in written])
    if digits.max() < least_digits:
        return np.zeros(len(column))
    single = column.astype(np.float32)
    # float32 arrives as it is, or as the shortest text that gives it back. It was computed with, too.
    as_text = digits.max() > 7 and all(float(str(np.float32(value))) == value for value in probe)
    if as_text or (digits.max() > 15 and (single == column).all()):
        return 2 * (np.abs(np.spacing(single), dtype=float) + float(np.spacing(single.std())))
    if digits.max() > 15:
        return np.zeros(len(column))
    leading = np.floor(np.log10(np.abs(column) + TINY))
    return 10.0 ** np.maximum(leading + 1 - digits.max(), -decimals.max()) / np.sqrt(12)
