"""The overlap of every student unit with every teacher unit."""

import numpy as np
import xarray as xr

from lanes.errors import LanesError
from lanes.plots import style


class Plot:
    """Draws `overlap` at the last α of a simulation, or of one branch of mixed lanes."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        self.figure = plot = style.figure("", "teacher unit", "student unit", width=width, height=height)
        self._source, scale = style.source(), style.ColourScale("diverging")
        scale.fit([1])
        colour = {"field": "R", "transform": scale.mapper}
        cells = plot.rect(
            "teacher", "student", 1, 1, fill_color=colour, line_color="white", source=self._source
        )
        plot.text(
            "teacher", "student", "text", source=self._source, text_color="ink", text_font_size="10px",
            text_align="center", text_baseline="middle",
        )  # fmt: skip
        style.hover(plot, [cells], [("overlap", "@R{0.0000}")])
        plot.add_layout(scale.bar("overlap"), "right")
        plot.grid.visible = False
        for axis in plot.axis:
            axis.ticker.update(min_interval=1, desired_num_ticks=8)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        if "overlap" not in data or "branch" in data.dims:
            raise LanesError(
                "There is no single overlap matrix here. Give a simulation, or select one mixed branch."
            )
        R = (data.overlap.isel(alpha=-1) if "alpha" in data.dims else data.overlap).values
        student, teacher = np.indices(R.shape).reshape(2, -1) + 1
        self._source.data = {
            "student": student,
            "teacher": teacher,
            "R": R.ravel(),
            "text": [f"{round(value, 2) + 0:.2f}" if len(R) <= 8 else "" for value in R.flat],
            "ink": ["white" if abs(value) > 0.6 else style.INK for value in R.flat],
        }
        style.set_range(self.figure.x_range, (0.5, len(R) + 0.5))
        style.set_range(self.figure.y_range, (len(R) + 0.5, 0.5))
