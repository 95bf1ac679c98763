"""A plot's data as a file."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from lanes.tables.export import frame_csv


def csv_bytes(dataset: xr.Dataset) -> bytes:
    """One table. Variables with unlike dimensions get rows of their own, and are not multiplied out."""
    shapes = {frozenset(variable.dims) for variable in dataset.data_vars.values()}
    tables, names = [], {}
    widest = [shape for shape in shapes if not any(shape < other for other in shapes)]
    for shape in sorted(widest, key=lambda dims: sorted(map(str, dims))):
        part = dataset[[name for name, variable in dataset.data_vars.items() if set(variable.dims) <= shape]]
        tables.append(part.to_dataframe().reset_index() if shape else part.expand_dims("row").to_dataframe())
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    for axis in {"x", "y", "sample_x", "sample_y"} & set(dataset.variables):  # a map's axes are inputs
        if name := dataset[axis].attrs.get("long_name"):
            names[axis] = axis[:-1] + name
    taken = {name for name in table.columns if name not in names}
    names = {axis: f"{name} (input)" if name in taken else name for axis, name in names.items()}
    return frame_csv(table.rename(columns=names)).encode("utf-8-sig")


def netcdf_bytes(dataset: xr.Dataset) -> bytes:
    dataset = dataset.drop_encoding().copy()
    names = {*dataset.variables, *dataset.dims}
    dataset = dataset.rename({name: str(name).replace("/", "∕") for name in names if "/" in str(name)})
    holders: list[xr.Dataset | xr.Variable] = [dataset, *dataset.variables.values()]
    for holder in holders:
        holder.attrs = {name: _attribute(value) for name, value in holder.attrs.items()}
    return bytes(dataset.to_netcdf(engine="h5netcdf"))


def _attribute(value: object) -> object:
    """netCDF holds text, numbers and rows of numbers. Anything else is written as JSON."""
    if isinstance(value, str) or _is_number(value):
        return value
    if isinstance(value, list | tuple | np.ndarray) and len(value) and all(map(_is_number, value)):
        return np.asarray(value)
    return json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)
