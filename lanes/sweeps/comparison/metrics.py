"""Which of a sweep's runs count, by what figure, and at which learning rate."""

import numpy as np
import xarray as xr

from lanes.utils.errors import LanesError

METRICS = {
    "test_loss": "test loss",
    "ood_loss": "OOD loss",
    "validation_loss": "validation loss",
    "accuracy": "test accuracy",
}


def check_results(results: object, *dimensions: str) -> None:
    if not isinstance(results, xr.Dataset) or not {"status", "validation_loss"} <= results.data_vars.keys():
        raise LanesError(
            "These are not the results of a sweep. Give the Dataset that `lanes.sweep` returned, or a "
            "part of it that still has status and validation_loss."
        )
    for name in set(dimensions) - set(results.dims):
        raise LanesError(f"These results have no dimension {name!r}. Give them before selecting one {name}.")


def finished(results: xr.Dataset) -> xr.DataArray:
    return results["status"].isin(["done", "diverged"])


def scores(results: xr.Dataset, loss: str) -> xr.DataArray:
    """A loss for ranking: NaN where there is no run or no such split, and infinite where a run overflowed."""
    values = results[loss].astype(float)
    measured = finished(results)
    if loss == "ood_loss":  # NaN in every run means that the data has no OOD set
        measured = measured & values.notnull().any([name for name in ("lr", "seed") if name in values.dims])
    return values.fillna(np.inf).where(measured)


def metric_values(results: xr.Dataset, metric: str) -> xr.DataArray:
    if metric not in results:
        raise LanesError(f"These results have no {metric}. Give them with that variable, or another metric.")
    return results[metric].astype(float) if metric == "accuracy" else scores(results, metric)


def best_lr(results: xr.Dataset) -> xr.Dataset:
    """Keep, for each configuration, the learning rate with the lowest mean validation loss over seeds.

    Parameters
    ----------
    results
        What `sweep` returned, or a selection of it.

    Returns
    -------
    xr.Dataset
        The same variables. `lr` turns from a dimension into a coordinate that says which was kept.
    """
    check_results(results)
    if "lr" not in results.dims:
        return results
    seeds = [name for name in ("seed",) if name in results.dims]
    loss = scores(results, "validation_loss").clip(max=1e300)
    count = loss.count(seeds)
    mean = (loss.sum(seeds) / count.clip(min=1)).where(count > 0, 1e301)
    mean = mean.where((results["status"] != "skipped").any(seeds), 1e302)
    return results.isel(lr=mean.argmin("lr").reset_coords(drop=True))
