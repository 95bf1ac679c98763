"""The loss of one chunk. Each function leaves ∂loss/∂output, times `scale`, in the output's delta rows."""

from typing import Any

from lanes.tasks import KernelLoss
from lanes.training.engines.fused.bridge import (
    exp,
    if_equal,
    if_greater,
    inlined,
    load,
    log,
    splat,
    store,
    subroutine,
    total,
)
from lanes.training.engines.fused.plan import MASK, TARGET
from lanes.training.engines.fused.vector import ROW

SQUARED_ERROR, CROSS_ENTROPY, DOUBLE_SOFTMAX = map(int, KernelLoss)


@inlined
def squared_error(chunk: Any, output: int, region: int, scale: float) -> float:
    """The sum over the chunk's samples."""
    residual = (load(chunk, output) - load(chunk, TARGET)) * load(chunk, MASK)
    store(chunk, region + output, residual * splat(2 * scale))
    return total(residual * residual)


@inlined
def _softmax(chunk: Any, logits: int, out: int, classes: int) -> tuple[Any, Any]:
    """Write the probabilities to `out`. Return each sample's cross-entropy and its likeliest class."""
    peak, likeliest = load(chunk, logits), splat(0.0)
    for k in range(1, classes):
        logit = load(chunk, logits + k * ROW)
        likeliest = if_greater(logit, peak, splat(k), likeliest)
        peak = if_greater(logit, peak, logit, peak)
    norm, own = splat(0.0), splat(0.0)
    for k in range(classes):
        logit = load(chunk, logits + k * ROW) - peak
        weight = exp(logit)
        store(chunk, out + k * ROW, weight)
        norm += weight
        own += if_equal(load(chunk, TARGET), splat(k), logit)
    for k in range(classes):
        store(chunk, out + k * ROW, load(chunk, out + k * ROW) / norm)
    return log(norm) - own, likeliest


@subroutine
def cross_entropy(chunk: Any, output: int, classes: int, region: int, scale: float, twice: bool) -> Any:
    """The sum over the chunk's samples, and how many of them are classified correctly."""
    mask, label = load(chunk, MASK), load(chunk, TARGET)
    deltas, first = region + output, 2 * region + output  # the output has no slopes, so their rows are free
    loss, likeliest = _softmax(chunk, output, first if twice else deltas, classes)
    if twice:
        loss, _ = _softmax(chunk, first, deltas, classes)
    for k in range(classes):
        error = load(chunk, deltas + k * ROW) - if_equal(label, splat(k), splat(1.0))
        store(chunk, deltas + k * ROW, error * mask * splat(scale))
    if twice:
        mean = splat(0.0)
        for k in range(classes):
            mean += load(chunk, first + k * ROW) * load(chunk, deltas + k * ROW)
        for k in range(classes):
            store(
                chunk, deltas + k * ROW, load(chunk, first + k * ROW) * (load(chunk, deltas + k * ROW) - mean)
            )
    return total(loss * mask), total(if_equal(likeliest, label, mask))
