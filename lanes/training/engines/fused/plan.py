"""The tables that tell the kernel a network's shape, so that one compilation serves every network.

A *chunk* holds all there is to know of 16 samples, one row for each unit: values, then deltas, then slopes,
in three regions of the same layout; batch norm adds a fourth. A batch takes as many chunks as it needs.
Offsets count float32s.

The weights of a wide block are *tiled*: they lie in *panels* of 16 sources, with one vector for each target.
Biases and thin blocks would leave such vectors mostly empty, so they are *loose*. A loose weight's gradient
is the dot product of two rows, and a *quad* is four of them: one row with each of four neighbouring rows.

Each of the activations' own parameters, the *shapes*, has a further row among the deltas. The forward pass
writes the slope by that parameter there, and the backward pass multiplies it by the unit's delta. Its
gradient is then the sum of the row, just as a bias's is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lanes.models.activations import ActivationSpec
from lanes.models.network import Network
from lanes.models.weights import LayerSlots, shape_area, slots, vector_size
from lanes.training.engines.fused.bridge import reader
from lanes.training.engines.fused.vector import PACK, ROW, WIDE_REGISTERS

# The first rows of a chunk. MASK is 1 for a sample and 0 for padding, and so serves as the biases' input.
# After it come a row for each label (the targets, and any weight), and then the inputs.
MASK, TARGET = 0, ROW

QUAD = 4
TILE = 8 if WIDE_REGISTERS else 4
"""A tiled block's products compute so many rows at once: eight registers keep two multipliers busy."""


class LayerEntry(NamedTuple):
    """A `split` layer has one block for each lane before it. Those write to rows of their own, which are then
    summed: Lane-Loss needs each lane's part. The last four say where its batch norm lies among the weights,
    and are -1 if it has none."""

    start: int
    width: int
    first_block: int
    stop_block: int
    split: int
    scale: int = -1
    shift: int = -1
    mean: int = -1
    variance: int = -1


class BlockEntry(NamedTuple):
    """`source` and `target` are offsets in a chunk; `weights` and `bias` are offsets among the weights.

    The next target's weight lies `down` further on, the next source's `across`, and the 16th's `panel`.
    """

    source: int
    sources: int
    target: int
    targets: int
    weights: int
    down: int
    across: int
    panel: int
    bias: int
    tiled: int


class SegmentEntry(NamedTuple):
    """The activation's code is at `address`. Each unit has `learnt` parameters, from shape `shapes` on."""

    start: int
    width: int
    address: int
    shapes: int
    learnt: int


layer_at, block_at, segment_at = map(reader, (LayerEntry, BlockEntry, SegmentEntry))


class Tables(NamedTuple):
    """`segments` is (runs, layers, segments), padded with empty ones.

    The gradients of the first `products` loose weights come from `quads`, which has each quad's shared row
    and the first of its other four. The rest come from batch norm. `units` has each loose weight's source.

    `positions` maps the flat vector of `lanes.models.weights` to the kernel's order, which has `size` places:
    loose weights first, then those that the optimiser leaves alone, zeros for blocks with no bias, and the
    tiled blocks, padded to whole tiles. There is room for `shapes` shapes, from `shape_weights` among the
    weights, and with rows from `shape_rows` in a chunk. `runs` is 1, or `PACK` for a pack.
    """

    layers: np.ndarray
    blocks: np.ndarray
    segments: np.ndarray
    quads: np.ndarray
    units: np.ndarray
    positions: np.ndarray
    labels: int
    inputs: int
    region: int
    chunk_size: int
    products: int
    shapes: int
    shape_weights: int
    shape_rows: int
    size: int
    runs: int = 1

    def for_pack(self) -> "Tables":
        """Give the tables for a pack, whose rows are `PACK` times as long. `packed.py` scales the blocks.

        Quads are sorted by their rows, to find those in the cache. So each also names its first weight.
        """
        firsts = np.arange(0, self.products, QUAD, dtype=np.int32)
        quads = np.column_stack([self.quads[: len(firsts)] * PACK, firsts])
        quads = quads[np.argsort(quads[:, 1], kind="stable")]
        layers, segments = self.layers.copy(), self.segments.copy()
        layers[:, :2] *= PACK
        segments[..., [SegmentEntry._fields.index(name) for name in ("start", "width", "shapes")]] *= PACK
        names = "region", "chunk_size", "shapes", "shape_weights", "shape_rows", "size", "runs"
        scaled = {name: getattr(self, name) * PACK for name in names}
        return self._replace(layers=layers, segments=segments, quads=quads, **scaled)


