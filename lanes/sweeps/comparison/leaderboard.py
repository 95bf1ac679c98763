"""A sweep's configurations side by side, each at its best learning rate: what tables and figures show."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lanes.declarations.settings import SETTINGS
from lanes.models.layouts import is_hand_built
from lanes.sweeps.comparison.baselines import Baseline, compare, distinct_configurations, flattened
from lanes.sweeps.comparison.caveats import caveats, remarks
from lanes.sweeps.comparison.metrics import METRICS, best_lr, check_results, finished, metric_values, scores
from lanes.sweeps.comparison.summary import STATISTICS, describe
from lanes.sweeps.labels import dimension_name
from lanes.utils.errors import choose


def leaderboard(
    results: xr.Dataset, metric: str = "test_loss", against: Baseline | None = None, confidence: float = 0.95
) -> xr.Dataset:
    """Make one `row` for each configuration that has a finished run. A leaderboard is returned as it is.

    `value` has the metric for each seed, and `STATISTICS` describe it. `typical_seed` is the seed at the
    median. `name` is the model with the other settings in which its rows differ, but for the width.
    `against` adds the comparison that `summarise` describes.
    """
    if isinstance(results, xr.Dataset) and "metric" in results.attrs:
        return results
    check_results(results)
    metric = choose("metric", metric, METRICS)
    best = best_lr(results.drop_dims("epoch", errors="ignore"))
    best = best.set_coords(["parameters", "settings"])
    best = best if "seed" in best.dims else best.expand_dims("seed")
    compared = xr.Dataset() if against is None else compare(best, against, metric, confidence)
    repeated = pd.Index(distinct_configurations(best)).duplicated()
    shown = flattened(best, finished(best).any("seed")) & ~repeated

    def flat(values: xr.DataArray, *inner: str) -> np.ndarray:
        return flattened(best, values, *inner)[shown]

    settings = flat(best["settings"])
    described = pd.DataFrame([json.loads(text) for text in settings], columns=["data", "model", "width"])
    if "data" in best.coords:
        described["data"] = flat(best["data"])
    others = [dimension_name(name) for name in SETTINGS if name not in (*described, "lr", "seed")]
    names = _names(described, {name: flat(best[name]) for name in others if name in best.coords})

    values = flat(metric_values(best, metric), "seed")
    statistics = dict(zip(STATISTICS, describe(values).T, strict=True))
    present = flat(finished(best), "seed")
    order = np.lexsort((np.nan_to_num(values, nan=np.inf), ~present))
    gradients = describe(flat(best["lane_gradient"], "lane", "seed"))
    columns: dict[str, Any] = {
        "data": described["data"].to_numpy(str),
        "name": names,
        "model": described["model"].to_numpy(str),
        "layout": np.array([layout_of(model) for model in described["model"]], str),
        "width": described["width"].to_numpy(int),
        "parameters": flat(best["parameters"]).astype(int),
        "lr": flat(best["lr"]),
        "runs": present.sum(1),
        **{str(name): flat(column) for name, column in caveats(results, best).items()},
        "mean_validation_loss": describe(flat(scores(best, "validation_loss"), "seed"))[:, 0],
        **statistics,
        "typical_seed": best["seed"].values[order[np.arange(len(order)), (present.sum(1) - 1) // 2]],
        "settings": settings,
        **{str(name): flat(column) for name, column in compared.items()},
    }
    columns["remarks"] = np.array([remarks(row) for row in pd.DataFrame(columns).to_dict("records")], str)
    if "target_parameters" in best.coords:
        columns["target_parameters"] = flat(best["target_parameters"])
    attrs = compared.attrs | {"metric": metric, "runs_missing": _missing_runs(results)}
    table = xr.Dataset({name: ("row", values) for name, values in columns.items()}, attrs=attrs)
    table["value"] = ("row", "seed"), values, {"long_name": METRICS[metric]}
    table["lane_name"] = ("row", "lane"), flat(best["lane_name"], "lane").astype(str)
    for name in ("lower_quartile", "median", "upper_quartile"):
        table[f"gradient_{name}"] = ("row", "lane"), gradients[..., STATISTICS.index(name)]
    return table.assign_coords(seed=best["seed"].values)


def layout_of(model: str) -> str:
    return "hand-built" if is_hand_built(model) else model.rpartition("(")[2].removesuffix(")")


def _missing_runs(results: xr.Dataset) -> int:
    missing = (results["status"] == "missing").values
    return len(np.unique(results["key"].values[missing])) if "key" in results else int(missing.sum())


def _names(described: pd.DataFrame, others: dict[str, np.ndarray]) -> np.ndarray:
    names = described["model"].tolist()
    for setting, values in others.items():
        if pd.Series(values).groupby([described["data"], described["model"]]).nunique().max() > 1:
            names = [f"{name} {setting}={value}" for name, value in zip(names, values.tolist(), strict=True)]
    return np.array(names, str)


def ranked_names(table: xr.Dataset) -> list[str]:
    """The names in one data set's leaderboard, by their best width's mean validation loss."""
    order = np.argsort(table["mean_validation_loss"].values, kind="stable")
    return list(dict.fromkeys(table["name"].values[order].tolist()))


def robustness(table: xr.Dataset, by: str = "name") -> xr.DataArray:
    """(by, data): the median loss of each name or layout, over that of the best on the same data. For
    accuracy, whose best may have no error to divide by, the percentage points by which it falls short.

    Each is represented by its row with the lowest mean validation loss. Those tried on the most data sets
    come first, and among them those whose worst showing is the least bad.
    """
    rows = table[[by, "data", "median", "mean_validation_loss"]].to_dataframe()
    best = rows.sort_values("mean_validation_loss", kind="stable").drop_duplicates([by, "data"])
    medians = best.pivot(index=by, columns="data", values="median")[list(dict.fromkeys(rows["data"]))]
    if table.attrs["metric"] == "accuracy":
        name, behind = "points_behind_the_best", 100 * (medians.max() - medians)
    else:
        name, behind = "times_the_best", (medians / medians.min().clip(upper=1e30)).mask(medians == 0, 1)
    behind = behind.iloc[np.lexsort((behind.max(axis=1), -behind.count(axis=1)))]
    labels = {by: behind.index.to_numpy(str), "data": behind.columns.to_numpy(str)}
    return xr.DataArray(behind.to_numpy(float), labels, (by, "data"), name)
