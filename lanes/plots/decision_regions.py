"""A classifier's choice over the input plane, paler where it is unsure, under held-out samples."""

import numpy as np
import xarray as xr

from lanes.plots import style
from lanes.plots.input_plane import InputPlane, placement, sliced, values
from lanes.plots.key import Key

_MARKERS = np.array(["circle", "triangle", "square", "diamond", "inverted_triangle", "hex", "plus"])


class Plot(InputPlane):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 360) -> None:
        super().__init__(width, height, aspect=1.05)
        self.map = style.source("image", "x", "y", "dw", "dh")
        self.samples = style.source("x", "y", "colour", "marker", "name")
        self.figure.image_rgba(source=self.map)
        dots = self.figure.scatter(
            "x",
            "y",
            source=self.samples,
            marker="marker",
            size=6,
            fill_color="colour",
            line_color="white",
            line_width=0.5,
        )
        style.hover(self.figure, [dots], [("class", "@name")])
        self._key = Key(self.figure, dots)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        probability, names = values(data, "probability"), values(data, "class").astype(str)
        self.frame(data, sliced("Decision regions", data), probability)
        colours = np.array([style.category_colour(number) for number in range(len(names))])
        channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
        sure = np.nan_to_num((probability.max(0) - 1 / len(names)) / (1 - 1 / len(names)))[..., None]
        pixels = np.full((*sure.shape[:2], 4), 255, np.uint8)
        pixels[..., :3] = 255 - 0.5 * sure * (255 - channels[values(data, "prediction")])
        self.map.data = {"image": [pixels.view(np.uint32)[..., 0]], **placement(data)}

        x, y, labels = (values(data, f"sample_{name}") for name in ("x", "y", "target"))
        shown = self.samples.data
        if not (
            np.array_equal(shown["x"], x)
            and np.array_equal(shown["y"], y)
            and list(shown["name"]) == names[labels].tolist()
        ):
            self.samples.data = {
                "x": x,
                "y": y,
                "colour": colours[labels].tolist(),
                "marker": _MARKERS[labels % len(_MARKERS)].tolist(),
                "name": names[labels].tolist(),
            }
        present, first = np.unique(labels, return_index=True)
        self._key.show(names[present].tolist(), first.tolist())
