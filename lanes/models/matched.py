"""Initial weights that suit each activation and the data, so that the start favours no activation.

Every unit's input begins with a variance near 1, whatever feeds it. For ReLU that is the rule of He et al.
(2015), and for Sine that of Sitzmann et al. (2020), whose first layer also sets the frequencies.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lanes.models.activations import Activation
from lanes.models.module import span
from lanes.models.network import Network
from lanes.models.weights import initial_weights, slots

FREQUENCY_REACH = 1.5
"""A periodic first layer's frequencies are uniform up to this many times the data's own."""


class Scales(NamedTuple):
    """The data as the network sees it: each input's `mean`, their common `spread`, the target's angular
    `frequency` along each, and the target's mean `level`, which is 0 for classes."""

    mean: np.ndarray
    spread: float
    frequency: np.ndarray
    level: float


def matched_weights(network: Network, seed: int, scales: Scales) -> np.ndarray:
    """The default's own draws, rescaled."""
    vector = initial_weights(network, seed)
    sizes = np.zeros(0)
    for number, (layer, place) in enumerate(zip(network.layers, slots(network), strict=True)):
        for block, weight in zip(layer.blocks, place.weights, strict=True):
            matrix = vector[weight].reshape(len(block.target), -1)
            if number:  # the output stays as small as the default makes it for units of size 1
                matrix *= (math.sqrt(3) if layer.segments else 1) / sizes[span(block.source)]
        if not number:
            _first_layer(network, vector, scales)
        sizes = np.repeat([_size(s.applied) for s in layer.segments], [len(s.units) for s in layer.segments])
    vector[place.biases[0]] += scales.level
    return vector


def _first_layer(network: Network, vector: np.ndarray, scales: Scales) -> None:
    place, inputs = slots(network)[0], network.inputs
    matrix, bias = vector[place.weights[0]].reshape(-1, inputs), vector[place.biases[0]]
    bias *= math.sqrt(inputs)  # within ±1, so that the units bend in different places among the data
    plain = math.sqrt(3) / scales.spread
    for segment in network.layers[0].segments:
        units, period = span(segment.units), _period(segment.applied)
        if period is None:
            matrix[units] *= plain
            continue
        reach = np.maximum(FREQUENCY_REACH * math.sqrt(inputs) * scales.frequency, plain)
        matrix[units] *= reach * period / (2 * math.pi)
        bias[units] *= period / 2
        if network.batch_norm:  # which would undo the frequencies
            vector[place.scale][units] = np.linalg.norm(matrix[units], axis=1) * scales.spread
    bias -= (matrix * scales.mean).sum(1)


@lru_cache(maxsize=128)
def _size(entry: Activation) -> float:
    """The root mean square for a standard normal input."""
    z = (np.arange(-800, 800) + 0.5) / 100
    size = math.sqrt(np.average(entry.curve(z)[0] ** 2, weights=np.exp(-z * z / 2)))
    return size if 1e-6 < size < 1e30 else 1.0


@lru_cache(maxsize=128)
def _period(entry: Activation) -> float | None:
    """That of its strongest wave, if the function goes on waving as strongly far out as near 0."""
    for reach in (5, 500):  # the first is for quick waves, such as sin(300*z)
        z = np.linspace(-reach, reach, 2**16)
        values = entry.curve(z)[0]
        if not np.isfinite(values).all():
            return None
        power = np.abs(np.fft.rfft((values - values.mean()) * np.hanning(len(z)))) ** 2
        peak, spreads = int(power.argmax()), values.reshape(8, -1).std(1)
        if peak >= 8 and spreads.min() > 0.5 * spreads.max():
            return 2 * reach / peak
    return None
