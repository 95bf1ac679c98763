"""How far each model of a sweep falls behind the best, data set by data set."""

import numpy as np
import xarray as xr
from bokeh.transform import transform

from lanes.errors import choose
from lanes.plots import style
from lanes.sweeps.standings import robustness, standings

_WORST = 1e6  # all beyond this looks the same


class Plot:
    """`data` is a sweep's results. There is a row for each of the `most` steadiest models, or with
    `by="layout"` for the best model of each layout. Grey cells were not run. `compact` is for
    little room: the cells have no numbers, and the colour bar lies underneath."""

    def __init__(
        self,
        data: xr.Dataset,
        *,
        metric: str = "test_loss",
        by: str = "model",
        most: int = 22,
        compact: bool = False,
        width: int | None = None,
        height: int | None = 420,
    ) -> None:
        self._most, by = most, choose("grouping", by, ("model", "layout"))
        self._by = "name" if by == "model" else by
        self.figure = figure = style.figure(" ", "data set", by, width=width, height=height, tools="save")
        figure.grid.visible = False
        data = standings(data, metric)
        self._metric = data.attrs["metric"]
        self._ratios = self._metric != "accuracy"
        self._scale = style.ColourScale("log" if self._ratios else "linear", style.SEQUENTIAL)
        self.cells = style.source("x", "y", "value", "text", "ink", "cell")
        colour = transform("value", self._scale.mapper)
        cells = figure.rect("x", "y", 1, 1, source=self.cells, fill_color=colour, line_color="white")
        figure.text(
            "x",
            "y",
            "text",
            source=self.cells,
            anchor="center",
            text_font_size="10px",
            text_color="ink",
            visible=not compact,
        )
        label = "median loss ÷ the best's" if self._ratios else "points of accuracy behind the best"
        bar = self._scale.bar(label)
        if compact:
            bar.update(width="auto", height=8)
            figure.yaxis.axis_label = None
        figure.add_layout(bar, "below" if compact else "right")
        style.hover(figure, [cells], [("cell", "@cell"), (label, "@text")])
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        every = robustness(standings(data, self._metric), self._by)
        ratios = every[: self._most]
        self.figure.title.text = (
            f"the steadiest {len(ratios)} of {len(every)}"
            if len(every) > len(ratios)
            else f"all {len(every)}"
        )
        names, sets = (ratios[name].values.tolist() for name in ratios.dims)
        row, column = np.indices(ratios.shape).reshape(2, -1)
        values = ratios.values.ravel()
        drawn = values.clip(max=_WORST)
        high = float(np.nanmax(drawn, initial=10 if self._ratios else 1))
        self._scale.mapper.update(low=int(self._ratios), high=high)
        dark = high**0.55 if self._ratios else 0.55 * high
        self.cells.data = {
            "x": column,
            "y": -row,
            "value": drawn,
            "text": [_text(value) for value in values],
            "ink": np.where(drawn < dark, "white", style.INK).tolist(),
            "cell": [f"{names[y]} on {sets[x]}" for y, x in zip(row, column, strict=True)],
        }
        style.set_range(self.figure.x_range, (-0.5, max(len(sets), 1) - 0.5))
        style.set_range(self.figure.y_range, (0.5 - max(len(names), 1), 0.5))
        style.set_ticks(self.figure.xaxis[0], {x: style.plain(name, 16) for x, name in enumerate(sets)})
        style.set_ticks(self.figure.yaxis[0], {-float(y): name for y, name in enumerate(names)}, 72)
        self.figure.xaxis.major_label_orientation = 0.8 if len(sets) > 4 else "horizontal"


def _text(ratio: float) -> str:
    if not np.isfinite(ratio):
        return "" if np.isnan(ratio) else "∞"
    return style.number(float(f"{ratio:.2g}" if ratio < 1e5 else f"{ratio:.1g}"))
