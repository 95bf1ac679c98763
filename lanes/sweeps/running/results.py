"""Records laid out as the labelled Dataset that a sweep returns."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lanes.declarations.settings import VARIANTS
from lanes.sweeps.labels import dimension_name, labels, with_text_encoding
from lanes.sweeps.running.grid import Grid
from lanes.sweeps.running.plan import Plan
from lanes.sweeps.store.keys import DATA_SETTINGS
from lanes.sweeps.store.records import COLUMNS, FIGURES, Records, columns_along
from lanes.utils.errors import LanesError

RESULTS_FORMAT = 1
MAX_CURVE_POINTS = 200_000_000


def result_columns(curves: bool) -> list[str]:
    names = ["key", "finished", "status", "engine", "device", *FIGURES, "lane_count", *columns_along("lane")]
    return [*names, "point_count", *columns_along("point")] if curves else names


def as_grid(grid: Grid, records: Records, counts: dict[str, Any]) -> xr.Dataset:
    """With a dimension for each swept setting."""
    sizes = {name: len(values) for name, values in grid.dimensions.items()}
    results = _lay_out(grid.plan, records, sizes)
    if "lr" in grid.fixed:
        results = results.isel(lr=0)
    shaping = {*DATA_SETTINGS, *VARIANTS}
    schemas = results["schema"].max([name for name in sizes if name not in shaping], keep_attrs=True)
    results = results.assign(schema=schemas).assign_coords(grid.fixed | grid.dimensions)
    if dimension_name("parameters") in results.coords:
        widths = [each.settings.width if each else 0 for each in grid.plan.configurations]
        results.coords["width"] = tuple(sizes), np.reshape(widths, tuple(sizes.values()))
    return with_text_encoding(results.assign_attrs(counts, skipped="\n".join(grid.skipped)))


def as_rows(plan: Plan, names: Sequence[str], records: Records, counts: dict[str, Any]) -> xr.Dataset:
    """With one dimension `row` for configurations that form no grid, labelled by the settings `names`."""
    settings = [each.settings for each in plan.configurations if each]
    coordinates = {
        dimension_name(name): ("row", labels([getattr(each, name) for each in settings])) for name in names
    }
    results = _lay_out(plan, records, {"row": len(settings)})
    return with_text_encoding(results.assign_coords(coordinates).assign_attrs(counts))


def _lay_out(plan: Plan, records: Records, sizes: dict[str, int]) -> xr.Dataset:
    outer, shape = tuple(sizes), tuple(sizes.values())
    inner, keys = (*outer, "lr", "seed"), plan.keys.reshape(*shape, *plan.keys.shape[1:])
    rows = pd.Index(records["key"], object).get_indexer(keys.ravel().astype(object)).reshape(keys.shape)

    def spread(values: np.ndarray, absent: Any) -> np.ndarray:
        return np.concatenate([values, np.full((1, *values.shape[1:]), absent)])[rows]

    def each(value: Any, absent: Any, dtype: Any = object) -> np.ndarray:
        values = np.array([value(one) if one else absent for one in plan.configurations], dtype)
        return values.reshape(shape + values.shape[1:])

    status = np.where(keys == b"", "skipped", spread(records["status"].astype(str), "missing"))
    variables = {"status": (inner, status)}
    variables |= {name: (inner, spread(records[name].astype(float), np.nan)) for name in FIGURES}
    variables["parameters"] = (
        outer,
        each(lambda one: one.parameters, np.nan, float if None in plan.configurations else int),
    )

    lanes = max(len(one.lanes) for one in plan.configurations if one)
    lengths = {"lane": lanes}
    if "point_count" in records.columns:
        lengths["epoch"] = _curve_length(records, keys.size)
    for dimension, length in lengths.items():
        for name in columns_along("point" if dimension == "epoch" else dimension):
            variables[name] = (*inner, dimension), spread(records.padded(name, length), np.nan)

    variables |= {name: (inner, spread(records[name].astype(str), "")) for name in ("engine", "device")}
    variables["key"] = inner, keys.astype(str)
    variables["settings"] = outer, each(lambda one: one.description, "")
    distinct = {id(schema): schema for schema in plan.schemas.flat}
    texts = {number: json.dumps(schema.to_dict()) if schema else "" for number, schema in distinct.items()}
    schemas = np.array([texts[id(schema)] for schema in plan.schemas.flat], object).reshape(*shape, -1)
    by_seed = (schemas != schemas[..., :1]).any()
    variables["schema"] = ((*outer, "seed"), schemas) if by_seed else (outer, schemas[..., 0])

    lane_names = each(lambda one: (*one.lanes, *[""] * (lanes - len(one.lanes))), [""] * lanes)
    coordinates = {
        "lr": list(plan.rates),
        "seed": list(plan.seeds),
        "lane_name": ((*outer, "lane"), lane_names),
    }
    coordinates |= {name: np.arange(length) for name, length in lengths.items()}
    results = xr.Dataset(
        variables, coordinates, {"plot": "sweep_losses", "lanes_results_format": RESULTS_FORMAT}
    )
    for name, column in COLUMNS.items():
        if name in results.variables:
            results[name].attrs["long_name"] = column.long_name
    results["schema"].attrs["long_name"] = "names and scaling of inputs and output, as JSON"
    return results


def _curve_length(records: Records, runs: int) -> int:
    length = int(records["point_count"].max(initial=1))
    if length * runs > MAX_CURVE_POINTS:
        raise LanesError(
            f"The learning curves of this sweep would take {length * runs:,} points; the limit is "
            f"{MAX_CURVE_POINTS:,}. The runs are stored: ask again with curves=False or --no-curves."
        )
    return length
