"""The thesis's own figures and our reproduction of them, shipped so that there is something to compare."""

from functools import cache
from importlib import resources

import pandas as pd
import xarray as xr

from lanes.reference import table


def thesis_results(real: bool = False) -> xr.Dataset:
    """Our runs of the experiments in Brändle (2023), as docs/reproduction.md describes them.

    Parameters
    ----------
    real
        Give the runs on MNIST and FashionMNIST, and not those on the synthetic data sets.

    Returns
    -------
    xr.Dataset
        A sweep's results without curves, over `row`, `lr` and `seed`. Each row has the coordinates `data`,
        `model`, `width`, `depth` and `lane_loss`, and with `real` also `double_softmax`.
    """
    return _load("thesis_real.nc" if real else "thesis.nc").copy(deep=True)


def published_results() -> pd.DataFrame:
    """The 1,011 legible rows of Appendix C in Brändle (2023), each a mean of ten seeds.

    Returns
    -------
    pd.DataFrame
        `data`, `model`, `depth`, `width`, `parameters`, `test_loss`, and for real data `accuracy` from 0 to
        1. Depth and width are derived from the number of parameters.
    """
    rows = table("braendle_results").rename(columns={"dataset": "data"})
    rows["accuracy"] = rows.pop("accuracy_percent") / 100
    return rows


@cache
def _load(name: str) -> xr.Dataset:
    with resources.as_file(resources.files(__package__) / name) as path:
        return xr.load_dataset(path, engine="h5netcdf")
