"""The phase diagram of a committee machine, over its number of hidden units."""

import numpy as np
import xarray as xr
from bokeh.models.annotations import Label, Span

from lanes.plots.base import style
from lanes.theory.labels import LONG_NAMES

_LINES = {"alpha_c": ("αc", "dotted"), "alpha_b": ("αb", "solid"), "alpha_a": ("αa", "dashed")}


class Plot:
    """Sizes are evenly spaced. Filled points are first-order transitions, and hollow ones second order."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        self.figure = plot = style.figure("", LONG_NAMES["K"], "α", width=width, height=height)
        self._source = source = style.source()
        self._pointer = Span(dimension="height", line_width=7, line_alpha=0.12, visible=False)
        self._areas = [
            plot.varea("x", low, high, fill_alpha=shade, source=source)
            for low, high, shade in [("alpha_b", "top", 0.1), ("alpha_a", "edge", 0.12)]
        ]
        self._lines = [
            plot.line("x", name, line_dash=dash, line_width=2, legend_label=label, source=source)
            for name, (label, dash) in _LINES.items()
        ]
        points = plot.scatter("x", "alpha_b", size=7, fill_color="fill", line_color=style.INK, source=source)
        tips = [
            ("K", "@K"),
            ("order", "@order"),
            *((label, f"@{name}_text") for name, (label, _) in _LINES.items()),
        ]
        style.hover(plot, [points], tips)
        self._names = [
            Label(x=0, y=0, text=text, text_font_size="11px") for text in ("unspecialised", "specialised")
        ]
        for layout in (self._pointer, *self._names):
            plot.add_layout(layout)
        self._notice = style.notice(plot)
        style.legend_above(plot)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        data, colour = data.sortby("K"), style.lane_colour(data.attrs["activation"])
        self._sizes = data.K.values
        x, sizes = np.arange(len(self._sizes)), [f"{K:g}".replace("inf", "∞") for K in self._sizes]
        low, high = style.limits([data.alpha_a, np.minimum(data.alpha_c, 1.3 * data.alpha_b.max())], pad=0.2)
        # α_c grows without bound for some activations, and leaves the picture.
        drawn = {name: np.minimum(data[name].values, 10 * high) for name in _LINES}
        self._source.data = (
            {"x": x, "K": sizes, "order": data.order.values.tolist(), "top": drawn["alpha_b"] * 0 + 10 * high}
            | {
                "edge": drawn["alpha_c"],
                "fill": [colour if o == "first" else "white" for o in data.order.values],
            }
            | drawn
            | {f"{name}_text": [f"{value:.9g}" for value in data[name].values] for name in _LINES}
        )
        for area in self._areas:
            area.glyph.fill_color = colour
        for line in self._lines:
            line.glyph.line_color = colour
        exists = bool(data.alpha_b.notnull().any())
        self._notice.text = "" if exists else "There is no transition."
        for name, share in zip(self._names, (0.03, 0.9), strict=True):
            name.update(x=x[-1] / 2, y=low + share * (high - low), text_align="center", visible=exists)
        style.set_ticks(self.figure.xaxis[0], dict(enumerate(sizes)))
        style.set_range(self.figure.x_range, (-0.3, x[-1] + 0.3))
        style.set_range(self.figure.y_range, (low, high))

    def point_at(self, units: float) -> None:
        """Shade the place of one size."""
        place = np.interp(-1 / units, -1 / self._sizes, np.arange(len(self._sizes)))
        self._pointer.update(location=float(place), visible=bool(units >= self._sizes[0]))
