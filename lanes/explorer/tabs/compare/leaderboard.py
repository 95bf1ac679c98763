"""A sweep's standings as a table that can be sorted and clicked."""

from collections.abc import Callable, Hashable

import numpy as np
import param
import xarray as xr
from cachetools import FIFOCache

from lanes.explorer.widgets.component import Component
from lanes.plots import style

MAX_ROWS = 500

_COLUMNS = ("name", "width", "parameters", "lr", "median", "mean", "runs", "diverged")
_RATIOS = ("ratio", "ratio_low", "ratio_high")
_COMPARED = ("name", "verdict", "width", "parameters", "median", *_RATIOS, "p_value")
_HEADINGS = {"name": "model", "parameters": "params", "runs": "seeds"}
_HEADINGS |= {"ratio_low": "from", "ratio_high": "to", "p_value": "p"}
_KEPT_VERSIONS = 9


class Leaderboard(Component):
    """Rows come best first by validation loss. A click calls `on_pick` with the row and its typical seed."""

    table = param.Dict({"columns": [], "rows": [], "version": 0})

    assets = ("leaderboard.js", "leaderboard.css")

    def __init__(self, on_pick: Callable[[xr.Dataset, int], None]) -> None:
        super().__init__(sizing_mode="stretch_both")
        self._on_pick = on_pick
        # By version, since a click may be on a table that has been replaced.
        self._shown: FIFOCache[int, xr.Dataset] = FIFOCache(_KEPT_VERSIONS)

    def draw(self, standings: xr.Dataset) -> None:
        best = standings.sortby("mean_validation_loss").isel(row=slice(MAX_ROWS))
        column = {name: values.values for name, values in best.data_vars.items()}
        shown = _COMPARED if "verdict" in column else _COLUMNS
        ranks = {name: np.unique(column[name], return_inverse=True)[1].tolist() for name in shown}
        rows = []
        for number in range(best.sizes["row"]):
            cells = [[_text(column[name][number]), ranks[name][number]] for name in shown]
            rows.append({"number": number, "cells": cells, "hint": _hint(column, number)})
        version = self.table["version"] + 1
        self._shown[version] = best
        columns = [_HEADINGS.get(name, name) for name in shown]
        self.table = {"columns": columns, "rows": rows, "version": version}

    def receive(self, data: object) -> None:
        match data:
            case {"version": int(version), "row": int(number)} if version in self._shown:
                if 0 <= number < self._shown[version].sizes["row"]:
                    row = self._shown[version].isel(row=number)
                    self._on_pick(row, row["typical_seed"].item())


def _text(value: object) -> str:
    if isinstance(value, np.floating):
        return "–" if np.isnan(value) else style.number(float(value))
    return str(value)


def _hint(column: dict[Hashable, np.ndarray], row: int) -> str:
    low, high, diverged = (
        _text(column[name][row]) for name in ("mean_low", "mean_high", "diverged_at_any_lr")
    )
    return (
        f"{column['runs'][row]} seeds at learning rate {column['lr'][row]:g}. 95 % interval of the mean: "
        f"{low} to {high}. Diverged over all learning rates: {diverged}."
    )
