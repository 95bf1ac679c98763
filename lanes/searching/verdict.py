"""Whether a race's leader really beats a constant, and plain ReLU of its size.

The best of many has had luck with its seeds and with its rows. So it is trained again on new folds. Each fold
has a fresh seed and held-out rows of its own, in whole groups, and counts as one observation. The rows are
still those that chose the leader, so the p-values are multiplied by the number of networks tried.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lanes.models.layouts import ModelName
from lanes.models.sizing import nearest_width
from lanes.searching.candidates import BASELINE, Candidate
from lanes.searching.folds import Folds
from lanes.searching.race import Race
from lanes.searching.trials import SHORTEST_RUN, Trainer, Trial, held_out_losses
from lanes.sweeps.comparison.significance import CONFIDENCE, paired_test, pairs_needed

_NEARLY_AS_LONG = 0.9


class Verdict(NamedTuple):
    """These are fields of `Search`. `ratio` is the leader's loss over ReLU's, and `p_value` is corrected for
    the choice of the leader."""

    summary: str
    winner: str | None = None
    beats_relu: bool = False
    ratio: float = np.nan
    p_value: float = np.nan


class Comparison(NamedTuple):
    """`ratio` is of the losses over all held-out rows."""

    ratio: float
    p_value: float
    better: bool


def judge(race: Race, seconds: float) -> Verdict | None:
    """Return the verdict, or None if the search is stopped before it is known."""
    leader, folds, tried = race.leaderboard[0][1], race.folds.for_verdict(), len(race.tried)
    if any(text.partition(" =")[0] in leader.candidate.activations for text in race.inventions):
        tried += race.functions_tried
    if folds.count < pairs_needed(tried):
        return Verdict(
            f"No winner: there are only {folds.count} independent rows or groups to judge by, and a verdict "
            f"on {tried} networks needs {pairs_needed(tried)}."
        )
    race.trainer.doing = "Checking the leader against ReLU"
    rivals = [] if leader.candidate.is_baseline else _rivals(race, leader)
    if not (trials := retrain(race.trainer, leader, rivals, folds, seconds)):
        return None
    own, name = trials[0], leader.candidate.model
    if not compare(own, constant_losses(own), tried).better:
        return Verdict(
            f"No winner: none of the {tried} networks clearly beats a constant on rows that it has not seen. "
            "The inputs say too little about the target, or there are too few rows to tell."
        )
    if not rivals:
        return Verdict(
            f"Plain ReLU came first of the {tried} networks tried: no mix did better.", name, ratio=1
        )
    ratio, p_value, beats = compare(own, min(trials[1:], key=lambda trial: trial.loss).losses, tried)
    shorter = own.samples / leader.samples
    length = f" for {shorter:.0%} as many steps" if shorter < _NEARLY_AS_LONG else ""
    again = f"trained again{length}, it has {ratio:.2g} times the loss of plain ReLU at equal size"
    allowing = f"allowing for the {tried} networks tried"
    if beats:
        summary = f"{name} beats ReLU: {again} (p = {p_value:.2g}, {allowing})."
    elif ratio < 1:
        summary = f"{name} came first, but is not shown to beat ReLU: {again}, which may be luck, {allowing}."
    else:
        summary = f"{name} came first, but does not beat ReLU: {again}."
    return Verdict(summary, name, beats, ratio, p_value)


def _rivals(race: Race, leader: Trial) -> list[Candidate]:
    """Return ReLU with as many parameters, trained as the leader is and as suits it best."""
    network = leader.settings.network()
    width = nearest_width(ModelName((BASELINE,), "B"), network, network.parameters)
    plain = [trial.candidate for _, trial in race.leaderboard if trial.candidate.is_baseline]
    recipes = (each.mixing([BASELINE], "B") for each in (leader.candidate, *plain))
    return list(dict.fromkeys(replace(each, width=width, depth=network.depth) for each in recipes))


def retrain(
    trainer: Trainer, leader: Trial, rivals: Sequence[Candidate], folds: Folds, seconds: float
) -> list[Trial]:
    """Train the leader and then each rival on all folds, for equally many epochs. If stopped, return none."""
    field = [leader.candidate, *rivals]
    length = trainer.affordable(leader.settings, folds, max(seconds / len(field) / folds.count, SHORTEST_RUN))
    if length.rows == folds.training_rows and folds.small:  # for longer than before, it might overfit
        length = length._replace(epochs=min(length.epochs, leader.settings.epochs or 1))
    trials = trainer.trials(field, folds, folds.count, length)
    return sorted(trials, key=lambda trial: field.index(trial.candidate)) if len(trials) == len(field) else []


def compare(trial: Trial, others: np.ndarray, tried: int = 1) -> Comparison:
    """Test a trial's loss on each fold against `others`, allowing for the number of networks `tried`."""
    found = paired_test(trial.losses[None], others[None], comparisons=tried)
    p_value = min(1.0, float(found["p_value"][0]) * tried)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = float(trial.loss / np.average(others, weights=trial.rows))
    # An overconfident classifier can win on most folds, and still have the higher loss over all.
    return Comparison(ratio, p_value, bool(p_value <= 1 - CONFIDENCE and found["lower"][0] and ratio < 1))


def constant_losses(trial: Trial) -> np.ndarray:
    """Return each fold's loss with the best constant for all its rows.

    That of the training rows alone leans away from the held-out ones, and would lose to any fixed guess.
    """
    return np.array([held_out_losses(run, [0], ("train", "validation"))[0] for run in trial.runs])
