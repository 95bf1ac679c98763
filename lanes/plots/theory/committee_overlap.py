"""The overlap of every student unit with every teacher unit."""

import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.matrix import Matrix
from lanes.utils.errors import LanesError


class Plot(Matrix):
    """Draws `overlap` at the last α of a simulation, or of one branch of mixed lanes."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        labels, scale = ("", "teacher unit", "student unit"), style.ColourScale("diverging")
        super().__init__(labels, scale, "overlap", width=width, height=height)
        scale.fit([1])
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        if "overlap" not in data or "branch" in data.dims:
            raise LanesError(
                "There is no single overlap matrix here. Give a simulation, or select one mixed branch."
            )
        R = (data.overlap.isel(alpha=-1) if "alpha" in data.dims else data.overlap).values
        units = [str(number + 1) for number in range(len(R))]
        self.draw(units, units, R, [f"{round(value, 3) + 0:.3f}" for value in R.flat])
