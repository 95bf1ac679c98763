"""The compiled entry point: trains some runs on a stretch of an epoch, then scores them."""

import hashlib
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lanes.data import tasks
from lanes.training import batches
from lanes.training.batches import shuffle
from lanes.training.engines import base
from lanes.training.engines.base import ADAM_BETAS
from lanes.training.engines.fused.batch import STOP, Batch, gather, pack_states
from lanes.training.engines.fused.bridge import (
    FLUSH_DENORMALS,
    OPTIONS,
    at,
    pointer,
    splat,
    spliced,
    store,
    swap_float_mode,
)
from lanes.training.engines.fused.losses import add_loss
from lanes.training.engines.fused.optimiser import ADAM, clip, correct_bias, set_rule
from lanes.training.engines.fused.passes import backward, forward
from lanes.training.engines.fused.products import CHUNKS_TOGETHER
from lanes.training.engines.fused.vector import PACK, ROW
from lanes.utils.compiled import compiled

# The columns of `Runs.sums`.
TRAIN_LOSS, LOSS, CORRECT = range(3)


class Recipe(NamedTuple):
    """What all runs share."""

    loss: int
    weight_row: int
    flags: int
    criterion: int
    batch_size: int
    steps: int
    outputs: int
    momentum: float
    l2: float
    alpha: float = 0.0
    epoch: int = 0


class Samples(NamedTuple):
    """`x` and `y` hold one split of each data set in turn, with `size` rows for each. A call takes a run
    through positions `first` to `stop` of its order."""

    x: np.ndarray
    y: np.ndarray
    size: int
    first: int
    stop: int


class Runs(NamedTuple):
    """One row for each run. The kernel adds to `sums` over samples, and to `shares` over batches.

    `states` has the weights, then as many first moments, then the second ones; for scoring, the weights are
    enough. `bounds` has no columns, or the lowest values of the weights and then the highest.
    """

    states: np.ndarray
    rates: np.ndarray
    keys: np.ndarray
    datasets: np.ndarray
    sums: np.ndarray
    shares: np.ndarray
    bounds: np.ndarray


class Scratch(NamedTuple):
    """One thread's working memory.

    `work` holds the chunks, and `pack` a pack's states. `orders` has the order of the samples for each run in
    turn, and `by_run` has its learning rate, its summed loss and its count of right classes. `by_unit` has
    eight rows, indexed by a unit's row in a chunk: the L1 and L2 regularisation and the decay of its outgoing
    weights; Lane-Loss's squares, energies and pulls; and batch norm's centres and gains.
    """

    work: np.ndarray
    transposed: np.ndarray
    tile: np.ndarray
    gradients: np.ndarray
    pack: np.ndarray
    orders: np.ndarray
    numbers: np.ndarray
    rule: np.ndarray
    by_run: np.ndarray
    by_unit: np.ndarray
    scores: np.ndarray


