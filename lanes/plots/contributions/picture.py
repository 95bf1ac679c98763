"""A picture beside a model's copy of it, and each lane's part in that copy, about mid-grey."""

import numpy as np
import xarray as xr
from bokeh.models import DataRange1d

from lanes.plots.base import style
from lanes.plots.base.input_plane import NOT_FINITE
from lanes.plots.base.tiles import Tiles
from lanes.plots.base.variables import values
from lanes.plots.contributions.contributions import Part, footnote, parts


class Plot(Tiles):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 260) -> None:
        super().__init__(width, height, "The picture by lane", "", "y (pixels)", aspect=3.4)
        # Only ranges that follow the data can keep the pixels square.
        ranges = {f"{side}_range": DataRange1d(range_padding=0.02) for side in "xy"}
        self.figure.update(match_aspect=True, **ranges)
        self.maps = self.layer("image_rgba", dw=1, dh=1)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        output, lanes = parts(data)
        tiles = [Part("target", values(data, "target")), Part("output", output)]
        for lane in lanes:
            part = style.finite(lane.values)
            tiles.append(lane._replace(values=0.5 + part - part.mean((-2, -1), keepdims=True)))
        across, up = (data.variables[dim].attrs["view"] for dim in "xy")
        self.figure.aspect_scale = self.tile_shape = (across[1] - across[0]) / (up[1] - up[0])
        x, y = self.arrange([tile.caption for tile in tiles], [tile.colour for tile in tiles])
        self.maps.data = {"image": [_rgba(tile.values) for tile in tiles], "x": x, "y": y}
        self.figure.xaxis.axis_label = "x (pixels)" + footnote(data)
        for axis, ends in (self.figure.xaxis[0], across), (self.figure.yaxis[0], up):
            style.set_ticks(axis, {place: f"{end:g}" for place, end in enumerate(ends)})
        self.notice.text = "" if np.isfinite(output).any() else NOT_FINITE


def _rgba(shades: np.ndarray) -> np.ndarray:
    """Pack (y, x) or (3, y, x) into one number a pixel. What is not finite stays transparent."""
    rgb = np.broadcast_to(shades, (3, *shades.shape[-2:]))
    levels = np.dstack([*np.nan_to_num(rgb).clip(0, 1), np.isfinite(rgb).all(0)])
    return np.ascontiguousarray((255 * levels).round(), np.uint8).view(np.uint32)[..., 0]
