"""Lane-Loss in the kernel: α times the entropy of a softmax over the scores of a module's lanes.

It acts on the split layer after the module, whose blocks each hold one lane's outgoing weights.
A compiled kernel cannot call torch, so this stands apart from `batched/lane_loss.py`.
"""

import math
from typing import Any

from lanes.declarations.settings import LANE_LOSSES
from lanes.training.engines.fused.bridge import at, inlined, load, splat, store, subroutine, total
from lanes.training.engines.fused.plan import MASK, block_at
from lanes.training.engines.fused.vector import ROW

CRITERIA = (None, *LANE_LOSSES)
WEIGHTS, CONTRIBUTION, VARIANCE = map(CRITERIA.index, ("weights", "contribution", "variance"))


@inlined
def _unit_score(batch: Any, block: Any, weights: Any, criterion: int) -> float:
    """Return the mean squared weight or contribution, and leave its factors in `squares` and `energies`."""
    unit = block.source // ROW
    for column in range(0, block.sources, ROW):  # what runs past the lane's end, the next lane overwrites
        squares = splat(0.0)
        for row in range(block.targets):
            weight = load(weights, block.weights + row * block.down + column // ROW * block.panel)
            squares += weight * weight
        store(batch.squares, unit + column, squares)
    score = 0.0
    for i in range(block.sources):
        energy = 1.0
        if criterion == CONTRIBUTION:
            energies = splat(0.0)
            for c in range(batch.chunks):
                value = load(batch.work, c * batch.chunk_size + block.source + i * ROW)
                energies += value * value * load(batch.work, c * batch.chunk_size + MASK)
            energy = total(energies) / batch.samples
        batch.energies[unit + i] = energy
        score += energy * batch.squares[unit + i]
    return score / (block.targets * block.sources)


@inlined
def _variance(batch: Any, block: Any) -> float:
    """Return the variance of the lane's part of the next layer, and leave that part centred."""
    squares = splat(0.0)
    for row in range(block.target, block.target + block.targets * ROW, ROW):
        sums = splat(0.0)
        for c in range(batch.chunks):
            chunk = at(batch.work, c * batch.chunk_size)
            sums += load(chunk, row) * load(chunk, MASK)
        mean = splat(total(sums) * (1 / batch.samples))
        for c in range(batch.chunks):
            chunk = at(batch.work, c * batch.chunk_size)
            centred = (load(chunk, row) - mean) * load(chunk, MASK)
            store(chunk, row, centred)
            squares += centred * centred
    return total(squares) / (block.targets * batch.samples)


@inlined
def _entropy_slopes(scores: Any, count: int, shares: Any) -> None:
    """Replace the scores by ∂entropy/∂score, in bits, and add their softmax to `shares`."""
    peak = scores[0]
    for lane in range(count):
        peak = max(peak, scores[lane])
    norm, mean = 0.0, 0.0
    for lane in range(count):
        scores[lane] -= peak
        weight = scores[count + lane] = math.exp(scores[lane])
        norm += weight
        mean += weight * scores[lane]
    for lane in range(count):
        share = scores[count + lane] / norm
        shares[lane] += share
        scores[lane] = share * (mean / norm - scores[lane]) / math.log(2)


@subroutine
def spread_deltas(
    batch: Any, layer: Any, blocks: Any, weights: Any, recipe: Any, scores: Any, shares: Any
) -> None:
    """Give each lane's part its delta, and set the weight decay and `pulls` through which Lane-Loss acts."""
    count = layer.stop_block - layer.first_block
    for lane in range(count):
        block = block_at(blocks, layer.first_block + lane)
        if recipe.criterion == VARIANCE:
            scores[lane] = _variance(batch, block)
        else:
            scores[lane] = _unit_score(batch, block, weights, recipe.criterion)
    _entropy_slopes(scores, count, shares)
    for lane in range(count):
        block = block_at(blocks, layer.first_block + lane)
        slope = 2 * recipe.alpha * scores[lane] / block.targets
        if recipe.criterion != VARIANCE:
            slope /= block.sources
            for unit in range(block.source // ROW, block.source // ROW + block.sources):
                batch.l2[unit] = recipe.l2 + slope * batch.energies[unit]
                batch.pulls[unit] = slope / batch.samples * batch.squares[unit]
        spread = splat(slope / batch.samples)
        for c in range(batch.chunks):
            chunk = at(batch.work, c * batch.chunk_size)
            for row in range(block.targets):
                delta = load(chunk, batch.region + layer.start + row * ROW)
                if recipe.criterion == VARIANCE:
                    delta += spread * load(chunk, block.target + row * ROW)
                store(chunk, batch.region + block.target + row * ROW, delta)


@inlined
def pull_on_units(batch: Any, chunk: Any, start: int, width: int) -> None:
    """Add what the contribution criterion asks of the lanes' last activations to their deltas."""
    for row in range(start, start + width * ROW, ROW):
        pull = splat(batch.pulls[row // ROW]) * load(chunk, row) * load(chunk, MASK)
        store(chunk, batch.region + row, load(chunk, batch.region + row) + pull)
