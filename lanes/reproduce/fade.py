"""Does `lane_loss="fade"` do what the thesis's Lane-Loss was meant to? And what does one lane cost?"""

from dataclasses import replace
from typing import Any

import xarray as xr

from lanes.analysis.lane_choice import chosen_lanes
from lanes.declarations.settings import FADE
from lanes.reproduce.lane_loss import CUT_MODEL, MODELS, deletions, median_loss, titled, width_of
from lanes.reproduce.page import Section, write_section
from lanes.reproduce.rows import SYNTHETIC, Request
from lanes.sweeps.comparison.metrics import best_lr
from lanes.training.settings import Settings

FORMULAS = ("y = exp(-x1/4)*sin(2*x2)", "y = sqrt(x1^2 + x2^2)", "y = x1/(1 + x2^2)")
"""Targets beside the thesis's. They were fixed before the method was, and had no say in it."""


def planned(request: Request) -> list[Settings]:
    """For each target: the uncut network, the same with a falling rate, and the fade."""
    names = [name for name in MODELS if name in request.data] + list(FORMULAS) * (request.data == SYNTHETIC)
    plain = [
        Settings(name, CUT_MODEL, width=width, patience=0) for name in names if (width := width_of(request))
    ]
    return [
        run for one in plain for run in (one, replace(one, schedule="cosine"), replace(one, lane_loss=FADE))
    ]


def section(request: Request) -> Section:
    if not (settings := planned(request)):
        return write_section("fade", {}, models=MODELS)
    results = request.sweep(settings)
    runs = [best_lr(results.isel(row=row)) for row in range(len(settings))]
    rows = [_measure(*runs[first : first + 3]) for first in range(0, len(runs), 3)]
    choices = [titled(chosen_lanes(each), each["data"].item()) for each in runs[2::3] if _any_left(each)]
    findings = {"width": width_of(request), "table": rows}
    return write_section("fade", findings, request=request, model=CUT_MODEL, choices=choices)


def _any_left(runs: xr.Dataset) -> bool:
    return bool(runs["lane_share"].notnull().any())


def _measure(uncut: xr.Dataset, cosine: xr.Dataset, faded: xr.Dataset) -> dict[str, Any]:
    name = faded["data"].item()
    plain, annealed, ours = (median_loss(each["test_loss"]) for each in (uncut, cosine, faded))
    cuts = deletions(faded, name)
    return {
        "data": name,
        "uncut": plain,
        "uncut, cosine": annealed,
        "fade": ours,
        "over uncut": ours / plain,
        "over cosine": ours / annealed,
        "deletion changes": (cuts["loss"] / cuts["whole"] - 1).abs().max(),
    }
