"""A sweep's loss against parameters, a panel for each data set (Figs. 5.1, 5.2 and 5.7 of Brändle 2023)."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import Column, FixedTicker, Row, TapTool
from bokeh.models.annotations import Legend, LegendItem, Title

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.sweeps.bundled import published_results
from lanes.sweeps.comparison.caveats import footnotes
from lanes.sweeps.comparison.leaderboard import METRICS, leaderboard, ranked_names
from lanes.utils.errors import choose

MOST_PANELS = 12
Pick = Callable[[xr.Dataset, int], None]
_BARS = {"median": ("lower_quartile", "upper_quartile"), "mean": ("mean_low", "mean_high")}
_HOLLOW: dict[str, Any] = {"marker": "diamond", "size": 13, "fill_alpha": 0, "line_width": 1.5}
_APART = 100  # in RGB, from 0 to 255
_TICKS = [step * 10**power for power in range(9) for step in (1, 2, 5)]

# None is a built-in activation's colour, so no mixture is taken for a baseline.
_MIXTURES = (
    "#000000", "#EE3377", "#33BBEE", "#DDCC00", "#9646FA",
    "#117733", "#EE8866", "#1400A0", "#72190E", "#FFAABB",
)  # fmt: skip


class Plot:
    """Medians are joined by a line, with a bar between the quartiles and a dot for each seed.

    `data` is a sweep's results. Each panel shows its `most` best models by validation loss, and `height` is a
    panel's. Under a Bokeh server, a click calls `on_pick` with the point's row of the table and its seed.

    With `statistic="mean"` the line joins means, and a bar is the mean's 95 % interval. `published` adds the
    thesis's own means of the models shown, as hollow diamonds. `compact` puts legends underneath.
    """

    def __init__(
        self,
        data: xr.Dataset,
        *,
        metric: str = "test_loss",
        most: int = 10,
        statistic: str = "median",
        published: bool = False,
        compact: bool = False,
        on_pick: Pick | None = None,
        width: int | None = None,
        height: int | None = 360,
    ) -> None:
        self._metric, self._most, self._on_pick, self._height = metric, most, on_pick, height
        self._compact = compact
        self._statistic = choose("statistic", statistic, _BARS)
        self._published = published_results() if published else None
        self.figure = Column(**style.size(width, height))
        self.figure.height = None  # as high as its rows of panels
        self.panels: list[_Panel] = []
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        table = leaderboard(data, self._metric)
        names = list(dict.fromkeys(table["data"].values.tolist()))[:MOST_PANELS] or [""]
        log = table.attrs["metric"] != "accuracy"
        if len(names) != len(self.panels) or log != self.panels[0].log:
            self.panels = [_Panel(log, self._on_pick, self._height, self._compact) for _ in names]
            figures, size = [panel.figure for panel in self.panels], style.size(None, self._height)
            self.figure.children = [Row(*figures[at : at + 2], **size) for at in range(0, len(figures), 2)]
        for name, panel in zip(names, self.panels, strict=True):
            rows = table.isel(row=table["data"].values == name)
            panel.draw(name, rows, self._most, self._statistic, self._published)


class _Panel(Chart):
    def __init__(self, log: bool, on_pick: Pick | None, height: int | None, compact: bool) -> None:
        self.log, self._on_pick = log, on_pick
        self._rows = xr.Dataset()
        self._names: Sequence[str] = []
        super().__init__(None, height, " ", "parameters", log="xy" if log else "x")
        figure = self.figure
        figure.xaxis.ticker = self._ticker = FixedTicker(ticks=_TICKS)
        same: dict[str, Any] = {"color": "colour", "nonselection_alpha": 1}
        self.seeds = self.layer("scatter", size=4, color="colour", alpha=0.3, nonselection_alpha=0.3)
        self.medians = self.layer("segment", "x", "low", "x", "high", line_width=2, **same)
        self.lines = self.layer("multi_line", line_width=2, line_dash="dash", **same)
        self.layer("scatter", source=self.medians, size=9, line_color="white", **same)
        self.published = self.layer("scatter", line_color="colour", **_HOLLOW)
        self.seeds.name, self.medians.name = "seeds", "medians"
        dots, _, self._drawn, points, diamonds = figure.renderers
        style.hover(figure, [points, dots, diamonds], [("model", "@name"), ("run", "@text")], limit=2)
        if on_pick:
            figure.add_tools(TapTool(renderers=[points, dots], mode="replace", visible=False))
            figure.on_event("selectiongeometry", self._picked)
        self._legend = Legend(items=[], border_line_color=None)
        figure.add_layout(self._legend, "below" if compact else "right")
        style.tidy_legend(figure, "top_left")
        self._legend.glyph_width = 24
        self._notes = Title(text="", text_font_size="10px", text_font_style="normal")
        figure.add_layout(self._notes, "below")

    def draw(
        self, title: str, table: xr.Dataset, most: int, statistic: str, published: pd.DataFrame | None
    ) -> None:
        names = ranked_names(table)[:most]
        metric = METRICS[table.attrs["metric"]]
        shown = table.isel(row=np.isin(table["name"].values, names)).sortby("parameters")
        self._rows, names = shown, sorted(names, key=lambda name: ("(B)" not in name, name))
        column = {name: values.values for name, values in shown.variables.items()}
        fit = style.positive if self.log else style.finite
        (x, sizes), y, values = _positions(column, names), fit(column[statistic]), fit(column["value"])
        self._ticker.ticks = _TICKS if sizes is None else sizes.tolist()
        beside = "" if sizes is None else " (models of equal size are set side by side)"
        self.figure.xaxis.axis_label = f"parameters{beside}"
        rates = ", ".join(f"{rate:g}" for rate in np.unique(column["lr"]))
        notes = [f"Learning rates chosen: {rates}.", *footnotes(shown)] if len(x) else []
        self._notes.text = "\n".join(style.plain(note, 100) for note in notes)
        colours = _colours(names)
        colour = np.array([colours[name] for name in column["name"]], object)
        members = [column["name"] == name for name in names]
        self.lines.data = {
            "xs": [x[rows] for rows in members],
            "ys": [y[rows] for rows in members],
            "colour": list(colours.values()),
            "dash": ["dashed" if "(B)" in name else "solid" for name in names],
        }

        def points(row: np.ndarray, seed: np.ndarray, heights: np.ndarray, what: str) -> dict[str, Any]:
            texts = [
                f"width {column['width'][at]}, {column['parameters'][at]} parameters, "
                f"lr {column['lr'][at]:g}, {what} {each}: {style.number(height)}. {column['remarks'][at]}"
                for at, each, height in zip(row, seed, heights, strict=True)
            ]
            labels = {"colour": colour[row].tolist(), "name": column["name"][row].tolist(), "text": texts}
            return {"x": x[row], "y": heights, "row": row, "seed": seed} | labels

        row, place = np.nonzero(~np.isnan(values))
        self.seeds.data = points(row, column["seed"][place], values[row, place], "seed")
        bars = {end: fit(column[name]) for end, name in zip(("low", "high"), _BARS[statistic], strict=True)}
        typical = f"{statistic}; the median is near seed"
        self.medians.data = points(np.arange(len(x)), column["typical_seed"], y, typical) | bars

        by_model = dict(zip(column["model"], colour, strict=True))
        self.published.data = theirs = _published_points(published, title, table.attrs["metric"], by_model)

        # A single wild seed must not flatten all else, so the range reaches only so far beyond the quartiles.
        limits = style.log_limits if self.log else style.limits
        low, high = limits([fit(column[name]) for name in _BARS["median"]])
        reach = values.clip(low / 100, high * 100) if self.log else values
        self.view(style.log_limits(np.r_[x, theirs["x"]]), limits(np.r_[reach.ravel(), y, theirs["y"]]))
        if (count := len(set(table["name"].values))) > len(names):
            title += f", the best {len(names)} of {count} models"
        if published is not None:
            title += "; ◇ the thesis's means" if len(theirs["x"]) else "; the thesis has no such figures"
        self.figure.title.text = style.plain(title, 120)
        self.figure.yaxis.axis_label = f"{statistic} {metric}"
        self.notice.text = "" if len(row) else f"No run here has a finite {metric}."
        if names != self._names:
            self._names = names
            self._legend.items = [
                LegendItem(label={"value": style.plain(name, 72)}, renderers=[self._drawn], index=number)
                for number, name in enumerate(names)
            ]

    def _picked(self, _: object) -> None:
        hits = [(source, source.selected.indices) for source in (self.medians, self.seeds)]
        for source, _ in hits:
            source.selected.indices = []
        for source, indices in hits:
            if self._on_pick and indices and 0 <= indices[-1] < len(source.data["row"]):
                row, seed = (int(source.data[name][indices[-1]]) for name in ("row", "seed"))
                self._on_pick(self._rows.isel(row=row), seed)
                return


def _published_points(
    published: pd.DataFrame | None, data: str, metric: str, colours: dict[str, str]
) -> dict[str, Any]:
    """`colours` is by model. The thesis prints no OOD or validation loss."""
    rows = []
    if published is not None and metric in published:
        chosen = published[(published["data"] == data) & published["model"].isin(list(colours))]
        rows = chosen.dropna(subset=metric).to_dict("records")
    return {
        "x": np.array([row["parameters"] for row in rows], float),
        "y": np.array([row[metric] for row in rows], float),
        "colour": [colours[row["model"]] for row in rows],
        "name": [row["model"] for row in rows],
        "text": [f"width {row['width']}, the thesis's mean: {style.number(row[metric])}" for row in rows],
    }


def _positions(column: dict[Any, np.ndarray], names: Sequence[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """Return each row's x. Models of equal size are set side by side, and then the sizes are returned too."""
    x = column.get("target_parameters", column["parameters"]).astype(float)
    sizes = np.unique(x)
    if len(sizes) == len(x) or ("target_parameters" not in column and len(x) > len(names)):
        return column["parameters"].astype(float), None
    place = np.array([names.index(name) for name in column["name"]]) - (len(names) - 1) / 2
    return x * np.exp(0.6 * np.diff(np.log(sizes)).min(initial=1) * place / len(names)), sizes


def _colours(names: Sequence[str]) -> dict[str, str]:
    """A single activation keeps its colour unless a like one is taken. Blends would be too alike."""
    spare = [style.blend([colour, *["#FFFFFF"] * paler]) for paler in range(3) for colour in _MIXTURES]
    colours: dict[str, str] = {}

    def distance(colour: str) -> float:
        taken = (math.dist(bytes.fromhex(colour[1:]), bytes.fromhex(each[1:])) for each in colours.values())
        return min([_APART, *taken])

    for name in names:
        own = [style.lane_colour(name.removesuffix("(B)"))] if name.endswith("(B)") else []
        colours[name] = max([*own, *spare], key=distance)
    return colours
