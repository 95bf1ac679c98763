"""Where jobs train: by default on this machine's threads."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lanes.sweeps.running.job import SweepJob, train_job
from lanes.sweeps.store.records import Records
from lanes.training.engines.choice import BACKENDS
from lanes.training.engines.hardware import available_cores

Inbox = queue.SimpleQueue[Records | BaseException | None]
"""A job sends any number of records. Last comes None, or else the error that ended it."""


class ThreadPool:
    """Each backend has as many threads as it trains jobs at once. Those that take one job share a thread.

    `at_once` is how many jobs a device takes, where that is more than there are workers. `under_way` has, for
    each thread, how many runs' worth it has trained and not yet sent. `ClusterPool` is used the same way.
    """

    def __init__(self, threads: int | None) -> None:
        self.inbox: Inbox = queue.SimpleQueue()
        self.under_way: dict[int, float] = {}
        self._threads = threads
        self._executors: dict[str | None, ThreadPoolExecutor] = {}
        self.at_once = 0
        self._closed = threading.Event()

    def workers(self) -> int:
        """Say how many jobs can train at once just now."""
        return self._threads or available_cores()

    def start(self, job: SweepJob) -> None:
        backend = BACKENDS[job.engine, job.device]
        jobs, key = backend.jobs_at_once(self.workers()), backend.device if backend.releases_gil else None
        self.at_once = max(self.at_once, jobs)
        if key not in self._executors:
            self._executors[key] = ThreadPoolExecutor(jobs, "lanes-sweep")
        self._executors[key].submit(self._train, job, 1 if backend.releases_gil else self._threads)

    def close(self) -> None:
        """Abandon the unfinished runs. Those that have finished are in the inbox afterwards."""
        self._closed.set()
        for executor in self._executors.values():
            executor.shutdown(cancel_futures=True)

    def _train(self, job: SweepJob, threads: int | None) -> None:
        advance = partial(self.under_way.__setitem__, threading.get_ident())
        try:
            train_job(job, threads, self.inbox.put, self._closed.is_set, advance)
        except BaseException as error:  # the sweep's own thread raises it
            self.inbox.put(error)
        else:
            self.inbox.put(None)
