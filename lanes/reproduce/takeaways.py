"""A verdict on each takeaway about synthetic data in §5.4 of Brändle (2023).

Each is put as a ratio of losses that must lie in a band. Where the thesis says similar, comparable or
acceptable, the band is a factor 10, the yardstick that it uses itself in §5.2.1.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from lanes.models.layouts import ModelName
from lanes.plots import style
from lanes.plots.catalogue import plot
from lanes.reproduce.rows import LABELS, SIMPLE, TAKEAWAY_MODELS, takeaway_settings
from lanes.reproduce.section import Heading, Request, Section
from lanes.sweeps.runner import sweep_rows
from lanes.sweeps.standings import standings
from lanes.sweeps.summary import bootstrap_tail, resamples
from lanes.training.settings import Settings

VERDICTS = ("supported", "undecided", "contradicted")

_BETTER, _NO_WORSE, _ALIKE, _FAR_WORSE, _NOT_FAR_BETTER = (
    (0, 1),
    (0, 10),
    (0.1, 10),
    (10, math.inf),
    (0.1, math.inf),
)
_FAVOURITES = {"sine": "Sine", "addition": "Identity", "multiplication": "LogExp", "max": "ReLU"}


class Claim(NamedTuple):
    """`logs` is the ratio's log10: as measured, and then for each resampling of the seeds."""

    takeaway: str
    measure: str
    band: tuple[float, float]
    logs: xr.DataArray


def planned(request: Request) -> list[Settings]:
    return takeaway_settings(request.max_width)


def section(request: Request) -> Section:
    settings = planned(request)
    results = sweep_rows(settings, LABELS, request.seeds, **request.running, curves=False)
    found = verdicts(results)
    counts = {name: sum(each["verdict"] == name for each in found) for name in VERDICTS}
    widths = sorted({each.width for each in settings})
    blocks = [
        f"{len(TAKEAWAY_MODELS)} models were trained on {', '.join(SIMPLE)}, at width(s) "
        f"{', '.join(map(str, widths))}. The thesis goes up to width 512 and beyond, so a verdict speaks of "
        "small networks only.",
        "A model's loss is the geometric mean over widths and seeds, at the learning rate with the lower "
        "validation loss. Its ingredients are the baselines (B) of its activations, and its shortfall is its "
        "loss over the best baseline's. A takeaway is supported if the 95 % bootstrap interval over seeds "
        "lies wholly where it needs to, and contradicted if it lies wholly elsewhere.",
        verdict_table(found),
        Heading("Robustness"),
        "Identity(B) can fit addition to rounding error, so even a small loss is a large shortfall there.",
        plot(results, "sweep_robustness", width=620, height=480),
    ]
    summary = ", ".join(f"{count} {name}" for name, count in counts.items()) + "."
    return Section("The takeaways of §5.4", summary, blocks, counts | {"widths": widths, "claims": found})


def verdicts(results: xr.Dataset) -> list[dict[str, Any]]:
    """`results` has the rows of `takeaway_settings`."""
    claims = _claims(_logs(results, "test_loss"), _logs(results, "ood_loss"))
    return [_judge(claim, results.sizes["seed"]) for claim in claims]


def deletion_verdict(before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    """The takeaway on Lane-Loss, from test losses (data sets, seeds) with all lanes and with the chosen."""
    logs = np.log10(after.clip(1e-38, 1e38) / before.clip(1e-38, 1e38)).mean(0)
    claim = Claim(
        "After Lane-Loss, the unchosen lanes still cannot be deleted",
        "test loss without them over that with them",
        _FAR_WORSE,
        xr.DataArray(_resampled_means(logs)),
    )
    return _judge(claim, len(logs))


def verdict_table(found: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(found)
    table.insert(2, "needs", [_band_text(*band) for band in table.pop("band")])
    return table.rename(columns={"low": "95 % from", "high": "to"})


def _judge(claim: Claim, seeds: int) -> dict[str, Any]:
    """With one seed there is no interval, and no verdict."""
    takeaway, measure, band, logs = claim
    ratios = 10.0**logs.values
    low = high = math.nan
    if seeds > 1:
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
    table = standings(results, metric)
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
    return (
        logs.sel(model=list(twins)).mean("model") - logs.sel(model=list(twins.values())).mean("model")
    ).mean("data")


def _shortfall(logs: xr.DataArray) -> xr.DataArray:
    return logs - logs.sel(model=_models("B")).min("model")


def _claims(test: xr.DataArray, ood: xr.DataArray) -> Iterator[Claim]:
    for where, logs in ("in range", test), ("out of range", ood):
        for data, name in _FAVOURITES.items():
            baselines = logs.sel(data=data, model=_models("B"))
            yield Claim(
                f"{name} is the best baseline on {data}, {where}",
                "its loss over the best other baseline's",
                _BETTER,
                baselines.sel(model=f"{name}(B)") - baselines.drop_sel(model=f"{name}(B)").min("model"),
            )
    both = ["data", "model"]
    yield Claim(
        "Sequential models do poorly",
        "S without Identity over its better ingredient",
        _FAR_WORSE,
        _over_ingredient(test, [model for model in _models("S") if "Identity" not in model]).mean(both),
    )
    for data, name in ("sine", "Sine"), ("addition", "ReLU"):
        yield Claim(
            f"An Identity layer can help, as on {data}",
            f"Identity-{name}(S) over {name}(B)",
            _BETTER,
            test.sel(data=data, model=f"Identity-{name}(S)") - test.sel(data=data, model=f"{name}(B)"),
        )

    mixed, lanes = _models("E", "R"), _models("D", "T", "Q")
    worst = _shortfall(test).max("data")
    yield Claim("E and R do alike", "E over R of the same activations", _ALIKE, _over_random(test, "E"))
    yield Claim(
        "E and R do about as well as their best single activation",
        "E and R over their best ingredient",
        _NO_WORSE,
        _over_ingredient(test, mixed).mean(both),
    )
    yield Claim(
        "One E or R model is acceptable on every data set",
        "the least of their worst shortfalls",
        _NO_WORSE,
        worst.sel(model=mixed).min("model"),
    )
    yield Claim(
        "E and R extrapolate badly on some data",
        "their OOD shortfall where it is largest",
        _FAR_WORSE,
        _shortfall(ood).sel(model=mixed).mean("model").max("data"),
    )
    yield Claim(
        "Lanes do about as well as R",
        "D and T over R of the same activations",
        _ALIKE,
        _over_random(test, "D", "T"),
    )
    yield Claim(
        "Lanes even out the differences between data sets",
        "their worst shortfall over their steadiest ingredient's",
        _BETTER,
        _over_ingredient(worst, lanes).mean("model"),
    )
    yield Claim(
        "One lane model is satisfactory on every data set",
        "the least of their worst shortfalls",
        _NO_WORSE,
        worst.sel(model=lanes).min("model"),
    )
    yield Claim(
        "Lanes do not extrapolate much better",
        "their OOD loss over their best ingredient's",
        _NOT_FAR_BETTER,
        _over_ingredient(ood, lanes).mean(both),
    )


def _band_text(low: float, high: float) -> str:
    if not low:
        return f"<\u00a0{style.number(high)}"
    return f">\u00a0{style.number(low)}" if math.isinf(high) else f"{style.number(low)}–{style.number(high)}"
