"""The model that a search gives: the mean of its best few, trained anew on all the rows that it may see."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
import torch

from lanes.data.dataset import Data
from lanes.models.averaging import mean_model
from lanes.models.module import LaneNet
from lanes.searching.folds import Folds
from lanes.searching.trials import Trainer, Trial, held_out_losses, on_rows
from lanes.sweeps.running.runner import Run
from lanes.training.cost import RUN_SECONDS
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError

_NEARLY_AS_GOOD = 1.2
_STUCK = 5
_FEW, _MOST = 3, 12
_SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 1.0)  # a loss that is higher at 1 than at 0 is lowest near these
_SETTLED = 100  # epochs; with fewer, time is better spent on longer runs than on more


def final_runs(trainer: Trainer, folds: Folds, trials: Sequence[Trial], seconds: float) -> list[Run]:
    """Train those `trials` that come close to the best on all rows, as often as there is time for."""
    data, rows = folds.whole(), len(folds.rows.y)
    close = [trial.settings for trial in trials[:4] if trial.loss <= _NEARLY_AS_GOOD * trials[0].loss]
    wanted, left = list[Settings](), seconds
    for settings, seed in zip(cycle(close), trainer.seeds(_MOST)):
        epoch = trainer.epoch_seconds(settings, rows)
        possible = max(1, int((seconds / _FEW - RUN_SECONDS) / epoch))
        epochs = settings.epochs or 1
        epochs = min(epochs, possible) if folds.small else min(max(epochs, _SETTLED), possible)
        left -= RUN_SECONDS + epochs * epoch
        if left < 0 and wanted:
            break
        wanted.append(on_rows(replace(settings, epochs=epochs), data, seed))
    trainer.doing = "Training the model on all rows"
    runs = [run for run in trainer.train(wanted) if run]

    def lowest(like: Run) -> float:
        return min(
            run.loss for run in runs if replace(run.settings, seed=like.settings.seed) == like.settings
        )

    # On data without noise, one seed that is stuck would spoil the mean of all.
    return [
        run
        for run in runs
        if np.isfinite(run.loss) and (run.loss <= _STUCK * lowest(run) or run.loss < trials[0].loss)
    ]


def ensemble(runs: Sequence[Run], name: str) -> LaneNet:
    """Join the runs into one model. `name` is the data set's, for the record."""
    if not (sound := [run for run in runs if np.isfinite(run.loss)]):
        raise LanesError(
            "Every network diverged. Check the data for extreme values, or try other activations."
        )
    if len(sound[0].settings.network().modules) > 1:  # these cannot lie side by side
        sound = [min(sound, key=lambda run: run.loss)]
    model = mean_model([run.model() for run in sound]) if sound[1:] else sound[0].model()
    model.settings = {"data": name, "mean_of": [run.settings.to_dict() | {"data": name} for run in sound]}
    return model


@torch.no_grad()
def shrink(model: LaneNet, data: Data, leader: Trial) -> float:
    """Draw the model towards a constant, if on its held-out rows the leader did worse than one.

    Return the share of the model's variation that is left, which is the one that did best on those rows.
    """
    losses = np.array([held_out_losses(run, _SHARES) for run in leader.runs]).T @ leader.rows
    if losses[-1] <= losses[0]:
        return 1.0
    share, output = _SHARES[int(np.argmin(losses))], model.block(model.network.depth)
    constant = torch.tensor(data.schema.task.constant_output(data.scaled["train"].y), dtype=output.bias.dtype)
    output.weight.mul_(share)
    output.bias.lerp_(constant, 1 - share)
    return share
