"""Where two formulas that fit the same rows part, which is where to measure next."""

import numpy as np

from lanes.discovery.graph import Fit, Graph, predict

CLEAR = 3.0
"""Predictions that differ by so many times the noise can be told apart by one measurement."""

_REACHES = np.repeat([0, 0.1, 0.25, 0.5, 1, 2, 4, 9], 100)  # beyond the rows, in widths of their range


def beyond(column: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Give an input's values at places that run from 0 to 1 through its rows, and go on beyond them.

    An input keeps its sign, and a switch its two settings.
    """
    levels = np.unique(column)
    low, high, inside = levels[0], levels[-1], places.clip(0, 1)
    if len(levels) <= 2:
        return np.where(places < 0.5, low, high)
    x = np.interp(inside, np.linspace(0, 1, len(levels)), levels) + (places - inside) * (high - low)
    shrinking = 1 + 4 * np.abs(places - inside)
    return x.clip(low / shrinking if low >= 0 else None, high / shrinking if high <= 0 else None)


class Probe:
    """Points `x` among and beyond a fit's rows, nearest first, with its `values` and its `noise` there."""

    def __init__(self, fit: Fit) -> None:
        samples = fit.samples
        places = np.random.default_rng(0).beta(0.4, 0.4, (len(samples.x), len(_REACHES)))
        self.x = np.array(list(map(beyond, samples.x, places * (1 + 2 * _REACHES) - _REACHES)))
        # A place to measure at needs few digits.
        widths = np.minimum(np.abs(self.x), np.ptp(samples.x, axis=1, keepdims=True))
        decimals = 2 - np.floor(np.log10(widths + 1e-100)).astype(int)
        self.x = np.round(self.x * 10.0**decimals) / 10.0**decimals
        self.values = predict(fit.graph, self.x)
        noise = np.full(len(_REACHES), fit.noise**0.5)
        if samples.noise == "relative":
            noise /= np.median(samples.row_weights * (np.abs(fit.prediction) + samples.small))
            noise *= np.abs(self.values) + samples.small
        self.noise = noise + 1e-9 * np.abs(self.values)

    def gaps(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Give the differences of two formulas' values at the points, in units of the noise."""
        return np.nan_to_num(np.abs(values - others) / self.noise, posinf=0)

    def parts_from(self, graph: Graph) -> bool:
        return bool(self.gaps(predict(graph, self.x), self.values).max() > 1)

    def place(self, gaps: np.ndarray) -> int:
        """Choose the widest gap at the least reach where one is clear, or else the widest of all."""
        reach = _REACHES[gaps > CLEAR].min(initial=np.inf)
        return int(np.argmax(gaps * (reach >= _REACHES)))
