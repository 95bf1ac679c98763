"""The forward and backward pass over one batch, driven by the tables of plan.py."""

from typing import Any, NamedTuple

from lanes.training.engines.fused.bridge import at, inlined, load, pointer, splat, store, subroutine
from lanes.training.engines.fused.lane_loss import CONTRIBUTION, pull_on_units, spread_deltas
from lanes.training.engines.fused.norm import deltas_before_norm, normalise
from lanes.training.engines.fused.plan import MASK, TARGET, block_at, layer_at, segment_at
from lanes.training.engines.fused.tiles import TILE, activate, backward_tile, forward_row, forward_tile
from lanes.training.engines.fused.typed import activate_typed
from lanes.training.engines.fused.updates import (
    STOP,
    gather_inputs,
    loose_gradients,
    transpose,
    update_half_tile,
    update_loose,
    update_tile,
)
from lanes.training.engines.fused.vector import HALF, ROW

_TOGETHER = 4
"""Chunks that share one reading of a block's weights."""


class Batch(NamedTuple):
    """One batch's extent, and pointers into a thread's scratch arrays. See `kernel.Scratch`."""

    samples: int
    chunks: int
    chunk_size: int
    region: int
    work: Any
    transposed: Any
    gradients: Any
    rule: Any
    l1: Any
    l2: Any
    decay: Any
    squares: Any
    energies: Any
    pulls: Any
    centres: Any
    gains: Any
    scores: Any


@inlined
def gather(chunk: Any, x: Any, y: Any, inputs: int, labels: int, order: Any, first: int, count: int) -> None:
    """Copy samples into a chunk. A short one repeats its last sample, which the mask then cancels."""
    store(chunk, MASK, splat(1.0))
    for position in range(count, ROW):
        chunk[MASK + position] = 0
    for k in range(labels):
        for position in range(ROW):
            chunk[TARGET + k * ROW + position] = y[order[first + min(position, count - 1)] * labels + k]
    rows = at(chunk, TARGET + labels * ROW)
    tiled = inputs - inputs % ROW if count == ROW else 0
    if tiled:
        gather_inputs(rows, x, inputs, order, first)
    for i in range(tiled, inputs):
        for position in range(ROW):
            rows[i * ROW + position] = x[order[first + min(position, count - 1)] * inputs + i]


@inlined
def _multiply_chunks(batch: Any, first: int, chunks: int, block: Any, weights: Any, back: bool) -> None:
    """A tile of weights serves all these chunks before the next is read."""
    size = batch.chunk_size
    work = at(batch.work, first * size + (batch.region if back else 0))
    sources, targets = at(work, block.source), at(work, block.target)
    matrix, bias, stride = at(weights, block.weights), at(weights, block.bias), block.stride
    if back:
        for r in range(0, block.sources, TILE):
            for c in range(chunks):
                out, rows = at(sources, c * size + r * ROW), at(targets, c * size)
                backward_tile(out, at(matrix, r), stride, rows, block.targets)
    elif block.targets == 1:
        for c in range(chunks):
            forward_row(at(targets, c * size), bias, matrix, at(sources, c * size), block.sources)
    else:
        for r in range(0, block.targets, TILE):
            for c in range(chunks):
                out, rows = at(targets, c * size + r * ROW), at(sources, c * size)
                forward_tile(out, at(bias, r), at(matrix, r * stride), stride, rows, block.sources)


@subroutine
def _multiply_many(batch: Any, block: Any, weights: Any, back: bool) -> None:
    for first in range(0, batch.chunks, _TOGETHER):
        if batch.rule[STOP]:
            return
        _multiply_chunks(batch, first, min(_TOGETHER, batch.chunks - first), block, weights, back)


@inlined
def _multiply(batch: Any, block: Any, weights: Any, back: bool) -> None:
    """A block's targets from its sources, or going `back` its sources' deltas from its targets'."""
    if batch.chunks == 1:  # tiny networks would feel the loops over chunks
        _multiply_chunks(batch, 0, 1, block, weights, back)
    else:
        _multiply_many(batch, block, weights, back)


@inlined
def _join_parts(chunk: Any, layer: Any, blocks: Any) -> None:
    for r in range(layer.width):
        parts = splat(0.0)
        for b in range(layer.first_block, layer.stop_block):
            parts += load(chunk, block_at(blocks, b).target + r * ROW)
        store(chunk, layer.start + r * ROW, parts)


@inlined
def _activate(chunk: Any, tables: Any, run: int, number: int, weights: Any) -> None:
    depth, most = tables.segments.shape[1:3]
    for s in range((run * depth + number) * most, (run * depth + number + 1) * most):
        segment = segment_at(tables.segments, s)
        if not segment.width:
            break
        rows, slopes = at(chunk, segment.start), at(chunk, 2 * tables.region + segment.start)
        if segment.address:
            shapes = at(weights, tables.shape_weights + segment.shapes)
            shape_slopes = at(chunk, tables.shape_rows + segment.shapes * ROW)
            activate_typed(segment.address, rows, slopes, segment.width, shapes, shape_slopes)
        else:
            activate(segment.code, rows, slopes, segment.width)


