"""A discovered formula and its rivals, among the rows and beyond them. Where they part, measure next."""

import numpy as np
import xarray as xr

from lanes.plots.base import style


class Plot:
    """`data` is a discovery's `parting`. Hovering over a curve shows its formula."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 360) -> None:
        self.figure = figure = style.figure(width=width, height=height)
        self.rivals, self.result = style.source("x", "y", "formula"), style.source("x", "y")
        self.rows, self.places = style.source("x", "y"), style.source("x", "y")
        colour, accent = style.category_colour(0), style.category_colour(5)
        figure.scatter("x", "y", source=self.rows, color=colour, size=5, legend_label="data")
        look = {"color": style.MUTED, "hover_color": style.INK, "line_width": 1.3}
        curves = figure.multi_line("x", "y", source=self.rivals, legend_label="rivals", **look)
        figure.line("x", "y", source=self.result, color=accent, line_width=2.2, legend_label="result")
        look = {"marker": "diamond", "color": style.INK, "size": 9}
        figure.scatter("x", "y", source=self.places, legend_label="where one parts", **look)
        style.hover(figure, [curves], [("rival", "@formula")], line_policy="interp")
        style.tidy_legend(figure)
        style.legend_above(figure)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        x, (result, *curves), places = (
            data["x"].values,
            style.finite(data["curve"]),
            data["parts_at"].values[1:],
        )
        formulas = [style.plain(formula, 120) for formula in data["formula"].values[1:]]
        self.rivals.data = {"x": [x] * len(curves), "y": curves, "formula": formulas}
        self.result.data = {"x": x, "y": result}
        self.rows.data = {"x": data["row_x"].values, "y": style.finite(data["row_target"])}
        heights = [np.interp(at, x, curve, np.nan, np.nan) for at, curve in zip(places, curves, strict=True)]
        self.places.data = {"x": places, "y": heights}
        held = f", at {data.attrs['held']}" if data.attrs["held"] else ""
        self.figure.xaxis.axis_label = style.plain(data.attrs["input"] + held, 70)
        self.figure.yaxis.axis_label = style.plain(data.attrs["target"], 30)
        # A pole beyond the rows must not flatten all the rest.
        bulk = np.nanquantile(style.finite(data["curve"]), [0.03, 0.97])
        style.set_range(self.figure.x_range, style.limits(x, pad=0))
        style.set_range(self.figure.y_range, style.limits([*bulk, *self.rows.data["y"]], pad=0.15))
