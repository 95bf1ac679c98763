"""The phase diagram of a committee machine, over its number of hidden units."""

from functools import partial

import numpy as np
import xarray as xr
from bokeh.models import Line, VArea
from bokeh.models.annotations import Label

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.theory.labels import LONG_NAMES

_LINES = {"alpha_c": ("αc", "dotted"), "alpha_b": ("αb", "solid"), "alpha_a": ("αa", "dashed")}


class Plot(Chart):
    """Sizes are evenly spaced. Filled points are first-order transitions, and hollow ones second order."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        super().__init__(width, height, "", LONG_NAMES["K"], "α")
        self._source = self.layer("varea", "x", "alpha_b", "top", fill_alpha=0.1)
        layer = partial(self.layer, source=self._source)
        layer("varea", "x", "alpha_a", "alpha_c", fill_alpha=0.12)
        tips = [("K", "@K"), ("order", "@order")]
        for name, (label, dash) in _LINES.items():
            layer("line", "x", name, line_dash=dash, line_width=2, legend_label=label)
            tips.append((label, f"@{name}_text"))
        layer("scatter", "x", "alpha_b", size=7, fill_color="fill", line_color=style.INK, tips=tips)
        region = partial(Label, x=0, y=0, text_font_size="11px", text_align="center")
        self._names = self.add(region(text="unspecialised")), self.add(region(text="specialised"))
        style.legend_above(self.figure)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        data, colour = data.sortby("K"), style.lane_colour(data.attrs["activation"])
        self._sizes, orders = data.K.values, data.order.values.tolist()
        x, sizes = np.arange(len(self._sizes)), [f"{K:g}".replace("inf", "∞") for K in self._sizes]
        low, high = style.limits([data.alpha_a, np.minimum(data.alpha_c, 1.3 * data.alpha_b.max())], pad=0.2)
        columns = {"x": x, "K": sizes, "order": orders, "top": data.alpha_b.values * 0 + 10 * high}
        for name in _LINES:  # α_c grows without bound for some activations, and leaves the picture
            columns[name] = np.minimum(data[name].values, 10 * high)
            columns[f"{name}_text"] = [f"{value:.9g}" for value in data[name].values]
        self._source.data = columns | {"fill": [colour if order == "first" else "white" for order in orders]}
        self.figure.select(VArea).fill_color = self.figure.select(Line).line_color = colour
        exists = bool(data.alpha_b.notnull().any())
        self.notice.text = "" if exists else "There is no transition."
        for name, share in zip(self._names, (0.03, 0.9), strict=True):
            name.update(x=x[-1] / 2, y=low + share * (high - low), visible=exists)
        style.set_ticks(self.figure.xaxis[0], dict(enumerate(sizes)))
        self.view((-0.3, x[-1] + 0.3), (low, high))

    def point_at(self, units: float) -> None:
        """Shade the place of one size."""
        place = np.interp(-1 / units, -1 / self._sizes, np.arange(len(self._sizes)))
        self.mark(float(place) if units >= self._sizes[0] else None)
