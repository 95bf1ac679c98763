"""Does `lane_loss="fade"` do what the thesis's Lane-Loss was meant to? And what does one lane cost?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.layouts import gridplot

from lanes.analysis.lane_choice import chosen_lanes
from lanes.declarations.settings import FADE
from lanes.reproduce.lane_loss import CUT_MODEL, MODELS, deletions, titled, width_of
from lanes.reproduce.rows import SYNTHETIC
from lanes.reproduce.section import Heading, Request, Section
from lanes.sweeps.runner import sweep_rows
from lanes.sweeps.summary import best_lr
from lanes.training.settings import Settings

FORMULAS = ("y = exp(-x1/4)*sin(2*x2)", "y = sqrt(x1^2 + x2^2)", "y = x1/(1 + x2^2)")
"""Targets beside the thesis's. They were fixed before the method was, and had no say in it."""

_TITLE = "Fading to one lane"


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
        text = f"Not run: it needs a width of 4 or more, and one of {', '.join(MODELS)}."
        return Section(_TITLE, text, [text])
    results = sweep_rows(settings, ["data"], request.seeds, **request.running, curves=False)
    runs = [best_lr(results.isel(row=row)) for row in range(len(settings))]
    rows = [_measure(*runs[first : first + 3]) for first in range(0, len(runs), 3)]
    table = pd.DataFrame(rows)
    choices = [titled(chosen_lanes(each), each["data"].item()) for each in runs[2::3] if _any_left(each)]
    summary = (
        f"On one lane per module the median test loss is {table['over uncut'].min():.2g} to "
        f"{table['over uncut'].max():.2g} times the uncut network's. Deleting the other lanes changes it by "
        f"at most {table['deletion changes'].max():.1g} of itself."
    )
    blocks = [
        f"{CUT_MODEL} at width {width_of(request)}: median test loss of {request.seeds} seed(s) after all "
        "epochs, at the learning rate with the lower mean validation loss. A fade lowers the rate in its "
        "second half, so the uncut network is also shown with a cosine schedule. 'deletion changes' is the "
        "largest relative change of any seed's test loss.",
        table,
        Heading("Lanes left, over seeds"),
        gridplot(choices, ncols=3, toolbar_location=None) if choices else "Every run diverged.",
    ]
    return Section(_TITLE, summary, blocks, {"width": width_of(request), "table": rows})


def _any_left(runs: xr.Dataset) -> bool:
    return bool(runs["lane_share"].notnull().any())


def _measure(uncut: xr.Dataset, cosine: xr.Dataset, faded: xr.Dataset) -> dict[str, Any]:
    name = faded["data"].item()
    plain, annealed, ours = (
        float(each["test_loss"].fillna(np.inf).median()) for each in (uncut, cosine, faded)
    )
    changes = [abs(cut.loss / cut.whole - 1) for cut in deletions(faded, name).values()]
    return {
        "data": name,
        "uncut": plain,
        "uncut, cosine": annealed,
        "fade": ours,
        "over uncut": ours / plain,
        "over cosine": ours / annealed,
        "deletion changes": max(changes, default=np.nan),
    }
