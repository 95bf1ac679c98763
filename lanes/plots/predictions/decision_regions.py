"""A classifier's choice over the input plane, paler where it is unsure, under held-out samples."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.input_plane import InputPlane, sliced
from lanes.plots.base.variables import values

_DOTS = {"marker": "marker", "size": 6, "fill_color": "colour", "line_color": "white", "line_width": 0.5}
_MARKERS = np.array(["circle", "triangle", "square", "diamond", "inverted_triangle", "hex", "plus"])


class Plot(InputPlane):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 360) -> None:
        super().__init__(width, height, aspect=1.05)
        self.map = self.layer("image_rgba")
        self.samples = self.layer("scatter", tips=[("class", "@name")], legend="top_left", **_DOTS)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        probability, names = values(data, "probability"), values(data, "class").astype(str)
        self.frame(data, sliced("Decision regions", data), probability)
        colours = np.array([style.category_colour(number) for number in range(len(names))])
        sure = np.nan_to_num((probability.max(0) - 1 / len(names)) / (1 - 1 / len(names)))[..., None]
        pixels = np.full((*sure.shape[:2], 4), 255, np.uint8)
        pixels[..., :3] = 255 - 0.5 * sure * (255 - style.channels(colours)[values(data, "prediction")])
        self.map.data = {"image": [pixels.view(np.uint32)[..., 0]], **self.placement}

        x, y, classes = (values(data, f"sample_{name}") for name in ("x", "y", "target"))
        samples = {
            "x": x,
            "y": y,
            "colour": colours[classes].tolist(),
            "marker": _MARKERS[classes % len(_MARKERS)].tolist(),
            "name": names[classes].tolist(),
        }
        if not all(np.array_equal(self.samples.data.get(name), samples[name]) for name in ("x", "y", "name")):
            self.samples.data = samples
        present, first = np.unique(classes, return_index=True)
        self.legend.show(names[present].tolist(), first.tolist())
