"""The compiled entry point: trains some runs on a stretch of an epoch, then scores them."""

import hashlib
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lanes import tasks
from lanes.compiled import compiled
from lanes.models import activations, primitives, program
from lanes.training import batches
from lanes.training.batches import shuffle
from lanes.training.engines import base
from lanes.training.engines.base import ADAM_BETAS, ADAM_EPSILON
from lanes.training.engines.fused.bridge import (
    FLUSH_DENORMALS,
    OPTIONS,
    at,
    inlined,
    pointer,
    splat,
    store,
    swap_float_mode,
)
from lanes.training.engines.fused.losses import DOUBLE_SOFTMAX, SQUARED_ERROR, cross_entropy, squared_error
from lanes.training.engines.fused.passes import Batch, backward, forward, gather
from lanes.training.engines.fused.plan import layer_at
from lanes.training.engines.fused.updates import ADAM, ADD, EPSILON, KEEP, MOMENTUM, RATE, STEP, STOP, clip
from lanes.training.engines.fused.vector import ROW

# The columns of `Runs.sums`.
TRAIN_LOSS, LOSS, CORRECT = range(3)


class Recipe(NamedTuple):
    """What all runs share. They train on positions `first` to `stop` of the epoch's order."""

    loss: int
    weight_row: int
    flags: int
    criterion: int
    batch_size: int
    steps: int
    momentum: float
    l2: float
    alpha: float = 0.0
    epoch: int = 0
    first: int = 0
    stop: int = 0


class Runs(NamedTuple):
    """One row for each run. The kernel adds to `sums` over samples, and to `shares` over batches.

    `bounds` has no columns, or the lowest values of the weights and then the highest.
    """

    weights: np.ndarray
    moments: np.ndarray
    rates: np.ndarray
    keys: np.ndarray
    sums: np.ndarray
    shares: np.ndarray
    bounds: np.ndarray


class Scratch(NamedTuple):
    """One thread's working memory.

    `work` holds the chunks. `by_unit` has eight rows, indexed by a unit's row in a chunk: the L1 and L2
    penalties and the decay of its outgoing weights; Lane-Loss's squares, energies and pulls; and batch norm's
    centres and gains.
    """

    work: np.ndarray
    transposed: np.ndarray
    gradients: np.ndarray
    order: np.ndarray
    rule: np.ndarray
    by_unit: np.ndarray
    scores: np.ndarray


