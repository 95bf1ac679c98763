"""Elimination: a really smaller network from a trained one, and what each step towards it costs."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from lanes.analysis.probe import Probe, named, quiet
from lanes.data.alignment import aligned_for_training
from lanes.data.dataset import Data, thin
from lanes.data.tasks import Task
from lanes.declarations.settings import MAX_EPOCHS
from lanes.elimination.cuts import Kept, check_choice, delete_lanes, refitted_cuts
from lanes.elimination.tuning import PHASES, POLISH_PARAMETERS, Attempt, Phase, Tuner
from lanes.models.module import LaneNet, Lanes
from lanes.models.network import Network
from lanes.training.halving import successive_halving
from lanes.training.result import Result
from lanes.utils.errors import LanesError, checked_int, choose
from lanes.utils.watching import counted, report, stage, with_callback

_MOST_FINALISTS = 4
_REFIT_SAMPLES = 8_000


@dataclass(frozen=True, eq=False)
class Elimination:
    """What `eliminate` returns.

    Parameters
    ----------
    runs
        `parameters`, `validation_loss`, `test_loss`, `ood_loss` and `accuracy` over (`run`, `stage`), and
        each candidate's `trial_loss`.
    kept
        For each run, the names of its remaining lanes.
    models
        For each run, its model at each stage.
    """

    runs: xr.Dataset
    kept: tuple[tuple[str, ...], ...]
    models: tuple[dict[str, LaneNet], ...]

    @property
    def best_run(self) -> int:
        """The number of the run whose smaller model has the lowest validation loss."""
        return int(self.runs["validation_loss"].sel(stage="fine-tuned").fillna(np.inf).values.argmin())

    def model(self, run: int | None = None, stage: str = "fine-tuned") -> LaneNet:
        """One run's model at one stage.

        Parameters
        ----------
        run
            Its number, from 0. By default `best_run`.
        stage
            "trained", "deleted", "refitted", "fine-tuned", or "control" if there is one.

        Returns
        -------
        LaneNet
            By default the finished smaller model.
        """
        run = self.best_run if run is None else checked_int("run", run, 0, len(self.models) - 1)
        return self.models[run][choose("stage", stage, self.models[run])]

    def __repr__(self) -> str:
        losses = self.runs["test_loss"].to_pandas().assign(kept=[", ".join(lanes) for lanes in self.kept])
        return f"Test loss by stage: {self.runs.attrs['model']} on {self.runs.attrs['data']}\n{losses}"


def eliminate(
    trained: Result | LaneNet,
    data: Data | str | None = None,
    *,
    keep: Lanes | None = None,
    remove: Lanes | None = None,
    epochs: int | None = None,
    polish: int = 10,
    control: bool = True,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    progress: Callable[[float, str], object] | None = None,
) -> Elimination:
    """Cut a network down to one lane per module, and fine-tune it. The original is left alone.

    Parameters
    ----------
    trained
        A model, or a `Result`, of which every seed is cut at the better learning rate.
    data
        The data set to tune on, or its name. A model needs it, and a `Result` brings its own.
    keep
        Lanes to keep, by number or by name (`Sine`; `2:Sine` in a second module). A module with none named
        keeps the one that is best by validation loss.
    remove
        Lanes to remove. All others stay.
    epochs
        The most epochs of fine-tuning. By default twice the model's own limit.
    polish
        The Levenberg–Marquardt steps that follow, for a small regression network.
    control
        Whether the uncut model gets the same extra training, for comparison. That takes most of the time.
    engine
        "fused", "torch", or "auto" for the one that is estimated to finish first.
    device
        "cpu", "cuda", "mps", or "auto" to choose between the first two.
    threads
        The most CPU threads to use. None leaves the number to the engine.
    progress
        Called often with the share done, from 0 to 1, and a text. It may raise to cancel.

    Returns
    -------
    Elimination
        Each run's model and figures at every stage.
    """
    models, data = _subjects(trained, data)
    network = models[0].network
    options = check_request(network, keep, remove, epochs, polish)
    if epochs is None:
        epochs = min(2 * (models[0].settings.get("epochs") or data.protocol.epochs), MAX_EPOCHS)
    if not Task.of(data.schema, models[0].settings).least_squares or network.parameters > POLISH_PARAMETERS:
        polish = 0  # judged by the uncut network, so that the control can always have the same
    tuner = Tuner(models, data, epochs, {"engine": engine, "device": device, "threads": threads})
    every, parts = tuple(range(len(network.lanes))), len(PHASES) + 1 + bool(polish)

    def tune(attempts: list[Attempt], phase: Phase) -> None:
        with stage(1 + PHASES.index(phase), parts, f"{phase.name}…"):
            tuner.train(attempts, phase)

    with with_callback("progress", progress, "fraction", "text", often=True):
        with stage(0, parts, "Refitting…"):
            samples = thin(data.train, _REFIT_SAMPLES)
            refitted = [
                refitted_cuts(model, samples, options, lambda cut: _score(cut, data, "validation")[0])
                for model in counted(models)
            ]
        contests = [
            [Attempt(run, kept, cut.network, cut.vector()) for kept, cut in cuts.items()]
            for run, cuts in enumerate(refitted)
        ]
        tried = [attempt for contest in contests for attempt in contest]
        if control:  # each is alone in its contest, and so gets every phase
            contests += [[Attempt(run, every, m.network, m.vector())] for run, m in enumerate(models)]
        winners = successive_halving(contests, PHASES, tune, lambda each: each.losses[-1], _MOST_FINALISTS)
        if polish:
            with stage(parts - 1, parts, "Polishing…"):
                for attempt in counted(winners):
                    tuner.polish(attempt, polish)
        report(1.0, "Done")

    stages, kept = [{"trained": model} for model in models], {}
    for attempt in winners:
        own, like = stages[attempt.run], models[attempt.run]
        if attempt.kept != every:
            kept[attempt.run] = tuple(network.lane_names[lane] for lane in attempt.kept)
            own["deleted"] = delete_lanes(like, attempt.kept)
            own["refitted"] = like = refitted[attempt.run][attempt.kept]
        tuned = LaneNet(like.network, like.schema, weights=attempt.weights, settings=like.settings)
        own["control" if attempt.kept == every else "fine-tuned"] = tuned
    names = tuple(kept[run] for run in range(len(models)))
    runs = _figures(stages, names, tried, data).assign_attrs(epochs=epochs, polish=polish)
    return Elimination(runs, names, tuple(stages))


def check_request(
    network: Network, keep: Lanes | None, remove: Lanes | None, epochs: int | None, polish: int
) -> list[list[Kept]]:
    """Refuse what cannot be done. Returns, for each module, the sets of lanes that may stay."""
    if epochs is not None:
        checked_int("The number of fine-tuning epochs", epochs, 1, MAX_EPOCHS)
    checked_int("polish", polish, 0, 10_000)
    return check_choice(network, keep, remove)


def _subjects(trained: Result | LaneNet, data: Data | str | None) -> tuple[list[LaneNet], Data]:
    """Return copies of the models on the CPU, and the data as they see it."""
    if isinstance(trained, Result):
        rates, losses = trained.runs["lr"].values, np.nan_to_num(trained.runs["validation_loss"], nan=np.inf)
        with np.errstate(over="ignore"):
            better = min(dict.fromkeys(rates), key=lambda rate: losses[rates == rate].mean())
        models = [trained.model(int(run)) for run in np.flatnonzero(rates == better)]
        data = trained.settings[0].load_data() if data is None else data
    elif data is None:
        raise LanesError(
            "Elimination needs samples to refit on. Give a model and its data, as in "
            "`eliminate(model, 'sine')`, or the result of `lanes.train`."
        )
    else:
        models = [trained]
    seen = Probe(models[0], data).data
    models = [copy.deepcopy(model).cpu().float().eval() for model in models]
    if isinstance(data, Data) and seen.columns and seen is not data:
        # These are other rows of a table, or another split. The tuned models will have met them.
        seen = aligned_for_training(data, models[0].schema)
        for model in models:
            model.schema = seen.schema
    # A model keeps its own scaling, which other samples would not share.
    return models, seen if seen.schema == models[0].schema else replace(seen, schema=models[0].schema)


@quiet
def _score(model: LaneNet, data: Data, split: str) -> tuple[float, float]:
    """Return the loss in the user's units, and the accuracy."""
    return Probe(model, data).scores(*data.splits[split]) if split in data.splits else (np.nan, np.nan)


