"""Training candidates on folds, each for as long as an estimated time allows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from lanes.data.dataset import Data
from lanes.declarations.settings import SAMPLING
from lanes.searching.candidates import RECIPE, Candidate
from lanes.searching.folds import Folds
from lanes.sweeps.running.runner import Run, run_many
from lanes.sweeps.store.keys import DATA_SETTINGS
from lanes.training.cost import RUN_SECONDS, epoch_seconds
from lanes.training.settings import Settings
from lanes.utils.watching import stage

SHORTEST_RUN = 0.03
"""A run of fewer seconds says too little about a candidate."""

_FEWEST_EPOCHS, _MOST_EPOCHS = 5, 1000
_FEWEST_ROWS = 500


class Length(NamedTuple):
    epochs: int
    rows: int


@dataclass(frozen=True)
class Trial:
    """A trial has a candidate's run on each fold. `settings` would train it on the user's own splits."""

    candidate: Candidate
    settings: Settings
    runs: tuple[Run, ...]

    @property
    def losses(self) -> np.ndarray:
        return np.array([run.loss for run in self.runs])

    @property
    def rows(self) -> list[int]:
        """How many rows each fold holds out."""
        return [len(run.settings.load_data().validation.y) for run in self.runs]

    @property
    def samples(self) -> int:
        """How many samples its first run trained on, over all epochs."""
        return (self.settings.epochs or 1) * len(self.runs[0].settings.load_data().train.y)

    @property
    def loss(self) -> float:
        return float(np.average(self.losses, weights=self.rows))


class Trainer:
    """`running` has keywords of `lanes.sweep`. `spent` adds up the estimated seconds of all runs.

    Progress is reported as the share of the `budget` that is spent, with the words in `doing`.
    """

    def __init__(
        self, origin: Settings, define: str, seed: int, running: Mapping[str, Any], budget: float = np.inf
    ) -> None:
        self._origin = {name: getattr(origin, name) for name in DATA_SETTINGS}
        self.define, self._running, data = define, running, origin.load_data()
        self.spent, self.trained, self.cached = 0.0, 0, 0
        self._budget, self.doing = budget, ""
        self._next_seed = seed * 1000 % 2**30
        rows = len(data.train.y)
        self._batch_size = 16 if rows < 200 else max(32, data.protocol.batch_size)

    def settings(self, candidate: Candidate, epochs: int = 1) -> Settings:
        """A cosine lets a run of any length settle, so that short ones say much about long ones."""
        return Settings(
            **self._origin,
            **{name: getattr(candidate, name) for name in ("model", *RECIPE)},
            define=f"{self.define}; {candidate.define}",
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
        """Fit a run into `seconds`. Rows that are too many for a few epochs are halved until they fit."""
        rows = folds.training_rows
        epochs = max(seconds - RUN_SECONDS, seconds / 3) / self.epoch_seconds(settings, rows)
        while epochs < _FEWEST_EPOCHS and rows >= 2 * _FEWEST_ROWS:
            epochs, rows = 2 * epochs, rows // 2
        return Length(min(max(int(float(f"{epochs:.2g}")), _FEWEST_EPOCHS), _MOST_EPOCHS), rows)

    def seeds(self, count: int) -> range:
        """Hand out fresh seeds, so that a candidate's luck does not follow it into the next round."""
        self._next_seed += count
        return range(self._next_seed - count, self._next_seed)

    def trials(
        self,
        candidates: Sequence[Candidate],
        folds: Folds,
        count: int,
        length: float | Length,
        watch: Callable[[list[Trial]], None] = lambda trials: None,
    ) -> list[Trial]:
        """Train each on `count` folds, and rank the trials. `length` is a run's, or its seconds.

        `watch` gets those that are complete, whenever there are more. If the search is stopped, some lack.
        """
        seeds, own, runs = self.seeds(count), [], []
        for candidate in candidates:
            settings = self.settings(candidate)
            epochs, rows = length if isinstance(length, Length) else self.affordable(settings, folds, length)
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
        """Return the runs in the same order, with None for those that were not reached."""
        seconds = sum(
            RUN_SECONDS + (run.epochs or 1) * self.epoch_seconds(run, len(run.load_data().train.y))
            for run in runs
        )
        with stage(self.spent, self._budget, self.doing, seconds):
            finished = run_many(runs, lambda so_far: watch(so_far.runs), **self._running)
        self.spent += seconds
        self.trained += finished.trained
        self.cached += finished.cached
        return finished.runs


def on_rows(settings: Settings, data: Data, seed: int) -> Settings:
    return replace(settings, data=data, seed=seed, **SAMPLING)


@torch.no_grad()
def held_out_losses(run: Run, shares: Sequence[float], splits: Sequence[str] = ("train",)) -> np.ndarray:
    """Score blends of the best constant for those `splits`, at share 0, and the network, at share 1."""
    data = run.settings.load_data()
    task, y = data.schema.task, torch.tensor(data.scaled["validation"].y)
    known = np.concatenate([data.scaled[name].y for name in splits])
    constant = torch.tensor(task.constant_output(known)).double().expand(len(y), -1)
    output = constant
    if any(shares):
        output = run.model().trace(torch.tensor(data.validation.x, dtype=torch.float64)).output.double()
    blends = (constant.lerp(output, share) if share else constant for share in shares)
    by_row = torch.stack([task.losses(blend, y) for blend in blends]).nan_to_num(np.inf).numpy()
    return task.loss_scale * np.average(by_row, 1, data.row_weights.get("validation"))
