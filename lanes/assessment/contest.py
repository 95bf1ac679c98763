"""The runs of one task: each activation at equal size, over learning rates that go on past any edge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from lanes.assessment.suite import FIRST_RATES, LADDER, Problem
from lanes.models.activations import ActivationSpec, Pair, definitions_text, typed_among
from lanes.sweeps.comparison.metrics import finished, scores
from lanes.sweeps.running.execution import Execution
from lanes.sweeps.running.plan import Configuration, Plan, RunSet
from lanes.sweeps.running.results import as_rows
from lanes.sweeps.store.records import Records
from lanes.training.settings import Settings
from lanes.utils.watching import stage, stop_requested

Entrant = ActivationSpec | Pair
_WITH_FURTHER_RATES = 1.1  # a guess at the runs in all over those at the first rates, for the progress bar


def spelt(entrant: Entrant) -> str:
    """Give the definition, or the name if there is none."""
    return entrant.at(0).definition or entrant.name


def entrant_settings(problem: Problem, entrant: Entrant) -> Settings:
    """Give the task's network that activation, at the width whose size is nearest to ReLU's."""
    own = replace(
        problem.settings, model=f"{entrant.name}(B)", define=definitions_text(typed_among([entrant]))
    )
    return own.sized(problem.settings.network().parameters)


def run_contest(
    problem: Problem,
    entrants: Sequence[Entrant],
    seeds: int,
    stored: Sequence[bool],
    running: Mapping[str, Any],
) -> xr.Dataset | None:
    """Train what the store lacks, and give the runs over `activation`, `lr` and `seed`, or None if stopped.

    Each seed extends its own grid, and later takes its own best rate. So seeds stay independent repetitions
    of the whole procedure, and the luck of tuning counts in their spread. Only `stored` entrants use the
    store.
    """
    settings = [entrant_settings(problem, entrant) for entrant in entrants]
    plan = Plan([Configuration.of(each, LADDER) for each in settings], range(seeds), resplit=True)
    due = np.broadcast_to(np.isin(LADDER, FIRST_RATES)[:, None], plan.keys.shape)
    records, trained, planned = list[Records](), 0, _WITH_FURTHER_RATES * due.sum()
    while due.any():
        for keep in dict.fromkeys(stored):
            options: dict[str, Any] = {**running, "progress": False} | ({} if keep else {"store": False})
            if len(keys := plan.keys[due & np.equal(stored, keep)[:, None, None]]):
                with stage(sum(map(len, records)), planned, size=len(keys)):
                    found, counts = Execution(_run_sets(plan, keys), lambda *given: given, **options).run()
                records.append(found)
                trained += counts["runs_trained"]
        if stop_requested():
            return None
        runs = as_rows(plan, (), Records.join(records), {})
        due = _beyond_the_edge(scores(runs, "validation_loss").values, finished(runs).values)
    curve = runs["validation_curve"].drop_vars("epoch")
    last = curve.isel(epoch=runs["epochs"].fillna(0).astype(int))
    kept = runs[["status", "parameters"]].assign(
        diverged=(runs["status"] == "diverged") | (last > curve.isel(epoch=0)),
        validation_loss=scores(runs, "validation_loss"),
        loss=scores(runs, problem.metric),
        width=("row", [each.width for each in settings]),
        trained=trained,
        resplit='"by seed"' in str(runs["settings"].values[0]),
    )
    return kept.rename(row="activation").assign_coords(activation=[entrant.name for entrant in entrants])


def best_places(validation_loss: np.ndarray) -> np.ndarray:
    """Find each seed's best rate along the last axis but one. NaN stands for a rate that was not tried."""
    return np.nanargmin(validation_loss.clip(max=1e300), axis=-2)


def _beyond_the_edge(validation_loss: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Mark the untried neighbours of each seed's best rate. All arrays are (activations, rates, seeds)."""
    distance = np.arange(len(LADDER))[:, None] - best_places(validation_loss)[:, None]
    return (np.abs(distance) == 1) & ~tried


def _run_sets(plan: Plan, keys: np.ndarray) -> list[RunSet]:
    marked = ((runs, np.isin(runs.keys, keys)) for runs in plan.run_sets)
    return [RunSet(c, rates[at], seeds[at], own[at]) for (c, rates, seeds, own), at in marked if at.any()]
