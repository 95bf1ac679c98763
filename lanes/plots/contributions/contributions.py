"""A map of each lane's contribution, beside the target and the output, all on one colour scale."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr
from bokeh.palettes import interp_palette
from bokeh.transform import transform

from lanes.plots.base import style
from lanes.plots.base.input_plane import NOT_FINITE, sliced
from lanes.plots.base.tiles import Tiles
from lanes.plots.base.variables import labels, long_name, values

# The two classes have these colours in the decision regions.
_LOG_ODDS = interp_palette((style.category_colour(0), "#FFFFFF", style.category_colour(1)), 255)


class Part(NamedTuple):
    """`adds` is False for the effect of an earlier module's lane, which is no term of the output."""

    caption: str
    values: np.ndarray
    colour: str = style.MUTED
    adds: bool = True


class Plot(Tiles):
    """With `centre`, each map is coloured about its own mean: a lane's constant could as well be in the bias,
    and constants that cancel would drown the shapes."""

    def __init__(
        self, data: xr.Dataset, *, centre: bool = True, width: int | None = None, height: int | None = 260
    ) -> None:
        super().__init__(width, height, " ", aspect=3.4)
        self._centre = centre
        self.scale = style.ColourScale("diverging")
        tips = [("map", "@caption"), ("colour", "@image"), ("mean", "@mean")]
        self.maps = self.layer("image", dw=1, dh=1, color_mapper=self.scale.mapper, tips=tips)
        colour = transform("value", self.scale.mapper)
        self.samples = self.layer("scatter", fill_color=colour, line_color=style.MUTED, line_width=0.4)
        self.add(self.scale.bar(), "right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        output, lanes = parts(data)
        known = "target" in data
        target = Part("target", values(data, "target")) if known else _held_out(data)
        tiles = [target, Part("output", output), *lanes]
        means = [_mean(tile.values) for tile in tiles]
        if "class" in data.dims:
            means[:2] = 0, 0  # zero log-odds is the boundary, which centring would move
        else:
            means[1] = means[0]  # so that the output has the target's colours where it is right
        shifts = means if self._centre else [0.0] * len(tiles)
        flat = [style.finite(tile.values).ravel() - shift for tile, shift in zip(tiles, shifts, strict=True)]
        drawn = np.split(self.scale.fit(np.concatenate(flat)), np.cumsum([len(part) for part in flat[:-1]]))
        self.scale.mapper.palette = _LOG_ODDS if "class" in data.dims else style.DIVERGING
        if "class" in data.dims:
            # Log-odds grow without bound away from the samples, and the corners would wash out the rest.
            self.scale.fit(np.percentile(np.abs(np.nan_to_num(drawn[1:])), 85, axis=1))
            drawn[0] = drawn[0] * np.float32(0.8 * self.scale.mapper.high)

        captions = [tile.caption for tile in tiles]
        x, y = self.arrange(captions, [tile.colour for tile in tiles])
        mapped = slice(0 if known else 1, None)
        self.maps.data = {
            "image": [part.reshape(output.shape) for part in drawn[mapped]],
            "x": x[mapped],
            "y": y[mapped],
            "caption": captions[mapped],
            "mean": shifts[mapped],
        }
        across, up = _fractions(data, "x"), _fractions(data, "y")
        inside = (np.abs(across - 0.5) <= 0.5) & (np.abs(up - 0.5) <= 0.5)
        shown = drawn[0][: len(inside)][inside]
        self.samples.data = {"x": x[0] + across[inside], "y": y[0] + up[inside], "value": shown}
        self.renderer(self.samples).glyph.size = style.dot_size(len(shown)) - 1
        self._label(data)
        self.notice.text = "" if np.isfinite(output).any() else NOT_FINITE

    def _label(self, data: xr.Dataset) -> None:
        title = f"{style.plain(quantity(data), 24)} by lane" + (", less the mean" if self._centre else "")
        self.figure.title.text = sliced(title, data)
        for dim, axis in ("x", self.figure.xaxis[0]), ("y", self.figure.yaxis[0]):
            attrs = data.variables[dim].attrs
            axis.axis_label = style.plain(attrs["long_name"], 30) + (footnote(data) if dim == "x" else "")
            low, high = attrs["view"]
            digits = 2 - math.floor(math.log10(high - low))
            ends = (f"{round(value, digits) + 0.0:g}".replace("-", "−") for value in (low, high))
            style.set_ticks(axis, dict(enumerate(ends)))


def parts(data: xr.Dataset) -> tuple[np.ndarray, list[Part]]:
    """Return the output and the lanes' parts.

    Of a classifier: the last class's logit less the others' mean.
    """

    def read(name: str) -> np.ndarray:
        found = values(data, name)
        if "class" not in data.dims or not found.size:
            return found
        logits = np.moveaxis(style.finite(found), data.variables[name].get_axis_num("class"), 0)
        return logits[-1] - logits[:-1].mean(0)

    off, lanes = data.attrs.get("off", "").split(", "), []
    for dim, name in ("lane", "contribution"), ("earlier_lane", "effect"):
        for lane, part in zip(labels(data, dim), read(name), strict=True):
            caption = lane + (" (off)" if lane in off else "" if dim == "lane" else "*")
            lanes.append(Part(caption, part, style.lane_colour(lane), dim == "lane"))
    return read("output"), lanes


def footnote(data: xr.Dataset) -> str:
    return " (*: lost if switched off)" if "earlier_lane" in data.dims else ""


def quantity(data: xr.Dataset) -> str:
    return f"log-odds of {values(data, 'class')[-1]}" if "class" in data.dims else long_name(data, "output")


def _held_out(data: xr.Dataset) -> Part:
    y = values(data, "sample_target")
    signs = np.where(y == data.sizes["class"] - 1, 1.0, -1.0) if "class" in data.dims else y
    return Part("held-out samples", signs)


def _fractions(data: xr.Dataset, dim: str) -> np.ndarray:
    low, high = data.variables[dim].attrs["view"]
    return (values(data, f"sample_{dim}") - low) / (high - low)


def _mean(numbers: np.ndarray) -> float:
    kept = numbers[np.abs(numbers) < 1e100]
    return float(kept.mean()) if kept.size else 0.0
