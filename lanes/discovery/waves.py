"""Sine units placed at the peaks of a residual's periodogram.

Descent finds a wave only from within about half a cycle of its frequency, so random starts mostly miss.
"""

from functools import reduce

import numpy as np

from lanes.discovery.features import Family, Sources, weighted
from lanes.discovery.kernel import SINE

# By the number of nodes that a wave reads: cycles across each one's range, groups of nodes, and signals.
_SCANS = {1: (120, 24, 99), 2: (14, 28, 3), 3: (6, 6, 1), 4: (3.5, 2, 1)}


def waves(sources: Sources, signals: np.ndarray, gaps: np.ndarray, reach: float) -> Family:
    """The strongest waves in (signals, samples). `gaps` is the inputs' spacing; `reach` widens the scan."""
    values, inputs = sources.values, len(gaps)
    low, width = values.min(1), np.ptp(values, axis=1)
    signals = (signals / (np.abs(signals).max(1, keepdims=True) + 1e-300)).astype(np.complex64)
    rows, biases = [], []
    for size, (cycles, most, count) in _SCANS.items():
        step = 1 / 3 if size == 1 else 1 / 2
        limit = min(cycles * reach ** (2 / max(size, 1.5)), len(values[0]) * reach / 2)
        grids, phasors = {}, {}
        groups = (sources if size == 1 else sources.only(sources.nodes <= inputs)).groups(size, most)
        for node in np.unique(groups):
            top = min(limit, width[node] / gaps[node - 1] / 2) if node <= inputs else limit / 4
            half = np.arange(step / 2, max(top, step), step)
            grids[node] = 2 * np.pi * (half if size == 1 else np.concatenate([-half[::-1], half]))
            angles = np.outer(grids[node], (values[node] - low[node]) / width[node]).astype(np.float32)
            phasors[node] = np.cos(angles) - 1j * np.sin(angles)
        for group in groups:
            # A wave and its mirror image are the same, so the first frequency need only be positive.
            skip = 0 if size == 1 else len(grids[group[0]]) // 2
            axes = [grids[group[0]][skip:], *(grids[node] for node in group[1:])]
            factors = [signals[:count], phasors[group[0]][skip:], *(phasors[node] for node in group[1:])]
            middle = size // 2 + 1
            spectra = reduce(_pair_up, factors[:middle]) @ reduce(_pair_up, factors[middle:]).T
            for number, spectrum in enumerate(spectra.reshape(len(factors[0]), -1)):
                for peak in _peaks(np.abs(spectrum), 3 if size == 1 and number == 0 else 1):
                    place = np.unravel_index(peak, [len(axis) for axis in axes])
                    row = np.zeros(len(values))
                    row[group] = [axis[k] for axis, k in zip(axes, place, strict=True)] / width[group]
                    rows.append(row)
                    biases.append(float(np.angle(spectrum[peak])) + np.pi / 2 - row @ low)
    weights = np.array(rows).reshape(-1, len(values))
    features = np.sin(weights @ values + np.array(biases)[:, None])
    return Family(features, weights != 0, lambda k: weighted(SINE, weights[k], biases[k]))


def _pair_up(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a[:, None] * b).reshape(-1, a.shape[1])


def _peaks(strength: np.ndarray, count: int) -> list[int]:
    peaks = []
    for _ in range(count):
        peaks.append(int(strength.argmax()))
        strength[max(peaks[-1] - 2, 0) : peaks[-1] + 3] = 0
    return peaks
