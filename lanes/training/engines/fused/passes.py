"""The forward and backward pass over one batch, driven by the tables of plan.py."""

from typing import Any

from lanes.training.engines.fused import packed
from lanes.training.engines.fused.activations import activate
from lanes.training.engines.fused.batch import STOP
from lanes.training.engines.fused.bridge import at, inlined, load, pointer, splat, store
from lanes.training.engines.fused.lane_loss import CONTRIBUTION, pull_on_units, spread_deltas
from lanes.training.engines.fused.norm import deltas_before_norm, normalise
from lanes.training.engines.fused.plan import block_at, layer_at, segment_at
from lanes.training.engines.fused.products import backward_product, forward_product
from lanes.training.engines.fused.updates import update_loose, update_tiled
from lanes.training.engines.fused.vector import ROW


@inlined
def _join_parts(chunk: Any, layer: Any, blocks: Any) -> None:
    for r in range(layer.width):
        parts = splat(0.0)
        for b in range(layer.first_block, layer.stop_block):
            parts += load(chunk, block_at(blocks, b).target + r * ROW)
        store(chunk, layer.start + r * ROW, parts)


@inlined
def _activate(chunk: Any, tables: Any, run: int, number: int, weights: Any, learn: bool) -> None:
    # Scoring needs no slopes, and lets the values overwrite them. A pack saves cache by putting them where
    # the deltas will be, unless the shapes need those first.
    to_slopes = tables.region * (0 if not learn else 1 if tables.runs > 1 and not tables.shapes else 2)
    depth, most = tables.segments.shape[1:3]
    for s in range((run * depth + number) * most, (run * depth + number + 1) * most):
        segment = segment_at(tables.segments, s)
        if not segment.width:
            break
        rows, slopes = at(chunk, segment.start), at(chunk, to_slopes + segment.start)
        shapes = at(weights, tables.shape_weights + segment.shapes)
        shape_slopes = at(chunk, tables.shape_rows + segment.shapes * ROW)
        activate(segment.address, rows, slopes, segment.width, shapes, shape_slopes)


@inlined
def forward(batch: Any, tables: Any, run: int, learn: bool) -> None:
    """Compute the network's outputs layer by layer, since batch norm needs all of a batch's samples."""
    for number in range(len(tables.layers)):
        layer = layer_at(tables.layers, number)
        for b in range(layer.first_block, layer.stop_block):
            if tables.runs > 1:
                packed.forward_product(batch, block_at(tables.blocks, b))
            else:
                forward_product(batch, block_at(tables.blocks, b))
        for c in range(batch.chunks if layer.split else 0):
            _join_parts(at(batch.work, c * batch.chunk_size), layer, tables.blocks)
        if layer.scale >= 0:
            normalise(batch, layer, batch.weights, learn)
        for c in range(batch.chunks if number < len(tables.layers) - 1 else 0):
            _activate(at(batch.work, c * batch.chunk_size), tables, run, number, batch.weights, learn)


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


@inlined
def backward(batch: Any, tables: Any, recipe: Any, run: int, scores: Any, shares: Any) -> None:
    """Propagate the output's deltas back, and update each weight once the deltas have passed it."""
    layers, blocks, region = tables.layers, tables.blocks, tables.region
    lane, weights = len(shares), batch.weights
    for number in range(len(tables.layers) - 1, -1, -1):
        layer = layer_at(layers, number)
        if layer.split:
            lane -= layer.stop_block - layer.first_block
            spread_deltas(batch, layer, blocks, weights, recipe, scores, shares[lane:])
        pulled = layer.split and recipe.criterion == CONTRIBUTION
        slopes_wait = pulled or tables.shapes > 0  # both need the deltas of the activations' values
        for b in range(layer.first_block, layer.stop_block):
            block = block_at(blocks, b)
            if number and tables.runs > 1:
                packed.backward_product(batch, block, not slopes_wait)
            elif number:
                backward_product(batch, block, not slopes_wait)
            if block.tiled and tables.runs > 1:
                packed.update_tiled(batch, block, recipe.flags)
            elif block.tiled:
                update_tiled(batch, block, recipe.flags)
        if not number:
            break
        before = layer_at(layers, number - 1)
        for c in range(batch.chunks if slopes_wait else 0):
            chunk = at(batch.work, c * batch.chunk_size)
            if pulled:
                pull_on_units(batch, chunk, before.start, before.width)
            if tables.shapes:
                _shape_deltas(chunk, tables, run, number - 1)
            deltas, slopes = at(chunk, region + before.start), at(chunk, 2 * region + before.start)
            for r in range(before.width):
                store(deltas, r * ROW, load(deltas, r * ROW) * load(slopes, r * ROW))
        if before.scale >= 0:
            deltas_before_norm(batch, before, weights)
    quads, units = pointer(tables.quads), pointer(tables.units)
    if tables.runs > 1:
        packed.update_loose(batch, quads, tables.products, units, recipe.flags)
    elif not batch.rule[STOP]:
        update_loose(batch, quads, tables.products, units, len(tables.units), recipe.flags)
