"""Rounds of candidates, each made from the best of the round before."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lanes.searching import candidates
from lanes.searching.candidates import RECIPE, Candidate, improved, variations
from lanes.searching.folds import Folds
from lanes.searching.trials import SHORTEST_RUN, Trainer, Trial
from lanes.training.settings import Settings
from lanes.utils.watching import stop_requested


class Round(NamedTuple):
    """A round has a `share` of the time. A candidate gets `folds` runs on a small table, or else `seeds`."""

    name: str
    share: float
    folds: int
    seeds: int


ROUNDS = REGULARISATION, SINGLES, MIXES, TUNING, FINAL = (
    Round("regularisation", 0.07, 2, 1),
    Round("activations", 0.15, 2, 1),
    Round("mixes", 0.2, 2, 2),
    Round("tuning", 0.26, 3, 2),
    Round("final", 0.32, 5, 3),
)


class Race:
    """`results` has the trials of each round so far, best first. Only within a round are losses comparable.

    `inventions` has the leading new activations' definitions, of the `functions_tried`. `watch` is called
    with the race whenever those or the results change.
    """

    def __init__(self, trainer: Trainer, folds: Folds, watch: Callable[["Race"], None]) -> None:
        self.trainer, self.folds, self._watch = trainer, folds, watch
        self.results: dict[Round, list[Trial]] = {}
        self.inventions: tuple[str, ...] = ()
        self.functions_tried = 0

    def show(self, inventions: tuple[str, ...]) -> None:
        self.inventions = inventions
        self._watch(self)

    def begin(self, seconds: float) -> None:
        """Run the first round of a race of so many seconds. It needs no activation but ReLU."""
        self._left = seconds
        self._start = (self._round(REGULARISATION, candidates.regularisations()) or [Candidate()])[0]

    def finish(self, names: Sequence[str]) -> None:
        singles = candidates.singles(names, self._start)
        alone = self._round(SINGLES, singles) or singles
        mixed = self._round(MIXES, candidates.mixes(alone, names)) or candidates.best_of_each(alone)
        leader, plain = mixed[0], next((each for each in alone if each.is_baseline), self._start)
        field = [leader, *variations(leader), plain, *variations(plain, ["weight_decay"])]
        tuned = self._round(TUNING, field) or [leader]
        best, plain = improved(leader, tuned), improved(plain, tuned)
        plain = replace(plain, width=best.width, depth=max(best.depth, 2)) if not best.is_baseline else best
        others = [each.trained_like(best) for each in mixed[1:3]]
        # Longer runs overfit sooner, so the decay is in question once more.
        self._round(FINAL, [best, plain, *others[:1], tuned[0], *others[1:], next(variations(best))])

    def _round(self, round: Round, field: Sequence[Candidate]) -> list[Candidate]:
        """Train the candidates that there is time for, and rank them. Time left over goes to later rounds."""
        if stop_requested():
            return []
        number, field = ROUNDS.index(round), list(dict.fromkeys(field))
        seconds = max(self._left, 0) * round.share / sum(each.share for each in ROUNDS[number:])
        room = int(seconds / SHORTEST_RUN)
        runs = min(round.folds if self.folds.crossed else round.seeds, self.folds.count)
        runs = min(runs, max(1, room // len(field)))
        field = field[: max(room, 2)]
        if room < 2 and round is not FINAL:
            return []

        def watch(trials: list[Trial]) -> None:
            if len(trials) > len(self.results.get(round, ())):
                self.results[round] = trials
                self._watch(self)

        before, self.trainer.doing = self.trainer.spent, f"Round {number + 1} of 5: {round.name}"
        watch(self.trainer.trials(field, self.folds, runs, seconds / len(field) / runs, watch))
        self._left -= self.trainer.spent - before
        return [trial.candidate for trial in self.results.get(round, ())]

    @property
    def tried(self) -> set[Candidate]:
        return {trial.candidate for trials in self.results.values() for trial in trials}

    @property
    def leaderboard(self) -> list[tuple[Round, Trial]]:
        """Each mix's best trial in the last round that it reached. Later rounds come first."""
        first: dict[str, tuple[Round, Trial]] = {}
        for round, trials in reversed(self.results.items()):
            for trial in trials:
                first.setdefault(trial.candidate.model, (round, trial))
        return list(first.values())

    @property
    def settings(self) -> tuple[Settings, ...]:
        """The settings that train each row of the ranking on the user's own splits."""
        return tuple(replace(trial.settings, keep_last=False) for _, trial in self.leaderboard)

    def ranking(self) -> pd.DataFrame:
        rows = [
            {
                "model": trial.candidate.model,
                "round": round.name,
                "validation_loss": trial.loss if np.isfinite(trial.loss) else np.nan,
                "parameters": trial.settings.network().parameters,
            }
            | {name: getattr(trial.settings, name) for name in (*RECIPE, "epochs")}
            for round, trial in self.leaderboard
        ]
        return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="rank"))
