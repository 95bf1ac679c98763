"""A sweep's results as one file: netCDF with everything, or CSV with a line for each run."""

import io
import os

import xarray as xr

from lanes.files import check_destination, write_file
from lanes.tables.export import frame_csv

SUFFIXES = (".nc", ".csv")
RUNS_ARE_SAFE = "The runs are in the store, so make room or name another file, and run again."


def netcdf_bytes(results: xr.Dataset) -> bytes:
    results = results.drop_encoding().copy()
    results.attrs = {name: value for name, value in results.attrs.items() if name != "store"}
    encoding = {
        # Only text of fixed length can be compressed.
        name: {"zlib": True, "shuffle": True} | ({"dtype": "S1"} if values.dtype.kind in "UO" else {})
        for name, values in results.variables.items()
        if values.ndim and name not in results.dims
    }
    file = io.BytesIO()
    results.to_netcdf(file, engine="h5netcdf", encoding=encoding)
    return file.getvalue()


def csv_bytes(results: xr.Dataset) -> bytes:
    """Curves, lanes and skipped combinations are left out."""
    runs = results.drop_dims(["epoch", "lane"], errors="ignore").drop_vars(["settings", "schema"])
    table = runs.to_dataframe(dim_order=results["status"].dims).reset_index()
    labels = [name for name in table if name in runs.coords]
    table = table.loc[table["status"] != "skipped", labels + list(runs.data_vars)]
    table = table.astype(dict.fromkeys(["epochs", "best_epoch", "parameters"], "Int64")).astype(object)
    return frame_csv(table.where(table.notna(), None)).encode("utf-8-sig")


def save_results(results: xr.Dataset, path: str | os.PathLike[str]) -> None:
    path = check_destination(path, SUFFIXES)
    write_file(path, (csv_bytes if path.suffix.lower() == ".csv" else netcdf_bytes)(results), RUNS_ARE_SAFE)
