"""An assessment as one HTML file, with the answer first."""

from typing import Any

import pandas as pd
import xarray as xr

from lanes.assessment import suite, tables
from lanes.assessment.residual import residual_blocks
from lanes.plots.catalogue import plot
from lanes.reproduce.page import render
from lanes.reproduce.section import Code, Heading, Section
from lanes.theory.propagation import signal_propagation
from lanes.theory.spectrum import hermite_spectrum
from lanes.utils.errors import LanesError

_WHY = {
    "signal_propagation": "What depth does to a signal in a wide network with Gaussian weights",
    "hermite_spectrum": "Its Hermite spectrum, and the point α_c at which five units specialise",
}


def report_html(runs: xr.Dataset, residual: xr.Dataset | None = None) -> str:
    name = runs["activation"].item(0)
    ratios = f"A ratio is {name}'s loss over the rival's, so one under 1 favours {name}."
    sections = {
        "answer": Section(
            "The answer", "", [tables.summary(runs), tables.over_suite(runs), ratios, plot(runs)]
        ),
        "tasks": Section("By task", "", _by_task(runs)),
        "robustness": Section(
            "Learning rates, divergence and cost",
            "",
            [tables.robustness(runs), tables.ROBUSTNESS, plot(runs, "learning_rates")],
        ),
        "why": Section("Why it behaves so", "", _why(runs)),
    }
    if residual is not None:
        sections["residual"] = Section("In a residual network", "", residual_blocks(residual))
    sections["method"] = Section("Method", "", [tables.method(runs), _suite_table()])
    sections["latex"] = Section("The table in LaTeX", "", [Code(tables.latex(runs))])
    return render(f"An assessment of {name}", runs.attrs["define"], sections)


def _by_task(runs: xr.Dataset) -> list[Any]:
    medians = runs["best_loss"].median("seed").to_series().rename_axis(["data", "name"])
    rows = medians.rename("median").reset_index().assign(mean_validation_loss=0.0, diverged=0)
    leaderboard = rows.to_xarray().assign_attrs(metric="test_loss", runs_missing=0)
    ranking = plot(leaderboard, "sweep_robustness", width=760, height=140 + 30 * runs.sizes["activation"])
    ranking.title.text = "How far each falls behind the best on each task, the steadiest first"  # type: ignore[attr-defined]
    return [
        Heading("Verdict and loss ratio against each rival"),
        tables.by_task(runs),
        Heading("Median loss, with a picture's PSNR"),
        tables.losses(runs),
        ranking,
        Heading("Median learning rate chosen; parameters"),
        tables.chosen(runs),
    ]


def _why(runs: xr.Dataset) -> list[Any]:
    blocks: list[Any] = []
    for analyse in signal_propagation, hermite_spectrum:
        try:
            found = analyse(runs["activation"].item(0), define=runs.attrs["define"])
            blocks += [Heading(_WHY[found.attrs["plot"]]), found.attrs["summary"], plot(found)]
        except LanesError as error:  # the theory does not cover every activation that trains
            blocks.append(str(error))
    return list(dict.fromkeys(blocks))


def _suite_table() -> pd.DataFrame:
    rows = []
    for name, summary, settings, *_ in suite.SUITE:
        data = settings.load_data()
        drawn = f", inputs {settings.range[0]:g} to {settings.range[1]:g}" if settings.range else ""
        noise = f", noise {settings.noise:g}" if settings.noise else ""
        network = f"{settings.depth} × {settings.width}"
        rows.append(
            (
                name,
                summary,
                data.name + drawn + noise,
                len(data.train.y),
                network,
                settings.epochs,
                settings.batch_size,
            )
        )
    columns = (
        "Task",
        "What it is",
        "Data",
        "Training samples",
        "ReLU's layers × width",
        "Epochs",
        "Batch size",
    )
    return pd.DataFrame(rows, columns=columns)