@dataclass
class _Block:
    """`indices` (targets, sources) and `bias` point into the flat vector; `owner` is the bias's first row.

    Batch norm cancels a bias before it. That one has no gradient, and Adam would amplify the rounding noise.
    """

    source: int
    target: int
    indices: np.ndarray
    bias: np.ndarray
    owner: int
    normalised: bool
    split: bool = False

    @property
    def tiled(self) -> bool:
        targets, sources = self.indices.shape
        return sources >= 6 and targets >= 3

    @property
    def strides(self) -> tuple[int, int, int]:
        """Give `down`, `across` and `panel`. Quads run whichever way pads less, if Lane-Loss allows it."""
        targets, sources = self.indices.shape
        if self.tiled:  # panels a multiple of 4 kB apart would compete for the same few cache sets
            return ROW, 1, (round_up(targets, TILE) | TILE) * ROW
        if self.split or targets * round_up(sources, QUAD) <= sources * round_up(targets, QUAD):
            return round_up(sources, QUAD), 1, ROW
        return 1, round_up(targets, QUAD), round_up(targets, QUAD) * ROW


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def make_tables(
    networks: Sequence[Network], labels: int, split_lanes: bool, address: Callable[[ActivationSpec], int]
) -> Tables:
    """Lay out networks that have the same blocks. `address` finds an activation's compiled code."""
    network, area = networks[0], shape_area(networks[0])
    shapes = np.arange(area.start, area.stop)
    layers, blocks, end = _place_units(network, labels, split_lanes)
    region = end + len(shapes) * ROW
    block_table, quads, units, positions, size = _place_weights(network, blocks, shapes, end, region)
    layer_table = np.array([*map(partial(_with_norm, positions), layers, slots(network))], np.int64)
    segments = _segments(networks, [layer.start for layer in layers], address)
    sizes = labels, network.inputs, region, (3 + network.batch_norm) * region, len(quads) * QUAD
    places = len(shapes), int(positions[area.start]) if len(shapes) else 0, region + end
    quads = np.resize(quads, (round_up(len(quads), ROW // QUAD), 2))  # to fill the last vector
    return Tables(layer_table, block_table, segments, quads, units, positions, *sizes, *places, size)


def _with_norm(positions: np.ndarray, layer: LayerEntry, place: LayerSlots) -> LayerEntry:
    parts = {name: getattr(place, name) for name in ("scale", "shift", "mean", "variance")}
    return layer._replace(**{name: positions[at.start] for name, at in parts.items() if at.stop > at.start})


def _place_units(
    network: Network, labels: int, split_lanes: bool
) -> tuple[list[LayerEntry], list[_Block], int]:
    end = TARGET + labels * ROW

    def take(units: int) -> int:
        nonlocal end
        start, end = end, end + (units + TILE - 1) * ROW  # room for what the last tile writes past the end
        return start

    layers, blocks, source = [], list[_Block](), take(network.inputs)
    for before, layer, place in zip((None, *network.hidden), network.layers, slots(network), strict=True):
        start, first = take(layer.width), len(blocks)
        parts = list(before.lanes.values()) if split_lanes and before and before.last else []
        normalised = network.batch_norm and bool(layer.segments)
        for block, weight, bias_slice in zip(layer.blocks, place.weights, place.biases, strict=True):
            indices = np.arange(weight.start, weight.stop).reshape(len(block.target), len(block.source))
            bias, target = np.arange(bias_slice.start, bias_slice.stop), start + block.target.start * ROW
            if not parts:
                rows = source + block.source.start * ROW
                blocks.append(_Block(rows, target, indices, bias, target, normalised))
            for units in parts:
                columns, own_bias = indices[:, units.start : units.stop], bias[: 0 if units.start else None]
                rows = source + units.start * ROW
                blocks.append(_Block(rows, take(layer.width), columns, own_bias, target, normalised, True))
        layers.append(LayerEntry(start, layer.width, first, len(blocks), bool(parts)))
        source = start
    return layers, blocks, end + ROW * ROW  # a panel is read 16 rows at a time


def _place_weights(
    network: Network, blocks: list[_Block], shapes: np.ndarray, shape_rows: int, region: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    positions = np.empty(vector_size(network), np.int32)
    quads, units = list[tuple[int, int]](), list[int]()

    def add_loose(indices: np.ndarray, source: int = MASK, source_step: int = 0) -> None:
        positions[indices] = len(units) + np.arange(len(indices))
        units.extend(source // ROW + k * source_step for k in range(len(indices)))

    def add_quads(indices: np.ndarray, shared: int, rows: int) -> None:
        """Either the shared row or the others are deltas. Weights that only pad a quad learn rubbish."""
        add_loose(indices, *((rows, 1) if shared >= region else (shared, 0)))
        quads.extend((shared, rows + k * ROW) for k in range(0, len(indices), QUAD))
        units.extend([MASK] * (-len(units) % QUAD))

    for block in blocks:
        if not block.normalised:
            add_quads(block.bias, MASK, region + block.owner)
        if block.tiled:
            continue
        if block.strides[1] == 1:
            for r, row in enumerate(block.indices):
                add_quads(row, region + block.target + r * ROW, block.source)
        else:
            for k, column in enumerate(block.indices.T):
                add_quads(column, block.source + k * ROW, region + block.target)
    add_quads(shapes, MASK, region + shape_rows)
    units.extend([MASK] * (-len(units) % ROW))
    places = slots(network)
    for place in places if network.batch_norm else ():
        add_loose(np.r_[place.scale, place.shift])
    units.extend([MASK] * (-len(units) % ROW))
    cancelled = [block.bias for block in blocks if block.normalised]
    left_alone = np.concatenate([*cancelled, *(np.r_[place.mean, place.variance] for place in places)])
    positions[left_alone] = len(units) + np.arange(len(left_alone))

    zeros = round_up(len(units) + len(left_alone), ROW)
    # A product's last tile reads up to three rows or columns of weights past a loose block's end.
    overrun = max([QUAD * max(block.strides[:2]) for block in blocks if not block.tiled], default=0)
    unbiased = max([len(block.indices) for block in blocks if not len(block.bias)], default=0)
    size = round_up(zeros + max(overrun, unbiased + ROW), ROW)
    table = []
    for block in blocks:
        (targets, sources), (down, across, panel) = block.indices.shape, block.strides
        if block.tiled:
            columns = np.arange(sources)
            positions[block.indices] = (
                size + np.arange(targets)[:, None] * ROW + columns // ROW * panel + columns % ROW
            )
            size += round_up(sources, ROW) // ROW * panel
        bias = positions[block.bias[0]] if len(block.bias) else zeros
        weights = positions[block.indices[0, 0]], down, across, panel
        table.append(BlockEntry(block.source, sources, block.target, targets, *weights, bias, block.tiled))
    return (
        np.array(table, np.int64),
        np.array(quads, np.int32),
        np.array(units, np.int32),
        positions,
        size + ROW,
    )


def _segments(
    networks: Sequence[Network], starts: list[int], address: Callable[[ActivationSpec], int]
) -> np.ndarray:
    most = max(len(layer.segments) for network in networks for layer in network.hidden)
    table = np.zeros((len(networks), len(starts), most, len(SegmentEntry._fields)), np.int64)
    for run, network in enumerate(networks):
        if run and network == networks[0]:
            table[run] = table[0]
            continue
        shapes = 0
        for number, layer in enumerate(network.hidden):
            for position, segment in enumerate(layer.segments):
                start, width = starts[number] + segment.units.start * ROW, len(segment.units)
                table[run, number, position] = start, width, address(segment.applied), shapes, segment.learnt
                shapes += segment.learnt * width
    return table
