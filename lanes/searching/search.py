"""`search`: the race, the verdict on its first, and the final model, within one budget."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from lanes.analysis.prediction_errors import prediction_errors, splitting
from lanes.analysis.probe import Probe
from lanes.data.dataset import Data
from lanes.declarations.settings import MAX_SEED, VARIANTS
from lanes.models.activations import definitions_text, parse_definition, parse_definitions
from lanes.searching.candidates import entrants
from lanes.searching.ensemble import ensemble, final_runs, shrink
from lanes.searching.folds import Folds
from lanes.searching.invention import Invention, Inventor
from lanes.searching.race import Race
from lanes.searching.result import Search, describe_errors
from lanes.searching.trials import Trainer
from lanes.searching.verdict import Verdict, judge
from lanes.sweeps.running.cluster import Scheduler
from lanes.sweeps.store.folder import Store
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, checked_float, checked_int, keywords_of, quote
from lanes.utils.watching import stop_requested, with_cancel, with_progress

SECONDS, INVENTING_SECONDS = 30, 42
MAX_SECONDS = 86_400
_VERDICT_SHARE, _MODEL_SHARE = 0.15, 0.17
_INVENTION_SHARE = 0.75
_INVENTIONS_RACED = 2


def search(
    data: str | Data,
    *,
    seconds: float | None = None,
    activations: str | Iterable[str] | None = None,
    define: str | Iterable[str] | None = None,
    invent: bool = False,
    extrapolate: bool = False,
    seed: int = 0,
    store: Store | str | os.PathLike[str] | bool | None = None,
    engine: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: bool | Callable[[pd.DataFrame], None] = True,
    cancel: threading.Event | None = None,
) -> Search:
    """Find the activations, layout, size, initialisation and learning rate that suit some data.

    Test and OOD rows have no say in the ranking, the verdict or the model.

    Parameters
    ----------
    data
        A data set, or the name or formula of one.
    seconds
        The budget, as the time that one core would need by estimate. The work is planned from it, so more
        cores end the same search sooner, and a slow or busy machine later. By default 30, or 42 with
        `invent`.
    activations
        The names of those to try beside ReLU. By default Sine, SiLU, Tanh, Snake, Gaussian, Identity,
        LogExp and all that were registered as text.
    define
        Further activations to try, such as "Swish = z*sigmoid(b*z), b = 1".
    invent
        Whether to evolve new activations for these data too.
    extrapolate
        Whether to choose by the loss beyond the rows trained on. The data must have an OOD range or column.
    seed
        Draws the folds and the runs' seeds.
    store
        A folder or `Store`, or False to keep nothing. By default `LANES_STORE`, or else the user's data
        directory, if that can be written. The same search again trains only what the store lacks.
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
        `errors` or `accuracy` on the test split, which `error_summary` puts in words. `invented` is the
        definition of a new activation, or None unless one clearly beats all that are known.
    """
    seconds = (INVENTING_SECONDS if invent else SECONDS) if seconds is None else seconds
    seconds = checked_float("seconds", seconds, 0.1, MAX_SECONDS)
    store = _default_store() if store is None else store
    running = {"store": store, "engine": engine, "device": device, "threads": threads, "scheduler": scheduler}
    options = keywords_of(run_search, locals())
    if callable(progress):
        options["watch"] = lambda race: race.results and progress(race.ranking())
    with with_progress(bool(progress) and not callable(progress)), with_cancel(cancel):
        found = run_search(Settings(data), seconds, running=running, **options)
    for note in found.notes:
        logging.getLogger("lanes").warning("%s", note)
    return found


def run_search(
    origin: Settings,
    seconds: float,
    *,
    activations: str | Iterable[str] | None = None,
    define: str | Iterable[str] | None = None,
    invent: bool = False,
    extrapolate: bool = False,
    seed: int = 0,
    running: Mapping[str, Any],
    watch: Callable[[Race], None] = lambda race: None,
    model_only: bool = False,
) -> Search:
    """Search the data that `origin` loads. `watch` gets the race whenever its results or inventions change.

    With `model_only` the verdict's time goes to the model, and the model is not scored.
    """
    started, seed = time.monotonic(), checked_int("seed", seed, 0, MAX_SEED)
    origin = replace(origin, **VARIANTS)  # its networks get all the rows, and the inputs as they are
    data, definitions = origin.load_data(), parse_definitions(define)
    names, notes = entrants(activations, definitions)
    if extrapolate and data.ood is None:
        raise LanesError(
            f"To extrapolate, {quote(data.name)} needs an OOD split. Give ood_column (--ood-column) or "
            "ood_range (--ood-range)."
        )
    trainer = Trainer(origin, definitions_text(definitions), seed, running, seconds)
    folds = Folds(data, seed, extrapolate)
    race, invention = Race(trainer, folds, watch), Invention("")
    inventing = _INVENTION_SHARE * invent
    judging, modelling = (1 - inventing) * _VERDICT_SHARE, (1 - inventing) * _MODEL_SHARE
    race.begin((1 - inventing - judging - modelling) * seconds)
    if invent and not stop_requested():
        invention = Inventor(trainer, names, definitions, seed, race.show).run(folds, inventing * seconds)
        race.inventions, race.functions_tried = invention.definitions, invention.tried
        raced = invention.definitions[:_INVENTIONS_RACED]
        trainer.define = "; ".join([trainer.define, *raced])
        names[1:1] = [parse_definition(text).name for text in raced]
        notes += [f"The race's second invention is {text}." for text in raced[1:]]
    race.finish(names)
    if not race.results:
        raise LanesError("The search was stopped before it had trained a network. Let it run for longer.")
    # In runs much shorter than the race's, a leader that learns slowly would seem worse than it is.
    left = max(seconds - trainer.spent - modelling * seconds, judging * seconds)
    verdict = None if model_only or stop_requested() else judge(race, left)
    last, left = list(race.results.values())[-1], max(seconds - trainer.spent, modelling * seconds)
    runs = [] if stop_requested() else final_runs(trainer, folds, last, left)
    if untried := [name for name in names if not any(name in each.activations for each in race.tried)]:
        notes.append(f"There was no time to try {', '.join(untried)}.")
    if not runs:
        notes.append("The model is the mean of the leader's runs so far, each of which saw only some rows.")
    model, merged = ensemble(runs or last[0].runs, data.name), folds.merged()
    model.schema, errors = merged.schema, None
    if not extrapolate and (share := shrink(model, merged, last[0])) < 1:
        notes.append(
            f"The networks did worse than a constant, so the model keeps {share:.0%} of their variation."
        )
    if not (model_only or data.schema.task.classifies):
        model.calibrate(merged)
        errors = prediction_errors(model, merged)
    verdict = verdict or Verdict("Stopped early: the ranking is unfinished, and claims no winner.")
    outer = "These losses are on the outer training rows. " * extrapolate
    summary = f"{invention.summary} {verdict.summary} {outer}The rows were split {splitting(data)}."
    return Search(
        **verdict._replace(summary=summary.lstrip())._asdict(),
        ranking=race.ranking(),
        settings=race.settings,
        model=model,
        error_summary="" if model_only else describe_errors(model, merged, errors),
        invented=invention.definitions[0] if invention.claimed else None,
        inventions=invention.definitions,
        errors=errors,
        accuracy=Probe(model, data).scores(*data.test)[1],
        finished=not stop_requested(),
        seconds=time.monotonic() - started,
        runs_trained=trainer.trained,
        runs_cached=trainer.cached,
        notes=tuple(notes),
    )


def _default_store() -> Store | Literal[False]:
    """A search is worth more than its store, so it goes on without one where that cannot be written."""
    try:
        (store := Store())._prepare()
    except (LanesError, OSError) as error:
        logging.getLogger("lanes").warning("This search keeps no runs, and so cannot resume. %s", error)
        return False
    return store
