"""Brändle's Lane-Loss experiments (§5.3), with a third criterion, and elimination with and without repair."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lanes.analysis.ablation import lane_ablation
from lanes.analysis.lane_choice import chosen_lanes, unit_contributions
from lanes.declarations.settings import LANE_LOSSES
from lanes.elimination.stages import eliminate
from lanes.plots.catalogue import plot
from lanes.reproduce.page import Section, write_section
from lanes.reproduce.rows import Request
from lanes.reproduce.takeaways import deletion_verdict, verdict_table
from lanes.sweeps.comparison.metrics import best_lr
from lanes.sweeps.models import sweep_model
from lanes.training.loop import Training, train
from lanes.training.settings import Settings

_WITH_SIGMOID, _WITH_LOG = "Sigmoid-Identity-ReLU-Sine(DQL)", "LogExp-Sine-ReLU-Identity(DQL)"
MODELS = {
    "sin-plus-cos": _WITH_SIGMOID,
    "sin-times-sin": _WITH_LOG,
    "max-of-sines": _WITH_SIGMOID,
    "poly-v1": _WITH_LOG,
    "poly-v2": _WITH_LOG,
}
"""Of the thesis's three DQL models, the one with a lane that suits the target."""

CUT_MODEL = "Tanh-Identity-ReLU-Sine(DQL)"
_THESIS_WIDTH = 32
_EXAMPLE = "sin-times-sin"
_CONSTANT: dict[str, Any] = {"lane_alpha": 0.01, "lane_alpha_growth": 1.0}
_MOST_CUT_SEEDS = 3


def width_of(request: Request) -> int:
    return min(_THESIS_WIDTH, request.max_width) // 4 * 4


def _names(request: Request) -> list[str]:
    """The data sets. The one that serves as the example comes first."""
    names = [name for name in MODELS if name in (request.data or MODELS) and width_of(request)]
    return sorted(names, key=lambda name: name != _EXAMPLE)


def planned(request: Request) -> list[Settings]:
    return [run for name in _names(request) for run in _variants(name, request).values()]


def _variants(name: str, request: Request) -> dict[tuple[str | None, str], Settings]:
    """By criterion and kind of α."""
    plain = Settings(name, MODELS[name], width=width_of(request), patience=0)
    found = {(each, "scheduled"): replace(plain, lane_loss=each) for each in (None, *LANE_LOSSES)}
    for each in LANE_LOSSES if name == _names(request)[0] else ():
        found[each, "constant"] = replace(plain, lane_loss=each, **_CONSTANT)
    return found


def section(request: Request) -> Section:
    width, names = width_of(request), _names(request)
    if not names:
        return write_section("lane_loss", {}, models=MODELS)
    rows, deleted_losses, best = [], [], []
    choices: dict[str, list[Any]] = {name: [] for name in names}
    for name in names:
        for (criterion, alpha), settings in _variants(name, request).items():
            runs = best_lr(request.sweep([settings]).isel(row=0))
            about = {"data": name, "criterion": criterion or "none", "alpha": alpha if criterion else ""}
            rows.append(about | _measure(runs, cuts := deletions(runs, name)))
            if criterion and alpha == "scheduled":
                choices[name].append(titled(chosen_lanes(runs), f"{name}: {criterion}"))
            if (criterion, alpha) == ("contribution", "scheduled"):
                before = runs["test_loss"].fillna(np.inf).to_series()
                deleted_losses.append([before, [cuts["loss"].get(*each) for each in before.items()]])
                best.append(runs)
    engine = {key: value for key, value in request.running.items() if key in ("engine", "device", "threads")}
    seeds, example = min(request.seeds, _MOST_CUT_SEEDS), sweep_model(best[0])
    stages = [_cut(name, width, seeds, engine) for name in names]
    verdict = deletion_verdict(*np.stack(deleted_losses, 1))
    return write_section(
        "lane_loss",
        {"width": width, "criteria": rows, "elimination": stages, "claims": [verdict]},
        request=request,
        models=MODELS,
        constant=_CONSTANT,
        verdict=verdict_table([verdict]),
        choices=choices,
        units=unit_contributions(example, names[0]),
        # The store keeps only final shares, so this one run is trained again.
        retrained=Training([Settings.from_dict(example.settings)], **engine).run(),
        cut_model=CUT_MODEL,
        cut_seeds=seeds,
    )


def deletions(runs: xr.Dataset, name: str) -> pd.DataFrame:
    """Give by seed the lanes `kept`, their mean `share`, and the test loss of the `whole` and of those.

    A run that diverged, or had no Lane-Loss, chose no lanes and has no row.
    """
    found = {}
    for seed in runs["seed"].values[runs["lane_share"].notnull().all("lane")].tolist():
        choice = chosen_lanes(runs.sel(seed=seed))
        kept, lanes = choice["chosen"].values > 0, choice["lane"].values
        scores = lane_ablation(sweep_model(runs, seed=seed), name, sets=[lanes[~kept].tolist()])
        losses = scores["loss"].fillna(np.inf).values[[0, -1]]
        found[seed] = ", ".join(lanes[kept]), choice["share"].values[kept].mean(), *losses
    return pd.DataFrame.from_dict(found, "index", columns=["kept", "share", "whole", "loss"])


def median_loss(losses: xr.DataArray) -> float:
    """A run that overflowed counts as the worst."""
    return float(losses.fillna(np.inf).median())


def _measure(runs: xr.Dataset, cuts: pd.DataFrame) -> dict[str, Any]:
    commonest = Counter(cuts["kept"]).most_common(1)
    return {
        "test loss": median_loss(runs["test_loss"]),
        "OOD loss": median_loss(runs["ood_loss"]),
        "deleted": float(cuts["loss"].median()),
        "largest share": float(cuts["share"].median()),
        "commonest choice": "".join(f"{lanes} ({count})" for lanes, count in commonest),
    }


def _cut(name: str, width: int, seeds: int, engine: dict[str, Any]) -> dict[str, Any]:
    trained = train(name, CUT_MODEL, width=width, seeds=seeds, **engine)
    medians = eliminate(trained, **engine).runs[["test_loss", "parameters"]].median("run")
    before, after = medians["parameters"].sel(stage=["trained", "fine-tuned"]).values
    losses = medians["test_loss"].to_series().to_dict()
    return {"data": name, "parameters": f"{before:,.0f} → {after:,.0f}"} | losses


def titled(choice: xr.Dataset, title: str) -> Any:
    figure: Any = plot(choice, width=320, height=230)
    figure.title.text = title
    return figure
