"""The loss of one chunk. Each function leaves ∂loss/∂output, times `scale`, in the output's delta rows.

`weights` is the row that says how much each sample counts: `MASK`, if all count alike.
"""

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
def squared_error(chunk: Any, output: int, targets: int, weights: int, region: int, scale: float) -> float:
    """The sum over the chunk's samples of the mean over targets."""
    loss = 0.0
    for k in range(targets):
        residual = (load(chunk, output + k * ROW) - load(chunk, TARGET + k * ROW)) * load(chunk, MASK)
        weighted = residual * load(chunk, weights)
        store(chunk, region + output + k * ROW, weighted * splat(2 * scale / targets))
        loss += total(weighted * residual)
    return loss / targets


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
def cross_entropy(
    chunk: Any, output: int, classes: int, weights: int, region: int, scale: float, twice: bool
) -> Any:
    """The sum over the chunk's samples, and how many of them are classified correctly."""
    mask, label = load(chunk, MASK) * load(chunk, weights), load(chunk, TARGET)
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
