"""`search`: the race, the verdict on its first, and the final model, within one budget."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lanes.analysis.prediction_errors import prediction_errors
from lanes.analysis.probe import Probe
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED, VARIANTS
from lanes.errors import LanesError, checked_float, checked_int
from lanes.models.activations import definitions_text, parse_definitions
from lanes.searching.candidates import entrants
from lanes.searching.ensemble import ensemble, final_runs
from lanes.searching.folds import Folds
from lanes.searching.race import Race
from lanes.searching.result import Search
from lanes.searching.trials import Trainer
from lanes.searching.verdict import Verdict, judge
from lanes.sweeps.store import Store
from lanes.training.settings import Settings
from lanes.watching import ended_by, had_enough, progress_bar, stage

if TYPE_CHECKING:
    from distributed import Client

SECONDS = 30
MAX_SECONDS = 86_400
_VERDICT_SHARE, _MODEL_SHARE = 0.15, 0.17


def search(
    data: str | Data,
    *,
    seconds: float = SECONDS,
    activations: str | Iterable[str] | None = None,
    define: str | Iterable[str] | None = None,
    seed: int = 0,
    store: Store | str | os.PathLike[str] | bool | None = None,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    scheduler: "str | Client | None" = None,
    progress: bool | Callable[[pd.DataFrame], None] = True,
    cancel: threading.Event | None = None,
) -> Search:
    """Find the activations, layout, size, start and learning rate that suit some data.

    Test and OOD rows have no say in the ranking, the verdict or the model.

    Parameters
    ----------
    data
        A data set, or the name or formula of one.
    seconds
        The budget, as the time that one core would need. More cores or a GPU end the same search sooner.
    activations
        The names of those to try beside ReLU. By default Sine, LogExp, Gaussian, Tanh, Identity, Sigmoid and
        all that were registered as text.
    define
        Further activations to try, such as "Swish = z*sigmoid(b*z), b = 1".
    seed
        Draws the folds and the runs' seeds.
    store
        A folder or `Store`, or False to keep nothing. By default `LANES_STORE`, or else the user's data
        directory. The same search again trains only what that lacks.
    engine
        "fused", "torch", or "auto" for the one that is estimated to finish first.
    device
        "cpu", "cuda", "mps", or "auto" to choose between the first two.
    threads
        The most CPU threads to use. None leaves the number to the engine.
    scheduler
        The address of a Dask scheduler, or a `Client`, to train on a cluster.
    progress
        Whether to show a bar. Or a function, called with the ranking whenever that changes.
    cancel
        Once it is set, the search returns the best so far, without a verdict.

    Returns
    -------
    Search
        The `ranking` as a DataFrame, with the `settings` of each row. The `winner`'s name, or None; whether
        it `beats_relu`, by what `ratio` and `p_value`; and a `summary` of that in words. The `model`, and its
        `errors` or `accuracy` on the test split.
    """
    seconds = checked_float("seconds", seconds, 0.1, MAX_SECONDS)
    running = {"store": store, "engine": engine, "device": device, "threads": threads, "scheduler": scheduler}
    tell = progress if callable(progress) else None
    with progress_bar() if progress and not tell else nullcontext(), ended_by(cancel):
        found = run_search(
            Settings(data),
            seconds,
            activations=activations,
            define=define,
            seed=seed,
            running=running,
            watch=lambda race: tell(race.ranking()) if tell else None,
        )
    for note in found.notes:
        logging.getLogger("lanes").warning("%s", note)
    return found


def run_search(
    origin: Settings,
    seconds: float,
    *,
    activations: str | Iterable[str] | None = None,
    define: str | Iterable[str] | None = None,
    seed: int = 0,
    running: Mapping[str, Any],
    watch: Callable[[Race], None] = lambda race: None,
    model_only: bool = False,
) -> Search:
    """`origin` says how the data are had.

    With `model_only` the verdict's time goes to the model, and no clock has a say, so it repeats exactly.
    """
    started, seed = time.monotonic(), checked_int("seed", seed, 0, MAX_SEED)
    origin = replace(origin, **VARIANTS)  # its networks get all the rows, and the inputs as they are
    data, definitions = origin.load_data(), parse_definitions(define)
    names, notes = entrants(activations, definitions)
    trainer, folds = Trainer(origin, definitions_text(definitions), seed, running), Folds(data, seed)
    race = Race(trainer, folds, watch, np.inf if model_only else seconds)
    racing = 1 - _VERDICT_SHARE - _MODEL_SHARE
    with stage(0, 1 / racing):
        race.run(names, racing * seconds)
    if not race.results:
        raise LanesError("The search was stopped before it had trained a network. Let it run for longer.")
    verdict = None
    if not (model_only or had_enough() or race.overtime):
        with stage(racing / _VERDICT_SHARE, 1 / _VERDICT_SHARE, "Checking the first against ReLU"):
            verdict = judge(race, seed, _VERDICT_SHARE * seconds)
    last, runs = list(race.results.values())[-1], []
    if not had_enough():
        left = (
            _MODEL_SHARE * seconds if race.overtime else max(seconds - trainer.spent, _MODEL_SHARE * seconds)
        )
        with stage(1 / _MODEL_SHARE - 1, 1 / _MODEL_SHARE, "Training the model on all rows"):
            runs = final_runs(trainer, folds, last, left)
    if untried := [name for name in names if not any(name in each.activations for each in race.tried)]:
        notes.append(f"There was no time to try {', '.join(untried)}.")
    if race.overtime:
        notes.append(
            "This machine is slower than planned for, so rounds were left out. Ask for more seconds."
        )
    if not runs:
        notes.append(
            "The model is the mean of the first's runs in the race, each of which saw only some rows."
        )
    model = ensemble(runs or last[0].runs, data.name)
    verdict = verdict or Verdict("Stopped early: the ranking is unfinished, and claims no winner.")
    return Search(
        race.ranking(),
        race.settings,
        model,
        race.standings[0][1].candidate.model if verdict.learnt else None,
        verdict.beats_relu,
        verdict.ratio,
        verdict.p_value,
        verdict.summary,
        None if model_only or data.schema.task.classifies else prediction_errors(model, folds.merged()),
        Probe(model, data).scores(*data.test)[1],
        not (had_enough() or race.overtime),
        time.monotonic() - started,
        trainer.trained,
        trainer.cached,
        tuple(notes),
    )
