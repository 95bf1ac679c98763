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


def row_keys(board: xr.Dataset) -> list[str]:
    """Name the rows, so that a click finds its own though the table has been redrawn meanwhile."""
    labels = (board[name].values.tolist() for name in ("data", "name", "width"))
    return [json.dumps(key) for key in zip(*labels, strict=True)]


def leaderboard_table(board: xr.Dataset) -> tuple[list[Cell | str], list[Row]]:
    """Return the columns, and the rows with the best by validation loss first."""
    best = board.sortby("mean_validation_loss").isel(row=slice(MAX_ROWS))
    column = {name: values.values for name, values in best.data_vars.items()}
    shown = _COMPARED if "verdict" in column else _COLUMNS
    ranks = {name: np.unique(column[name], return_inverse=True)[1].tolist() for name in shown}
    rows: list[Row] = []
    for at, key in enumerate(row_keys(best)):
        cells: list[Cell] = [{"text": _text(column[name][at]), "rank": ranks[name][at]} for name in shown]
        cells[0]["note"] = "; ".join(filter(None, (column["definition"][at], column["remarks"][at])))
        if "verdict" in column and np.isfinite(column["ratio"][at]):
            cells[1]["style"] = cells[1]["text"] * (cells[1]["text"] in ("better", "worse"))
            cells[3]["note"] = f"baseline {_text(column['baseline_parameters'][at])}"
            cells[5]["note"] = f"{_text(column['ratio_low'][at])} to {_text(column['ratio_high'][at])}"
        low, high, diverged = (
            _text(column[name][at]) for name in ("mean_low", "mean_high", "diverged_at_any_lr")
        )
        hint = (
            f"{column['runs'][at]} seeds at learning rate {column['lr'][at]:g}. 95 % interval of the mean: "
            f"{low} to {high}. Diverged over all learning rates: {diverged}."
        )
        rows.append({"key": key, "cells": cells, "hint": hint})
    return [{"text": "model", "style": "wrapped"}, *(_HEADINGS.get(name, name) for name in shown[1:])], rows


def _text(value: object) -> str:
    if isinstance(value, np.floating):
        return "–" if np.isnan(value) else style.number(float(value))
    return str(value)
