"""A committee machine's learning curves over α: its branches, simulated points, or both."""

import itertools
from functools import partial

import numpy as np
import xarray as xr
from bokeh.models import Row

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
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

Range = tuple[float, float]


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
            panel.draw(theory, simulation, alpha_range(data, self.zoom), bool(self.zoom))

    def point_at(self, alpha: float) -> None:
        """Shade the place of one α."""
        for panel in self._panels:
            panel.mark(alpha)


def alpha_range(data: xr.Dataset, zoom: bool | str = False) -> Range:
    """Return the range of α that is drawn."""
    found = {lane: marks for lane, marks in _transitions(data).items() if np.isfinite(marks[0])}
    if not zoom:
        return 0.0, float(data.alpha.max()) * (1 if "branch" in data.dims else 1.05)
    if not found:
        raise LanesError("There is no transition to zoom in on. Leave zoom out.")
    marks = min(found.values()) if zoom is True else found[choose("lane to zoom in on", zoom, found)]
    return window(*marks)


def _lanes(data: xr.Dataset) -> list[str]:
    return str(data.attrs["activation"]).split("-")


def _transitions(data: xr.Dataset | None) -> dict[str, tuple[float, ...]]:
    if data is None or "alpha_a" not in data.attrs:
        return {}
    marks = np.column_stack([data.attrs[name] for name in ("alpha_a", "alpha_b", "alpha_c")])
    return dict(zip(_lanes(data), map(tuple, marks.tolist()), strict=True))


def _series(data: xr.Dataset | None, names: tuple[str, ...]) -> list[tuple[str, str, str, xr.Dataset]]:
    """Return each line's variable, label and colour, and the data of its lane."""
    if data is None:
        return []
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


class _Panel(Chart):
    def __init__(self, quantity: str, width: int | None, height: int | None) -> None:
        label, self._names = PANELS[quantity]
        super().__init__(width, height, "", LONG_NAMES["alpha"], label)
        self.figure.axis.formatter = style.short_numbers(11)  # a transition can be very narrow
        self.figure.xaxis.ticker.desired_num_ticks = 4
        self._marks = self.layer("vspan", line_color="colour", line_alpha=0.55)
        self.text(source=self._marks, text_baseline="top", text_align="align", y_offset=2, **style.ON_WHITE)
        line = partial(self.layer, "multi_line", color="colour", line_dash="dash")
        self._lines = line(line_width="width")
        tips = [("state", "@state"), ("α", "$snap_x{0.[00000000]}"), (label, "$snap_y{0.[000000]}")]
        style.hover(self.figure, [self.renderer(self._lines)], tips, line_policy="nearest")
        self._points = self.layer("segment", "x", "low", "x", "high", color=style.INK)
        self.layer("scatter", source=self._points, size=6, fill_color="colour", line_color=style.INK)
        self._key = line(
            "xs", "xs", line_width=2, legend_field="name"
        )  # lines without points, for the legend
        style.legend_above(self.figure)

    def draw(
        self, theory: xr.Dataset | None, simulation: xr.Dataset | None, span: Range, zoomed: bool
    ) -> None:
        stretches, dots, key = [], list[tuple](), {}
        for name, label, colour, data in _series(theory, self._names):
            key[label] = (colour, "solid")
            stretches += _stretches(data.sortby("alpha"), name, colour)
        for name, label, colour, data in _series(simulation, self._names):
            key[label] = (colour, "solid")
            y, error = _drawn(data, name), data[f"{name}_error"].values
            dots += zip(data.alpha.values, y, y - error, y + error, itertools.repeat(colour))
        self._lines.data = lines = style.by_column(stretches, "xs", "ys", "colour", "dash", "width", "state")
        self._points.data = style.by_column(dots, "x", "y", "low", "high", "colour")
        start, end = span
        if self._names == ("eps_g",):
            key = {name: (style.INK, dash) for name, dash in DASHES.items() if dash in lines["dash"]}
            key |= {"R < S": (_ANTI, "solid")} if _ANTI in lines["colour"] else {}
            # At small α the error is many times that near the transition, and would flatten all the rest.
            start = start if zoomed else end / 25
        entries = [((), name, *look) for name, look in key.items() if name]
        self._key.data = style.by_column(entries, "xs", "name", "colour", "dash")

        seen = [y[(x >= start) & (x <= end)] for x, y, *_ in stretches]
        seen += [(low, high) for x, _, low, high, _ in dots if span[0] <= x <= end]
        low, high = style.limits(np.concatenate([[], *seen]), pad=0, zero=not zoomed)
        self.view(span, (low - (high - low) * 0.04, top := high + (high - low) * 0.12))
        self._marks.data = style.by_column(_marks(theory, span, top), "x", "y", "text", "align", "colour")


def _marks(theory: xr.Dataset | None, span: Range, top: float) -> list[tuple]:
    """Return a named line at each point of each transition."""
    rows = []
    for lane, (a, b, c) in _transitions(theory).items():
        apart = c - b > (span[1] - span[0]) / 12  # names that would collide are left to the zoom
        first_order = ("αa ", a, "right"), (" αb", b, "left"), (" αc", c, "left")
        for name, alpha, align in first_order if a < c else [(" α*", b, "left")]:
            if np.isfinite(alpha):
                rows.append((alpha, top, name if apart or alpha == b else "", align, style.lane_colour(lane)))
    return rows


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
