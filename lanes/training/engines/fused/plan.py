"""The tables that tell the kernel a network's shape, so that one compilation serves every network.

A *chunk* holds all there is to know of 16 samples, one row for each unit: values, then deltas, then slopes,
in three regions of the same layout; batch norm adds a fourth. A batch takes as many chunks as it needs.
Offsets count float32s.

Each of the activations' own parameters, the *shapes*, has a further row among the deltas. The forward pass
writes the slope by that parameter there, and the backward pass multiplies it by the unit's delta. Its
gradient is then the sum of the row, just as a bias's is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lanes.models.activations import Activation
from lanes.models.network import Network
from lanes.models.weights import LayerSlots, shape_area, slots, vector_size
from lanes.training.engines.fused.bridge import reader
from lanes.training.engines.fused.tiles import FUSED, TILE
from lanes.training.engines.fused.vector import HALF, ROW

# The first rows of a chunk. MASK is 1 for a sample and 0 for padding, and so serves as the biases' input.
# After it come a row for each label (the targets, and any weight), and then the inputs.
MASK, TARGET = 0, ROW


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
    """`source` and `target` are offsets in a chunk; `weights` and `bias` are offsets among the weights."""

    source: int
    sources: int
    target: int
    targets: int
    weights: int
    stride: int
    bias: int
    tiled: int


class SegmentEntry(NamedTuple):
    """A built-in activation has a `code`, and a typed one an `address`. Each unit has `learnt` parameters,
    from number `shapes` of the shapes on."""

    start: int
    width: int
    code: int
    address: int
    shapes: int
    learnt: int


layer_at, block_at, segment_at = map(reader, (LayerEntry, BlockEntry, SegmentEntry))


class Tables(NamedTuple):
    """`segments` is (runs, layers, segments), padded with empty ones. `pairs` is for `update_loose`. The
    gradients of its first `products` weights come from their pairs of rows, and the others from batch norm.

    `positions` maps the flat vector of `lanes.models.weights` to the kernel's order: loose weights first,
    then those that the optimiser leaves alone, zeros for blocks with no bias, and the tiled blocks, padded to
    whole tiles. There is room for `shapes` shapes, from `shape_weights` among the weights, and with rows from
    `shape_rows` in a chunk.
    """

    layers: np.ndarray
    blocks: np.ndarray
    segments: np.ndarray
    pairs: np.ndarray
    positions: np.ndarray
    labels: int
    inputs: int
    region: int
    chunk_size: int
    products: int
    shapes: int
    shape_weights: int
    shape_rows: int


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

    @property
    def tiled(self) -> bool:
        targets, sources = self.indices.shape
        return sources >= 6 and targets >= 3

    @property
    def stride(self) -> int:
        sources = self.indices.shape[1]
        if not self.tiled:
            return sources
        # Rows a multiple of 512 bytes apart would compete for the same few cache sets.
        return round_up(sources, HALF) + (ROW if sources % 128 == 0 else 0)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def make_tables(
    networks: Sequence[Network], labels: int, split_lanes: bool, addresses: Mapping[Activation, int]
) -> tuple[Tables, int]:
    """The tables for networks with the same blocks, and the length of one's weights in the kernel's order."""
    network, area = networks[0], shape_area(networks[0])
    shapes = np.arange(area.start, area.stop)
    layers, blocks, end = _place_units(network, labels, split_lanes)
    region = end + len(shapes) * ROW
    block_table, pairs, products, positions, size = _place_weights(network, blocks, shapes, end, region)
    layer_table = np.array([*map(partial(_with_norm, positions), layers, slots(network))], np.int64)
    segments = _segments(networks, [layer.start for layer in layers], addresses)
    sizes = labels, network.inputs, region, (3 + network.batch_norm) * region, products
    places = len(shapes), int(positions[area.start]) if len(shapes) else 0, region + end
    return Tables(layer_table, block_table, segments, pairs, positions, *sizes, *places), size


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
                blocks.append(_Block(rows, take(layer.width), columns, own_bias, target, normalised))
        layers.append(LayerEntry(start, layer.width, first, len(blocks), bool(parts)))
        source = start
    return layers, blocks, end + ROW * ROW  # a transposition reads eight rows at a time


def _place_weights(
    network: Network, blocks: list[_Block], shapes: np.ndarray, shape_rows: int, region: int
) -> tuple[np.ndarray, np.ndarray, int, np.ndarray, int]:
    positions, pairs = np.empty(vector_size(network), np.int32), list[np.ndarray]()
    count = 0

    def add_loose(indices: np.ndarray, target: int, source: int) -> None:
        nonlocal count
        rows, columns = np.indices(indices.shape).reshape(2, -1)
        positions[indices.ravel()] = count + np.arange(indices.size)
        pairs.append(np.stack([region + target + rows * ROW, source + columns * ROW], 1))
        count += indices.size

    def add_rowless(indices: np.ndarray) -> None:
        """Also fills the last vector of loose weights. The mask's delta row stays zero."""
        nonlocal count
        positions[indices] = count + np.arange(indices.size)
        pairs.append(np.full((round_up(count + indices.size, HALF) - count, 2), (region + MASK, MASK)))
        count += len(pairs[-1])

    for block in blocks:
        if not block.normalised:
            add_loose(block.bias[:, None], block.owner, MASK)
        if not block.tiled:
            add_loose(block.indices, block.target, block.source)
    add_loose(shapes[:, None], shape_rows, MASK)
    add_rowless(shapes[:0])
    products, places = count, slots(network)
    add_rowless(np.concatenate([np.r_[place.scale, place.shift] for place in places]))
    cancelled = [block.bias for block in blocks if block.normalised]
    left_alone = np.concatenate([*cancelled, *(np.r_[place.mean, place.variance] for place in places)])
    positions[left_alone] = count + np.arange(len(left_alone))

    zeros = round_up(count + len(left_alone), ROW)
    # A product's last tile reads up to TILE - 1 rows of weights past a loose block's end.
    overrun = max(
        [TILE * block.stride for block in blocks if not block.tiled and len(block.indices) > 1] or [0]
    )
    unbiased = max([len(block.indices) for block in blocks if not len(block.bias)] or [0])
    size = round_up(zeros + max(overrun, unbiased + ROW), ROW)
    table = []
    for block in blocks:
        targets, sources = block.indices.shape
        if block.tiled:
            positions[block.indices] = size + np.arange(targets)[:, None] * block.stride + np.arange(sources)
            size += round_up(targets, TILE) * block.stride
        bias = positions[block.bias[0]] if len(block.bias) else zeros
        first = positions[block.indices[0, 0]]
        table.append(
            BlockEntry(block.source, sources, block.target, targets, first, block.stride, bias, block.tiled)
        )
    return np.array(table, np.int64), np.concatenate(pairs).astype(np.int32), products, positions, size + ROW


def _segments(
    networks: Sequence[Network], starts: list[int], addresses: Mapping[Activation, int]
) -> np.ndarray:
    most = max(len(layer.segments) for network in networks for layer in network.hidden)
    table = np.zeros((len(networks), len(starts), most, len(SegmentEntry._fields)), np.int64)
    for run, network in enumerate(networks):
        shapes = 0
        for number, layer in enumerate(network.hidden):
            for position, segment in enumerate(layer.segments):
                start = starts[number] + segment.units.start * ROW
                address = addresses[segment.typed] if segment.typed else 0
                code = 0 if address else FUSED.index(segment.applied)
                table[run, number, position] = (
                    start,
                    len(segment.units),
                    code,
                    address,
                    shapes,
                    segment.learnt,
                )
                shapes += segment.learnt * len(segment.units)
    return table
