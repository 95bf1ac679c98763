"""The fused engine's Python side: memory, and runs spread over threads."""

import logging
import math
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import partial

import numpy as np

from lanes.training.batches import batch_key
from lanes.training.engines.base import Epoch, Group, Scores
from lanes.training.engines.fused import kernel
from lanes.training.engines.fused.kernel import Recipe, Runs, Scratch
from lanes.training.engines.fused.lane_loss import CONTRIBUTION, CRITERIA, WEIGHTS
from lanes.training.engines.fused.plan import MASK, TARGET, BlockEntry, make_tables, round_up
from lanes.training.engines.fused.typed import machine_code
from lanes.training.engines.fused.updates import ADAM, PENALISED, STOP
from lanes.training.engines.fused.vector import ROW
from lanes.training.engines.fused.waiting import Compilation, in_background, wait_for
from lanes.training.settings import Settings
from lanes.watching import carried, checkpoint, watched_by

# Work is counted in weights times chunks, about a nanosecond each.
_WORK_PER_CALL = 50_000_000  # between two chances to pause
_WORK_PER_THREAD = 100_000  # below this, handing over costs more than it saves
_CHUNK_OVERHEAD = 200
_PAGE = 4096

Split = tuple[np.ndarray, ...]


class FusedEngine:
    def __init__(self, group: Group, weights: np.ndarray, threads: int) -> None:
        count = len(group.runs)
        self._group, self._recipe = group, _recipe(group)
        self._typed = {entry: machine_code(entry) for entry in group.network.definitions}
        addresses = {entry: code.address for entry, code in self._typed.items()}
        self._tables, size = make_tables(group.networks, group.labels, bool(group.criterion), addresses)
        self._splits = {name: group.labelled(name) for name in group.data.splits}
        self._nothing = tuple(array[:0] for array in self._splits["train"])
        self._runs = Runs(
            _aligned(count, size),
            _aligned(count, 2 * size),
            np.zeros(count),
            np.array([batch_key(run.seed) for run in group.runs], np.int64),
            np.zeros((count, 3)),
            np.zeros((count, len(group.network.lanes))),
            _aligned(count, 0),
        )
        self.load(weights)
        self._best = _aligned(count, size)
        self._best[:] = self._runs.weights

        self._samples = group.samples
        self._batches = group.steps
        self._chunk_work = group.network.parameters + _CHUNK_OVERHEAD
        batch_work = self._chunk_work * math.ceil(group.batch_size / ROW)
        self._run_work = batch_work * self._batches
        self._stretch = max(1, _WORK_PER_CALL // batch_work) * group.batch_size
        self._scratches = [self._scratch() for _ in range(min(threads, count))]
        self._long_steps = batch_work > 2 * _WORK_PER_CALL
        self._pool = ThreadPoolExecutor(max(1, len(self._scratches) - 1), "lanes-fused")

    def _scratch(self) -> Scratch:
        tables, settings = self._tables, self._group.settings
        chunks = math.ceil(self._group.batch_size / ROW)
        widest = round_up(max(BlockEntry(*block).sources for block in tables.blocks), ROW)
        by_unit = np.zeros((8, tables.region // ROW + ROW), np.float32)
        by_unit[0], by_unit[1], by_unit[2] = settings.l1, settings.l2, self._group.weight_decay
        by_unit[:, MASK] = 0  # biases carry no penalty
        return Scratch(
            _aligned(chunks, tables.chunk_size),
            _aligned(chunks, widest * ROW),
            _aligned(1, len(tables.pairs)),
            np.zeros(max(len(y) for _, y in self._splits.values()), np.int32),
            _aligned(1, ROW),
            by_unit,
            np.zeros(2 * len(self._group.network.lanes) + ROW),
        )

    def advance(self, epoch: int, active: np.ndarray, rates: np.ndarray) -> Epoch:
        load()
        runs, train, validation = self._runs, self._splits["train"], self._splits["validation"]
        runs.rates[:] = rates
        runs.sums.fill(0)
        runs.shares.fill(0)
        recipe = self._recipe._replace(epoch=epoch, alpha=self._group.settings.lane_alpha_at(epoch))
        scoring_work = self._scoring_work(validation)
        at_once = scoring_work <= _WORK_PER_CALL  # then the call that ends the epoch validates too
        together = max(1, _WORK_PER_CALL // (self._run_work + scoring_work))

        def advance_some(chosen: np.ndarray, scratch: Scratch) -> None:
            for start in range(0, len(chosen), together):
                for first in range(0, self._samples, self._stretch):
                    if start or first:
                        checkpoint()
                    stop = min(first + self._stretch, self._samples)
                    scored = validation if at_once and stop == self._samples else self._nothing
                    some, stretch = chosen[start : start + together], recipe._replace(first=first, stop=stop)
                    call = partial(kernel.work, self._tables, stretch, runs, some, scratch, train, scored)
                    if self._long_steps:
                        _stoppable(call, scratch)
                    else:
                        call()
            if not at_once:
                checkpoint()
                self._score(runs, chosen, scratch, validation)

        self._spread(advance_some, active)
        sums = runs.sums[active]
        return Epoch(
            sums[:, kernel.TRAIN_LOSS] / self._samples,
            sums[:, kernel.LOSS] / len(validation[1]),
            runs.shares[active] / self._batches,
        )

    def bound(self, low: np.ndarray, high: np.ndarray) -> None:
        bounds = np.zeros_like(self._runs.moments)
        bounds[:, self._tables.positions] = low
        bounds[:, self._tables.positions + self._runs.weights.shape[1]] = high
        self._runs = self._runs._replace(bounds=bounds)

    def load(self, weights: np.ndarray) -> None:
        self._runs.weights[:, self._tables.positions] = weights

    def keep(self, runs: np.ndarray) -> None:
        self._best[runs] = self._runs.weights[runs]

    def evaluate(self, split: str, best: bool) -> Scores:
        load()
        scored, sums = self._splits[split], np.zeros_like(self._runs.sums)
        runs = self._runs._replace(weights=self._best if best else self._runs.weights, sums=sums)

        def score_some(chosen: np.ndarray, scratch: Scratch) -> None:
            self._score(runs, chosen, scratch, scored)

        self._spread(score_some, np.arange(len(sums)))
        sums /= len(scored[1])
        return Scores(
            sums[:, kernel.LOSS], np.where(self._group.task.classifies, sums[:, kernel.CORRECT], np.nan)
        )

    def _scoring_work(self, split: Split) -> int:
        return self._chunk_work * math.ceil(len(split[1]) / ROW)

    def _score(self, runs: Runs, chosen: np.ndarray, scratch: Scratch, split: Split) -> None:
        """Add the chosen runs' scores to `runs.sums`, a bounded amount of work at a time."""
        together = max(1, _WORK_PER_CALL // self._scoring_work(split))
        stretch = max(1, _WORK_PER_CALL // self._chunk_work) * ROW
        for start in range(0, len(chosen), together):
            for first in range(0, len(split[1]), stretch):
                if start or first:
                    checkpoint()
                some, part = (
                    chosen[start : start + together],
                    tuple(a[first : first + stretch] for a in split),
                )
                kernel.work(self._tables, self._recipe, runs, some, scratch, self._nothing, part)

    def weights(self, best: bool) -> np.ndarray:
        return np.take(self._best if best else self._runs.weights, self._tables.positions, axis=1)

    def _spread(self, task: Callable[[np.ndarray, Scratch], None], runs: np.ndarray) -> None:
        """Give each thread an equal share of the runs. The calling thread takes the first."""
        threads = max(1, min(len(self._scratches), len(runs), len(runs) * self._run_work // _WORK_PER_THREAD))
        shares = [
            runs[-(-t * len(runs) // threads) : -(-(t + 1) * len(runs) // threads)] for t in range(threads)
        ]
        if threads == 1:
            task(runs, self._scratches[0])
            return
        failures: list[BaseException] = []

        def follow() -> None:
            if failures:
                raise CancelledError

        with watched_by(follow):
            others = [
                self._pool.submit(carried(task), shares[t], self._scratches[t]) for t in range(1, threads)
            ]
        try:
            task(shares[0], self._scratches[0])
            for other in others:
                other.result()
        except BaseException as error:  # such as Ctrl-C, which reaches only this thread
            failures.append(error)
            for other in others:
                other.exception()  # waits: no thread may outlive the call
            raise


def _stoppable(step: Callable[[], None], scratch: Scratch) -> None:
    """One batch cannot be cut into calls, so the kernel is told to leave it."""
    future = in_background(step, "lanes-step")
    try:
        wait_for(future)
    finally:
        scratch.rule[0, STOP] = 1
        wait([future])
        scratch.rule[0, STOP] = 0


def _recipe(group: Group) -> Recipe:
    settings, criterion = group.settings, CRITERIA.index(group.criterion)
    penalised = settings.l1 or settings.l2 or group.weight_decay or criterion in (WEIGHTS, CONTRIBUTION)
    flags = (0 if settings.optimiser == "sgd" else ADAM) | (PENALISED if penalised else 0)
    loss = group.task.kernel_loss
    assert loss is not None
    weight_row = TARGET + group.task.target_columns * ROW if group.data.row_weights else MASK
    return Recipe(
        loss.value,
        weight_row,
        flags,
        criterion,
        group.batch_size,
        group.steps,
        settings.momentum,
        settings.l2,
    )


def _aligned(rows: int, columns: int) -> np.ndarray:
    """Zeros on pages of their own: no vector straddles two cache lines, and no two threads share one."""
    raw = np.zeros(rows * columns + 2 * _PAGE // 4, np.float32)
    skip = -raw.ctypes.data % _PAGE // 4
    return raw[skip : skip + rows * columns].reshape(rows, columns)


def _compile() -> None:
    """Read the kernel from the cache or compile it, by scoring one tiny network."""
    if not kernel.is_cached():
        logging.getLogger("lanes").warning(
            "Compiling the training kernel. This happens once, and takes a few seconds."
        )
    group = Group.of([Settings(model="Identity", width=1, samples=10)])
    engine = FusedEngine(group, np.zeros((1, group.network.parameters), np.float32), 1)
    engine._score(engine._runs, np.arange(1), engine._scratches[0], engine._splits["test"])


_compilation = Compilation(_compile)


def is_loaded() -> bool:
    """Whether this process has the kernel."""
    return _compilation.done


def load() -> None:
    """Have the kernel ready."""
    if not is_loaded():
        _compilation.wait()
