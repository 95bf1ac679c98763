"""Batch norm in the kernel, with the defaults of `torch.nn.BatchNorm1d`.

A layer's scales, shifts, running means and running variances each lie side by side among the weights. The
normalised values are kept in a chunk's fourth region, for the backward pass.
"""

import math
from typing import Any

import numpy as np

from lanes.training.engines.fused.bridge import at, load, splat, store, subroutine, total
from lanes.training.engines.fused.plan import MASK
from lanes.training.engines.fused.vector import ROW

_EPSILON, _MOMENTUM, _ONE = np.float32(1e-5), np.float32(0.1), np.float32(1)


@subroutine
def normalise(batch: Any, layer: Any, weights: Any, learn: bool) -> None:
    """Normalise by the batch's statistics in training, and otherwise by the running ones that follow them."""
    work, size = batch.work, batch.chunk_size
    end, share = batch.chunks * size, np.float32(1 / batch.samples)
    means, variances = at(weights, layer.mean), at(weights, layer.variance)
    centres, gains = at(batch.centres, layer.start // ROW), at(batch.gains, layer.start // ROW)
    # One loop for each stage, so that the processor overlaps the units' long chains of additions.
    for unit in range(layer.width if learn else 0):
        sums = splat(0.0)
        for chunk in range(0, end, size):
            sums += load(work, chunk + layer.start + unit * ROW) * load(work, chunk + MASK)
        centres[unit] = total(sums) * share
    unbiased = np.float32(batch.samples / (batch.samples - 1))
    for unit in range(layer.width):
        if learn:
            sums = splat(0.0)
            for chunk in range(0, end, size):
                centred = load(work, chunk + layer.start + unit * ROW) - splat(centres[unit])
                sums += centred * centred * load(work, chunk + MASK)
            variance = total(sums) * share
            means[unit] += _MOMENTUM * (centres[unit] - means[unit])
            variances[unit] += _MOMENTUM * (variance * unbiased - variances[unit])
        else:
            centres[unit], variance = means[unit], variances[unit]
        gains[unit] = _ONE / math.sqrt(variance + _EPSILON)
    for chunk in range(0, end, size):
        rows, normalised = at(work, chunk + layer.start), at(work, chunk + 3 * batch.region + layer.start)
        for unit in range(layer.width):
            value = (load(rows, unit * ROW) - splat(centres[unit])) * splat(gains[unit])
            store(normalised, unit * ROW, value)
            scaled = value * splat(weights[layer.scale + unit]) + splat(weights[layer.shift + unit])
            store(rows, unit * ROW, scaled)


@subroutine
def deltas_before_norm(batch: Any, layer: Any, weights: Any) -> None:
    """Carry a layer's deltas back through batch norm, and write the gradients of its scales and shifts."""
    work, size = batch.work, batch.chunk_size
    end, share = batch.chunks * size, np.float32(1 / batch.samples)
    deltas, normalised = at(work, batch.region + layer.start), at(work, 3 * batch.region + layer.start)
    by_scale, by_shift = at(batch.gradients, layer.scale), at(batch.gradients, layer.shift)
    for unit in range(layer.width):
        sums, products = splat(0.0), splat(0.0)
        for row in range(unit * ROW, end, size):
            sums += load(deltas, row)
            products += load(deltas, row) * load(normalised, row)
        by_scale[unit], by_shift[unit] = total(products), total(sums)
    for unit in range(layer.width):
        gain = splat(weights[layer.scale + unit] * batch.gains[layer.start // ROW + unit])
        mean, slope = splat(by_shift[unit] * share), splat(by_scale[unit] * share)
        for chunk in range(0, end, size):
            row = chunk + unit * ROW
            rest = load(deltas, row) - mean - load(normalised, row) * slope
            store(deltas, row, rest * gain * load(work, chunk + MASK))
