"""Carrying out runs: take what the store has, train the rest, and store it as it comes."""

import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from tqdm import tqdm

from lanes.sweeps.running.backlog import Backlog
from lanes.sweeps.running.cluster import ClusterPool, Scheduler
from lanes.sweeps.running.job import ThreadPool
from lanes.sweeps.running.plan import RunSet
from lanes.sweeps.running.results import result_columns
from lanes.sweeps.store.folder import SHARD_BYTES, Store, open_store
from lanes.sweeps.store.records import Records
from lanes.training.engines.choice import DEVICES, ENGINES, checked_threads
from lanes.utils.errors import choose
from lanes.utils.watching import report, stop_requested, with_cancel, with_progress

FLUSH_SECONDS = 2.0
_POLL_SECONDS = 0.05
_TIDY_EVERY = 200  # shards

Results = TypeVar("Results")


@dataclass(frozen=True)
class SweepProgress:
    """Counts of runs, and the seconds spent and left. `seconds_left` is None until there is a basis for it.

    `results()` gives the Dataset of what has finished so far. `under_way` adds up the shares of their
    epochs that unfinished runs have trained on this machine.
    """

    total: int
    cached: int
    trained: int
    seconds: float
    seconds_left: float | None
    results: Callable[[], Any]
    under_way: float = 0.0

    @property
    def finished(self) -> int:
        return self.cached + self.trained

    def __str__(self) -> str:
        text = f"{self.finished:,} of {self.total:,} runs"
        if self.cached:
            text += f" ({self.cached:,} from the store)"
        if self.seconds_left is not None and self.finished < self.total:
            text += f", about {tqdm.format_interval(self.seconds_left + 1)} left"
        return text


class Execution(Generic[Results]):
    """`present` makes the results from the records so far and a few counts. The keywords are those of
    `lanes.sweep`, and `weights` says whether the records have those too."""

    def __init__(
        self,
        run_sets: Sequence[RunSet],
        present: Callable[[Records, dict[str, Any]], Results],
        *,
        store: Store | str | os.PathLike[str] | bool | None = None,
        engine: str = "auto",
        device: str = "auto",
        threads: int | None = None,
        scheduler: Scheduler = None,
        progress: bool | Callable[[SweepProgress], None] = True,
        cancel: threading.Event | None = None,
        curves: bool = True,
        weights: bool = False,
    ) -> None:
        self._engine, device = choose("engine", engine, ENGINES), choose("device", device, DEVICES)
        self._threads = checked_threads(threads)
        self._store, self._scheduler, self._present = open_store(store), scheduler, present
        self._progress, self._cancel = progress, cancel
        self._backlog = Backlog(run_sets, self._engine, device, self._threads, local=scheduler is None)
        self._columns = result_columns(curves) + ["weight_count", "weights"] * weights
        self._finished = [Records.of([]).only(self._columns)]
        self._unsaved: list[Records] = []
        self._unsaved_bytes = 0
        self._seen: set[Path] = set()
        self._cached = self._trained = 0
        self._work_done = 0.0
        self._started = self._flushed = self._latest = time.monotonic()

    def run(self) -> Results:
        with with_progress(self._progress, "detail", lasting=True), with_cancel(self._cancel):
            self._take_from_store(self._backlog.keys, self._engine, self._seen)
            self._report()
            if self._backlog.left and not stop_requested():
                self._train()
                self._report()
        return self._results()

    def _train(self) -> None:
        for engine, keys in self._backlog.check_engines().items():
            self._take_from_store(keys, engine, set())
        if self._store:
            self._store._prepare()
        scheduler, threads = self._scheduler, self._threads
        pool = ThreadPool(threads) if scheduler is None else ClusterPool(scheduler, threads)
        self._started = self._flushed = time.monotonic()
        try:
            self._feed(pool)
        finally:  # on Ctrl-C or an error too, what has finished is saved
            try:
                pool.close()
            finally:
                while not pool.inbox.empty():
                    if isinstance(message := pool.inbox.get(), Records):
                        self._accept(message)
                self._flush()
        if self._store:
            self._store._tidy()

    def _feed(self, pool: ThreadPool | ClusterPool) -> None:
        workers, running, reported = pool.workers(), 0, 0.0
        jobs = self._backlog.jobs(workers)
        while self._backlog.left and not stop_requested():
            while running < 2 * max(workers, pool.at_once) and (job := next(jobs, None)):
                pool.start(job)
                running += 1
            if not running:  # a cluster has called a job off halfway
                self._backlog.reopen()
                jobs = self._backlog.jobs(workers)
            with suppress(queue.Empty):
                match pool.inbox.get(timeout=_POLL_SECONDS):
                    case Records() as records:
                        self._accept(records)
                    case None:
                        running -= 1
                    case error:
                        raise error
            now = time.monotonic()
            if now - self._flushed > FLUSH_SECONDS or self._unsaved_bytes > SHARD_BYTES:
                self._flush()
                if self._take_from_store(self._backlog.keys, self._engine, self._seen):
                    self._backlog.scatter()
                workers = pool.workers()
            if now - reported > _POLL_SECONDS:
                self._report(sum(pool.under_way.copy().values()))
                reported = now

    def _take_from_store(self, keys: np.ndarray, engine: str, seen: set[Path]) -> int:
        """Adopt these runs from the shards not yet `seen`, which another process may be adding right now."""
        if not self._store:
            return 0
        if new := self._backlog.finish(self._store._find(keys, self._columns, engine, seen)):
            self._finished.append(new)
            self._cached += len(new)
        return len(new)

    def _accept(self, records: Records) -> None:
        before = self._backlog.work_left
        if new := self._backlog.finish(records):
            self._finished.append(new.only(self._columns))
            self._unsaved.append(new)
            self._unsaved_bytes += new.nbytes
            self._trained += len(new)
            self._work_done += before - self._backlog.work_left
            self._latest = time.monotonic()

    def _flush(self) -> None:
        if self._store and self._unsaved:
            self._seen.add(self._store._add(Records.join(self._unsaved)))
            if len(self._seen) % _TIDY_EVERY == 0:
                self._store._tidy()
        self._unsaved, self._unsaved_bytes, self._flushed = [], 0, time.monotonic()

    def _report(self, under_way: float = 0.0) -> None:
        now, left, total = time.monotonic(), None, len(self._backlog.keys)
        if self._work_done:
            pace = (self._latest - self._started) / self._work_done
            left = max(0.0, pace * self._backlog.work_left - (now - self._latest))
        progress = SweepProgress(
            total, self._cached, self._trained, now - self._started, left, self._results, under_way
        )
        report((progress.finished + under_way) / max(total, 1), str(progress), progress)

    def _results(self) -> Results:
        counts = {
            "runs_total": len(self._backlog.keys),
            "runs_trained": self._trained,
            "runs_cached": self._cached,
            "store": str(self._store.path) if self._store else "",
        }
        return self._present(Records.join(self._finished.copy()), counts)
