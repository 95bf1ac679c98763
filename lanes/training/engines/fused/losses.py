"""The loss of one chunk, and its gradient by the network's outputs.

A loss function works on one vector of each row, and `row` is the length of a row. It leaves ∂loss/∂output,
times `scale`, in the output's delta rows, and the terms to be summed in the output's slope rows, which are
free. `weights` is the row that says how much each sample counts: `MASK`, if all count alike. The labels'
rows follow the mask's.
"""

from typing import Any

from lanes.data.tasks import KernelLoss
from lanes.training.engines.fused.bridge import (
    at,
    emitted,
    exp,
    if_equal,
    if_greater,
    inlined,
    load,
    log,
    splat,
    store,
    subroutine,
)
from lanes.training.engines.fused.plan import MASK, layer_at
from lanes.training.engines.fused.vector import PACK, ROW, Floats, Index, branches

SQUARED_ERROR, CROSS_ENTROPY, DOUBLE_SOFTMAX = map(int, KernelLoss)


@inlined
def _squared_error(
    chunk: Any, output: int, targets: int, weights: int, region: int, scale: float, row: int
) -> None:
    """Leave one term for each target."""
    for k in range(targets):
        residual = (load(chunk, output + k * row) - load(chunk, row + k * row)) * load(chunk, MASK)
        weighted = residual * load(chunk, weights)
        store(chunk, region + output + k * row, weighted * splat(2 * scale / targets))
        store(chunk, 2 * region + output + k * row, weighted * residual)


@inlined
def _softmax(chunk: Any, logits: int, out: int, classes: int, row: int) -> tuple[Any, Any]:
    """Write the probabilities to `out`. Return each sample's cross-entropy and its likeliest class."""
    peak, likeliest = load(chunk, logits), splat(0.0)
    for k in range(1, classes):
        logit = load(chunk, logits + k * row)
        likeliest = if_greater(logit, peak, splat(k), likeliest)
        peak = if_greater(logit, peak, logit, peak)
    norm, own = splat(0.0), splat(0.0)
    for k in range(classes):
        logit = load(chunk, logits + k * row) - peak
        weight = exp(logit)
        store(chunk, out + k * row, weight)
        norm += weight
        own += if_equal(load(chunk, row), splat(k), logit)
    for k in range(classes):
        store(chunk, out + k * row, load(chunk, out + k * row) / norm)
    return log(norm) - own, likeliest


@subroutine
def _cross_entropy(
    chunk: Any, output: int, classes: int, weights: int, region: int, scale: float, twice: bool, row: int
) -> None:
    """Leave two terms: each sample's loss, and whether it is classified correctly."""
    mask, label = load(chunk, MASK) * load(chunk, weights), load(chunk, row)
    deltas, first = region + output, 2 * region + output
    loss, likeliest = _softmax(chunk, output, first if twice else deltas, classes, row)
    if twice:
        loss, _ = _softmax(chunk, first, deltas, classes, row)
    for k in range(classes):
        error = load(chunk, deltas + k * row) - if_equal(label, splat(k), splat(1.0))
        store(chunk, deltas + k * row, error * mask * splat(scale))
    if twice:
        mean = splat(0.0)
        for k in range(classes):
            mean += load(chunk, first + k * row) * load(chunk, deltas + k * row)
        for k in range(classes):
            store(
                chunk, deltas + k * row, load(chunk, first + k * row) * (load(chunk, deltas + k * row) - mean)
            )
    store(chunk, first, loss * mask)
    store(chunk, first + row, if_equal(likeliest, label, mask))


@emitted
def _sum_samples(row: Floats, runs: Index) -> None:
    """Put each run's sum over a row's samples at the row's start."""
    with branches(runs - 1) as (pack, single):
        with pack:
            terms = [(row + sample * PACK).load(PACK) for sample in range(ROW)]
            while half := len(terms) // 2:  # in the order of `Vector.total`
                terms = [a + b for a, b in zip(terms[:half], terms[half:], strict=True)]
            row.store(terms[0])
        with single:
            row.store(row.load().total().splat(1))


@inlined
def add_loss(chunk: Any, tables: Any, recipe: Any, samples: int, losses: Any, correct: Any) -> None:
    """Add each run's sum over a chunk to `losses` and `correct`, and write the output's deltas."""
    runs, region, output = tables.runs, tables.region, layer_at(tables.layers, len(tables.layers) - 1)
    regression, outputs, row = recipe.loss == SQUARED_ERROR, recipe.outputs, ROW * runs
    start, weights, scale = output.start, recipe.weight_row * runs, 1 / samples
    for vector in range(0, row, ROW):
        if regression:
            _squared_error(at(chunk, vector), start, outputs, weights, region, scale, row)
        else:
            twice = recipe.loss == DOUBLE_SOFTMAX
            _cross_entropy(at(chunk, vector), start, outputs, weights, region, scale, twice, row)
    terms = at(chunk, 2 * region + start)
    for k in range(outputs if regression else 2):
        _sum_samples(at(terms, k * row), runs)
    for run in range(runs):
        if regression and outputs > 1:
            loss = 0.0
            for k in range(outputs):
                loss += terms[k * row + run]
            losses[run] += loss / outputs
        else:
            losses[run] += terms[run]
            correct[run] += 0 if regression else terms[row + run]
