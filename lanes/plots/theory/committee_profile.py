"""The free energy along R − S, with its minima marked."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.theory.labels import LONG_NAMES


class Plot:
    """There is one line for each α and lane. Lower α are paler."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        self.figure = plot = style.figure("", LONG_NAMES["delta"], "f − f(R = S)", width=width, height=height)
        self._lines, self._minima = style.source("label"), style.source()
        plot.hspan(y=0, line_color=style.MUTED, line_alpha=0.5)
        plot.multi_line("xs", "ys", color="colour", line_width=2.5, legend_field="label", source=self._lines)
        plot.scatter("x", "y", size=8, fill_color="colour", line_color=style.INK, source=self._minima)
        style.legend_above(plot)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        data = data.sortby("delta").sortby("alpha")
        excess = (
            data.excess if "lane" in data.dims else data.excess.expand_dims(lane=[data.attrs["activation"]])
        )
        delta, lines, minima, heights = data.delta.values, [], [], []
        for (i, j), _ in np.ndenumerate(excess.values[..., 0]):
            lane, y = str(excess.lane.values[i]), excess.values[i, j]
            pale = round(3 * (1 - (j + 1) / excess.shape[1]))
            colour = style.blend([style.lane_colour(lane)] * 2 + ["#FFFFFF"] * pale)
            lines.append(
                (delta, y, colour, f"{lane}, " * ("lane" in data.dims) + f"α = {data.alpha.values[j]:.8g}")
            )
            turns = np.diff(np.sign(np.diff(y)))
            minima += [(delta[k], y[k], colour) for k in np.flatnonzero(turns == 2) + 1]
            # The walls rise far above the wells and barriers, which are what matters.
            heights += [-y.min(), 2 * y[1:-1][turns == -2].max(initial=0), 2 * np.quantile(y, 0.4)]
            heights += [2 * y[1:-1][turns == 2].max(initial=0)]
        self._lines.data = style.by_column(lines, "xs", "ys", "colour", "label")
        self._minima.data = style.by_column(minima, "x", "y", "colour")
        style.set_range(self.figure.x_range, style.limits(delta, pad=0))
        style.set_range(
            self.figure.y_range, style.limits([float(excess.min()), 1.3 * max(heights)], pad=0.08)
        )
