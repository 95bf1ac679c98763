"""An activation's loss over each rival's, with its interval, over the suite and on each task."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models.annotations import Span

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.plots.base.legend import RowLegend
from lanes.plots.base.variables import labels, values

_REACH = 1e12  # a ratio beyond this, as of an overflow, is drawn at the edge


class Plot(Chart):
    """A mark is filled where there is a verdict of better or worse."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 460) -> None:
        super().__init__(width, height, " ", "", "task", aspect=1.8, log="x")
        self.figure.add_layout(Span(location=1, dimension="height", line_color=style.INK))
        self.marks = self.layer("segment", "low", "y", "high", "y", line_color="colour", line_width=1.5)
        tips = [("against", "@rival"), ("ratio", "@ratio"), ("verdict", "@verdict")]
        look: dict[str, Any] = {"size": 7, "line_color": "colour", "fill_color": "fill"}
        self.layer("scatter", "ratio", "y", source=self.marks, tips=tips, **look)
        self._legend = RowLegend(self.figure, self.figure.renderers[-1], side="right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        name, rivals = labels(data, "activation")[0], labels(data, "rival")
        rows = ["the suite", *labels(data, "task")]
        ratio, low, high, verdict = (
            np.vstack([values(data, each), values(data, f"task_{each}")]).ravel()
            for each in ("ratio", "ratio_low", "ratio_high", "verdict")
        )
        ratio, low, high = np.clip([ratio, low, high], 1 / _REACH, _REACH)
        row, rival = np.divmod(np.arange(len(ratio)), len(rivals))
        colours = np.array([style.lane_colour(each) for each in rivals])[rival]
        self.marks.data = {
            "y": -row - 0.7 * ((rival + 0.5) / len(rivals) - 0.5),
            "ratio": ratio,
            "low": low,
            "high": high,
            "colour": colours.tolist(),
            "fill": np.where(np.isin(verdict, ["better", "worse"]), colours, "white").tolist(),
            "rival": rivals * len(rows),
            "verdict": verdict.tolist(),
        }
        self._legend.show(rivals)
        self.figure.title.text = f"{name} against each rival; filled where there is a verdict"
        self.figure.xaxis.axis_label = f"{name}'s loss ÷ the rival's, with 95 % interval (left is better)"
        self.view(style.log_limits([*ratio, *low, *high, 1], least=0.5), (0.5 - len(rows), 0.5))
        style.set_ticks(self.figure.yaxis[0], {-place: text for place, text in enumerate(rows)})
        self.figure.ygrid.ticker = [0.5 - place for place in range(len(rows))]