def _figures(
    stages: list[dict[str, LaneNet]], kept: Sequence[Sequence[str]], attempts: list[Attempt], data: Data
) -> xr.Dataset:
    probe, both = Probe(stages[0]["trained"], data), ("run", "stage")
    sizes = [[model.network.parameters for model in own.values()] for own in stages]
    variables: dict[str, Any] = {"parameters": named(both, sizes, "parameters")}
    for split in ("validation", "test", "ood"):
        scores = np.array([[_score(model, data, split) for model in own.values()] for own in stages])
        label = f"{split.replace('ood', 'OOD')} {probe.task.loss_name}"
        variables[f"{split}_loss"] = named(both, scores[..., 0], label)
        if split == "test":
            variables["accuracy"] = named(both, scores[..., 1], "test accuracy")
    variables["kept"] = named("run", [", ".join(lanes) for lanes in kept], "lanes kept")

    tried = sorted({attempt.kept for attempt in attempts})
    losses = np.full((len(stages), len(tried)), np.nan)
    for attempt in attempts:
        losses[attempt.run, tried.index(attempt.kept)] = attempt.losses[0]
    variables["trial_loss"] = named(("run", "candidate"), losses, "validation loss after a short training")
    settings = [own["trained"].settings for own in stages]
    coords = {
        "stage": list(stages[0]),
        "candidate": [", ".join(probe.network.lane_names[lane] for lane in lanes) for lanes in tried],
        "seed": ("run", [own.get("seed", 0) for own in settings]),
        "lr": ("run", [own.get("lr") or np.nan for own in settings]),
    }
    return xr.Dataset(variables, coords, probe.attrs("elimination"))
