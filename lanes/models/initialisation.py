"""The matched initialisation suits the weights to each activation and to the data, so that it favours none.

Every unit's input begins with a size near 1, whatever feeds it. For ReLU that is the rule of He et al.
(2015), and for Sine that of Sitzmann et al. (2020), whose first layer also sets the frequencies. A rule alone
lets errors compound with depth, so each layer is then measured on some rows and corrected (Mishkin and
Matas 2016). A periodic activation counts its input in radians of its own wave.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from lanes.models.activations import ActivationSpec
from lanes.models.module import span
from lanes.models.network import Layer, Network
from lanes.models.weights import LayerSlots, slots

FREQUENCY_REACH = 1.5
"""A periodic first layer's frequencies are uniform up to this many times the data's own."""
MEASURED_ROWS = 256
_MOST_CORRECTION = 10  # a lane that is silent on nearly all the rows must not get huge weights


class Scales(NamedTuple):
    """This describes the data as the network sees it.

    It has each input's `mean`, their common `spread`, the target's angular `frequency` along each input, the
    target's mean `level`, which is 0 for classes, and some `rows` of inputs.
    """

    mean: np.ndarray
    spread: float
    frequency: np.ndarray
    level: float
    rows: np.ndarray


def matched_weights(network: Network, vector: np.ndarray, scales: Scales) -> np.ndarray:
    """Rescale the default initialisation's `vector` in place, and return it."""
    layers, places = network.layers, slots(network)
    z = _first_layer(network, vector, scales)
    for before, earlier, layer, place in zip(layers, places, layers[1:], places[1:], strict=False):
        sizes = _by_unit(before, _output_size)
        for block, weight in zip(layer.blocks, place.weights, strict=True):
            # The output stays as small as the default makes it for units of size 1.
            matrix = vector[weight].reshape(len(block.target), -1)
            matrix *= (math.sqrt(3) if layer.segments else 1) / sizes[span(block.source)]
        if layer.segments:
            if network.batch_norm:
                z = (z - z.mean(0)) / np.sqrt(z.var(0) + 1e-5) * vector[earlier.scale]
            z = _corrected_layer(layer, place, vector, _activated(before, z))
    vector[places[-1].biases[0]] += scales.level
    return vector


def _first_layer(network: Network, vector: np.ndarray, scales: Scales) -> np.ndarray:
    """Make the units bend among the data, and return their inputs on the measured rows."""
    place, inputs = slots(network)[0], network.inputs
    matrix, bias = vector[place.weights[0]].reshape(-1, inputs), vector[place.biases[0]]
    bias *= math.sqrt(inputs)  # within ±1, so that the units bend in different places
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
    return scales.rows @ matrix.T + bias if network.depth > 1 else scales.rows


def _corrected_layer(layer: Layer, place: LayerSlots, vector: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Scale each block so that its units' inputs have their size on the rows `x`, and return those inputs."""
    wanted, parts = _by_unit(layer, _input_size), []
    for block, weight, biases in zip(layer.blocks, place.weights, place.biases, strict=True):
        matrix, bias = vector[weight].reshape(len(block.target), -1), vector[biases]
        z, own = x[:, span(block.source)] @ matrix.T, wanted[span(block.target)]
        size = math.sqrt(np.mean((z + bias) ** 2))
        # Rounded, so that the last bits of a machine's matrix product do not reach the weights.
        gain = own / np.float32(np.clip(size if size > 0 else 1, 1 / _MOST_CORRECTION, _MOST_CORRECTION))
        parts.append((z + bias) * gain)
        matrix *= gain[:, None]
        bias *= gain
    if place.scale.stop > place.scale.start:  # batch norm would undo the sizes
        vector[place.scale] = wanted
    return np.hstack(parts)


def _activated(layer: Layer, z: np.ndarray) -> np.ndarray:
    with torch.no_grad():
        parts = [each.applied.function(torch.from_numpy(z[:, span(each.units)])) for each in layer.segments]
    return np.nan_to_num(np.hstack(parts)).clip(-1e30, 1e30)


def _by_unit(layer: Layer, size: Callable[[ActivationSpec], float]) -> np.ndarray:
    return np.concatenate([np.full(len(each.units), size(each.applied)) for each in layer.segments])


def _input_size(entry: ActivationSpec) -> float:
    return (_period(entry) or 2 * math.pi) / (2 * math.pi)


@lru_cache(maxsize=128)
def _output_size(entry: ActivationSpec) -> float:
    """Compute the activation's root mean square for a normal input of the size that it is given."""
    z = (np.arange(-800, 800) + 0.5) / 100
    size = math.sqrt(np.average(entry.curve(z * _input_size(entry))[0] ** 2, weights=np.exp(-z * z / 2)))
    return size if 1e-6 < size < 1e30 else 1.0


@lru_cache(maxsize=128)
def _period(entry: ActivationSpec) -> float | None:
    """Find the period of the strongest wave, if the function waves as strongly far out as near 0."""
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
