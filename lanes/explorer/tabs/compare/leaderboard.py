"""A sweep's leaderboard as a table that can be sorted and clicked."""

import json

import numpy as np
import xarray as xr

from lanes.explorer.widgets.table import Cell, Row
from lanes.plots.base import style

MAX_ROWS = 500

_COLUMNS = ("name", "width", "parameters", "lr", "median", "mean", "runs", "diverged")
_COMPARED = ("name", "verdict", "width", "parameters", "median", "ratio", "p_value")
_HEADINGS = {"parameters": "params", "runs": "seeds", "p_value": "p"}
_HINT = (
    "{runs} seeds at learning rate {lr}. 95 % interval of the mean: {mean_low} to {mean_high}. "
    "Diverged over all learning rates: {diverged_at_any_lr}."
)


def row_keys(board: xr.Dataset) -> list[str]:
    """Name the rows, so that a click finds its own though the table has been redrawn meanwhile."""
    labels = (board[name].values.tolist() for name in ("data", "name", "width"))
    return [json.dumps(key) for key in zip(*labels, strict=True)]


def leaderboard_table(board: xr.Dataset) -> tuple[list[Cell | str], list[Row]]:
    """Return the columns, and the rows with the best by validation loss first."""
    best = board.sortby("mean_validation_loss").isel(row=slice(MAX_ROWS))
    column = {name: values.values for name, values in best.data_vars.items() if values.ndim == 1}
    shown = _COMPARED if "verdict" in column else _COLUMNS
    ranks = {name: np.unique(column[name], return_inverse=True)[1].tolist() for name in shown}
    rows: list[Row] = []
    for at, key in enumerate(row_keys(best)):
        texts = {name: _text(values[at]) for name, values in column.items()}
        cells: list[Cell] = [{"text": texts[name], "rank": ranks[name][at]} for name in shown]
        cells[0]["note"] = "; ".join(filter(None, (column["definition"][at], column["remarks"][at])))
        if "verdict" in column and np.isfinite(column["ratio"][at]):
            cells[1]["style"] = cells[1]["text"] * (cells[1]["text"] in ("better", "worse"))
            cells[3]["note"] = f"baseline {texts['baseline_parameters']}"
            cells[5]["note"] = f"{texts['ratio_low']} to {texts['ratio_high']}"
        rows.append({"key": key, "cells": cells, "hint": _HINT.format_map(texts)})
    return [{"text": "model", "style": "wrapped"}, *(_HEADINGS.get(name, name) for name in shown[1:])], rows


def _text(value: object) -> str:
    if isinstance(value, np.floating):
        return "–" if np.isnan(value) else style.number(float(value))
    return str(value)