@inlined
def _pass(tables: Any, recipe: Any, runs: Any, run: int, scratch: Any, x: Any, y: Any, learn: bool) -> Any:
    """Go through the samples in `scratch.order`. Returns the summed loss and the number classified right."""
    weights, moments, order = pointer(runs.weights[run]), pointer(runs.moments[run]), pointer(scratch.order)
    work, rule, by_unit, region = pointer(scratch.work), pointer(scratch.rule), scratch.by_unit, tables.region
    output = layer_at(tables.layers, len(tables.layers) - 1)
    first, stop, size = recipe.first, recipe.stop, recipe.batch_size
    if not learn:
        first, stop, size = 0, len(y), len(scratch.work) * ROW
    steps = float(recipe.epoch * recipe.steps + first // size)
    decay1, decay2 = ADAM_BETAS[0] ** steps, ADAM_BETAS[1] ** steps
    rule[STEP], rule[MOMENTUM] = -runs.rates[run], ADAM_BETAS[0] if recipe.flags & ADAM else recipe.momentum
    rule[KEEP], rule[ADD], rule[RATE] = ADAM_BETAS[1], 1 - ADAM_BETAS[1], -runs.rates[run]
    # Scoring adds on to the sums, so that they come out the same however a split is cut into stretches.
    loss, correct = (0.0, 0.0) if learn else (runs.sums[run, LOSS], runs.sums[run, CORRECT])
    for c in range(len(scratch.work) if learn else 0):  # this run may use fewer shapes than the one before
        for r in range(tables.shapes):
            store(work, c * tables.chunk_size + tables.shape_rows + r * ROW, splat(0.0))
    for start in range(first, stop, size):
        samples = min(size, stop - start)
        batch = Batch(
            samples,
            (samples + ROW - 1) // ROW,
            tables.chunk_size,
            region,
            work,
            pointer(scratch.transposed),
            pointer(scratch.gradients),
            rule,
            pointer(by_unit[0]),
            pointer(by_unit[1]),
            pointer(by_unit[2]),
            pointer(by_unit[3]),
            pointer(by_unit[4]),
            pointer(by_unit[5]),
            pointer(by_unit[6]),
            pointer(by_unit[7]),
            pointer(scratch.scores),
        )
        for c in range(batch.chunks):
            chunk, count = at(work, c * batch.chunk_size), min(ROW, samples - c * ROW)
            gather(chunk, pointer(x), pointer(y), tables.inputs, tables.labels, order, start + c * ROW, count)
        forward(batch, tables, run, weights, learn)
        if rule[STOP]:
            break
        for c in range(batch.chunks):
            chunk = at(work, c * batch.chunk_size)
            if recipe.loss == SQUARED_ERROR:
                loss += squared_error(
                    chunk, output.start, output.width, recipe.weight_row, region, 1 / samples
                )
            else:
                twice = recipe.loss == DOUBLE_SOFTMAX
                chunk_loss, right = cross_entropy(
                    chunk, output.start, output.width, recipe.weight_row, region, 1 / samples, twice
                )
                loss, correct = loss + chunk_loss, correct + right
        if not learn:
            continue
        if recipe.flags & ADAM:
            decay1, decay2 = decay1 * ADAM_BETAS[0], decay2 * ADAM_BETAS[1]
            root = math.sqrt(1 - decay2)
            rule[STEP] = -runs.rates[run] * (1 - ADAM_BETAS[0]) * root / (1 - decay1)
            rule[EPSILON] = ADAM_EPSILON * root
        backward(batch, tables, recipe, run, weights, moments, runs.shares[run])
        clip(weights, pointer(runs.bounds[run]), runs.bounds.shape[1] // 2)
    return loss, correct


def _work(tables: Any, recipe: Any, runs: Any, chosen: Any, scratch: Any, train: Any, scored: Any) -> None:
    """Train the `chosen` runs on the recipe's stretch of `train`, then score them. Either may be empty."""
    float_mode = swap_float_mode(FLUSH_DENORMALS)
    for run in chosen:
        # One call site for both passes keeps the compiled code to one copy.
        for stage in range(0 if recipe.stop else 1, 2):
            x, y = scored if stage else train
            if stage:
                for position in range(len(y)):
                    scratch.order[position] = position
            else:
                shuffle(scratch.order[: len(y)], runs.keys[run], recipe.epoch)
            loss, correct = _pass(tables, recipe, runs, run, scratch, x, y, not stage)
            if stage:
                runs.sums[run, LOSS], runs.sums[run, CORRECT] = loss, correct
            else:
                runs.sums[run, TRAIN_LOSS] += loss
        for position in tables.positions:
            if not math.isfinite(runs.weights[run, position]):
                runs.sums[run, LOSS] = np.nan
    swap_float_mode(float_mode)


def _source_digest() -> str:
    others = [
        Path(str(module.__file__)) for module in (activations, primitives, program, batches, base, tasks)
    ]
    files = [*sorted(Path(__file__).parent.glob("*.py")), *others]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


# Numba notices a change to this file alone, but names its cache files after the function.
_work.__qualname__ = f"work_{_source_digest()}"
work = compiled(_work, **OPTIONS)


def is_cached() -> bool:
    """Whether an earlier process left the compiled kernel on disk."""
    folder = work.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*{_work.__qualname__}*.checked.*.nbc"))
