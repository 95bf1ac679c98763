"""This figure shows what depth does to a signal: the theory as lines, and real networks as points."""

import numpy as np
import xarray as xr
from bokeh.models import Column, Row

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.utils.errors import choose

# Each quantity has its dimension and its logarithmic axes.
PANELS = {
    "variance": ("layer", "y"),
    "correlation": ("layer", ""),
    "gradient": ("layer", "y"),
    "variance_map": ("input_variance", "xy"),
    "correlation_map": ("input_correlation", ""),
}
_MEASURED = {"size": 5, "color": style.INK, "legend_label": "real networks"}
_DIAGONAL = {"color": style.MUTED, "line_dash": "dashed", "legend_label": "no change"}


class Plot:
    """`quantity` is one of `PANELS`. By default the layers stand in one row, and the two maps below them."""

    def __init__(
        self,
        data: xr.Dataset,
        *,
        quantity: str | None = None,
        width: int | None = None,
        height: int | None = 480,
    ) -> None:
        if quantity is not None:
            self._panels = [_Panel(data, choose("quantity", quantity, PANELS), width, height)]
            self.figure = self._panels[0].figure
        else:
            self._panels = [_Panel(data, name, None, None) for name in PANELS]
            figures = [panel.figure for panel in self._panels]
            rows = [Row(children=row, **style.size(None, None)) for row in (figures[:3], figures[3:])]
            self.figure = Column(children=list(rows), **style.size(width, height))
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        for panel in self._panels:
            panel.update(data)


class _Panel(Chart):
    def __init__(self, data: xr.Dataset, name: str, width: int | None, height: int | None) -> None:
        self._name, (self._along, self._log) = name, PANELS[name]
        super().__init__(width, height, "", data[self._along].long_name, data[name].long_name, log=self._log)
        self._source = self.layer("line", "x", "theory", line_width=2.5, legend_label="theory")
        glyph, look = ("scatter", _MEASURED) if self._along == "layer" else ("line", _DIAGONAL)
        self.layer(glyph, "x", "other", source=self._source, **look)
        style.legend_above(self.figure)

    def update(self, data: xr.Dataset) -> None:
        x = data[self._along].values
        drawable, limits = (style.positive, style.log_limits) if self._log else (style.finite, style.limits)
        theory, other = drawable(data[self._name]), drawable(data.get(f"measured_{self._name}", x))
        self._source.data = {"x": x, "theory": theory, "other": other}
        self.renderer(self._source).glyph.line_color = style.lane_colour(data.attrs["activation"])
        across = (style.log_limits if "x" in self._log else style.limits)(x, pad=0.02)
        self.view(across, limits(np.append(theory, other if self._log else [*other, 0, 1])))
