"""Appendix C of Brändle (2023), row by row: our mean test loss beside the thesis's."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lanes.reproduce.page import Section, write_section
from lanes.reproduce.rows import LABELS, REAL, Request, appendix_rows, appendix_settings, data_notes
from lanes.sweeps.comparison.leaderboard import leaderboard
from lanes.training.settings import Settings

FACTOR = 10


def planned(request: Request) -> list[Settings]:
    return appendix_settings(appendix_rows(request))


def section(request: Request) -> Section:
    published = appendix_rows(request)
    settings = appendix_settings(published)
    results = request.sweep(settings, LABELS)
    table = beside_the_paper(results, published)
    real = table["data"].isin(REAL)
    findings = {name: count for name, count in results.attrs.items() if name.startswith("runs_")}
    findings |= {} if real.all() else agreement(table[~real])
    return write_section(
        "appendix",
        findings | {"table": table.to_dict("records")},
        synthetic=table[~real],
        synthetic_runs=results.isel(row=np.flatnonzero(~real)),
        by_data=pd.DataFrame([_in_percent(*each) for each in table[~real].groupby("data", sort=False)]),
        outliers=outliers(table[~real]),
        real=table[real],
        notes=data_notes(each for each in settings if each.data in REAL),
    )


def beside_the_paper(results: xr.Dataset, published: pd.DataFrame) -> pd.DataFrame:
    """The published rows with our figures. `ratio` is our mean test loss over the thesis's."""
    names = ["data", "model", "width", "parameters", "lr", "runs", "diverged"]
    names += ["mean", "mean_low", "mean_high", "median", "min", "max"]
    ours = leaderboard(results)[names].to_dataframe()
    ours["accuracy"] = leaderboard(results, "accuracy")["mean"].values
    renamed = {"test_loss": "paper", "accuracy": "paper_accuracy"}
    theirs = published.drop(columns="parameters").rename(columns=renamed)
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


def _in_percent(data: object, rows: pd.DataFrame) -> dict[str, Any]:
    found: dict[str, Any] = {"data": data, **agreement(rows)}
    shares = {f"within a factor {n} (%)": 100 * found.pop(f"within_factor_{n}") for n in (10, 2)}
    return found | shares
