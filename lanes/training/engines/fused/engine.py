"""The fused engine's Python side: memory, and runs spread over threads."""

import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import partial

import numpy as np

from lanes.models.activations import ActivationSpec
from lanes.training.batches import batch_key
from lanes.training.engines.base import Epoch, Group, Scores
from lanes.training.engines.fused import kernel
from lanes.training.engines.fused.activations import MachineCode, machine_code
from lanes.training.engines.fused.batch import STOP
from lanes.training.engines.fused.kernel import Recipe, Runs, Samples, Scratch
from lanes.training.engines.fused.lane_loss import CONTRIBUTION, CRITERIA, WEIGHTS
from lanes.training.engines.fused.optimiser import ADAM, REGULARISED
from lanes.training.engines.fused.plan import MASK, TARGET, Tables, make_tables
from lanes.training.engines.fused.products import CHUNKS_TOGETHER
from lanes.training.engines.fused.vector import PACK, ROW
from lanes.training.settings import Settings
from lanes.utils.compiled import Compilation
from lanes.utils.watching import bind_context, checkpoint, in_background, wait_for, watched_by

# Work is counted in weights times chunks, about a nanosecond each.
_WORK_PER_CALL = 50_000_000  # between two chances to pause
_WORK_PER_THREAD = 100_000  # below this, handing over costs more than it saves
_CHUNK_OVERHEAD = 200
_PAGE = 4096

# A pack costs as much as so many single runs, if it takes at most so many bytes.
_PACK_LIMITS = {
    16: ((64e3, 10), (128e3, 11), (400e3, 13), (800e3, 14)),  # measured on Ice Lake
    8: ((30e3, 6), (70e3, 7), (140e3, 8)),  # and on Zen 3
}[PACK]
_LEAST_PACK_STEPS = 16  # in an epoch, to repay the packing
_MOST_PACK_WORK = _WORK_PER_CALL // 4  # of one run's epoch, since a whole pack's go into one call


