"""From the runs of all tasks to ratios and verdicts. The first activation is the one assessed."""

import numpy as np
import xarray as xr

from lanes.assessment.contest import best_places
from lanes.assessment.suite import FIRST_RATES
from lanes.sweeps.comparison.significance import paired_verdicts

CAP = 10
"""No task counts for more than this factor either way, so that none decides over the suite alone."""
TOLERANCE = 2
"""A rate works if its median validation loss is within this factor of that at the best rate."""


def compare(runs: xr.Dataset, complete: bool) -> xr.Dataset:
    """Add each seed's best run, the comparisons by task and over the suite, and each one's robustness.

    There are no verdicts until all is `complete`, since a test that is looked at again and again errs more.
    """
    places = best_places(runs["validation_loss"].values)
    best = runs[["loss", "validation_loss"]].isel(
        lr=xr.DataArray(places, dims=("task", "activation", "seed"))
    )
    loss, rivals = best["loss"].values, runs["activation"].values[1:]
    own, theirs = np.broadcast_arrays(loss[:, :1], loss[:, 1:])
    rows = -1, runs.sizes["seed"]
    resplit = runs["resplit"].values.repeat(len(rivals))
    by_task = _tested(own.reshape(rows), theirs.reshape(rows), resplit, complete)

    # Seeds are the repetitions, and the tasks are fixed. The cap treats both sides alike, so the test holds.
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(np.where(own == theirs, 1, own / theirs).clip(1 / CAP, CAP))
    means = np.exp(logs[~runs["own"].values].mean(0))
    over_suite = _tested(means, np.ones_like(means), False, complete)

    first = runs.sel(lr=list(FIRST_RATES))
    typical = first["validation_loss"].where(~first["diverged"], np.inf).median("seed")
    found = {f"task_{name}": (("task", "rival"), by_task[name].reshape(own.shape[:2])) for name in by_task}
    runs = runs.assign(found | {name: ("rival", each) for name, each in over_suite.items()})
    return runs.assign_coords(rival=rivals).assign(
        best_lr=best["lr"].variable,
        best_loss=best["loss"].variable,
        at_edge=(best["lr"].dims, np.isin(places, [0, runs.sizes["lr"] - 1])),
        working_rates=((typical <= TOLERANCE * typical.min("lr")) & np.isfinite(typical)).sum("lr"),
        diverged_share=first["diverged"].mean(["lr", "seed"]),
    )


def _tested(own: np.ndarray, theirs: np.ndarray, resplit: np.ndarray | bool, complete: bool) -> dict:
    found = paired_verdicts(own, theirs, resplit=resplit)
    del found["pairs"]
    unjudged = {"verdict": np.full(len(own), ""), "p_value": np.full(len(own), np.nan)}
    return found if complete else found | unjudged
