"""Training candidates on folds, as one sweep: so it is stored, resumed, and runs wherever a sweep does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from lanes.data.dataset import Data
from lanes.declarations.settings import SAMPLING
from lanes.models.module import LaneNet
from lanes.searching.budget import RUN_SECONDS, Length, affordable, epoch_seconds
from lanes.searching.candidates import RECIPE, Candidate
from lanes.searching.folds import Folds
from lanes.sweeps.execution import Execution
from lanes.sweeps.keys import DATA_SETTINGS
from lanes.sweeps.plan import Configuration, Plan, checked_rates
from lanes.sweeps.records import COLUMNS, Records
from lanes.training.settings import Settings


class Run(NamedTuple):
    """`loss` is on the validation rows, after the last epoch. It is infinite if the run diverged."""

    settings: Settings
    loss: float
    weights: np.ndarray

    def model(self) -> LaneNet:
        return self.settings.build_model(self.weights)


@dataclass(frozen=True)
class Trial:
    """A candidate's runs, one for each fold. `settings` would train it on the user's own splits."""

    candidate: Candidate
    settings: Settings
    runs: tuple[Run, ...]

    @property
    def loss(self) -> float:
        sizes = [len(run.settings.load_data().validation.y) for run in self.runs]
        return float(np.average([run.loss for run in self.runs], weights=sizes))


class Trainer:
    """`running` has keywords of `lanes.sweep`. `spent` adds up the estimated seconds of all runs."""

    def __init__(self, origin: Settings, define: str, seed: int, running: Mapping[str, Any]) -> None:
        self._origin = {name: getattr(origin, name) for name in DATA_SETTINGS}
        self._define, self._running, data = define, running, origin.load_data()
        self.spent, self.trained, self.cached = 0.0, 0, 0
        self._next_seed = seed * 1000 % 2**30
        rows = len(data.train.y)
        self._batch_size = 16 if rows < 200 else max(32, data.protocol.batch_size)

    def settings(self, candidate: Candidate, epochs: int = 1) -> Settings:
        """A cosine lets a run of any length settle, so that short ones say much about long ones."""
        return Settings(
            **self._origin,
            **{name: getattr(candidate, name) for name in ("model", *RECIPE)},
            define=self._define,
            epochs=epochs,
            batch_size=self._batch_size,
            optimiser="adamw",
            schedule="cosine",
            batch_norm=False,
            keep_last=True,
        )

    def epoch_seconds(self, settings: Settings, rows: int) -> float:
        network = settings.network()
        on_torch = bool(network.registered) or self._running.get("engine") == "torch"
        return epoch_seconds(network, rows, self._batch_size, on_torch)

    def affordable(self, settings: Settings, folds: Folds, seconds: float) -> Length:
        return affordable(seconds, self.epoch_seconds(settings, folds.training_rows), folds.training_rows)

    def seeds(self, count: int) -> range:
        """Ones that no earlier run had, so that a candidate's luck does not follow it into the next round."""
        self._next_seed += count
        return range(self._next_seed - count, self._next_seed)

    def trials(
        self,
        candidates: Sequence[Candidate],
        folds: Folds,
        count: int,
        seconds: float,
        watch: Callable[[list[Trial]], None] = lambda trials: None,
        length: Length | None = None,
    ) -> list[Trial]:
        """Each on `count` folds for `seconds` a run, best first. A `length` overrides the time.

        `watch` gets those that are complete, whenever there are more. If the user has had enough, some lack.
        """
        seeds, own, runs = self.seeds(count), [], []
        for candidate in candidates:
            settings = self.settings(candidate)
            epochs, rows = length or self.affordable(settings, folds, seconds)
            own.append(settings := replace(settings, epochs=epochs))
            runs += [on_rows(settings, folds.fold(n, rows), seeds[n]) for n in range(count)]

        def complete(found: Sequence[Run | None]) -> list[Trial]:
            each = (tuple(filter(None, found[first : first + count])) for first in range(0, len(runs), count))
            trials = (Trial(*parts) for parts in zip(candidates, own, each, strict=True))
            return sorted((trial for trial in trials if len(trial.runs) == count), key=lambda t: t.loss)

        return complete(self.train(runs, lambda found: watch(complete(found))))

    def train(
        self, runs: Sequence[Settings], watch: Callable[[list[Run | None]], None] = lambda found: None
    ) -> list[Run | None]:
        """In the same order, with None for those that were not reached."""
        plan, keys = _plan(runs)
        for run in runs:
            self.spent += RUN_SECONDS + (run.epochs or 1) * self.epoch_seconds(
                run, len(run.load_data().train.y)
            )
        seen = 0

        def found(results: xr.Dataset) -> list[Run | None]:
            weights = np.split(results["weights"].values, np.cumsum(results["weight_count"].values))
            losses = np.where(results["status"].values == b"done", results["validation_loss"].values, np.inf)
            places = {key: place for place, key in enumerate(results["key"].values.tolist())}
            return [
                Run(run, losses[places[key]], weights[places[key]]) if key in places else None
                for run, key in zip(runs, keys, strict=True)
            ]

        def progress(state: Any) -> None:
            nonlocal seen
            if state.finished > seen:
                seen = state.finished
                watch(found(state.results()))

        results = Execution(
            plan, _columns, progress=progress, curves=False, weights=True, **self._running
        ).run()
        self.trained += results.attrs["runs_trained"]
        self.cached += results.attrs["runs_cached"]
        return found(results)


def on_rows(settings: Settings, data: Data, seed: int) -> Settings:
    return replace(settings, data=data, seed=seed, **SAMPLING)


def _plan(runs: Sequence[Settings]) -> tuple[Plan, list[bytes]]:
    """Just these runs, and the key of each. Those that differ only in their seed train side by side."""
    groups = {run: replace(run, seed=0) for run in runs}
    shared, seeds = list(dict.fromkeys(groups.values())), sorted({run.seed for run in runs})
    fingerprints: dict[str, str] = {}
    plan = Plan([Configuration.of(each, checked_rates([each.lr]), fingerprints) for each in shared], seeds)
    places = [(shared.index(groups[run]), plan.rates.index(run.lr), seeds.index(run.seed)) for run in runs]
    keys = [plan.keys[place] for place in places]
    plan.keys[~np.isin(plan.keys, keys)] = b""
    return plan, keys


def _columns(records: Records) -> xr.Dataset:
    names = "key", "status", "validation_loss", "weight_count", "weights"
    return xr.Dataset({name: (COLUMNS[name].dimension, records[name]) for name in names})
