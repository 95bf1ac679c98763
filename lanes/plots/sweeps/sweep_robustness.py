"""How far each model of a sweep falls behind the best, data set by data set."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.matrix import Matrix
from lanes.sweeps.comparison.leaderboard import leaderboard, robustness
from lanes.utils.errors import choose

_WORST = 1e6  # all beyond this looks the same


class Plot(Matrix):
    """`data` is a sweep's results. There is a row for each of the `most` steadiest models, or with
    `by="layout"` for the best model of each layout. Grey cells were not run. `compact` is for
    little room: the colour bar lies underneath."""

    row_name_length = 72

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
        data = leaderboard(data, metric)
        self._metric = data.attrs["metric"]
        self._ratios = self._metric != "accuracy"
        scale = style.ColourScale("log" if self._ratios else "linear", style.SEQUENTIAL)
        label = "median loss ÷ the best's" if self._ratios else "points of accuracy behind the best"
        super().__init__((" ", "data set", by), scale, label, width=width, height=height)
        if compact:
            self.colour_bar.update(width="auto", height=8)
            self.figure.yaxis.axis_label = None
            self.figure.add_layout(self.figure.right.pop(), "below")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        table = leaderboard(data, self._metric)
        every = robustness(table, self._by)
        ratios = every[: self._most]
        shown = f"the steadiest {len(ratios)} of" if len(every) > len(ratios) else "all"
        self.figure.title.text = f"{shown} {len(every)}"
        if missing := table.attrs["runs_missing"]:
            self.figure.title.text += f"; incomplete, with {missing:,} runs missing"
        if diverged := int(table["diverged"].sum()):
            self.figure.title.text += f"; {diverged:,} runs diverged"
        names, sets = (ratios[name].values.tolist() for name in ratios.dims)
        drawn = ratios.values.clip(max=_WORST)
        high = float(np.nanmax(drawn, initial=10 if self._ratios else 1))
        self.scale.mapper.update(low=int(self._ratios), high=high)
        self.draw(names, sets, drawn, [_text(value) for value in ratios.values.flat])


def _text(ratio: float) -> str:
    if not np.isfinite(ratio):
        return "" if np.isnan(ratio) else "∞"
    return style.number(float(f"{ratio:.2g}" if ratio < 1e5 else f"{ratio:.1g}"))
