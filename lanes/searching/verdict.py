"""Whether a race's first really beats a constant, and plain ReLU of its size.

The first of many has had luck with its seeds and with its rows. So it is trained again with fresh seeds, on
folds drawn anew, and must win there run by run. The rows are still the same ones, so the test row by row is
corrected for every candidate that was tried.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import stats

from lanes.models.layouts import ModelName
from lanes.models.sizing import nearest_width
from lanes.searching.candidates import BASELINE, Candidate
from lanes.searching.folds import Folds
from lanes.searching.race import Race
from lanes.searching.trials import Trial
from lanes.sweeps.paired import paired_ratios

RISK = 0.05
RUNS = 5
_BEYOND_COMPARE = 1e100  # the loss of a row that is not finite


class Verdict(NamedTuple):
    """`ratio` is the first's loss over ReLU's, and `p_value` is corrected for the choice of the first."""

    summary: str
    learnt: bool = False
    beats_relu: bool = False
    ratio: float = np.nan
    p_value: float = np.nan


def judge(race: Race, seed: int, seconds: float) -> Verdict | None:
    """None if the user has had enough before it is known."""
    first, folds = race.standings[0][1], Folds(race.folds.data, seed + 1)
    rivals = [] if first.candidate.is_baseline else _rivals(race, first)
    field, runs = [first.candidate, *rivals], min(RUNS, folds.count)
    length = race.trainer.affordable(first.settings, folds, seconds / len(field) / runs)
    if length.rows == folds.training_rows and folds.crossed:  # longer than in the race, it might overfit
        length = length._replace(epochs=min(length.epochs, first.settings.epochs or 1))
    trials = race.trainer.trials(field, folds, runs, seconds, length=length)
    if len(trials) < len(field):
        return None
    own = next(trial for trial in trials if trial.candidate == first.candidate)
    name, tried, rows = first.candidate.model, len(race.tried), row_losses(own)
    if not gain_p_value(rows, constant_losses(own)) * tried <= RISK:
        return Verdict(
            f"No winner: none of the {tried} networks clearly beats a constant on rows that it has not seen. "
            "The inputs say too little about the target, or there are too few rows to tell."
        )
    if not rivals:
        return Verdict(
            f"Plain ReLU came first of the {tried} networks tried: no mix did better.", True, ratio=1
        )
    relu = next(trial for trial in trials if trial is not own)
    losses = [np.array([[run.loss for run in trial.runs]]) for trial in (own, relu)]
    by_runs = paired_ratios(losses[0], losses[1], 1 - RISK)
    by_rows = gain_p_value(rows, row_losses(relu)) * tried
    p_value = min(1.0, np.nan_to_num(np.maximum(by_rows, by_runs["p_value"][0]), nan=1.0))
    ratio = own.loss / relu.loss if relu.loss else np.inf
    beats = bool(p_value <= RISK and by_runs["ratio"][0] < 1)
    again = f"trained again, it has {ratio:.2g} times the loss of plain ReLU at equal size"
    allowing = f"allowing for the {tried} networks tried"
    if beats:
        summary = f"{name} beats ReLU: {again} (p = {max(p_value, 1e-4):.1g}, {allowing})."
    elif ratio < 1:
        summary = f"{name} came first, but is not shown to beat ReLU: {again}, which may be luck, {allowing}."
    else:
        summary = f"{name} came first, but does not beat ReLU: {again}."
    return Verdict(summary, True, beats, ratio, float(p_value))


def _rivals(race: Race, first: Trial) -> list[Candidate]:
    """ReLU with as many parameters, trained as the first is and as suits it best. The better one counts."""
    network = first.settings.network()
    width = nearest_width(ModelName((BASELINE,), "B"), network, network.parameters)
    recipes = [
        first.candidate,
        *(trial.candidate for _, trial in race.standings if trial.candidate.is_baseline),
    ]
    sized = (replace(each.mixing([BASELINE], "B"), width=width, depth=network.depth) for each in recipes)
    return list(dict.fromkeys(sized))


def gain_p_value(losses: np.ndarray, others: np.ndarray) -> float:
    """That the rows' `losses` are lower by chance. It is 1 where that cannot be told.

    A few rows with large gains blunt the t-test, even if every row gains. Chernoff's bound on the chance
    that random signs give so large a sum is cautious otherwise, but sharp there.
    """
    gains = others - losses
    if len(gains) < 3 or not gains.std() > 0:
        return 1.0
    tilted = np.geomspace(0.01, 1000, 60)[:, None] * gains / np.abs(gains).max()
    by_signs = np.exp((np.logaddexp(0, -2 * tilted) - np.log(2)).sum(1).min().clip(max=0))
    return float(min(by_signs, stats.t.sf(gains.mean() / stats.sem(gains), len(gains) - 1)))


def row_losses(trial: Trial) -> np.ndarray:
    with torch.no_grad():
        inputs = [
            torch.tensor(run.settings.load_data().validation.x, dtype=torch.float64) for run in trial.runs
        ]
        return _by_row(
            trial, [run.model().trace(x).output for run, x in zip(trial.runs, inputs, strict=True)]
        )


def constant_losses(trial: Trial) -> np.ndarray:
    """Of the best constant for each run's training rows."""
    outputs = []
    for run in trial.runs:
        data = run.settings.load_data()
        constant = data.schema.task.constant_output(data.scaled["train"].y)
        outputs.append(torch.tensor(constant).expand(len(data.validation.y), -1))
    return _by_row(trial, outputs)


def _by_row(trial: Trial, outputs: Sequence[torch.Tensor]) -> np.ndarray:
    """Each held-out row once: from the fold that held it out, or as the mean over runs that share a split."""
    by_fold: dict[object, list[np.ndarray]] = {}
    for run, output in zip(trial.runs, outputs, strict=True):
        data = run.settings.load_data()
        losses = data.schema.task.losses(output.double(), torch.tensor(data.scaled["validation"].y)).numpy()
        losses = np.nan_to_num(losses, nan=np.inf).clip(max=_BEYOND_COMPARE)
        by_fold.setdefault(data, []).append(losses * data.row_weights.get("validation", 1))
    return np.concatenate([np.mean(each, 0) for each in by_fold.values()])
