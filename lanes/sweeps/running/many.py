"""`run_many` trains any list of runs as a sweep does: through the store, on threads or a cluster."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lanes.models.module import LaneNet
from lanes.sweeps.running.execution import Execution
from lanes.sweeps.running.plan import Configuration, RunSet
from lanes.sweeps.running.progress import SweepProgress
from lanes.sweeps.store.records import Records
from lanes.training.settings import Settings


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
