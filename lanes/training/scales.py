"""What a matched start needs of the training data: where it lies, and how fast the target varies."""

import weakref

import numpy as np
from scipy.optimize import nnls
from scipy.spatial.distance import pdist

from lanes.data.dataset import Data
from lanes.models.matched import Scales

_SAMPLES = 1500
_MOST_INPUTS = 8  # with more, no two samples are close
_FEWEST_PAIRS = 200
_LEAST_RISE = 0.02

_known: "weakref.WeakKeyDictionary[Data, Scales]" = weakref.WeakKeyDictionary()


def data_scales(data: Data) -> Scales:
    if data not in _known:
        x, y = data.scaled["train"]
        rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLES]
        x, y = x[rows].astype(float), y[rows].astype(float)
        spread, task = float(np.sqrt(x.var(0).mean())) or 1.0, data.schema.task
        _known[data] = Scales(
            x.mean(0), spread, frequencies(x, task.ideal_outputs(y)), task.typical_output(y)
        )
    return _known[data]


def frequencies(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each input, the root mean square of the target's slope over that of the target: ω for sin(ωx).

    Between close samples the mean of Δy² is twice the noise's variance plus Σ slope²·Δx². That is fitted to
    ever more of the closest pairs, until the part that grows with distance stands out. Zero if it never does.
    """
    inputs, spread = x.shape[1], 2 * y.var(0).sum()
    if inputs > _MOST_INPUTS or not spread:
        return np.zeros(inputs)
    distances = pdist(x, "sqeuclidean")
    closest = np.argsort(distances, kind="stable")
    first, second = np.triu_indices(len(x), 1)
    count = _FEWEST_PAIRS * inputs
    while count <= len(closest) // 4:
        a, b = first[closest[:count]], second[closest[:count]]
        steps, changes = (x[a] - x[b]) ** 2, ((y[a] - y[b]) ** 2).sum(1) / spread
        typical = np.maximum(steps.mean(0), 1e-300)
        noise, *rises = nnls(np.column_stack([np.ones(count), steps / typical]), changes)[0]
        if sum(rises) > max(_LEAST_RISE, noise / 2):
            return np.sqrt(2 * np.array(rises) / typical / max(1 - noise, 0.25))
        count *= 2
    return np.zeros(inputs)
