"""Activation gradients by layer and lane as bars, with gradient × activation as diamonds, on a log axis."""

import math

import numpy as np
import xarray as xr

from lanes.plots import style
from lanes.plots.input_plane import values

_MOST_NAMES = 16


class Plot:
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 300) -> None:
        title = "Gradient (bars), × activation (◆)"
        self.figure = style.figure(
            title, "layer", "mean |∂L/∂a|", aspect=2, width=width, height=height, log="y", tools="save"
        )
        self.figure.xgrid.visible = False
        self.bars = style.source("x", "floor", "gradient", "product", "colour", "lane", "label")
        bars = self.figure.vbar(
            "x", 0.9, "gradient", "floor", source=self.bars, color="colour", fill_alpha=0.5
        )
        self.figure.text(
            "x", "floor", "label", source=self.bars, angle=math.pi / 2, text_baseline="middle", y_offset=-3,
            text_font_size="10px", text_color=style.INK,
        )  # fmt: skip
        self.figure.scatter(
            "x",
            "product",
            source=self.bars,
            marker="diamond",
            size=11,
            fill_color=style.INK,
            line_color="white",
        )
        tooltips = [("lane", "@lane"), ("gradient", "@gradient"), ("× activation", "@product")]
        style.hover(self.figure, [bars], tooltips)
        self._notice = style.notice(self.figure)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        layer, lane = np.nonzero(values(data, "units"))
        gradient, product = (
            values(data, name)[layer, lane] for name in ("gradient", "gradient_x_activation")
        )
        names = [str(name) for name in values(data, "lane")[lane]]
        x = np.arange(len(layer)) + 0.6 * layer
        low, high = style.log_limits([gradient, product], pad=0.1, decades=10, least=1.5)
        low /= (high / low) ** 0.4  # room for the names, under the lowest diamond
        finite = bool(np.isfinite(gradient).any())
        named = finite and len(x) <= _MOST_NAMES
        self.bars.data = {
            "x": x,
            "floor": np.full(len(x), low),
            "gradient": style.positive(gradient, low),
            "product": style.positive(product),
            "colour": [style.lane_colour(name) for name in names],
            "lane": names,
            "label": [style.plain(name, 20) if named else "" for name in names],
        }
        style.set_range(self.figure.x_range, (-0.7, x[-1] + 0.7))
        style.set_range(self.figure.y_range, (low, high))
        numbers = values(data, "layer")
        ticks = {x[layer == n].mean(): str(numbers[n]) for n in np.unique(layer)[:: 1 + len(numbers) // 12]}
        style.set_ticks(self.figure.xaxis[0], ticks)
        self._notice.text = "" if finite else "The gradients are not finite."
