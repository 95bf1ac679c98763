"""A verdict on each takeaway about synthetic data in §5.4 of Brändle (2023).

texts/claims.toml has each one's words, and the band in which its ratio of losses must lie.
"""

import math
import tomllib
from collections.abc import Iterable, Iterator
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lanes.models.layouts import ModelName
from lanes.plots.base import style
from lanes.reproduce.page import Section, write_section
from lanes.reproduce.rows import LABELS, SIMPLE, TAKEAWAY_MODELS, Request, takeaway_settings
from lanes.sweeps.comparison.leaderboard import leaderboard
from lanes.sweeps.comparison.significance import pairs_needed
from lanes.sweeps.comparison.summary import bootstrap_tail, resamples
from lanes.training.settings import Settings

VERDICTS = ("supported", "undecided", "contradicted")

_CLAIMS = tomllib.loads((resources.files(__package__) / "texts" / "claims.toml").read_text("utf-8"))
_FAVOURITES = {"sine": "Sine", "addition": "Identity", "multiplication": "LogExp", "max": "ReLU"}


def planned(request: Request) -> list[Settings]:
    return takeaway_settings(request.max_width)


def section(request: Request) -> Section:
    settings = planned(request)
    results = request.sweep(settings, LABELS)
    found = verdicts(results)
    counts = {name: sum(each["verdict"] == name for each in found) for name in VERDICTS}
    widths = sorted({each.width for each in settings})
    findings = counts | {"widths": widths, "claims": found}
    grid = {"models": TAKEAWAY_MODELS, "sets": SIMPLE}
    return write_section("takeaways", findings, verdicts=verdict_table(found), results=results, **grid)


def verdicts(results: xr.Dataset) -> list[dict[str, Any]]:
    """`results` has the rows of `takeaway_settings`."""
    ratios = _ratios(_logs(results, "test_loss"), _logs(results, "ood_loss"))
    return [_judge(results.sizes["seed"], *each) for each in ratios]


def deletion_verdict(before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    """The takeaway on Lane-Loss, from test losses (data sets, seeds) with all lanes and with the chosen."""
    logs = np.log10(after.clip(1e-38, 1e38) / before.clip(1e-38, 1e38)).mean(0)
    return _judge(len(logs), "deletion", _resampled_means(logs))


def verdict_table(found: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(found)
    table.insert(2, "needs", [_band_text(*band) for band in table.pop("band")])
    return table.rename(columns={"low": "95 % from", "high": "to"})


def _judge(seeds: int, key: str, logs: Any, words: dict[str, str] | None = None) -> dict[str, Any]:
    """Judge a claim by its ratio's log10: as measured, and then for each resampling of the seeds.

    Seeds too few for a sweep's verdict give no interval here, and so no verdict either.
    """
    takeaway, measure = (_CLAIMS[key][name].format_map(words or {}) for name in ("takeaway", "measure"))
    band, ratios = tuple(_CLAIMS[key]["band"]), 10.0 ** np.asarray(logs)
    low = high = math.nan
    if seeds >= pairs_needed(1):
        tail = bootstrap_tail(seeds, 0.95)
        low, high = np.quantile(ratios[1:], [tail, 1 - tail]).tolist()
    inside, outside = band[0] < low and high < band[1], high < band[0] or band[1] < low
    found = {"ratio": float(ratios[0]), "low": low, "high": high}
    verdict = VERDICTS[0 if inside else 2 if outside else 1]
    return {"takeaway": takeaway, "measure": measure, "band": band, **found, "verdict": verdict}


def _resampled_means(values: np.ndarray) -> np.ndarray:
    """(..., draws) from (..., seeds): the mean, and then that of each resampling."""
    seeds = values.shape[-1]
    return values @ np.vstack([np.ones(seeds), resamples(seeds)]).T / seeds


def _logs(results: xr.Dataset, metric: str) -> xr.DataArray:
    """(data, model, draw): mean log10 loss. A seed is resampled for all models at once, as they share it."""
    table = leaderboard(results, metric)
    logs = pd.DataFrame(np.log10(table["value"].values.clip(1e-38, 1e38)))
    by_seed = logs.groupby([table["data"].values, table["model"].values]).mean()
    means = _resampled_means(by_seed.to_numpy())
    data, models = (list(level) for level in by_seed.index.levels)
    cube = means.reshape(len(data), len(models), -1)
    return xr.DataArray(cube, {"data": data, "model": models}, ("data", "model", "draw"))


def _models(*codes: str) -> list[str]:
    return [model for model in TAKEAWAY_MODELS if ModelName.parse(model).code in codes]


def _ingredient(logs: xr.DataArray, models: Iterable[str]) -> xr.DataArray:
    """For each model, the lowest of its ingredients' values."""
    lowest = [
        logs.sel(model=[f"{name}(B)" for name in ModelName.parse(model).activations]).min("model")
        for model in models
    ]
    return xr.concat(lowest, pd.Index(list(models), name="model"))


def _over_ingredient(logs: xr.DataArray, models: list[str]) -> xr.DataArray:
    return logs.sel(model=models) - _ingredient(logs, models)


def _over_random(logs: xr.DataArray, *codes: str) -> xr.DataArray:
    """The mean over those of these models whose activations also have an R model."""
    twins = {model: model.partition("(")[0] + "(R)" for model in _models(*codes)}
    twins = {model: twin for model, twin in twins.items() if twin in TAKEAWAY_MODELS}
    own, random = (logs.sel(model=list(names)).mean("model") for names in (twins, twins.values()))
    return (own - random).mean("data")


def _shortfall(logs: xr.DataArray) -> xr.DataArray:
    return logs - logs.sel(model=_models("B")).min("model")


def _ratios(test: xr.DataArray, ood: xr.DataArray) -> Iterator[tuple]:
    """Give each claim's key and the log10 of its ratio, with any words that its text needs."""
    for where, logs in ("in range", test), ("out of range", ood):
        for data, name in _FAVOURITES.items():
            baselines = logs.sel(data=data, model=_models("B"))
            lead = baselines.sel(model=f"{name}(B)") - baselines.drop_sel(model=f"{name}(B)").min("model")
            yield "favourite", lead, {"name": name, "data": data, "where": where}
    both, sequential = ["data", "model"], [model for model in _models("S") if "Identity" not in model]
    yield "sequential", _over_ingredient(test, sequential).mean(both)
    for data, name in ("sine", "Sine"), ("addition", "ReLU"):
        gain = test.sel(data=data, model=f"Identity-{name}(S)") - test.sel(data=data, model=f"{name}(B)")
        yield "identity_layer", gain, {"name": name, "data": data}
    mixed, lanes, worst = _models("E", "R"), _models("D", "T", "Q"), _shortfall(test).max("data")
    yield "even_and_random", _over_random(test, "E")
    yield "mixed_and_single", _over_ingredient(test, mixed).mean(both)
    yield "mixed_everywhere", worst.sel(model=mixed).min("model")
    yield "mixed_ood", _shortfall(ood).sel(model=mixed).mean("model").max("data")
    yield "lanes_and_random", _over_random(test, "D", "T")
    yield "lanes_steady", _over_ingredient(worst, lanes).mean("model")
    yield "lanes_everywhere", worst.sel(model=lanes).min("model")
    yield "lanes_ood", _over_ingredient(ood, lanes).mean(both)


def _band_text(low: float, high: float) -> str:
    if not low:
        return f"<\u00a0{style.number(high)}"
    return f">\u00a0{style.number(low)}" if math.isinf(high) else f"{style.number(low)}–{style.number(high)}"