@spliced
def _pass(
    tables: Any, recipe: Any, runs: Any, run: int, state: Any, scratch: Any, split: Any, learn: bool
) -> None:
    """Take one run, or the pack that it leads, through the samples in `scratch.orders`."""
    work, rule, by_unit = pointer(scratch.work), pointer(scratch.rule), scratch.by_unit
    rates, losses, correct = (
        pointer(scratch.by_run[0]),
        pointer(scratch.by_run[1]),
        pointer(scratch.by_run[2]),
    )
    first, stop = split.first, split.stop
    size = recipe.batch_size if learn else ROW * (CHUNKS_TOGETHER if tables.runs == 1 else 1)
    steps = float(recipe.epoch * recipe.steps + first // size)
    decay1, decay2 = ADAM_BETAS[0] ** steps, ADAM_BETAS[1] ** steps
    set_rule(rule, recipe, rates, tables.runs)
    for c in range((size + ROW - 1) // ROW):  # this run may use fewer shapes than the one before
        for r in range(tables.shapes):
            store(work, c * tables.chunk_size + tables.shape_rows + r * ROW, splat(0.0))
    for start in range(first, stop, size):
        samples = min(size, stop - start)
        batch = Batch(
            samples,
            (samples + ROW - 1) // ROW,
            tables.chunk_size,
            tables.region,
            tables.size,
            state,
            work,
            pointer(scratch.transposed),
            pointer(scratch.tile),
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
        )
        for c in range(batch.chunks):
            gather(at(work, c * batch.chunk_size), tables, scratch, split, start + c * ROW, samples - c * ROW)
        forward(batch, tables, run, learn)
        if rule[STOP]:
            break
        for c in range(batch.chunks):
            add_loss(at(work, c * batch.chunk_size), tables, recipe, samples, losses, correct)
        if not learn:
            continue
        if recipe.flags & ADAM:
            decay1, decay2 = decay1 * ADAM_BETAS[0], decay2 * ADAM_BETAS[1]
            correct_bias(rule, rates, tables.runs, decay1, decay2)
        backward(batch, tables, recipe, run, pointer(scratch.scores), runs.shares[run])
        clip(state, pointer(runs.bounds[run]), runs.bounds.shape[1] // 2)


def _work(tables: Any, recipe: Any, runs: Any, chosen: Any, scratch: Any, train: Any, scored: Any) -> None:
    """Train the `chosen` runs on a stretch of `train`, then score them. Either stretch may be empty."""
    float_mode, sums, by_run = swap_float_mode(FLUSH_DENORMALS), runs.sums, scratch.by_run
    packed, length = tables.runs > 1, runs.states.shape[1]
    for first in range(0, len(chosen), tables.runs):
        some = chosen[first : first + tables.runs]
        for slot in range(tables.runs):  # a pack's spare places repeat its last run
            scratch.numbers[slot] = some[min(slot, len(some) - 1)]
        state = pointer(scratch.pack) if packed else pointer(runs.states[some[0]])
        if packed:
            pack_states(state, pointer(runs.states), length, pointer(scratch.numbers))
        # Both passes share their call sites, to keep the compiled code small.
        for stage in range(0 if train.stop else 1, 2):
            split = scored if stage else train
            for slot in range(tables.runs):
                run = some[min(slot, len(some) - 1)]
                order = scratch.orders[slot * split.size : (slot + 1) * split.size]
                # Scoring adds on to the sums, so that cutting a split into stretches changes no bit.
                by_run[0, slot], by_run[2, slot] = runs.rates[run], sums[run, CORRECT]
                by_run[1, slot] = sums[run, LOSS] if stage else 0.0
                if not stage:
                    shuffle(order, runs.keys[run], recipe.epoch)
                rows, skipped = pointer(order), runs.datasets[run] * split.size
                for position in range(split.first, split.stop):
                    rows[position] = skipped + (position if stage else rows[position])
            # In each copy LLVM knows the number of runs, and drops the branches for the other number.
            # One copy for both makes a narrow network up to 50 % slower on AMD's cores.
            if tables.runs == 1:  # noqa: SIM114
                _pass(tables, recipe, runs, some[0], state, scratch, split, not stage)
            elif tables.runs == PACK:
                _pass(tables, recipe, runs, some[0], state, scratch, split, not stage)
            for slot, run in enumerate(some):
                if stage:
                    sums[run, LOSS], sums[run, CORRECT] = by_run[1, slot], by_run[2, slot]
                else:
                    sums[run, TRAIN_LOSS] += by_run[1, slot]
        for slot, run in enumerate(some):
            own = pointer(runs.states[run])
            for position in range(length if packed else 0):
                own[position] = state[position * PACK + slot]
            for position in tables.positions:
                if not math.isfinite(own[position]):
                    sums[run, LOSS] = np.nan
    swap_float_mode(float_mode)


def _source_digest() -> str:
    others = [Path(str(module.__file__)) for module in (batches, base, tasks)]
    files = [*sorted(Path(__file__).parent.glob("*.py")), *others]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


# Numba notices a change to this file alone, but names its cache files after the function.
_work.__qualname__ = f"work_{_source_digest()}"
work = compiled(_work, **OPTIONS)


def is_cached() -> bool:
    """Say whether an earlier process left the compiled kernel on disk."""
    folder = work.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*{_work.__qualname__}*.checked.*.nbc"))
