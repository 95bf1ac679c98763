"""95 % intervals for errors that were measured on a sample of rows, which may come in clusters."""

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from lanes.data.splitting import effective_rows

_ENDS = np.array([0.025, 0.975])
_LEAST_SHAPE = 1.5  # with fewer rows, the interval of normal residuals is wide enough for any


def mean_power_interval(residuals: np.ndarray, clusters: np.ndarray, power: int) -> np.ndarray:
    """Bound the mean of |residual| to the power 1 or 2.

    Each end is the farther of two. One is the jackknife's, which sees the heavy tails that the sample shows.
    The other is a gamma distribution's. A small sample often lacks the rare large residuals and then looks
    normal, so the upper end takes them to have heavier tails: their squares vary twice as much as normal
    ones, which is a kurtosis of 5.
    """
    values = np.abs(residuals) ** power
    normal = effective_rows(residuals, clusters) / (2 if power == 2 else np.pi / 2 - 1)
    shapes = np.array([normal, max(normal / (1 + power / 2), min(normal, _LEAST_SHAPE))])
    gamma = shapes / gammaincinv(shapes, _ENDS[::-1])
    jackknife = _factors(_means_without(values, clusters) / values.mean())
    return values.mean() * np.array([np.fmin(gamma[0], jackknife[0]), np.fmax(gamma[1], jackknife[1])])


def r2_interval(residuals: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Bound R² by the jackknife, or by the squared error's interval where that reaches farther."""
    centred = y - y.mean()
    spreads = _means_without(centred**2, clusters) - _means_without(centred, clusters) ** 2
    squared = np.mean(residuals**2)
    jackknife = squared * _factors(_means_without(residuals**2, clusters) / squared - spreads / y.var())
    low, high = mean_power_interval(residuals, clusters, 2)
    return 1 - np.array([np.fmax(high, jackknife[1]), np.fmin(low, jackknife[0])]) / y.var()


def accuracy_interval(hits: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Give Clopper and Pearson's interval, for as many independent rows as these are worth."""
    rows = effective_rows(hits - hits.mean(), clusters)
    right, wrong = rows * hits.mean(), rows * (1 - hits.mean())
    low = betaincinv(right, wrong + 1, _ENDS[0]) if right else 0.0
    return np.array([low, betaincinv(right + 1, wrong, _ENDS[1]) if wrong else 1.0])


def _means_without(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Give the mean with each cluster left out in turn."""
    return (values.sum() - np.bincount(clusters, values)) / (len(values) - np.bincount(clusters))


def _factors(changes: np.ndarray) -> np.ndarray:
    """Turn the jackknife's relative changes of an estimate into the interval's ends, as factors of it."""
    count, squares = len(changes), (changes - changes.mean()) ** 2
    if count < 2:
        return np.array([0.0, np.inf])
    # Where a few clusters make most of the variance, it is known only roughly (Satterthwaite 1946).
    freedom = np.fmin(count - 1, 2 * squares.sum() ** 2 / (squares @ squares))
    return np.exp(stdtrit(freedom, _ENDS) * np.sqrt((count - 1) * squares.mean()))
