"""Which runs are still to train, and the jobs that train them."""

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lanes.models.activations import activation
from lanes.sweeps.running.job import SweepJob
from lanes.sweeps.running.plan import Configuration, RunSet
from lanes.sweeps.store.records import Records
from lanes.training.engines.base import Group
from lanes.training.engines.choice import BACKENDS, FUSED_CPU, choose_backend, cpu_backend

_MOST_RUNS = 128
_MOST_WEIGHTS = 50_000_000  # with gradients, moments and copies, about 2 GB
_MOST_INPUT_BYTES = 32e6  # of the data sets that share a job


class Backlog:
    """`keys` holds the runs' distinct keys, sorted. Jobs are made only when asked for, so that a run waiting
    for its turn costs no more memory than its key."""

    def __init__(
        self, run_sets: Sequence[RunSet], engine: str, device: str, threads: int | None, local: bool
    ) -> None:
        self._run_sets, self._engine, self._device = run_sets, engine, device
        self._threads, self._local = threads, local
        self.keys, first = np.unique(np.concatenate([runs.keys for runs in run_sets]), return_index=True)
        seconds = [runs.configuration.seconds for runs in run_sets]
        self._work = np.repeat(seconds, [len(runs.keys) for runs in run_sets])[first]
        self._finished = np.zeros(len(self.keys), bool)
        self.reopen()
        names = {name for runs in run_sets for name in runs.configuration.activations}
        self._functions = {name: activation(name).at(0).function for name in names}
        self.left, self.work_left = len(self.keys), float(self._work.sum())
        self._all_work = self.work_left

    def reopen(self) -> None:
        """Queue every unfinished run, whether or not a job has had it before."""
        self._claimed = self._finished.copy()
        self._queue, self._by_shape = list(self._run_sets)[::-1], defaultdict[Hashable, list[RunSet]](list)
        for runs in self._queue:
            self._by_shape[runs.configuration.shape].append(runs)

    def finish(self, records: Records) -> Records:
        """Tick these runs off, and return those that had not finished before."""
        places = np.searchsorted(self.keys, records["key"])
        new = np.flatnonzero(~self._finished[places])
        self._finished[places] = self._claimed[places] = True
        self.left -= len(new)
        self.work_left -= float(self._work[places[new]].sum())
        return records.take(new)

    def scatter(self) -> None:
        """Go on in random order, so as not to train the same runs as another process at the same moment."""
        for run_sets in (self._queue, *self._by_shape.values()):
            random.SystemRandom().shuffle(run_sets)

    def check_engines(self) -> dict[str, np.ndarray]:
        """Refuse an engine or device that cannot do some job now, and not hours from now.

        Gives, for each engine that takes over from the one asked for, the sorted keys of its runs.
        """
        taken_over = defaultdict(list)
        if self._local and (self._engine, self._device) != ("auto", "auto"):
            for runs in self._queue:
                places = self._unclaimed(runs)
                if len(places) and self._engine not in (engine := self._placement(runs)[0], "auto"):
                    taken_over[engine].append(runs.keys[places])
        return {engine: np.unique(np.concatenate(keys)) for engine, keys in taken_over.items()}

    def jobs(self, workers: int) -> Iterator[SweepJob]:
        while self._queue:
            if not len(self._unclaimed(runs := self._queue.pop())):
                continue
            engine, device, most = self._placement(runs, workers)
            while len(self._unclaimed(runs)):
                job = self._claim(runs, most, engine, device)
                yield self._filled(job, runs.configuration, most - len(job.runs))

    def _claim(self, runs: RunSet, most: int, engine: str, device: str) -> SweepJob:
        configuration, rates, seeds, keys = runs
        places = self._unclaimed(runs)[:most]
        self._claimed[np.searchsorted(self.keys, keys[places])] = True
        some = tuple((keys[at].decode(), rates[at].item(), seeds[at].item()) for at in places)
        functions = {name: self._functions[name] for name in configuration.activations}
        return SweepJob(configuration.settings, configuration.description, functions, some, engine, device)

    def _filled(self, job: SweepJob, configuration: Configuration, room: int) -> SweepJob:
        """Add runs on other splits, folds or samples. They share the cost of an epoch's Python, and packs."""
        if not self._local or BACKENDS[job.engine, job.device] is not FUSED_CPU:
            return job
        alike, beside = self._by_shape[configuration.shape], list[SweepJob]()
        while alike and room and (len(beside) + 2) * configuration.input_bytes <= _MOST_INPUT_BYTES:
            if (part := self._claim(alike[-1], room, job.engine, job.device)).runs:
                beside.append(part)
                room -= len(part.runs)
            else:
                alike.pop()
        return replace(job, beside=tuple(beside))

    def _unclaimed(self, runs: RunSet) -> np.ndarray:
        return np.flatnonzero(~self._claimed[np.searchsorted(self.keys, runs.keys)])

    def _placement(self, runs: RunSet, workers: int = 1) -> tuple[str, str, int]:
        """Engine, device and the most runs in one job. On a cluster, workers settle `auto` themselves."""
        configuration = runs.configuration
        group, engine, device = Group.of([configuration.settings]), self._engine, self._device
        most = max(1, min(_MOST_RUNS, _MOST_WEIGHTS // configuration.parameters))
        even_share = math.ceil(self.left / workers)
        if self._local:
            # Judged by all of the runs, so that a resumed sweep chooses as the first did.
            count = min(len(runs.keys), most)
            repeats = max(1, self._all_work / (count * configuration.seconds))
            backend = choose_backend(group.times(count), engine, device, self._threads, repeats)
            engine, device = backend.engine, backend.device
        else:
            backend = cpu_backend(group, engine if device in ("auto", "cpu") else "torch")
            most = min(most, even_share)
        return engine, device, max(1, backend.runs_in_job(group, configuration.seconds, most, even_share))
