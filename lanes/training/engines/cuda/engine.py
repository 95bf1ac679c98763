"""The CUDA kernel's Python side: it cuts long epochs into short launches, and joins short ones."""

import numpy as np
import torch

from lanes.training.engines.base import Epoch, Group, Scores, Unusable
from lanes.training.engines.cuda import launch_config
from lanes.training.engines.cuda.gpu import Function, Gpu
from lanes.training.engines.cuda.memory import Memory
from lanes.training.engines.cuda.records import Sum
from lanes.utils.watching import checkpoint

Piece = tuple[range, range]
"""Positions of the epoch's order to train on, and samples to score after that."""

_NOTHING = range(0)


class CudaEngine:
    """See `lanes.training.engines.base.Engine`. `function` is the kernel for `config.variant`.

    A launch may train epochs ahead of those asked for. Each leaves its weights in a set of their own, and
    passes over the set with the run's best. So keeping a best, or stopping a run early, only notes a number.
    """

    def __init__(
        self,
        group: Group,
        weights: np.ndarray,
        gpu: Gpu,
        config: launch_config.LaunchConfig,
        function: Function,
    ) -> None:
        self._group, self._gpu, self._config, self._function = group, gpu, config, function
        count = len(group.runs)
        self._threads = config.threads(gpu, count)
        try:
            self._memory = Memory(group, weights, gpu, config, self._threads)
        except torch.OutOfMemoryError as error:
            raise Unusable("the GPU's memory is full") from error
        self._args = self._memory.args
        self._latest, self._best = np.zeros((2, count), np.int32)
        self._ahead, self._epochs_ahead = np.zeros((0, count, 0)), _NOTHING

        *earlier, last = self._ranges("train", group.batch_size, config.work(1))
        first, *later = self._scored_ranges("validation")
        self._epoch = [
            *((each, _NOTHING) for each in earlier),
            (last, first),
            *((_NOTHING, each) for each in later),
        ]
        # A launch with nothing to do: if the GPU refuses it, another engine can still take over.
        self._work(np.arange(1), self._latest, np.zeros(count), [(_NOTHING, _NOTHING)], 1)

    def _scored_ranges(self, split: str) -> list[range]:
        return self._ranges(split, self._config.variant.samples, self._config.work(0, 1))

    def _ranges(self, split: str, batch_size: int, batch_work: int) -> list[range]:
        samples = len(self._group.data.scaled[split].y)
        length = max(1, launch_config.WORK_PER_BLOCK // batch_work) * batch_size
        return [range(first, min(first + length, samples)) for first in range(0, samples, length)]

    def advance(self, epoch: int, active: np.ndarray, rates: np.ndarray) -> Epoch:
        group, args = self._group, self._args
        if epoch in self._epochs_ahead:
            self._latest[active] = (self._latest[active] + 1) % args.sets
        else:
            epochs = range(epoch, max(epoch + 1, min(epoch + args.sets - 1, group.epochs)))
            if group.criterion:
                self._memory.alphas[: len(epochs)] = list(map(group.settings.lane_alpha_at, epochs))
            args.epoch = epoch
            self._memory.use("scored", "validation")
            self._ahead = self._work(active, self._latest, rates, self._epoch, len(epochs))
            self._ahead[..., Sum.TRAIN_LOSS] /= len(group.data.train.y)
            self._ahead[..., Sum.LOSS] /= len(group.data.validation.y)
            self._ahead[..., Sum.SHARES :] /= args.batches
            self._epochs_ahead = epochs
        means = self._ahead[epoch - self._epochs_ahead.start, active]
        return Epoch(means[:, Sum.TRAIN_LOSS], means[:, Sum.LOSS], means[:, Sum.SHARES :])

    def bound(self, low: np.ndarray, high: np.ndarray) -> None:
        self._memory.bound(low, high)

    def load(self, weights: np.ndarray) -> None:
        """Epochs trained ahead are dropped, though the optimiser's moments have seen them."""
        self._latest[:], self._epochs_ahead = (self._best + 1) % self._args.sets, _NOTHING
        self._memory.load(self._latest, weights)

    def keep(self, runs: np.ndarray) -> None:
        self._best[runs] = self._latest[runs]

    def evaluate(self, split: str, best: bool) -> Scores:
        runs, sets = np.arange(len(self._best)), self._best if best else self._latest
        pieces = [(_NOTHING, each) for each in self._scored_ranges(split)]
        self._memory.use("scored", split)
        (sums,) = self._work(runs, sets, np.zeros(len(runs)), pieces, 1)
        means = sums / len(self._group.data.scaled[split].y)
        return Scores(
            means[:, Sum.LOSS], np.where(self._group.task.classifies, means[:, Sum.CORRECT], np.nan)
        )

    def weights(self, best: bool) -> np.ndarray:
        return self._memory.weights(self._best if best else self._latest)

    def _work(
        self, runs: np.ndarray, sets: np.ndarray, rates: np.ndarray, pieces: list[Piece], epochs: int
    ) -> np.ndarray:
        """Return (epochs, all runs, `Sum`). Training moves `sets` on to the weights after the first epoch."""
        args, gpu, config = self._args, self._gpu, self._config
        args.epochs = epochs
        totals = np.zeros((epochs, len(sets), Sum.SHARES + args.lane_count))
        for number, (trained, scored) in enumerate(pieces):
            args.first, args.stop = trained.start, trained.stop
            args.scored_first, args.scored_stop = scored.start, scored.stop
            work = epochs * config.work(1 + len(trained) // args.batch_size, len(scored))
            together = config.blocks_per_launch(gpu, self._threads, work)
            for start in range(0, len(runs), together):
                if number or start:
                    checkpoint()
                some = runs[start : start + together]
                block_runs = self._memory.block_runs[: len(some)]
                block_runs["run"], block_runs["source"], block_runs["rate"] = some, sets[some], rates[some]
                if trained:
                    sets[some] = (self._best[some] + 1) % args.sets
                block_runs["target"] = sets[some]
                try:
                    gpu.launch(self._function, len(some), self._threads, config.shared_bytes, args)
                except Unusable as error:
                    raise Unusable(f"{error}; run `lanes doctor`, or use the device 'cpu'") from error
                totals[:, some] += self._memory.sums(len(some))
        return totals
