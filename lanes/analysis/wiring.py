"""Which units each entry of a network's flat weight vector joins."""

from typing import NamedTuple

import numpy as np

from lanes.models.network import Network
from lanes.models.weights import slots, vector_size


class Wiring(NamedTuple):
    """Units are numbered from the inputs on, and `units` has the numbers in each of `network.layers`.

    An entry belongs to its `target` unit, and a weight reads its `source`. Where there is none, as for a
    bias's source or the padding's target, the number is -1.
    """

    units: list[np.ndarray]
    target: np.ndarray
    source: np.ndarray


def wiring(network: Network) -> Wiring:
    ends = np.cumsum([network.inputs, *(layer.width for layer in network.layers)])
    units = np.split(np.arange(ends[-1]), ends[:-1])
    target, source = np.full((2, vector_size(network)), -1, np.int32)
    for layer, place, before, own in zip(network.layers, slots(network), units[:-1], units[1:], strict=True):
        for block, matrix, bias in zip(layer.blocks, place.weights, place.biases, strict=True):
            target[bias] = rows = own[block.target]
            target[matrix] = rows.repeat(len(block.source))
            source[matrix] = np.tile(before[block.source], len(rows))
        if network.batch_norm and layer.segments:
            target[place.scale] = target[place.shift] = target[place.mean] = target[place.variance] = own
        for segment, shapes in zip(layer.segments, place.shapes, strict=True):
            target[shapes] = np.tile(own[segment.units], segment.learnt)
    return Wiring(units[1:], target, source)
