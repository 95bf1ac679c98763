"""The optional part of an assessment: a small residual network with layer norm, plain and gated."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from lanes.assessment.contest import Entrant, spelt
from lanes.assessment.suite import LADDER
from lanes.training.residual import train_residual
from lanes.utils.watching import stage

DATA, SEEDS, FIRST_RATES = "digits", 5, (3e-3, 1e-2, 3e-2)


def residual_runs(entrants: Sequence[Entrant]) -> xr.Dataset:
    """Give each activation's and form's runs at its best rate, with the grid extended past any edge."""
    parts = []
    for number, entrant in enumerate(entrants):
        train = partial(train_residual, DATA, spelt(entrant), seeds=SEEDS)
        with stage(number, len(entrants)):
            runs = train(lr=FIRST_RATES)
            while due := sorted(_neighbours(_best_rates(runs)) - set(runs["lr"].values)):
                runs = xr.concat([runs, train(lr=due)], "lr", data_vars="minimal")
        parts.append(runs.sel(lr=_best_rates(runs)).reset_coords("lr"))
    return xr.concat(parts, "activation")


def _best_rates(runs: xr.Dataset) -> xr.DataArray:
    return runs["validation_loss"].fillna(np.inf).mean("seed").idxmin("lr")


def _neighbours(rates: xr.DataArray) -> set[float]:
    return {rate for at in map(LADDER.index, rates.values.flat) for rate in LADDER[max(at - 1, 0) : at + 2]}


def residual_table(runs: xr.Dataset) -> pd.DataFrame:
    loss = runs["test_loss"].fillna(np.inf)
    figures = {"median": loss.median("seed"), "min": loss.min("seed"), "max": loss.max("seed")}
    return runs[["parameters", "lr"]].assign(figures).to_dataframe().reset_index()