@inlined
def forward(batch: Any, tables: Any, run: int, weights: Any, learn: bool) -> None:
    """Layer by layer, since batch norm needs all of a batch's samples."""
    for number in range(len(tables.layers)):
        layer = layer_at(tables.layers, number)
        for b in range(layer.first_block, layer.stop_block):
            _multiply(batch, block_at(tables.blocks, b), weights, False)
        for c in range(batch.chunks if layer.split else 0):
            _join_parts(at(batch.work, c * batch.chunk_size), layer, tables.blocks)
        if layer.scale >= 0:
            normalise(batch, layer, weights, learn)
        for c in range(batch.chunks if number < len(tables.layers) - 1 else 0):
            _activate(at(batch.work, c * batch.chunk_size), tables, run, number, weights)


@inlined
def _shape_deltas(chunk: Any, tables: Any, run: int, number: int) -> None:
    """Turn the slopes by a layer's shapes into deltas, while its units' deltas are still those of values."""
    depth, most = tables.segments.shape[1:3]
    for s in range((run * depth + number) * most, (run * depth + number + 1) * most):
        segment = segment_at(tables.segments, s)
        deltas = at(chunk, tables.region + segment.start)
        for p in range(segment.learnt):
            rows = at(chunk, tables.shape_rows + (segment.shapes + p * segment.width) * ROW)
            for r in range(segment.width):
                store(rows, r * ROW, load(rows, r * ROW) * load(deltas, r * ROW))


@subroutine
def _update_block(batch: Any, block: Any, weights: Any, moments: Any, flags: int) -> None:
    """The moments of a tiled block lie in the order in which this visits them."""
    chunks, chunk_size, stride = batch.chunks, batch.chunk_size, block.stride
    for column in range(0, block.sources, HALF):
        for c in range(chunks):
            out = at(batch.transposed, (column // ROW * chunks + c) * ROW * ROW + column % ROW)
            transpose(out, at(batch.work, c * chunk_size + block.source + column * ROW))
    moment = at(moments, 2 * block.weights)
    for row in range(0, block.targets, TILE):
        if batch.rule[STOP]:
            return
        deltas = at(batch.work, batch.region + block.target + row * ROW)
        for column in range(0, block.sources, ROW):
            tile = at(weights, block.weights + row * stride + column)
            inputs = at(batch.transposed, column * chunks * ROW)
            unit = block.source // ROW + column
            rule = at(batch.l1, unit), at(batch.l2, unit), at(batch.decay, unit), batch.rule, flags
            arguments = (tile, stride, moment, deltas, inputs, chunks, chunk_size, *rule)
            if block.sources - column > HALF:
                update_tile(*arguments)
                moment = at(moment, 2 * TILE * ROW)
            else:
                update_half_tile(*arguments)
                moment = at(moment, 2 * TILE * HALF)


@inlined
def backward(batch: Any, tables: Any, recipe: Any, run: int, weights: Any, moments: Any, shares: Any) -> None:
    """Propagate the output's deltas back, and update each weight once the deltas have passed it."""
    layers, blocks, region = tables.layers, tables.blocks, tables.region
    lane = len(shares)
    for number in range(len(tables.layers) - 1, -1, -1):
        layer = layer_at(layers, number)
        if layer.split:
            lane -= layer.stop_block - layer.first_block
            spread_deltas(batch, layer, blocks, weights, recipe, shares[lane:])
        for b in range(layer.first_block, layer.stop_block):
            block = block_at(blocks, b)
            if number:
                _multiply(batch, block, weights, True)
            if block.tiled:
                _update_block(batch, block, weights, moments, recipe.flags)
        if not number:
            break
        before = layer_at(layers, number - 1)
        for c in range(batch.chunks):
            chunk = at(batch.work, c * batch.chunk_size)
            if layer.split and recipe.criterion == CONTRIBUTION:
                pull_on_units(batch, chunk, before.start, before.width)
            if tables.shapes:
                _shape_deltas(chunk, tables, run, number - 1)
            deltas, slopes = at(chunk, region + before.start), at(chunk, 2 * region + before.start)
            for r in range(before.width):
                store(deltas, r * ROW, load(deltas, r * ROW) * load(slopes, r * ROW))
        if before.scale >= 0:
            deltas_before_norm(batch, before, weights)
    if batch.rule[STOP]:
        return
    pairs, count = pointer(tables.pairs), len(tables.pairs)
    for c in range(batch.chunks):
        loose_gradients(batch.gradients, pairs, tables.products, at(batch.work, c * batch.chunk_size), c)
    update_loose(
        batch.gradients,
        pairs,
        count,
        weights,
        moments,
        batch.l1,
        batch.l2,
        batch.decay,
        batch.rule,
        recipe.flags,
    )
