"""A network's numbers as one flat vector, which is how engines, results and modules exchange them.

The order is that of `LaneNet.parameters()`: layer by layer, each block's weight (target × source) and bias,
then the layer's batch-norm scale and shift; then the *shapes*, which are the activations' own parameters,
segment by segment. After all `network.parameters` of these come zeros, so that every draw of an R layout has
the same size, and last, layer by layer, batch norm's running mean and running variance.
"""

import math
from typing import NamedTuple

import numpy as np

from lanes.models.network import Network, Segment
from lanes.models.streams import Stream, generator


class LayerSlots(NamedTuple):
    """Where one layer lies in the vector: a weight and a bias for each block, and its batch norm, if any.

    `shapes` has one slice for each segment, which holds (parameters, units).
    """

    weights: tuple[slice, ...]
    biases: tuple[slice, ...]
    scale: slice
    shift: slice
    mean: slice
    variance: slice
    shapes: tuple[slice, ...]


def shape_area(network: Network) -> slice:
    """The shapes and the zeros after them: room for each unit to have drawn any activation of its lane."""
    room = 0
    for lane in network.lanes if network.definitions else ():
        learnt = {entry.name: len(entry.parameters) for entry in lane.definitions}
        for units, width in zip(lane.layers, lane.widths, strict=True):
            room += width * max(learnt.get(name, 0) for name, _ in units)
    start = network.parameters - network.shape_parameters
    return slice(start, start + room)


def trained_size(network: Network) -> int:
    """The length of the part that an optimiser covers."""
    return shape_area(network).stop


def vector_size(network: Network) -> int:
    return trained_size(network) + 2 * network.normalised_units


def slots(network: Network) -> list[LayerSlots]:
    """One entry for each of `network.layers`. Without batch norm its four slices are empty."""
    area = shape_area(network)
    ends = {"trained": 0, "shapes": area.start, "running": area.stop}

    def take(part: str, count: int) -> slice:
        ends[part] += count
        return slice(ends[part] - count, ends[part])

    layers = []
    for layer in network.layers:
        weights, biases = [], []
        for block in layer.blocks:
            weights.append(take("trained", len(block.target) * len(block.source)))
            biases.append(take("trained", len(block.target)))
        normalised = layer.width if network.batch_norm and layer.segments else 0
        scale, shift, mean, variance = (
            take(part, normalised) for part in ("trained",) * 2 + ("running",) * 2
        )
        shapes = tuple(take("shapes", segment.learnt * len(segment.units)) for segment in layer.segments)
        layers.append(LayerSlots(tuple(weights), tuple(biases), scale, shift, mean, variance, shapes))
    return layers


def unit_shapes(network: Network, vector: np.ndarray) -> list[list[tuple[Segment, np.ndarray]]]:
    """For each layer its segments, each with a (parameters, units) view of its shapes in `vector`."""
    return [
        [
            (s, vector[at].reshape(s.learnt, len(s.units)))
            for s, at in zip(layer.segments, place.shapes, strict=True)
        ]
        for layer, place in zip(network.layers, slots(network), strict=True)
    ]


def initial_weights(network: Network, seed: int) -> np.ndarray:
    """PyTorch's default for `Linear`, uniform within ±1/√fan-in, by each block's own fan-in."""
    random = generator(seed, Stream.WEIGHTS)
    vector = np.zeros(vector_size(network), np.float32)
    for layer, place in zip(network.layers, slots(network), strict=True):
        for block, weight, bias in zip(layer.blocks, place.weights, place.biases, strict=True):
            bound = 1 / math.sqrt(len(block.source))
            vector[weight.start : bias.stop] = random.uniform(-bound, bound, bias.stop - weight.start)
        vector[place.scale] = vector[place.variance] = 1
    for segments in unit_shapes(network, vector) if network.shape_parameters else ():
        for segment, shapes in segments:
            shapes.T[:] = [start for _, start in segment.applied.parameters]
    return vector
