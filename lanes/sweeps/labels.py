"""How settings and their values are spelt as the dimensions and labels of a sweep's results."""

import itertools
import numbers
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from lanes.data.catalogue import find_source
from lanes.data.dataset import Data
from lanes.models.layouts import is_hand_built, spelling
from lanes.models.network import Network
from lanes.utils.errors import LanesError, quote
from lanes.utils.values import plain

MAX_RUNS = 2_000_000


def dimension_name(setting: str) -> str:
    """`epochs` and `parameters` are taken by how many a run has."""
    return {"epochs": "max_epochs", "parameters": "target_parameters"}.get(setting, setting)


def values_of(name: str, given: object) -> list[Any] | None:
    """The values to sweep, or None if `given` is a single one."""
    if isinstance(given, np.ndarray | xr.DataArray):
        given = given.data.tolist() if isinstance(given, xr.DataArray) else given.tolist()
    if name == "define" or isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return None
    values = list(itertools.islice(given, MAX_RUNS + 1))
    if not values:
        raise LanesError(f"{name} is an empty list. Give at least one value.")
    if name.endswith("range") and all(isinstance(value, numbers.Real) for value in values):
        return None
    return sorted(values, key=str) if isinstance(given, set | frozenset) else values


def labels(values: Sequence[Any]) -> np.ndarray:
    """Numbers and switches as they are. Anything else, and numbers beside None, as text."""
    if all(isinstance(value, numbers.Real) for value in values):
        return np.array(values)
    return np.array([_text(value) for value in values], str)


def _text(value: object) -> str:
    if isinstance(value, tuple | list):
        return f"{value[0]:.12g} to {value[1]:.12g}"
    return value.name if isinstance(value, Data) else "none" if value is None else str(value)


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


def with_text_encoding(results: xr.Dataset) -> xr.Dataset:
    """Have netCDF files hold text as characters, which also compress.

    xarray remembers the width of any other kind of text, and would cut longer labels to it when files are
    joined and saved again.
    """
    for variable in results.variables.values():
        if variable.dtype.kind in "UO":
            variable.encoding["dtype"] = "S1"
    return results
