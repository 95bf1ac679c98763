"""A row for each lane: its saliency, then the first-layer weights of its most important units."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.tiles import PITCH, Tiles
from lanes.plots.base.variables import labels, values


class Plot(Tiles):
    """Saliencies share one scale, while each unit's weights have their own. Channels are averaged."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 300) -> None:
        title = "Saliency, and weights by the unit's importance"
        aspect = (data.sizes["rank"] + 1) / data.sizes["lane"] * 0.8 + 0.6
        super().__init__(width, height, title, "image", "lane", aspect=max(aspect, 1.4))
        heat, signed = style.ColourScale("linear", style.HEAT), style.ColourScale("diverging")
        self._images = []
        for scale, title in (heat, "saliency"), (signed, "weight ÷ largest"):
            self._images.append((self.layer("image", dw=1, dh=1, color_mapper=scale.mapper), scale))
            self.add(scale.bar(title), "right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        # Row 0 of an image is its top, but Bokeh draws upwards.
        saliency, weights = (
            style.finite(values(data, name)).mean(-3)[..., ::-1, :] for name in ("saliency", "weights")
        )
        weights = weights / np.maximum(np.abs(weights).max((-2, -1), keepdims=True), 1e-30)
        names, columns = labels(data, "lane"), weights.shape[1] + 1
        present = np.column_stack([np.ones(len(names), bool), values(data, "unit") >= 0])
        lane, column = np.nonzero(present)
        colours = [style.lane_colour(names[number]) for number in lane]
        x, y = self.arrange([""] * len(lane), colours, columns, np.flatnonzero(present).tolist())
        parts = (saliency, column == 0), (weights[present[:, 1:]], column > 0)
        for (source, scale), (images, chosen) in zip(self._images, parts, strict=True):
            source.data = {"image": list(scale.fit(images)), "x": x[chosen], "y": y[chosen]}
        style.set_ticks(self.figure.xaxis[0], {n * PITCH + 0.5: str(n or "saliency") for n in range(columns)})
        style.set_ticks(self.figure.yaxis[0], dict(zip(y[column == 0] + 0.5, names, strict=True)))