class FusedEngine:
    def __init__(self, group: Group, weights: np.ndarray, threads: int) -> None:
        count = len(group.runs)
        self._group, self._recipe = group, _recipe(group)
        self._codes = set[MachineCode]()
        self._tables, self._least_pack = self._make_tables(packed=False), least_pack(group)
        self._pack_tables = self._make_tables(packed=True) if count >= self._least_pack else None
        size = self._tables.size
        owners, datasets = np.unique([group.datasets.index(d) for d in group.datasets], return_inverse=True)
        self._splits = {name: _samples(group, name, owners) for name in group.data.splits}
        self._nothing = self._splits["train"]._replace(stop=0)
        self._runs = Runs(
            _aligned(count, 3 * size),
            np.zeros(count),
            np.array([batch_key(run.seed) for run in group.runs], np.int64),
            datasets,
            np.zeros((count, 3)),
            np.zeros((count, len(group.network.lanes))),
            _aligned(count, 0),
        )
        self._weights = self._runs.states[:, :size]
        self.load(weights)
        self._best = _aligned(count, size)
        self._best[:] = self._weights

        self._samples = group.samples
        self._batches = group.steps
        self._chunk_work = _chunk_work(group)
        batch_work = self._chunk_work * math.ceil(group.batch_size / ROW)
        self._run_work = batch_work * self._batches
        self._stretch = max(1, _WORK_PER_CALL // batch_work) * group.batch_size
        scoring_work = self._scoring_work(self._splits["validation"])
        self._validates_apart = scoring_work > _WORK_PER_CALL  # or else in the call that ends the epoch
        self._together = max(1, _WORK_PER_CALL // (self._run_work + scoring_work))
        self._scratches = [self._scratch() for _ in range(min(threads, count))]
        self._long_steps = batch_work > 2 * _WORK_PER_CALL
        self._pool = ThreadPoolExecutor(max(1, len(self._scratches) - 1), "lanes-fused")

    def _make_tables(self, packed: bool) -> Tables:
        def address(entry: ActivationSpec) -> int:
            code = machine_code(entry, packed and bool(entry.parameters))
            self._codes.add(code)  # its address is valid only while it lives
            return code.address

        group = self._group
        tables = make_tables(group.networks, group.labels, bool(group.criterion), address)
        return tables.for_pack() if packed else tables

    def _scratch(self) -> Scratch:
        tables, settings = self._tables, self._group.settings
        chunks, widest = math.ceil(self._group.batch_size / ROW), self._pack_tables or tables
        samples = {name: split.size for name, split in self._splits.items()}
        ordered = max(*samples.values(), widest.runs * max(samples["train"], samples["validation"]))
        by_unit = np.zeros((8, tables.region // ROW + ROW), np.float32)
        by_unit[0], by_unit[1], by_unit[2] = settings.l1, settings.l2, self._group.weight_decay
        by_unit[:, MASK] = 0  # biases are not regularised
        return Scratch(
            _aligned(1, max(chunks * widest.chunk_size, CHUNKS_TOGETHER * tables.chunk_size)),
            _aligned(chunks, ROW * ROW),
            _aligned(ROW, ROW),
            _aligned(widest.runs, len(tables.units)),
            _aligned(3, widest.size if self._pack_tables else 0),
            np.zeros(ordered, np.int32),
            np.zeros(ROW, np.int32),
            _aligned(1, STOP + PACK),
            _aligned(3, 2 * PACK).view(float),
            by_unit,
            np.zeros(2 * len(self._group.network.lanes) + ROW),
        )

    def advance(self, epoch: int, active: np.ndarray, rates: np.ndarray) -> Epoch:
        load()
        runs, train, validation = self._runs, self._splits["train"], self._splits["validation"]
        runs.rates[:] = rates
        runs.sums.fill(0)
        runs.shares.fill(0)
        alpha = self._group.settings.lane_alpha_at(epoch) if self._recipe.criterion else 0.0
        recipe = self._recipe._replace(alpha=alpha, epoch=epoch)

        def advance_some(chosen: np.ndarray, scratch: Scratch) -> None:
            for number, (tables, some) in enumerate(self._calls(chosen)):
                for first in range(0, self._samples, self._stretch):
                    if number or first:
                        checkpoint()
                    stop = min(first + self._stretch, self._samples)
                    scored = self._nothing if self._validates_apart or stop < self._samples else validation
                    stretch = train._replace(first=first, stop=stop)
                    call = partial(kernel.work, tables, recipe, runs, some, scratch, stretch, scored)
                    if self._long_steps:
                        _stoppable(call, scratch)
                    else:
                        call()
            if self._validates_apart:
                checkpoint()
                self._score(runs, chosen, scratch, validation)

        self._spread(advance_some, active)
        sums = runs.sums.take(active, 0)
        return Epoch(
            sums[:, kernel.TRAIN_LOSS] / self._samples,
            sums[:, kernel.LOSS] / validation.size,
            runs.shares.take(active, 0) / self._batches,
        )

    def _calls(self, runs: np.ndarray) -> Iterator[tuple[Tables, np.ndarray]]:
        """Share the runs out among calls of bounded work: first in packs, and the rest one by one."""
        start = 0
        while start < len(runs):
            left = len(runs) - start
            if self._pack_tables and left >= self._least_pack:
                tables, count = self._pack_tables, max(1, min(left, self._together) // PACK) * PACK
            else:
                tables, count = self._tables, self._together
            yield tables, runs[start : start + count]
            start += count

    def bound(self, low: np.ndarray, high: np.ndarray) -> None:
        bounds = _aligned(len(low), 2 * self._tables.size)
        bounds[:, self._tables.positions] = low
        bounds[:, self._tables.positions + self._tables.size] = high
        self._runs = self._runs._replace(bounds=bounds)

    def load(self, weights: np.ndarray) -> None:
        self._weights[:, self._tables.positions] = weights

    def keep(self, runs: np.ndarray) -> None:
        self._best[runs] = self._weights[runs]

    def evaluate(self, split: str, best: bool) -> Scores:
        load()
        scored, sums = self._splits[split], np.zeros_like(self._runs.sums)
        runs = self._runs._replace(states=self._best if best else self._runs.states, sums=sums)

        def score_some(chosen: np.ndarray, scratch: Scratch) -> None:
            self._score(runs, chosen, scratch, scored)

        self._spread(score_some, np.arange(len(sums)))
        sums /= scored.size
        return Scores(
            sums[:, kernel.LOSS], np.where(self._group.task.classifies, sums[:, kernel.CORRECT], np.nan)
        )

    def _scoring_work(self, split: Samples) -> int:
        return self._chunk_work * math.ceil(split.size / ROW)

    def _score(self, runs: Runs, chosen: np.ndarray, scratch: Scratch, split: Samples) -> None:
        """Add the chosen runs' scores to `runs.sums`, a bounded amount of work at a time."""
        together = max(1, _WORK_PER_CALL // self._scoring_work(split))
        stretch = max(1, _WORK_PER_CALL // self._chunk_work) * ROW
        for start in range(0, len(chosen), together):
            for first in range(0, split.size, stretch):
                if start or first:
                    checkpoint()
                some = chosen[start : start + together]
                part = split._replace(first=first, stop=min(first + stretch, split.size))
                kernel.work(self._tables, self._recipe, runs, some, scratch, self._nothing, part)

    def weights(self, best: bool) -> np.ndarray:
        return np.take(self._best if best else self._weights, self._tables.positions, axis=1)

    def _spread(self, task: Callable[[np.ndarray, Scratch], None], runs: np.ndarray) -> None:
        """Give each thread an equal share of the runs. The calling thread takes the first."""
        threads = max(1, min(len(self._scratches), len(runs), len(runs) * self._run_work // _WORK_PER_THREAD))
        if threads == 1:
            task(runs, self._scratches[0])
            return
        shares, failures = np.array_split(runs, threads), list[BaseException]()

        def follow() -> None:
            if failures:
                raise CancelledError

        with watched_by(follow):
            others = [
                self._pool.submit(bind_context(task), shares[t], self._scratches[t])
                for t in range(1, threads)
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
    """Take a long step in another thread. A batch cannot be cut into calls, so it is told to stop."""
    future = in_background(step, "lanes-step")
    try:
        wait_for(future)
    finally:
        scratch.rule[0, STOP] = 1
        wait([future])
        scratch.rule[0, STOP] = 0


def _samples(group: Group, split: str, runs: np.ndarray) -> Samples:
    """Join a split of these runs' data sets. A single one, which may be large, is not copied."""
    parts = zip(*(group.labelled(split, run) for run in runs), strict=True)
    x, y = (np.concatenate(arrays) if len(runs) > 1 else arrays[0] for arrays in parts)
    return Samples(x, y, len(y) // len(runs), 0, len(y) // len(runs))


def _chunk_work(group: Group) -> int:
    return group.network.parameters + _CHUNK_OVERHEAD


def least_pack(group: Group) -> float:
    """Return the fewest runs that train faster as a pack than one by one, or infinity if no number does."""
    network, chunks = group.network, group.steps + len(group.data.validation.y) / ROW
    if network.batch_norm or group.settings.lane_loss or group.batch_size > ROW:
        return math.inf  # a pack has no code for these
    if group.networks.count(network) < len(group.networks):
        return math.inf  # the runs of an R layout drew different activations
    if (
        network.inputs >= ROW
        or group.steps < _LEAST_PACK_STEPS
        or chunks * _chunk_work(group) > _MOST_PACK_WORK
    ):
        return math.inf
    floats = 3 * network.parameters + 2 * ROW * sum(layer.width for layer in network.layers)
    return next((runs for most, runs in _PACK_LIMITS if 4 * PACK * floats <= most), math.inf)


def _recipe(group: Group) -> Recipe:
    settings, criterion = group.settings, CRITERIA.index(group.criterion)
    regularised = settings.l1 or settings.l2 or group.weight_decay or criterion in (WEIGHTS, CONTRIBUTION)
    flags = (0 if settings.optimiser == "sgd" else ADAM) | (REGULARISED if regularised else 0)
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
        group.network.outputs,
        settings.momentum,
        settings.l2,
    )


def _aligned(rows: int, columns: int) -> np.ndarray:
    """Allocate zeros on pages of their own: no vector straddles cache lines, and no two threads share one."""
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


_compilation = Compilation(_compile, "training")


def load() -> None:
    """Have the kernel ready."""
    _compilation.wait()
