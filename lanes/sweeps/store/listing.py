"""Stored runs picked by their settings, and listed."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from lanes.declarations.settings import DEFAULTS, SETTINGS
from lanes.models.activations import definitions_text, parse_definitions
from lanes.sweeps.labels import as_stored, dimension_name, labels, values_of
from lanes.sweeps.store.records import COLUMNS, Records, columns_along
from lanes.training.settings import numerics_version
from lanes.utils.errors import choose

LISTED = [name for name in columns_along("run") if not name.endswith("_count")]


class Selection:
    """Runs that have one of the given values for each given setting."""

    def __init__(self, settings: Mapping[str, Any], stale: bool) -> None:
        self.stale = stale
        self.wanted = {}
        for name, given in settings.items():
            name = choose("setting", name, SETTINGS)
            values = [as_stored(name, value) for value in values_of(name, given) or [given]]
            self.wanted[name] = _definitions(given) if name == "define" else values

    def matches(self, records: Records) -> np.ndarray:
        described, which = _described(records)
        shared = {name: values for name, values in self.wanted.items() if name not in ("lr", "seed")}
        fitting = [
            all(_fits(name, run[name], values) for name, values in shared.items()) for run in described
        ]
        chosen = np.array(fitting, bool)[which]
        for name in self.wanted.keys() - shared.keys():
            chosen &= np.isin(records[name], self.wanted[name])
        current = np.array([numerics_version(run) for run in described], int)[which]
        return chosen & (records["numerics"] < current) if self.stale else chosen


def _definitions(text: Any) -> list[str]:
    return [definitions_text((each,)) for each in parse_definitions(text)] or [""]


def _fits(name: str, stored: Any, wanted: list[Any]) -> bool:
    """A run keeps only the definitions that its model uses."""
    return set(_definitions(stored)) <= set(wanted) if name == "define" else stored in wanted


def _described(records: Records) -> tuple[list[dict[str, Any]], np.ndarray]:
    """The distinct settings, and which of them each run has. A setting newer than a run had its default."""
    texts, which = np.unique(records["settings"], return_inverse=True)
    return [DEFAULTS | json.loads(text) for text in texts], which


def listing(records: Records) -> xr.Dataset:
    described, which = _described(records)
    runs = xr.Dataset()
    for name in SETTINGS:
        if name in ("lr", "seed"):
            runs.coords[name] = "run", records[name]
        else:
            runs.coords[dimension_name(name)] = "run", labels([run[name] for run in described])[which]
    for name in LISTED:
        if name not in ("settings", "lr", "seed"):
            values = records[name].astype(str) if COLUMNS[name].dtype == "S" else records[name]
            runs[name] = "run", values, {"long_name": COLUMNS[name].long_name}
    runs["finished"] = "run", (records["finished"] * 1000).astype("datetime64[ms]")
    return runs
