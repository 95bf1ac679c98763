"""An assessment as one HTML file, with the answer first. Its words stand in `texts/`."""

from typing import Any

import pandas as pd
import xarray as xr

from lanes.assessment import residual, suite, tables
from lanes.assessment.comparison import TOLERANCE
from lanes.plots.catalogue import plot
from lanes.reproduce.page import render, write_section
from lanes.theory.propagation import signal_propagation
from lanes.theory.spectrum import hermite_spectrum
from lanes.utils.errors import LanesError


def report_html(runs: xr.Dataset, residual_runs: xr.Dataset | None = None) -> str:
    name = runs["activation"].item(0)
    parts: dict[str, dict[str, Any]] = {
        "answer": {"name": name},
        "tasks": {"ranking": _ranking(runs)},
        "robustness": {"tolerance": TOLERANCE, "rates": suite.FIRST_RATES},
        "why": _theory(name, runs.attrs["define"]),
    }
    if residual_runs is not None:
        table = residual.residual_table(residual_runs)
        parts["residual"] = {"data": residual.DATA, "residual": residual_runs, "table": table}
    parts |= {"method": {"suite": pd.DataFrame(map(_described, suite.SUITE))}, "latex": {}}
    shared = {"runs": runs, "tables": tables}
    sections = {part: write_section(part, {}, "assessment", **shared, **parts[part]) for part in parts}
    return render(f"An assessment of {name}", runs.attrs["define"], sections)


def _ranking(runs: xr.Dataset) -> Any:
    medians = runs["best_loss"].median("seed").to_series().rename_axis(["data", "name"])
    rows = medians.rename("median").reset_index().assign(mean_validation_loss=0.0, diverged=0)
    leaderboard = rows.to_xarray().assign_attrs(metric="test_loss", runs_missing=0)
    figure: Any = plot(leaderboard, "sweep_robustness", width=760, height=140 + 30 * runs.sizes["activation"])
    figure.title.text = "How far each falls behind the best on each task, the steadiest first"
    return figure


def _theory(name: str, define: str) -> dict[str, Any]:
    found, refusals = {}, []
    for analyse in signal_propagation, hermite_spectrum:
        try:
            found[analyse.__name__] = analyse(name, define=define)
        except LanesError as error:  # the theory does not cover every activation that trains
            refusals.append(str(error))
    return {"found": found, "refusals": refusals}


def _described(problem: suite.Problem) -> dict[str, Any]:
    settings, data = problem.settings, problem.settings.load_data()
    drawn = f", inputs {settings.range[0]:g} to {settings.range[1]:g}" if settings.range else ""
    noise = f", noise {settings.noise:g}" if settings.noise else ""
    return {
        "Task": problem.name,
        "What it is": problem.summary,
        "Data": data.name + drawn + noise,
        "Training samples": len(data.train.y),
        "ReLU's layers × width": f"{settings.depth} × {settings.width}",
        "Epochs": settings.epochs,
        "Batch size": settings.batch_size,
    }
