"""A committee machine's learning curves over α: its branches, simulated points, or both."""

import itertools
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import Row
from bokeh.models.annotations import Legend, LegendItem, Span

from lanes.plots.base import style
from lanes.theory.branches import window
from lanes.theory.labels import LONG_NAMES
from lanes.utils.errors import LanesError, choose

# For each panel: its axis label, and the variables it draws.
PANELS = {
    "eps_g": ("generalisation error", ("eps_g",)),
    "overlaps": ("overlaps R and S", ("R", "S")),
    "delta": ("specialisation |R − S|", ("delta",)),
}
DASHES = {"stable": "solid", "metastable": "dashed", "unstable": "dotted"}
_ANTI = "#A0A0A0"


class Plot:
    """`quantity` is "eps_g", "overlaps" or "delta"; by default all three stand side by side.

    `simulation` adds its points. `zoom` closes in on the transition: True, or the name of a lane.
    """

    def __init__(
        self,
        data: xr.Dataset,
        *,
        quantity: str | None = None,
        simulation: xr.Dataset | None = None,
        zoom: bool | str = False,
        width: int | None = None,
        height: int | None = 320,
    ) -> None:
        names = list(PANELS) if quantity is None else [choose("quantity", quantity, PANELS)]
        if quantity is None and data.delta.isnull().all():
            names.remove("delta")
        self.simulation, self.zoom = simulation, zoom
        self._panels = [_Panel(name, width and width // len(names), height) for name in names]
        figures = [panel.figure for panel in self._panels]
        self.figure = figures[0] if quantity else Row(children=figures, **style.size(width, height))
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        theory, simulation = (data, self.simulation) if "branch" in data.dims else (None, data)
        for panel in self._panels:
            panel.update(theory, simulation, alpha_range(data, self.zoom), bool(self.zoom))

    def point_at(self, alpha: float) -> None:
        """Shade the place of one α."""
        for panel in self._panels:
            panel.pointer.update(location=alpha, visible=True)


def alpha_range(data: xr.Dataset, zoom: bool | str = False) -> tuple[float, float]:
    """Return the range of α that is drawn."""
    found = {lane: marks for lane, marks in _transitions(data).items() if np.isfinite(marks[0])}
    if not zoom:
        return 0.0, float(data.alpha.max()) * (1 if "branch" in data.dims else 1.05)
    if not found:
        raise LanesError("There is no transition to zoom in on. Leave zoom out.")
    return window(
        *(min(found.values()) if zoom is True else found[choose("lane to zoom in on", zoom, found)])
    )


def _lanes(data: xr.Dataset) -> list[str]:
    return str(data.attrs["activation"]).split("-")


def _transitions(data: xr.Dataset) -> dict[str, tuple[float, ...]]:
    if "alpha_a" not in data.attrs:
        return {}
    marks = np.column_stack([data.attrs[name] for name in ("alpha_a", "alpha_b", "alpha_c")])
    return dict(zip(_lanes(data), map(tuple, marks.tolist()), strict=True))


def _series(data: xr.Dataset, names: tuple[str, ...]) -> list[tuple[str, str, str, xr.Dataset]]:
    """Return each line's variable, label and colour, and the data of its lane."""
    lanes = _lanes(data)
    if names == ("eps_g",):
        return [("eps_g", "", style.lane_colour("+".join(lanes)), data)]
    series = []
    for lane, name in itertools.product(lanes, names):
        own = data.sel(lane=lane) if "lane" in data.dims else data
        colour = style.blend([style.lane_colour(lane)] * 3 + ["#FFFFFF"] * (name == "S"))
        label = " ".join([lane] * (len(lanes) > 1) + [name] * (name != "delta"))
        if own[name].notnull().any():
            series.append((name, label, colour, own))
    return series


class _Panel:
    def __init__(self, quantity: str, width: int | None, height: int | None) -> None:
        label, self._names = PANELS[quantity]
        self.figure = plot = style.figure("", LONG_NAMES["alpha"], label, width=width, height=height)
        plot.axis.formatter = style.short_numbers(11)  # a transition can be very narrow
        plot.xaxis.ticker.desired_num_ticks = 4
        self.pointer = Span(dimension="height", line_width=7, line_alpha=0.12, visible=False)
        plot.add_layout(self.pointer)
        self._marks, self._lines, self._points = (style.source() for _ in range(3))
        plot.vspan(x="alpha", line_color="colour", line_alpha=0.55, source=self._marks)
        style.text(
            plot,
            self._marks,
            "alpha",
            "y",
            "name",
            text_baseline="top",
            text_align="align",
            y_offset=2,
            **style.ON_WHITE,
        )
        lines = plot.multi_line(
            "xs", "ys", color="colour", line_dash="dash", line_width="width", source=self._lines
        )
        plot.segment("alpha", "low", "alpha", "high", color=style.INK, source=self._points)
        plot.scatter("alpha", "y", size=6, fill_color="colour", line_color=style.INK, source=self._points)
        tips = [("state", "@state"), ("α", "$snap_x{0.[00000000]}"), (label, "$snap_y{0.[000000]}")]
        style.hover(plot, [lines], tips, line_policy="nearest")
        # The legend's samples come from lines without points.
        self._samples = style.source()
        self._sample = plot.multi_line(
            "xs", "xs", color="colour", line_dash="dash", line_width=2, source=self._samples
        )
        self._legend: Any = Legend(items=[])
        plot.add_layout(self._legend)
        style.legend_above(plot)

    def update(
        self,
        theory: xr.Dataset | None,
        simulation: xr.Dataset | None,
        span: tuple[float, float],
        zoomed: bool,
    ) -> None:
        stretches, dots, key = [], [], {}
        for name, label, colour, data in _series(theory, self._names) if theory is not None else ():
            key[label] = (colour, "solid")
            stretches += _stretches(data.sortby("alpha"), name, colour)
        for name, label, colour, data in _series(simulation, self._names) if simulation is not None else ():
            key[label] = (colour, "solid")
            y, error = _drawn(data, name), data[f"{name}_error"].values
            dots += list(zip(data.alpha.values, y, y - error, y + error, itertools.repeat(colour)))
        lines = style.by_column(stretches, "xs", "ys", "colour", "dash", "width", "state")
        points = style.by_column(dots, "alpha", "y", "low", "high", "colour")
        if self._names == ("eps_g",):
            key |= {name: (style.INK, dash) for name, dash in DASHES.items() if dash in lines["dash"]}
            key |= {"R < S": (_ANTI, "solid")} if _ANTI in lines["colour"] else {}
        self._draw(lines, points, key, span, zoomed)
        self._mark(_transitions(theory) if theory is not None else {}, span)

    def _draw(self, lines: dict, points: dict, key: dict, span: tuple[float, float], zoomed: bool) -> None:
        self._lines.data, self._points.data = lines, points
        key.pop("", None)
        colours, dashes = [value[0] for value in key.values()], [value[1] for value in key.values()]
        self._samples.data = {"xs": [[] for _ in key], "colour": colours, "dash": dashes}
        if [item.label.value for item in self._legend.items] != list(key):
            self._legend.items = [
                LegendItem(label=name, renderers=[self._sample], index=i) for i, name in enumerate(key)
            ]
        # At small α the error is many times that near the transition, and would flatten all the rest.
        start = span[1] / 25 if self._names == ("eps_g",) and not zoomed else span[0]
        seen = [y[(x >= start) & (x <= span[1])] for x, y in zip(lines["xs"], lines["ys"], strict=True)]
        inside = (np.array(points["alpha"]) >= span[0]) & (np.array(points["alpha"]) <= span[1])
        seen += [np.array(points[edge])[inside] for edge in ("low", "high")]
        low, high = style.limits(np.concatenate(seen), pad=0, zero=not zoomed)
        style.set_range(self.figure.x_range, span)
        style.set_range(self.figure.y_range, (low - (high - low) * 0.04, high + (high - low) * 0.12))

    def _mark(self, transitions: dict[str, tuple[float, ...]], span: tuple[float, float]) -> None:
        rows = []
        for lane, (a, b, c) in transitions.items():
            # Names that would collide are left to the zoom.
            apart = c - b > (span[1] - span[0]) / 12
            names = (
                [("αa ", a, "right"), (" αb", b, "left"), (" αc", c, "left")]
                if a < c
                else [(" α*", b, "left")]
            )
            for name, alpha, align in names:
                if np.isfinite(alpha):
                    shown = name if apart or alpha == b else ""
                    rows.append((alpha, self.figure.y_range.reset_end, shown, align, style.lane_colour(lane)))
        self._marks.data = style.by_column(rows, "alpha", "y", "name", "align", "colour")


def _drawn(data: xr.Dataset, name: str) -> np.ndarray:
    return np.abs(data[name].values) if name == "delta" else data[name].values


def _stretches(data: xr.Dataset, name: str, colour: str) -> list[tuple]:
    """Return one line for each stretch of a branch with the same stability."""
    alpha, values, rows = data.alpha.values, _drawn(data, name), []
    for branch, y, verdicts in zip(data.branch.values, values, data.stability.values, strict=True):
        edges = [0, *np.flatnonzero(verdicts[1:] != verdicts[:-1]) + 1, len(alpha)]
        for start, end in itertools.pairwise(edges):
            verdict, anti = verdicts[start], branch == "antispecialised"
            # Left out: the mirror image of two specialised units, and the many saddles of mixed lanes.
            hidden = (anti and data.attrs["K"] == 2) or (verdict == "unstable" and len(_lanes(data)) > 1)
            if verdict and not hidden:
                look = (_ANTI if anti else colour, DASHES[verdict], 2.5 if verdict == "stable" else 1.5)
                rows.append((alpha[start : end + 1], y[start : end + 1], *look, f"{branch}, {verdict}"))
    return rows
