"""These read a result's variables. They are far quicker than `data[name]`, which matters in a live figure."""

import numpy as np
import xarray as xr


def values(data: xr.Dataset, name: str) -> np.ndarray:
    """Return a variable's array, or an empty one if it is absent."""
    return data.variables[name].values if name in data.variables else np.empty(0)


def labels(data: xr.Dataset, name: str) -> list[str]:
    return [str(label) for label in values(data, name)]


def long_name(data: xr.Dataset, name: str) -> str:
    return data.variables[name].attrs["long_name"]
