"""Stored runs picked by their settings, and listed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from lanes.data.catalogue import find_source
from lanes.declarations.settings import DEFAULTS, SETTINGS
from lanes.errors import LanesError, choose, plain, quote
from lanes.models.activations import definitions_text, parse_definitions
from lanes.models.layouts import is_hand_built, spelling
from lanes.models.network import Network
from lanes.sweeps.grid import dimension_name, labels, values_of
from lanes.sweeps.records import COLUMNS, Records, columns_along
from lanes.training import settings as settings_module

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
        return chosen & (records["numerics"] < settings_module.NUMERICS_VERSION) if self.stale else chosen


def as_stored(name: str, value: Any) -> Any:
    """A setting's value in the spelling and type that its JSON has."""
    value = plain(value)
    with suppress(LanesError):  # a table's name, or an activation that is not registered here
        if name == "data":
            return find_source(value).name if isinstance(value, str) else getattr(value, "name", value)
        if name == "model":
            return str(Network.parse(str(value))) if is_hand_built(str(value)) else spelling(str(value))
        if name in ("lane_loss", "optimiser", "schedule", "init"):
            return None if str(value).lower() == "none" else str(value).lower()
    return list(value) if isinstance(value, tuple) else value


def same_label(name: str, one: object, other: object) -> bool:
    """Only its own sweep knows the letter case of a typed activation."""
    one, other = as_stored(name, one), as_stored(name, other)
    return str(one).lower() == str(other).lower() if name == "model" else bool(one == other)


def _definitions(text: Any) -> list[str]:
    return [definitions_text((each,)) for each in parse_definitions(text)] or [""]


def _fits(name: str, stored: Any, wanted: list[Any]) -> bool:
    """A run keeps only the definitions that its model uses."""
    return set(_definitions(stored)) <= set(wanted) if name == "define" else stored in wanted


def has_label(results: xr.Dataset, name: str, wanted: object) -> xr.DataArray:
    """Where the coordinate `name` has this value, in any spelling. It has to occur."""
    if name not in results.coords:
        known = [str(name) for name in results.coords if name not in ("epoch", "lane", "lane_name")]
        raise LanesError(f"These results have no label {quote(name)}. They have: {', '.join(known)}.")
    spelt, held = labels([as_stored(name, wanted)]).item(), results[name]
    fits = held.isin([spelt, str(spelt)] if held.dtype.kind in "UOT" else [spelt])
    if not fits.any() and name == "model":
        fits = held.isin([each for each in held.values.ravel().tolist() if same_label(name, each, wanted)])
    if not fits.any():
        values = ", ".join(map(str, dict.fromkeys(held.values.ravel().tolist())))
        raise LanesError(f"These results have no {name} {quote(wanted)}. They have: {quote(values, 300)}.")
    return fits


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
