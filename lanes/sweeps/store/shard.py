"""One file of the store. It is classic netCDF, which needs only SciPy and opens in about a millisecond."""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.io import netcdf_file

from lanes.sweeps.store.records import COLUMNS, Records
from lanes.utils.errors import LanesError
from lanes.utils.files import write_atomically

FORMAT = 1


class DamagedShardError(Exception):
    """The file is cut short, or fails a checksum."""


def check_format(found: int, path: Path) -> None:
    if found > FORMAT:
        raise LanesError(
            f"{path} has store format {found}, but this version of lanes reads up to format {FORMAT}. "
            "Nothing was changed. Upgrade lanes, or choose another folder with --store or LANES_STORE."
        )


class _File(netcdf_file):
    """Leaves closing to the owner of the stream. SciPy's own would write again when collected after a failed
    write, and warn after a failed read."""

    def close(self) -> None:
        pass

    __del__ = close


def write_shard(path: Path, records: Records) -> None:
    def write(temporary: Path) -> None:
        with temporary.open("wb") as stream:
            _fill(_File(stream, "w", version=2), records)

    write_atomically(path, write)


def _fill(file: netcdf_file, records: Records) -> None:
    file.title = "Runs stored by lanes"
    file.lanes_format = FORMAT
    for name, column in COLUMNS.items():
        values, dimensions = records[name], [column.dimension]
        if column.dtype == "S":
            values = np.ascontiguousarray(values).view("S1").reshape(len(values), -1)
            dimensions.append(f"{name}_length")
        for dimension, size in zip(dimensions, values.shape, strict=True):
            if dimension not in file.dimensions:
                file.createDimension(dimension, size)
        variable = file.createVariable(name, values.dtype, dimensions)
        variable[:] = values
        variable.long_name = column.long_name.encode()
        variable.checksum = _checksum(variable.data)
        if column.dtype == "S":
            variable._Encoding = "utf-8"  # has xarray decode it
    file.flush()


def _checksum(values: np.ndarray) -> bytes:
    return b"%08x" % zlib.crc32(values.data, zlib.crc32(f"{values.dtype.str}{values.shape}".encode()))


class Shard:
    """A shard mapped into memory, so that only the columns asked for are read from disk."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream, np.errstate(all="raise"):
            try:
                self._file = _File(stream, mmap=True)
                version = int(self._file.lanes_format)
            except Exception as error:  # a damaged header can raise nearly anything
                raise DamagedShardError("its header is unreadable, or it is cut short") from error
        check_format(version, path)

    def verify(self, names: Iterable[str]) -> None:
        for name in names:
            variable = self._file.variables.get(name)
            if variable is None or getattr(variable, "checksum", None) != _checksum(variable.data):
                raise DamagedShardError(f"{name} fails its checksum")

    def read(self, names: Iterable[str]) -> Records:
        columns = {}
        for name in names:
            self.verify([name])
            values, dtype = self._file.variables[name].data, COLUMNS[name].dtype
            if dtype == "S":
                columns[name] = values.view(f"S{values.shape[1]}")[:, 0].copy()
            else:
                columns[name] = values.astype(dtype)
        return Records(columns)
