"""Brändle's Lane-Loss experiments (§5.3), with a third criterion, and elimination with and without repair."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.layouts import row

from lanes.analysis.lane_choice import chosen_lanes, unit_contributions
from lanes.data.catalogue import load_data
from lanes.declarations.settings import LANE_LOSSES
from lanes.elimination.stages import eliminate
from lanes.models.module import LaneNet
from lanes.plots.catalogue import plot
from lanes.reproduce.section import Heading, Request, Section
from lanes.reproduce.takeaways import deletion_verdict, verdict_table
from lanes.sweeps.models import sweep_model
from lanes.sweeps.runner import sweep_rows
from lanes.sweeps.summary import best_lr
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
_TITLE = "Lane-Loss and elimination"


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
        text = f"Not run: it needs a width of 4 or more, and one of {', '.join(MODELS)}."
        return Section(_TITLE, text, [text])
    example = names[0]
    rows, figures, deleted_losses = [], [], []
    for name in names:
        choices = []
        for (criterion, alpha), settings in _variants(name, request).items():
            runs = best_lr(sweep_rows([settings], ["data"], request.seeds, **request.running).isel(row=0))
            about = {"data": name, "criterion": criterion or "none", "alpha": alpha if criterion else ""}
            cuts = deletions(runs, name) if criterion else {}
            rows.append(about | _measure(runs, list(cuts.values())))
            if criterion and alpha == "scheduled":
                choices.append(titled(chosen_lanes(runs), f"{name}: {criterion}"))
            if (criterion, alpha) == ("contribution", "scheduled"):
                deleted_losses.append(_before_and_after(runs, cuts))
            if (name, criterion, alpha) == (example, "contribution", "scheduled"):
                shown = sweep_model(runs)
        figures.append(row(choices))
    stages = [_cut(name, width, request) for name in names]
    verdict = deletion_verdict(*np.stack(deleted_losses, 1))
    blocks = [
        f"DQL networks of width {width} (the thesis: {_THESIS_WIDTH}), {request.seeds} seed(s), all epochs, "
        "the learning rate with the lower mean validation loss. The scheduled α starts at 5e-5 and grows 1.1 "
        f"times an epoch; the constant one is {_CONSTANT['lane_alpha']}. The criterion variance is the one "
        "that the thesis proposes and does not try. Figures are medians over seeds. 'deleted' is the test "
        "loss with the unchosen lanes taken out, and 'largest share' the chosen lanes' mean final share.",
        " ".join(f"{name} uses {MODELS[name]}." for name in names),
        pd.DataFrame(rows),
        Heading("The takeaway of §5.4"),
        "With the criterion contribution, as a geometric mean over data sets and seeds.",
        verdict_table([verdict]),
        Heading("Lanes chosen over seeds (Figs. 5.15–5.20)"),
        *figures,
        Heading("Units against whole lanes (Figs. 5.22 and 5.23)"),
        f"The best run on {example} with the criterion contribution, which sees units one by one. The output "
        "depends on their sum, in which large units can cancel and small ones add up.",
        row(plot(unit_contributions(shown, example), width=480, height=280), _shares(shown, request)),
        Heading("Elimination (§5.3.5)"),
        f"{CUT_MODEL} without Lane-Loss, cut to one lane per module; median test loss of "
        f"{min(request.seeds, _MOST_CUT_SEEDS)} seed(s). The thesis stops at 'deleted'. The control is the "
        "uncut model after the same extra training.",
        pd.DataFrame(stages),
    ]
    deleted, tuned = (
        [each[stage] / each["trained"] for each in stages] for stage in ("deleted", "fine-tuned")
    )
    summary = (
        f"Cut to one lane per module, the test loss is {min(deleted):,.0f} to {max(deleted):,.0f} times as "
        f"high after deletion, and {min(tuned):.2g} to {max(tuned):.2g} times after fine-tuning."
    )
    findings = {"width": width, "criteria": rows, "elimination": stages, "claims": [verdict]}
    return Section(_TITLE, summary, blocks, findings)


class _Deletion(NamedTuple):
    """The lanes that a run chose, their mean share, and its test loss with and without the others."""

    kept: str
    share: float
    whole: float
    loss: float


def deletions(runs: xr.Dataset, name: str) -> dict[int, _Deletion]:
    """By seed. A run that diverged chose no lanes, so nothing is deleted from it."""
    found = {}
    for seed in runs["seed"].values.tolist():
        if runs["lane_share"].sel(seed=seed).notnull().all():
            choice = chosen_lanes(runs.sel(seed=seed))
            kept, lanes = choice["chosen"].values > 0, choice["lane"].values
            model = sweep_model(runs, seed=seed)
            losses = _loss_without(model, name, []), _loss_without(model, name, lanes[~kept].tolist())
            found[seed] = _Deletion(", ".join(lanes[kept]), choice["share"].values[kept].mean(), *losses)
    return found


def _before_and_after(runs: xr.Dataset, cuts: dict[int, _Deletion]) -> np.ndarray:
    """(2, seeds) test losses."""
    before = runs["test_loss"].fillna(np.inf).to_series()
    return np.array([before, [cuts[seed].loss if seed in cuts else loss for seed, loss in before.items()]])


def _measure(runs: xr.Dataset, cuts: list[_Deletion]) -> dict[str, Any]:
    commonest = Counter(cut.kept for cut in cuts).most_common(1)
    return {
        "test loss": float(np.median(runs["test_loss"].fillna(np.inf))),
        "OOD loss": float(np.median(runs["ood_loss"].fillna(np.inf))),
        "deleted": float(np.median([cut.loss for cut in cuts])) if cuts else np.nan,
        "largest share": float(np.median([cut.share for cut in cuts])) if cuts else np.nan,
        "commonest choice": "".join(f"{lanes} ({count})" for lanes, count in commonest),
    }


def _loss_without(model: LaneNet, name: str, off: list[str]) -> float:
    x, y = load_data(name).test
    with np.errstate(all="ignore"):
        return float(
            np.nan_to_num(np.mean((model.predict(x, off, warn=False) - y) ** 2), nan=np.inf, posinf=np.inf)
        )


def _engine(request: Request) -> dict[str, Any]:
    return {
        name: request.running[name] for name in ("engine", "device", "threads") if name in request.running
    }


def _shares(model: LaneNet, request: Request) -> Any:
    """The store keeps only final shares, so this one run is trained again."""
    result = Training([Settings.from_dict(model.settings)], **_engine(request)).run()
    return plot(result.runs, "lane_shares", width=480, height=280)


def _cut(name: str, width: int, request: Request) -> dict[str, Any]:
    trained = train(
        name, CUT_MODEL, width=width, seeds=min(request.seeds, _MOST_CUT_SEEDS), **_engine(request)
    )
    medians = eliminate(trained, **_engine(request)).runs[["test_loss", "parameters"]].median("run")
    before, after = medians["parameters"].sel(stage=["trained", "fine-tuned"]).values
    return {"data": name, "parameters": f"{before:,.0f} → {after:,.0f}"} | medians[
        "test_loss"
    ].to_series().to_dict()


def titled(choice: xr.Dataset, title: str) -> Any:
    figure: Any = plot(choice, width=320, height=230)
    figure.title.text = title
    return figure
