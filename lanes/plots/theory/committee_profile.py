"""The free energy along R − S, with its minima marked."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.theory.labels import LONG_NAMES


class Plot(Chart):
    """There is one line for each α and lane. Lower α are paler."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        super().__init__(width, height, "", LONG_NAMES["delta"], "f − f(R = S)")
        self.figure.hspan(y=0, line_color=style.MUTED, line_alpha=0.5)
        self._lines = self.layer("multi_line", color="colour", line_width=2.5, legend_field="label")
        self._minima = self.layer("scatter", size=8, fill_color="colour", line_color=style.INK)
        style.legend_above(self.figure)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        data, mixed = data.sortby("delta").sortby("alpha"), "lane" in data.dims
        excess = data.excess if mixed else data.excess.expand_dims(lane=[data.attrs["activation"]])
        delta, lines, minima, heights = data.delta.values, [], [], []
        for i, j in np.ndindex(excess.shape[:2]):
            lane, y = str(excess.lane.values[i]), excess.values[i, j]
            pale = round(3 * (1 - (j + 1) / excess.shape[1]))
            colour = style.blend([style.lane_colour(lane)] * 2 + ["#FFFFFF"] * pale)
            lines.append((delta, y, colour, f"{lane}, " * mixed + f"α = {data.alpha.values[j]:.8g}"))
            turns = np.diff(np.sign(np.diff(y)))
            minima += [(delta[k], y[k], colour) for k in np.flatnonzero(turns == 2) + 1]
            # The walls rise far above the wells and barriers, which are what matters.
            heights += [-y.min(), 2 * y[1:-1][np.abs(turns) == 2].max(initial=0), 2 * np.quantile(y, 0.4)]
        self._lines.data = style.by_column(lines, "xs", "ys", "colour", "label")
        self._minima.data = style.by_column(minima, "x", "y", "colour")
        self.view(style.limits(delta, pad=0), style.limits([excess.min(), 1.3 * max(heights)], pad=0.08))
