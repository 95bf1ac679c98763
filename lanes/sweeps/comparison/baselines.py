"""Which configuration of a sweep is the baseline of which, and how each does against its own."""

import math
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lanes.declarations.settings import SETTINGS
from lanes.models.network import Network
from lanes.sweeps.comparison.caveats import setting
from lanes.sweeps.comparison.metrics import METRICS, metric_values
from lanes.sweeps.comparison.significance import BASELINE, CONFIDENCE, describe_method, paired_verdicts
from lanes.sweeps.labels import dimension_name, has_label
from lanes.utils.errors import LanesError, checked_float, quote
from lanes.utils.values import plain

COMPARED = {
    "ratio": "ratio to the baseline",
    "ratio_low": "lower end of the ratio's interval",
    "ratio_high": "upper end of the ratio's interval",
    "p_value": "p-value, corrected for the number of comparisons",
    "pairs": "seeds that both have finished",
    "verdict": "verdict against the baseline",
    "seeds_needed": "the fewest seeds that could give a verdict, where there are fewer",
    "baseline_parameters": "the baseline's parameters",
}
_CHOOSABLE = [dimension_name(name) for name in SETTINGS if name not in ("data", "lr", "seed")]

Baseline = str | Network | Mapping[str, object]
"""A model, or labels of a sweep."""


def compare(best: xr.Dataset, against: Baseline, metric: str, confidence: float = CONFIDENCE) -> xr.Dataset:
    """Give `COMPARED` for each configuration, of results that have been through `best_lr`."""
    confidence, values = checked_float("confidence", confidence, 0.5, 0.9999), metric_values(best, metric)
    labels = baseline_labels(against)
    if "width" in labels and "target_parameters" in best.coords:
        raise LanesError("against names a width, but parameters chose the widths. Name parameters instead.")
    template, flat = best["status"].isel(seed=0, drop=True).reset_coords(drop=True), partial(flattened, best)
    chosen = flat(find_baselines(best, labels))
    partner = _partners([flat(each) for each in _matched_on(best, template, labels)], chosen)
    sizes, runs = flat(best.get("parameters", xr.DataArray(np.nan))), distinct_configurations(best)
    # A configuration that repeats along the widths meets the baseline nearest in size.
    gap = np.where(chosen, -1, np.where(partner < 0, np.inf, np.abs(np.log(sizes[partner] / sizes))))
    order = np.lexsort((gap, runs))
    first = order[np.unique(runs[order], return_index=True)[1]]
    partner, chosen = partner[first], chosen[first]

    own, splits = flat(values, "seed"), flat(setting(best, "splits", "shared"))
    theirs = np.where((partner >= 0)[:, None], own[partner], np.nan)
    tested = ~chosen & (~np.isnan(own[first]) & ~np.isnan(theirs)).any(1)
    resplit, higher_is_better = splits[first] == "by seed", metric == "accuracy"
    found = paired_verdicts(own[first], theirs, confidence, resplit, higher_is_better, tested)
    found["verdict"] = np.where(found["pairs"] == 0, "", np.where(chosen, BASELINE, found["verdict"]))
    found["baseline_parameters"] = np.where(partner < 0, np.nan, sizes[partner])

    compared = xr.Dataset(
        {
            name: (template.dims, column[runs].reshape(template.shape), {"long_name": COMPARED[name]})
            for name, column in found.items()
        }
    )
    spelt = {name: best[name].values[has_label(best, name, labels[name]).values].flat[0] for name in labels}
    called = " ".join(str(label) if name == "model" else f"{name}={label}" for name, label in spelt.items())
    compared.attrs = {"against": called, "compared": METRICS[metric], "comparisons": int(tested.sum())}
    compared.attrs |= {"confidence": confidence, "splits": ", ".join(np.unique(splits[first][tested]))}
    return compared.assign_attrs(method=describe_method(compared))


def flattened(best: xr.Dataset, values: xr.DataArray, *inner: str) -> np.ndarray:
    """Lay values out as (configurations, *inner). `best` has one learning rate for each configuration."""
    sizes = {name: best.sizes[name] for name in inner}
    outer = {name: size for name, size in best["status"].sizes.items() if name != "seed"}
    return values.variable.set_dims(outer | sizes).values.reshape(math.prod(outer.values()), *sizes.values())


def distinct_configurations(best: xr.Dataset) -> np.ndarray:
    """Number the configurations. A hand-built network ignores the width, and has one number along it."""
    if "key" not in best:
        return np.arange(best["status"].isel(seed=0).size)
    same = [flattened(best, best["key"].isel(seed=0)), flattened(best, best["settings"])]
    return pd.MultiIndex.from_arrays(same).factorize()[0]


def baseline_labels(against: Baseline) -> dict[str, Any]:
    """A model stands for its label."""
    given = against if isinstance(against, Mapping) else {"model": plain(against)}
    labels = {dimension_name(name): label for name, label in given.items()}
    if not labels or labels.keys() & {"data", "lr", "seed"} or isinstance(against, list | tuple | set):
        raise LanesError(
            f"against is {quote(against)}. Give a model, or labels such as {{'optimiser': 'adam'}} "
            "other than data, lr and seed."
        )
    return labels


def find_baselines(results: xr.Dataset, labels: Mapping[str, Any]) -> xr.DataArray:
    """Which configurations have all these labels."""
    chosen = xr.DataArray(True)
    for name, label in labels.items():
        chosen = chosen & has_label(results, name, label).reset_coords(drop=True)
    if not chosen.any():
        raise LanesError(f"No configuration has all of {quote(labels, 200)}. Choose another baseline.")
    return chosen


def _matched_on(best: xr.Dataset, template: xr.DataArray, labels: Mapping[str, Any]) -> list[xr.DataArray]:
    """What a configuration shares with its baseline: its place along every dimension that `labels` leave
    open, and where configurations lie along one dimension, the settings that label them there."""
    fixed: set[Hashable] = {dimension for name in labels for dimension in best[name].dims}
    places = [xr.DataArray(np.arange(size), dims=[d]) for d, size in template.sizes.items() if d not in fixed]
    rows = fixed - set(best.indexes)
    beside = [best[name] for name in ("data", *_CHOOSABLE) if name in best.coords and name not in labels]
    return places + [each for each in beside if each.dims and set(each.dims) <= rows]


def _partners(shared: list[np.ndarray], chosen: np.ndarray) -> np.ndarray:
    """For each configuration the place of its baseline, or -1."""
    frame = pd.DataFrame(dict(enumerate([np.zeros(len(chosen)), *shared])))
    groups = frame.groupby(list(frame), dropna=False).ngroup().to_numpy()
    baseline = np.full(groups.max() + 1, -1)
    baseline[groups[chosen]] = np.flatnonzero(chosen)
    return baseline[groups]
