"""Appendix C of Brändle (2023), row by row: our mean test loss beside the thesis's."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lanes.plots.catalogue import plot
from lanes.reproduce.rows import LABELS, REAL, appendix_rows, appendix_settings
from lanes.reproduce.section import Heading, Request, Section
from lanes.sweeps.runner import sweep_rows
from lanes.sweeps.standings import standings
from lanes.training.settings import Settings

FACTOR = 10
_ROW = ["data", "model", "width", "parameters", "lr", "paper", "mean", "ratio"]
_HEADINGS = {
    "paper": "thesis mean",
    "mean": "our mean",
    "mean_low": "95 % from",
    "mean_high": "to",
    "median": "our median",
    "min": "best seed",
    "max": "worst seed",
    "paper_accuracy": "thesis accuracy",
    "accuracy": "our accuracy",
}


def planned(request: Request) -> list[Settings]:
    return appendix_settings(appendix_rows(request))


def section(request: Request) -> Section:
    published = appendix_rows(request)
    settings = appendix_settings(published)
    results = sweep_rows(settings, LABELS, request.seeds, **request.running, curves=False)
    table = beside_the_paper(results, published)
    real = table["data"].isin(REAL)
    blocks: list[Any] = []
    sentences = []
    findings: dict[str, Any] = {
        name: results.attrs[name] for name in results.attrs if name.startswith("runs_")
    }
    if not real.all():
        findings |= agreement(table[~real])
        sentences.append(
            "{within_factor_10:.1%} of {rows} synthetic rows are within a factor 10 of the thesis's mean; "
            "the median ratio is {median_ratio:.2f}.".format(**findings)
        )
        blocks += _synthetic_blocks(table[~real], results.isel(row=np.flatnonzero(~real)))
    if real.any():
        gap = 100 * (table["accuracy"] - table["paper_accuracy"])[real].abs().max()
        sentences.append(
            f"On {real.sum()} row(s) of real data, accuracy is within {gap:.2f} points of the thesis's."
        )
        notes = {note: None for each in settings for note in each.load_data().notes}
        blocks += _real_blocks(table[real], list(notes))
    findings["table"] = table.to_dict("records")
    return Section("Appendix C", " ".join(sentences), blocks, findings)


def beside_the_paper(results: xr.Dataset, published: pd.DataFrame) -> pd.DataFrame:
    """The published rows with our figures. `ratio` is our mean test loss over the thesis's."""
    names = [*_ROW[:5], "runs", "diverged", "mean", "mean_low", "mean_high", "median", "min", "max"]
    ours = standings(results)[names].to_dataframe()
    ours["accuracy"] = standings(results, "accuracy")["mean"].values
    theirs = published.rename(columns={"test_loss": "paper", "accuracy": "paper_accuracy"}).drop(
        columns="parameters"
    )
    table = theirs.merge(ours, on=["data", "model", "width"], validate="one_to_one")
    return table.assign(ratio=table["mean"] / table["paper"])


def agreement(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "rows": len(table),
        "within_factor_10": float(table["ratio"].between(1 / FACTOR, FACTOR).mean()),
        "within_factor_2": float(table["ratio"].between(1 / 2, 2).mean()),
        "median_ratio": float(table["ratio"].median()),
    }


def outliers(table: pd.DataFrame) -> pd.DataFrame:
    """The rows beyond the factor, and where the thesis's mean lies among our seeds."""
    far = table[~table["ratio"].between(1 / FACTOR, FACTOR)].sort_values("ratio", ascending=False)
    kinds = {
        "a few of our seeds lift the mean": (far["ratio"] > 1) & (far["median"] <= FACTOR * far["paper"]),
        "only our better seeds come near": (far["ratio"] > 1) & (far["min"] <= FACTOR * far["paper"]),
        "all our seeds are worse": far["ratio"] > 1,
        "only our worst seeds come near": far["max"] >= far["paper"] / FACTOR,
    }
    return far.assign(reading=np.select(list(kinds.values()), list(kinds), "all our seeds are better"))


def _synthetic_blocks(table: pd.DataFrame, results: xr.Dataset) -> list[Any]:
    by_data = pd.DataFrame(
        [{"data": name} | agreement(rows) for name, rows in table.groupby("data", sort=False)]
    )
    for factor in (10, 2):
        by_data[f"within a factor {factor} (%)"] = 100 * by_data.pop(f"within_factor_{factor}")
    far = outliers(table)
    return [
        "Each row is trained as in the thesis: Adam, batch 16, at most 200 epochs, patience 20, and the test "
        "loss of the best-validation weights. Of two learning rates, the one with the lower mean validation "
        "loss is kept. DQL rows train all 200 epochs with Lane-Loss on the weights.",
        plot(xr.Dataset.from_dataframe(table), "agreement", width=760, height=560),
        by_data.rename(columns={"median_ratio": "median ratio"}),
        Heading(f"Rows beyond a factor {FACTOR}"),
        "A mean of few seeds follows its worst seed, in the thesis as here. And for some data sets the "
        "thesis prints only its best hundred rows, which favours those where it was lucky.",
        _shown(far, ["median", "min", "max", "reading"]) if len(far) else "There are none.",
        Heading("Test loss against parameters"),
        "The best models on each data set by validation loss: medians, quartiles and single seeds.",
        plot(results, "sweep_losses", height=330),
        Heading("All synthetic rows"),
        _shown(table, ["mean_low", "mean_high", "median", "diverged"]),
    ]


def _real_blocks(table: pd.DataFrame, notes: list[str]) -> list[Any]:
    exact = {name: table[name].map("{:.4f}".format) for name in ("paper", "mean", "ratio")}
    shares = {name: table[name].map("{:.2%}".format) for name in ("paper_accuracy", "accuracy")}
    return [
        Heading("Real data"),
        "These rows use batch norm and, as the thesis did, a cross-entropy that applies softmax twice.",
        *notes,
        _shown(table.assign(**exact, **shares), ["paper_accuracy", "accuracy", "diverged"]),
    ]


def _shown(table: pd.DataFrame, more: list[str]) -> pd.DataFrame:
    return table[_ROW + more].rename(columns=_HEADINGS)
