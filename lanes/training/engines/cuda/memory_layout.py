"""Where a run's numbers lie in a thread block's memory.

Every lane is padded to a multiple of four units, whose weights, values and deltas stay zero. Offsets count
quads, four floats each, unless they are called rows or units.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanes.models.activations import ActivationSpec
from lanes.models.network import Network
from lanes.models.weights import slots, vector_size
from lanes.training.engines.cuda.records import CORRECTED, MOST_PARTS, SHUFFLED, Row

QUAD_BYTES = 16
MOST_QUADS = 2**16
"""A task's offsets have 16 bits."""


def quads(floats: int) -> int:
    return -(-floats // 4)


class Matrix(NamedTuple):
    """A matrix joins `columns` quads of rows, from row `source` on, to `targets` units, from `unit` on.
    The weights from one quad of sources to one target lie at `weights + column * stride + target`."""

    source: int
    columns: int
    unit: int
    targets: int
    weights: int

    @property
    def stride(self) -> int:
        return self.targets | 1  # odd, so that neighbouring columns lie in different banks


class MemoryLayout:
    """A layout serves all networks with these blocks, whose activations have at most `parameters` each.

    The rows are: ones, the labels, the inputs, a region of all units' values, one of their deltas, one for
    each parameter, the parts of the output, and with `variance` each lane's part of the layer after it.
    The weights are: all units' biases, the same for each parameter, then the matrices.
    """

    def __init__(
        self, network: Network, samples: int, parameters: int, variance: bool, labels: int = 1
    ) -> None:
        self.network, self.samples, self.parameters = network, samples, parameters
        self.pitch = samples // 4 + 1
        self.labels, self.first_input_row = labels, Row.TARGET + labels
        self.first_unit_row = self.first_input_row + 4 * quads(network.inputs)

        self.lanes: list[dict[int, range]] = []  # by hidden layer, padded
        self.units = 0
        for layer in network.hidden:
            self.lanes.append({lane: self._take_units(len(units)) for lane, units in layer.lanes.items()})
        self.output_unit = self._take_units(network.outputs).start

        self.size = (1 + parameters) * self.units // 4
        self.matrices = [self._place_layer(number) for number in range(len(network.layers))]
        self.size += 1  # for the flat vector's own padding

        self.parts = min(self.matrices[-1][0].columns, max(1, MOST_PARTS // network.outputs))
        self.output_parts = self.first_unit_row + (2 + parameters) * self.units
        rows = self.output_parts + self.parts * network.outputs
        self.lane_parts: dict[int, int] = {}
        for layer, (following, *_) in zip(network.hidden, self.matrices[1:], strict=True):
            for lane in layer.lanes if variance and layer.last else ():
                self.lane_parts[lane], rows = rows, rows + following.targets

        sizes = rows * self.pitch, CORRECTED // 2, quads(2 * (2 * samples + len(network.lanes)))
        self.corrections, self.totals, self.scores = itertools.accumulate(sizes)
        self.picks = self.scores + quads(len(network.lanes))
        self.unit_codes = self.picks + quads(SHUFFLED)
        self.state = self.unit_codes + quads(self.units // 2)

    def _take_units(self, count: int) -> range:
        self.units += 4 * quads(count)
        return range(self.units - 4 * quads(count), self.units)

    def _place_layer(self, number: int) -> list[Matrix]:
        def joined(lanes: dict[int, range]) -> range:
            return range(min(lanes[n].start for n in lanes), max(lanes[n].stop for n in lanes))

        inputs = range(self.first_input_row - self.first_unit_row, 0)
        if number == len(self.lanes):
            outputs = range(self.output_unit, self.output_unit + self.network.outputs)
            pairs = [(joined(self.lanes[-1]), outputs)]
        elif number == 0 or self.network.layers[number - 1].last:
            pairs = [(joined(self.lanes[number - 1]) if number else inputs, joined(self.lanes[number]))]
        else:
            pairs = list(zip(self.lanes[number - 1].values(), self.lanes[number].values(), strict=True))
        matrices = []
        for sources, targets in pairs:
            row = self.first_unit_row + sources.start
            matrices.append(Matrix(row, len(sources) // 4, targets.start, len(targets), self.size))
            self.size += matrices[-1].columns * matrices[-1].stride
        return matrices

    def shared_bytes(self, copies: int) -> int:
        """Return a block's shared memory, if that also holds so many arrays of the weights' size."""
        return (self.state + copies * self.size) * QUAD_BYTES

    def unit_numbers(self, number: int) -> np.ndarray:
        """Return the numbers that the units of `network.layers[number]` have here."""
        layer = self.network.layers[number]
        if number == len(self.lanes):
            return self.output_unit + np.arange(layer.width)
        return np.concatenate([self.lanes[number][lane][: len(own)] for lane, own in layer.lanes.items()])

    def codes(self, network: Network, activations: Sequence[ActivationSpec]) -> np.ndarray:
        """Return each unit's activation, as its position among `activations` plus one. Padding has 0."""
        codes = np.zeros(self.units, np.uint16)
        for number, layer in enumerate(network.hidden):
            units = self.unit_numbers(number)
            for segment in layer.segments:
                codes[units[segment.units]] = 1 + activations.index(segment.applied)
        return codes

    def positions(self, network: Network) -> np.ndarray:
        """Return the position here of each number of the network's flat vector."""
        positions = np.full(vector_size(network), 4 * self.size - 1)
        sources = self.first_input_row + np.arange(network.inputs)
        for number, (layer, place) in enumerate(zip(network.layers, slots(network), strict=True)):
            units = self.unit_numbers(number)
            for block, matrix, weights, biases in zip(
                layer.blocks, self.matrices[number], place.weights, place.biases, strict=True
            ):
                column, within = np.divmod(sources[block.source] - matrix.source, 4)
                targets = units[block.target, None] - matrix.unit
                positions[weights] = (
                    4 * (matrix.weights + column * matrix.stride + targets) + within
                ).ravel()
                positions[biases] = units[block.target]
            for segment, shapes in zip(layer.segments, place.shapes, strict=True):
                own = 1 + np.arange(len(segment.applied.parameters))
                positions[shapes] = (own[:, None] * self.units + units[segment.units]).ravel()
            sources = self.first_unit_row + units
        return positions
