"""A plot's data as a file."""

import io

import pandas as pd
import pytest
import xarray as xr

from lanes.explorer.widgets.exports import csv_bytes, netcdf_bytes


def test_exports_hold_the_data_and_keep_text_as_text():
    data = xr.Dataset(
        {"loss": ("a/b", [0.1, 1 / 3]), "other": ("sample", [1, 2, 3])},
        {"a/b": ["=1+1", "Sine"]},
        {"flag": True, "nothing": None, "range": (0, 1.5)},
    )
    table = pd.read_csv(io.BytesIO(csv_bytes(data)))
    assert table["a/b"].dropna().tolist() == ["'=1+1", "Sine"]
    assert (table["loss"].dropna().tolist(), len(table)) == (pytest.approx([0.1, 1 / 3], rel=1e-15), 5)
    with xr.open_dataset(io.BytesIO(netcdf_bytes(data)), engine="h5netcdf") as again:
        assert again["loss"].values.tolist() == [0.1, 1 / 3]


@pytest.mark.parametrize(
    ("names", "columns"), [("ab", "ab"), ("yx", "yx"), (["error", "b"], ["error (input)", "b"])]
)
def test_a_maps_axes_are_named_after_its_inputs(names, columns):
    axes = {
        axis: (axis, [at, at + 1], {"long_name": name})
        for axis, at, name in zip("xy", (0, 5), names, strict=True)
    }
    table = pd.read_csv(io.BytesIO(csv_bytes(xr.Dataset({"error": (("y", "x"), [[1, 2], [3, 4]])}, axes))))
    assert table[[*columns, "error"]].values.tolist() == [[0, 5, 1], [1, 5, 2], [0, 6, 3], [1, 6, 4]]
