"""A job is some runs of one configuration. By default jobs train on this machine's threads."""

import queue
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
from typing import Any

import numpy as np

from lanes.analysis.lane_statistics import lane_statistics
from lanes.models.activations import activation
from lanes.models.module import LaneNet
from lanes.sweeps.store.records import FIGURES, Records
from lanes.training.engines.base import Group
from lanes.training.engines.choice import BACKENDS
from lanes.training.engines.hardware import available_cores
from lanes.training.loop import Training
from lanes.training.result import Result
from lanes.training.settings import Settings, numerics_version
from lanes.utils.errors import LanesError
from lanes.utils.watching import Control

HARVEST_SECONDS = 2.0
GRACE_SECONDS = 1.0
"""An abandoned job may take this long to score the runs that it has finished."""
STATISTICS_SAMPLES = 256

Inbox = queue.SimpleQueue[Records | BaseException | None]
"""A job sends any number of records. Last comes None, or else the error that ended it."""


@dataclass(frozen=True)
class SweepJob:
    """`runs` has the key, learning rate and seed of each run. `activations` has the registered functions that
    the keys stand for. The jobs `beside` it have other data of the same shape, and join its group."""

    settings: Settings
    description: str
    activations: Mapping[str, Callable[..., Any]]
    runs: tuple[tuple[str, float, int], ...]
    engine: str
    device: str
    beside: tuple["SweepJob", ...] = ()

    def group(self) -> Group:
        own = Group.of([replace(self.settings, lr=lr, seed=seed) for _, lr, seed in self.runs])
        return reduce(Group.joined, map(SweepJob.group, self.beside), own)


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
        self._closed, self._control = threading.Event(), Control()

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
        (grace := threading.Timer(GRACE_SECONDS, self._control.cancel)).start()
        for executor in self._executors.values():
            executor.shutdown(cancel_futures=True)
        grace.cancel()

    def _train(self, job: SweepJob, threads: int | None) -> None:
        advance = partial(self.under_way.__setitem__, threading.get_ident())
        try:
            with self._control.applied():
                train_job(job, threads, self.inbox.put, self._closed.is_set, advance)
        except BaseException as error:  # the sweep's own thread raises it
            self.inbox.put(error)
        else:
            self.inbox.put(None)


def train_job(
    job: SweepJob,
    threads: int | None,
    deliver: Callable[[Records], None],
    abandoned: Callable[[], bool],
    advance: Callable[[float], object] = lambda _: None,
) -> None:
    """Hand runs to `deliver` as they finish, so that none waits long for the slowest of its group.

    Once `abandoned()` is true, the unfinished runs are dropped. After each epoch, `advance` gets the sum of
    the shares that the runs not yet delivered have trained.
    """

    def checkpoint() -> None:
        if abandoned():
            training.cancel()

    _check_activations(job)
    group = job.group()
    training = Training(group, engine=job.engine, device=job.device, threads=threads, checkpoint=checkpoint)
    waiting, harvested = set(range(len(group.runs))), time.monotonic()
    while not training.finished:
        training.step()
        due = training.finished or time.monotonic() - harvested > HARVEST_SECONDS
        if due and (ended := waiting.difference(training.active.tolist())):
            result = training.result()
            _check_activations(job)
            status = result.runs["status"].values
            if finished := [run for run in sorted(ended) if status[run] != "cancelled"]:
                deliver(Records.of(_rows(job, group, result, finished)))
            waiting, harvested = waiting - ended, time.monotonic()
        advance(len(waiting) * training.epoch / (job.settings.epochs or 1))


def _check_activations(job: SweepJob) -> None:
    for name, function in job.activations.items():
        if activation(name).at(0).function is not function:
            raise LanesError(
                f"The activation {name!r} was registered anew during the sweep. The runs finished before "
                "that are stored. Run the sweep again."
            )


def _rows(job: SweepJob, group: Group, result: Result, finished: list[int]) -> list[dict[str, Any]]:
    """Give the store's row for each of the runs that are numbered in `finished`."""
    table = {name: result.runs[name].values for name in result.runs.data_vars}
    labels = [(part.description, *run) for part in (job, *job.beside) for run in part.runs]
    shared = {
        "engine": result.engine,
        "device": result.device,
        "numerics": numerics_version(job.settings.to_dict()),
        "finished": time.time(),
    }
    rows = []
    for data, same_data in groupby(finished, group.datasets.__getitem__):
        runs = list(same_data)
        x, y = (values[:STATISTICS_SAMPLES] for values in data.validation)
        networks, weights = [group.networks[run] for run in runs], result.weights[runs]
        # Worked out in float64 and rounded, so that they do not depend on which runs finished together.
        model = LaneNet(networks[0], data.schema, weights=weights[0], settings=job.settings.to_dict())
        exact = lane_statistics(model, x, y, (networks, weights.astype(np.float64)))
        with np.errstate(over="ignore"):
            statistics = {name: values.astype(np.float32) for name, values in exact.items()}
        for number, (run, network) in enumerate(zip(runs, networks, strict=True)):
            epochs = table["epochs"][run]
            shares = table["lane_share"][run, epochs] if "lane_share" in table else np.nan
            rows.append(
                shared
                | dict(zip(("settings", "key", "lr", "seed"), labels[run], strict=True))
                | {name: table[name][run] for name in ("status", *FIGURES)}
                | {name: table[name][run, : epochs + 1] for name in ("train_curve", "validation_curve")}
                | {f"lane_{name}": values[number] for name, values in statistics.items()}
                | {"lane_share": np.broadcast_to(shares, len(network.lanes))}
                | {"parameters": network.parameters, "weights": weights[number]}
            )
    return rows
