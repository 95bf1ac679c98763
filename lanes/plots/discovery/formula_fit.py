"""A discovered formula over the data, with its residuals below."""

import numpy as np
import xarray as xr
from bokeh.models import Column
from bokeh.models.annotations import Span

from lanes.plots.base import style

_MANY_DECADES = 1e3


class Plot:
    """`data` is a discovery's `fits`, of which the result is drawn, or those of one size.

    A formula of one input is a curve over that input. Any other is a diagonal: data against formula.
    """

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 420) -> None:
        self.figure = Column(**style.size(width, height))
        self.rows = style.source("x", "y", "low", "high", "residual")
        self.curve = style.source("x", "y")
        self._log: str | None = None
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        if "size" in data.dims:
            data = data.isel(size=int(data["chosen"].values.argmax()))
        x, y, sigma, residual = (style.finite(data[name]) for name in ("x", "target", "sigma", "residual"))
        log = "".join(side for side, values in (("x", x), ("y", y)) if _spans_decades(values))
        if log != self._log:  # Bokeh cannot change an axis's scale in place
            self._lay_out(log)
        self.rows.data = {"x": x, "y": y, "low": y - sigma, "high": y + sigma, "residual": residual}
        self.curve.data = {"x": style.finite(data["curve_x"]), "y": style.finite(data["curve"])}
        for dots in self._dots:
            dots.glyph.size = style.dot_size(len(x))
        self.above.yaxis.axis_label = style.plain(data.attrs["target"], 30)
        self.below.xaxis.axis_label = style.plain(data["x_name"].item(), 50)
        self.below.yaxis.axis_label = data["residual"].attrs["long_name"]
        for side, axis_range, values in ("x", self.above.x_range, x), ("y", self.above.y_range, y):
            style.set_range(
                axis_range, style.log_limits(values) if side in log else style.limits(values, pad=0.08)
            )
        style.set_range(self.below.y_range, style.limits([residual, -residual], pad=0.15))

    def _lay_out(self, log: str) -> None:
        self._log, colour = log, style.category_colour(0)
        self.above = above = style.figure(height=None, log=log)
        self.below = below = style.figure(height=130, log=log.replace("y", ""), x_range=above.x_range)
        above.xaxis.major_label_text_font_size, below.toolbar_location = "0px", None
        below.yaxis.ticker.desired_num_ticks = 3
        above.segment("x", "low", "x", "high", source=self.rows, color=colour)
        look = {
            "source": self.rows,
            "color": colour,
            "fill_alpha": 0.8,
            "line_color": "white",
            "line_width": 0.5,
        }
        self._dots = [
            above.scatter("x", "y", legend_label="data", **look),
            below.scatter("x", "residual", **look),
        ]
        above.line(
            "x", "y", source=self.curve, color=style.category_colour(5), line_width=2, legend_label="formula"
        )
        below.add_layout(Span(location=0, dimension="width", line_color=style.category_colour(5)))
        for figure, dots in zip((above, below), self._dots, strict=True):
            style.hover(figure, [dots], [("at", "@x, @y"), ("residual", "@residual")])
            figure.update(min_border_left=58, min_border_right=32)  # so that the two frames line up
        style.tidy_legend(above, "top_left")
        above.legend[0].update(orientation="horizontal", spacing=10, border_line_color=None)
        above.add_layout(above.legend[0], "above")
        self.figure.children = [above, below]


def _spans_decades(values: np.ndarray) -> bool:
    """Whether a linear axis would press most of them against zero."""
    return bool(
        values.min() > 0 and np.quantile(values, 0.1) * _MANY_DECADES < values.max() > 20 * np.median(values)
    )
