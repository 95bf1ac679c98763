"""Activation gradients by layer and lane as bars, with gradient × activation as diamonds, on a log axis."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.plots.base.variables import values

_MOST_NAMES = 16


class Plot(Chart):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 300) -> None:
        title = "Gradient (bars), × activation (◆)"
        super().__init__(width, height, title, "layer", "mean |∂L/∂a|", aspect=2, log="y", tools="save")
        self.figure.xgrid.visible = False
        tips = [("lane", "@lane"), ("gradient", "@gradient"), ("× activation", "@product")]
        self.bars = self.layer("vbar", "x", 0.9, "gradient", "floor", tips=tips, **style.BAR)
        self.text("x", "floor", "label", np.pi / 2, source=self.bars, text_baseline="middle", y_offset=-3)
        self.layer("scatter", "x", "product", source=self.bars, **style.DIAMOND)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        layer, lane = np.nonzero(values(data, "units"))
        gradient = values(data, "gradient")[layer, lane]
        product = values(data, "gradient_x_activation")[layer, lane]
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
        self.view((-0.7, x[-1] + 0.7), (low, high))
        numbers = values(data, "layer")
        ticks = {x[layer == n].mean(): str(numbers[n]) for n in np.unique(layer)[:: 1 + len(numbers) // 12]}
        style.set_ticks(self.figure.xaxis[0], ticks)
        self.notice.text = "" if finite else "The gradients are not finite."
