"""All that the search may know of the data: numbers, and how finely they were written down."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanes.analysis.discovery.kernel import TINY

_ARITHMETIC = 30 * np.finfo(float).eps  # what a handful of float64 operations may lose
_FINEST = 1e-26
"""An error below this share of the target's variance is always rounding."""
_COARSEST = 1e-7
"""An error above this share of the target's variance is never put down to rounding."""
_STEEPEST = 1e5
"""No slope is believed beyond so many spreads of the target for an input's own size, or its range."""


@dataclass(frozen=True, eq=False)
class Samples:
    """`x` is (inputs, samples). `x_error` and `y_error` are each number's standard rounding error.

    `gaps` holds each input's smallest step between values, which bounds the frequencies that can be seen.
    """

    x: np.ndarray
    y: np.ndarray
    x_error: np.ndarray
    y_error: np.ndarray
    gaps: np.ndarray
    variance: float

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "Samples":
        """From (samples, inputs) and (samples,)."""
        x, y = np.ascontiguousarray(x.T, np.float64), np.ascontiguousarray(y, np.float64)
        y_error, x_error = _rounding(y, 1), _ARITHMETIC * np.abs(x)
        if y_error.any():  # a target written in full was computed from the inputs just as they stand
            x_error += [_rounding(column, 4) for column in x]
        gaps = np.array([np.diff(np.unique(column)).min(initial=np.inf) for column in x])
        return cls(x, y, x_error, y_error + _ARITHMETIC * np.abs(y), gaps, float(y.var()))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Samples":
        x, x_error = np.ascontiguousarray(self.x[:, rows]), self.x_error[:, rows]
        return Samples(x, self.y[rows], x_error, self.y_error[rows], self.gaps, self.variance)

    @cached_property
    def logs(self) -> np.ndarray:
        return np.log(np.abs(self.x) + TINY)

    @cached_property
    def floor(self) -> float:
        """The loss that the target's own rounding leaves."""
        return self._bounded(np.mean(self.y_error**2))

    def is_rounding(self, loss: float, slopes: np.ndarray) -> bool:
        """Whether rounding explains `loss`, for a function with these (inputs, samples) derivatives."""
        if loss > max(_COARSEST * self.variance, self.floor):
            return False
        # A faint wave of absurd frequency would otherwise excuse any error by its slope.
        scale = np.minimum(np.abs(self.x), np.ptp(self.x, axis=1, keepdims=True)) + TINY
        slopes = np.minimum(np.abs(slopes), _STEEPEST * self.variance**0.5 / scale)
        expected = np.mean(self.y_error**2 + np.sum((slopes * self.x_error) ** 2, 0))
        return loss <= self._bounded(expected * (1.5 + 10 / len(self)))

    def _bounded(self, loss: float) -> float:
        ceiling = max(_COARSEST * self.variance, np.mean((_ARITHMETIC * self.y) ** 2))
        return float(min(max(loss, _FINEST * self.variance), ceiling) + TINY)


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
