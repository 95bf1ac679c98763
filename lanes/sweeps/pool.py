"""Where jobs train: by default on this machine's threads."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

from lanes.sweeps.job import Job, train_job
from lanes.sweeps.records import Records
from lanes.training.engines.choice import SIDE_BY_SIDE, available_cores

Inbox = queue.SimpleQueue[Records | BaseException | None]
"""A job sends any number of records. Last comes None, or else the error that ended it."""


class Pool(Protocol):
    inbox: Inbox
    on_card: int
    """How many jobs share a card, beside those of the workers."""
    under_way: dict[int, float]
    """For each thread that says so, how many runs' worth it has trained and not yet sent."""

    def workers(self) -> int:
        """How many jobs can train at once just now."""

    def start(self, job: Job) -> None: ...

    def close(self) -> None:
        """Abandon the unfinished runs. Those that have finished are in the inbox afterwards."""


class ThreadPool:
    """Jobs of the fused engine get a thread each, which for a card mostly sleeps, so that many fill it.
    Those of the torch engine take turns with all threads, since they would only queue for Python's lock."""

    def __init__(self, threads: int | None) -> None:
        self.inbox: Inbox = queue.SimpleQueue()
        self.under_way: dict[int, float] = {}
        self._threads = threads
        self._side_by_side = ThreadPoolExecutor(self.workers(), "lanes-sweep")
        self._on_card, self.on_card = ThreadPoolExecutor(SIDE_BY_SIDE, "lanes-sweep"), 0
        self._in_turn = ThreadPoolExecutor(1, "lanes-sweep")
        self._closed = threading.Event()

    def workers(self) -> int:
        return self._threads or available_cores()

    def start(self, job: Job) -> None:
        if (job.engine, job.device) == ("fused", "cuda"):
            self.on_card = SIDE_BY_SIDE
            self._on_card.submit(self._train, job, 1)
        elif job.engine == "fused":
            self._side_by_side.submit(self._train, job, 1)
        else:
            self._in_turn.submit(self._train, job, self._threads)

    def close(self) -> None:
        self._closed.set()
        for executor in (self._side_by_side, self._on_card, self._in_turn):
            executor.shutdown(cancel_futures=True)

    def _train(self, job: Job, threads: int | None) -> None:
        advance = partial(self.under_way.__setitem__, threading.get_ident())
        try:
            train_job(job, threads, self.inbox.put, self._closed.is_set, advance)
        except BaseException as error:  # the sweep's own thread raises it
            self.inbox.put(error)
        else:
            self.inbox.put(None)
