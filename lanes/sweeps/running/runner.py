"""Three ways to train many runs, each at most once: a grid, some configurations, or any list of runs."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from lanes.data.dataset import Data
from lanes.models.activations import warn_of
from lanes.models.module import LaneNet
from lanes.models.network import Network
from lanes.sweeps.running.cluster import Scheduler
from lanes.sweeps.running.execution import Execution, SweepProgress
from lanes.sweeps.running.grid import make_grid
from lanes.sweeps.running.plan import Configuration, Plan, RunSet
from lanes.sweeps.running.results import as_grid, as_rows
from lanes.sweeps.store.folder import Store
from lanes.sweeps.store.records import Records
from lanes.training.settings import Settings, checked_seeds
from lanes.utils.errors import keywords_of


def sweep(
    data: str | Data | Iterable[str | Data] = "sine",
    model: str | Network | Iterable[str | Network] = "ReLU-Sine(D)",
    *,
    seeds: int | Iterable[int] | None = None,
    lr: float | Iterable[float] | None = None,
    parameters: int | Iterable[int] | None = None,
    resplit: bool = True,
    store: Store | str | os.PathLike[str] | bool | None = None,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: bool | Callable[[SweepProgress], None] = True,
    cancel: threading.Event | None = None,
    curves: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """Train what the store lacks of a grid, and return all of the grid.

    A list in place of one value becomes a dimension of the result.

    Parameters
    ----------
    data
        Data sets, or their names or formulas.
    model
        Names such as "ReLU-Sine(D)", or hand-built networks.
    seeds
        A number n, for seeds 0 to n − 1, or the seeds themselves. By default 10, or more if the grid has so
        many configurations that a verdict on each would take more.
    lr
        One learning rate or several. By default all those of the data set's protocol.
    parameters
        In place of `width`, one size or a list: each model gets the width that comes nearest on each data
        set.
    resplit
        Whether each seed splits a table anew, as `data_seed` + seed does. If not, all share one split, and a
        verdict holds for that split only. Named data sets and formulas always have one split.
    store
        A folder or `Store`, or False to keep nothing. By default `LANES_STORE`, or else the user's data
        directory.
    engine
        "fused", "torch", or "auto" for the one that is estimated to finish first.
    device
        "cpu", "cuda", "mps", or "auto" to choose between the first two.
    threads
        The most CPU threads to use. None leaves the number to the engine.
    scheduler
        The address of a Dask scheduler, or a `Client`, to train on a cluster.
    progress
        Whether to show a bar. Or a function, called several times a second with a value that has the runs
        `total`, `cached`, `trained` and `under_way`, `seconds_left`, and `results()` so far.
    cancel
        Once it is set, the sweep returns what has finished. Ctrl-C stores that too, and then raises.
    curves
        Whether the result holds the learning curves. The store has them regardless.
    **settings
        Any other field of `Settings` but `seed`, each as one value or a list.

    Returns
    -------
    xr.Dataset
        `status`, `validation_loss`, `test_loss`, `ood_loss`, `accuracy`, curves and the lanes' statistics,
        over the swept settings, `lr` and `seed`. docs/sweeps.md lists every variable.
    """
    running = keywords_of(Execution.__init__, locals())
    given = {"data": data, "model": model, "parameters": parameters, **settings}
    grid = make_grid(given, lr, seeds, bool(resplit))
    warn_of({entry for each in grid.plan.configurations if each for entry in each.settings.definitions})
    return Execution(grid.plan.run_sets, partial(as_grid, grid), **running).run()


def sweep_rows(
    rows: Sequence[Settings], labels: Sequence[str], seeds: int | Iterable[int], **running: Any
) -> xr.Dataset:
    """Like `sweep` for configurations that form no grid, each at its protocol's learning rates. They lie
    along the dimension `row`, with the settings in `labels` as coordinates."""
    fingerprints: dict[str, str] = {}
    plan = Plan([Configuration.of(row, None, fingerprints) for row in rows], checked_seeds(seeds))
    return Execution(plan.run_sets, partial(as_rows, plan, labels), **running).run()


class Run(NamedTuple):
    """A finished run. `loss` is its validation loss, which is infinite if it diverged."""

    settings: Settings
    loss: float
    weights: np.ndarray

    def model(self) -> LaneNet:
        return self.settings.build_model(self.weights)


class Finished(NamedTuple):
    """`runs` is in the order asked for, with None for those that were not reached."""

    runs: list[Run | None]
    trained: int
    cached: int


def run_many(
    runs: Sequence[Settings], watch: Callable[[Finished], None] | None = None, **running: Any
) -> Finished:
    """Train the runs that the store lacks. Those that differ only in rate and seed train side by side.

    `watch` is called whenever more have finished. `running` has keywords of `lanes.sweep`.
    """
    groups = defaultdict(list)
    for run in dict.fromkeys(runs):
        groups[replace(run, lr=None, seed=0)].append(run)
    fingerprints: dict[str, str] = {}
    run_sets, keys, seen = [], dict[Settings, bytes](), 0
    for shared, members in groups.items():
        own = [(run.lr or run.protocol.learning_rates[0], run.seed) for run in members]
        run_sets.append(RunSet.of(Configuration.of(shared, None, fingerprints), own))
        keys |= dict(zip(members, run_sets[-1].keys.tolist(), strict=True))

    def present(records: Records, counts: dict[str, Any]) -> Finished:
        weights = np.split(records["weights"], np.cumsum(records["weight_count"]))
        losses = np.where(records["status"] == b"done", records["validation_loss"], np.inf)
        found = {key: (losses[at], weights[at]) for at, key in enumerate(records["key"].tolist())}
        done = [Run(run, *found[keys[run]]) if keys[run] in found else None for run in runs]
        return Finished(done, counts["runs_trained"], counts["runs_cached"])

    def progress(state: SweepProgress) -> None:
        nonlocal seen
        if watch and state.finished > seen:
            seen = state.finished
            watch(state.results())

    return Execution(run_sets, present, progress=progress, curves=False, weights=True, **running).run()
