"""A sweep's results as one file: netCDF with everything, or CSV with a line for each run."""

import io
import os

import xarray as xr

from lanes.sweeps.comparison.baselines import Baseline, compare
from lanes.sweeps.comparison.caveats import caveats
from lanes.sweeps.comparison.metrics import best_lr
from lanes.sweeps.labels import with_text_encoding
from lanes.tables.export import frame_csv
from lanes.utils.files import check_destination, write_file

SUFFIXES = (".nc", ".csv")
RUNS_ARE_SAFE = "The runs are in the store, so make room or name another file, and run again."
_COUNTS = "diverged", "diverged_at_any_lr", "missing"  # each line of a CSV has its own status


def netcdf_bytes(results: xr.Dataset, against: Baseline | None = None, metric: str = "test_loss") -> bytes:
    """Encode all the results, and with `against` each configuration's comparison at its `best_lr`."""
    if against is not None:
        found = _at_best_rates(results, against, metric)
        results = results.assign(found).assign_attrs(found.attrs)
    results = results.drop_encoding().copy()
    results.attrs = {name: value for name, value in results.attrs.items() if name != "store"}
    for variable in results.variables.values():
        variable.encoding = {"zlib": True, "shuffle": True} if variable.ndim else {}
    file = io.BytesIO()
    with_text_encoding(results).to_netcdf(file, engine="h5netcdf")
    return file.getvalue()


def csv_bytes(results: xr.Dataset, against: Baseline | None = None, metric: str = "test_loss") -> bytes:
    """Encode a line for each run. What was found at the best learning rate is on that rate's lines only."""
    runs = results.drop_dims(["epoch", "lane"], errors="ignore")
    found = _at_best_rates(runs, against, metric)
    is_best = (runs["lr"] == found["best_lr"]).reset_coords(drop=True)
    runs = runs.drop_vars(["settings", "schema"]).assign(is_best_lr=is_best, definition=found["definition"])
    runs = runs.assign(found.drop_vars(["best_lr", "definition", *_COUNTS]).astype(object).where(is_best))
    table = runs.to_dataframe(dim_order=results["status"].dims).reset_index()
    labels = [name for name in table if name in runs.coords]
    table = table.loc[table["status"] != "skipped", labels + list(runs.data_vars)]
    table = table.astype(dict.fromkeys(["epochs", "best_epoch", "parameters"], "Int64")).astype(object)
    return frame_csv(table.where(table.notna(), None)).encode("utf-8-sig")


def _at_best_rates(results: xr.Dataset, against: Baseline | None, metric: str) -> xr.Dataset:
    best = best_lr(results.drop_dims(["epoch", "lane"], errors="ignore"))
    found = caveats(results, best).assign(best_lr=best["lr"].reset_coords(drop=True))
    compared = xr.Dataset() if against is None else compare(best, against, metric)
    return found.assign(compared).assign_attrs(compared.attrs)


def save_results(
    results: xr.Dataset,
    path: str | os.PathLike[str],
    against: Baseline | None = None,
    metric: str = "test_loss",
) -> None:
    path = check_destination(path, SUFFIXES)
    encode = csv_bytes if path.suffix.lower() == ".csv" else netcdf_bytes
    write_file(path, encode(results, against, metric), RUNS_ARE_SAFE)
