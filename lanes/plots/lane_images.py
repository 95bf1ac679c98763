"""A row for each lane: its saliency, then the first-layer weights of its most important units."""

import numpy as np
import xarray as xr

from lanes.plots import style
from lanes.plots.input_plane import values
from lanes.plots.tiles import PITCH, Tiles


class Plot(Tiles):
    """Saliencies share one scale, while each unit's weights have their own. Channels are averaged."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 300) -> None:
        title = "Saliency, and weights by the unit's importance"
        aspect = (data.sizes["rank"] + 1) / data.sizes["lane"] * 0.8 + 0.6
        super().__init__(title, "image", "lane", width, height, aspect=max(aspect, 1.4))
        self.scales = {
            "saliency": style.ColourScale("linear", style.HEAT),
            "weights": style.ColourScale("diverging"),
        }
        self.images = {name: style.source("image", "x", "y") for name in self.scales}
        for name, title in ("saliency", "saliency"), ("weights", "weight ÷ largest"):
            scale = self.scales[name]
            self.figure.image(source=self.images[name], dw=1, dh=1, color_mapper=scale.mapper)
            self.figure.add_layout(scale.bar(title), "right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        # Row 0 of an image is its top, but Bokeh draws upwards.
        saliency, weights = (style.finite(values(data, name)).mean(-3)[..., ::-1, :] for name in self.scales)
        weights = weights / np.maximum(np.abs(weights).max((-2, -1), keepdims=True), 1e-30)
        names, columns = [str(name) for name in values(data, "lane")], weights.shape[1] + 1
        present = np.column_stack([np.ones(len(names), bool), values(data, "unit") >= 0])
        lane, column = np.nonzero(present)
        colours = [style.lane_colour(names[number]) for number in lane]
        x, y = self.arrange([""] * len(lane), colours, columns, np.flatnonzero(present).tolist())
        for name, images, chosen in (
            ("saliency", saliency, column == 0),
            ("weights", weights[present[:, 1:]], column > 0),
        ):
            self.images[name].data = {
                "image": list(self.scales[name].fit(images)),
                "x": x[chosen],
                "y": y[chosen],
            }
        style.set_ticks(self.figure.xaxis[0], {n * PITCH + 0.5: str(n or "saliency") for n in range(columns)})
        style.set_ticks(self.figure.yaxis[0], dict(zip(y[column == 0] + 0.5, names, strict=True)))
