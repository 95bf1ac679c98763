"""The matched initialisation measures where the training inputs lie, and how fast the target varies."""

import numpy as np

from lanes.data.dataset import Data, remembered
from lanes.models.initialisation import MEASURED_ROWS, Scales

_SAMPLES = 1500
_MOST_INPUTS = 8  # with more, no two samples are close
_FEWEST_PAIRS = 200
_LEAST_RISE = 0.02


def data_scales(data: Data) -> Scales:
    """Measure a fixed sample of the training rows, once for all runs and threads."""
    return remembered(data, "scales", None, lambda: _measure(data))


def _measure(data: Data) -> Scales:
    x, y = data.scaled["train"]
    rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLES]
    x, y = x[rows].astype(float), y[rows].astype(float)
    spread, task = float(np.sqrt(x.var(0).mean())) or 1.0, data.schema.task
    frequency = frequencies(x, y, task.classifies)
    return Scales(x.mean(0), spread, frequency, task.typical_output(y), x[:MEASURED_ROWS].copy())


def frequencies(x: np.ndarray, y: np.ndarray, classes: bool = False) -> np.ndarray:
    """Estimate the target's frequency along each input, which is ω for sin(ωx).

    The frequency is the root mean square of the target's slope, over the target's standard deviation.
    Between close samples the mean of Δy² is twice the noise's variance plus Σ slope²·Δx². That is fitted to
    ever more of the closest pairs, until the part that grows with distance stands out. If it never does, the
    frequency is zero. With `classes`, Δy² is 1 for a pair whose classes differ.
    """
    from scipy.optimize import nnls  # slow to import, and only the matched initialisation needs it
    from scipy.spatial.distance import pdist

    inputs = x.shape[1]
    if inputs > _MOST_INPUTS:
        return np.zeros(inputs)
    # One number for each pair, so that the memory does not grow with the number of classes or targets.
    squared_changes = pdist(y.reshape(len(y), -1), "hamming" if classes else "sqeuclidean")
    spread = 2 * squared_changes.sum() / len(y) ** 2
    if not spread:
        return np.zeros(inputs)
    distances = pdist(x, "sqeuclidean")
    first, second = np.triu_indices(len(x), 1)
    count = _FEWEST_PAIRS * inputs
    while count <= len(distances) // 4:
        near = np.flatnonzero(distances <= np.partition(distances, count)[count])  # sorting all is slow
        pairs = near[np.argsort(distances[near], kind="stable")[:count]]
        steps, changes = (x[first[pairs]] - x[second[pairs]]) ** 2, squared_changes[pairs] / spread
        typical = np.maximum(steps.mean(0), 1e-300)
        noise, *rises = nnls(np.column_stack([np.ones(count), steps / typical]), changes)[0]
        if sum(rises) > max(_LEAST_RISE, noise / 2):
            return np.sqrt(2 * np.array(rises) / typical / max(1 - noise, 0.25))
        count *= 2
    return np.zeros(inputs)
