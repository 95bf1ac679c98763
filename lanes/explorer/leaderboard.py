"""A sweep's standings as a table that can be sorted and clicked."""

from collections.abc import Callable
from typing import Any

import numpy as np
import param
import xarray as xr

from lanes.explorer.components import Component, script, sheets
from lanes.plots import style

MAX_ROWS = 500

_COLUMNS = {
    "name": "model",
    "width": "width",
    "parameters": "params",
    "lr": "lr",
    "median": "median",
    "mean": "mean",
    "runs": "seeds",
    "diverged": "diverged",
}
_COMPARED = {
    "name": "model",
    "verdict": "verdict",
    "width": "width",
    "parameters": "params",
    "median": "median",
    "ratio": "ratio",
    "ratio_low": "from",
    "ratio_high": "to",
    "p_value": "p",
}
_KEPT_VERSIONS = 8


class Leaderboard(Component):
    """Rows come best first by validation loss. A click calls `on_pick` with the row and its typical seed."""

    table = param.Dict({"columns": [], "rows": [], "version": 0})

    _esm = script("leaderboard.js")
    _stylesheets = sheets("leaderboard.css")

    def __init__(self, on_pick: Callable[[xr.Dataset, int], None]) -> None:
        super().__init__(sizing_mode="stretch_both")
        self._on_pick = on_pick
        self._shown: dict[int, xr.Dataset] = {}  # a click may be on a table that has since been replaced

    def draw(self, standings: xr.Dataset) -> None:
        best = standings.sortby("mean_validation_loss").isel(row=slice(MAX_ROWS))
        column = {name: values.values for name, values in best.data_vars.items()}
        shown = _COMPARED if "verdict" in column else _COLUMNS
        cells = [
            zip(
                map(_text, column[name]),
                np.unique(column[name], return_inverse=True)[1].tolist(),
                strict=True,
            )
            for name in shown
        ]
        rows = [
            {"number": number, "cells": [list(cell) for cell in line], "hint": _hint(column, number)}
            for number, line in enumerate(zip(*cells, strict=True))
        ]
        version = self.table["version"] + 1
        self._shown = dict(list(self._shown.items())[-_KEPT_VERSIONS:]) | {version: best}
        self.table = {"columns": list(shown.values()), "rows": rows, "version": version}

    def _handle_msg(self, data: Any) -> None:
        for version, shown in self._shown.items():
            if isinstance(data, dict) and data.get("version") == version:
                if data.get("row") in range(shown.sizes["row"]):
                    row = shown.isel(row=int(data["row"]))
                    self._on_pick(row, row["typical_seed"].item())
                return


def _text(value: Any) -> str:
    if isinstance(value, np.floating):
        return "–" if np.isnan(value) else style.number(float(value))
    return str(value)


def _hint(column: dict[Any, np.ndarray], row: int) -> str:
    low, high, diverged = (
        _text(column[name][row]) for name in ("mean_low", "mean_high", "diverged_at_any_lr")
    )
    return (
        f"{column['runs'][row]} seeds at learning rate {column['lr'][row]:g}. 95 % interval of the mean: "
        f"{low} to {high}. Diverged over all learning rates: {diverged}."
    )
