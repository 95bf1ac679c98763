"""Squared error over the input plane in log colours: a map where the target is known, else the samples."""

import numpy as np
import xarray as xr
from bokeh.transform import transform

from lanes.plots.base import style
from lanes.plots.base.input_plane import InputPlane, sliced
from lanes.plots.base.variables import values


class Plot(InputPlane):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 360) -> None:
        super().__init__(width, height, aspect=1.15)
        self.scale = style.ColourScale("log", style.HEAT)
        on_map, on_dots = ([("at", "$x, $y"), ("squared error", field)] for field in ("@image", "@error"))
        self.map = self.layer("image", color_mapper=self.scale.mapper, tips=on_map)
        colour = transform("error", self.scale.mapper)
        self.samples = self.layer("scatter", color=colour, line_color=style.INK, line_width=0.5, tips=on_dots)
        self.add(self.scale.bar(), "right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        title = sliced("Squared error", data) if "error" in data else "Squared error, held-out samples"
        self.frame(data, title, values(data, "prediction"))
        errors = values(data, "error" if "error" in data else "sample_error")
        if errors.size and errors.max() <= data.attrs.get("variance", -1) * style.ROUNDING:
            self.notice.text = f"Exact to rounding: the largest is {style.number(errors.max())}"
        # Bright must mean wrong: scaled to its own errors, an exact fit would blaze with rounding noise.
        drawn = self.scale.fit(errors, decades=7, reach=data.attrs.get("variance", 0))
        image = {"image": [drawn], **self.placement}
        self.map.data = image if "error" in data else {name: [] for name in image}
        order = np.argsort(values(data, "sample_error"))  # the worst on top
        x, y = values(data, "sample_x"), values(data, "sample_y")
        self.samples.data = {"x": x[order], "y": y[order], "error": drawn.ravel()[order]}
        self.renderer(self.samples).glyph.size = style.dot_size(len(order))
