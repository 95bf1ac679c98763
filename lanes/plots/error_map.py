"""Squared error over the input plane in log colours: a map where the target is known, else the samples."""

from functools import partial

import numpy as np
import xarray as xr
from bokeh.transform import transform

from lanes.plots import style
from lanes.plots.input_plane import InputPlane, placement, sliced, values


class Plot(InputPlane):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 360) -> None:
        super().__init__(width, height, aspect=1.15)
        self.scale = style.ColourScale("log", style.HEAT)
        self.map = style.source("image", "x", "y", "dw", "dh")
        self.samples = style.source("x", "y", "error")
        image = self.figure.image(source=self.map, color_mapper=self.scale.mapper)
        colour = transform("error", self.scale.mapper)
        self._dots = dots = self.figure.scatter(
            "x", "y", source=self.samples, fill_color=colour, line_color=style.INK, line_width=0.5
        )
        self.figure.add_layout(self.scale.bar(), "right")
        for renderer, field in (image, "@image"), (dots, "@error"):
            style.hover(self.figure, [renderer], [("at", "$x, $y"), ("squared error", field)])
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        title = sliced("Squared error", data) if "error" in data else "Squared error, held-out samples"
        self.frame(data, title, values(data, "prediction"))
        # Bright must mean wrong: scaled to its own errors, an exact fit would blaze with rounding noise.
        fit = partial(self.scale.fit, decades=7, reach=data.attrs.get("variance", 0))
        errors = values(data, "error" if "error" in data else "sample_error")
        if errors.size and errors.max() <= data.attrs.get("variance", -1) * style.ROUNDING:
            self._notice.text = f"Exact to rounding: the largest is {style.number(errors.max())}"
        if "error" in data:
            self.map.data = {"image": [fit(errors)], **placement(data)}
            self.samples.data = {name: [] for name in self.samples.data}
            return
        error = fit(errors)
        self._dots.glyph.size = style.dot_size(len(error))
        order = np.argsort(error)  # the worst on top
        x, y = values(data, "sample_x"), values(data, "sample_y")
        self.samples.data = {"x": x[order], "y": y[order], "error": error[order]}
        self.map.data = {name: [] for name in self.map.data}
