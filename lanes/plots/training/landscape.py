"""The loss over a plane of weights in log colours, with contours, the model, and the training path if any."""

import numpy as np
import xarray as xr
from contourpy import contour_generator

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.plots.base.input_plane import covering
from lanes.plots.base.variables import long_name, values

_LEVELS = 12
_PATH = "#FF7F2A"


class Plot(Chart):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 420) -> None:
        super().__init__(width, height, " ", aspect=1.2)
        self.figure.grid.visible = False
        self.scale = style.ColourScale("log")
        tips = [("at", "$x, $y"), ("loss", "@image")]
        self.map = self.layer("image", color_mapper=self.scale.mapper, tips=tips)
        self.contours = self.layer("multi_line", line_color="white", line_alpha=0.45)
        self.path = self.layer("line", line_color=style.INK, line_width=3.5, line_join="round")
        self.layer("line", source=self.path, line_color=_PATH, line_width=2, line_join="round")
        self.layer("scatter", source=self.path, size=4, fill_color=_PATH, line_color=None)
        self.marks = self.layer(
            "scatter", marker="marker", size="size", color="white", line_color=style.INK, legend="top_left"
        )
        self.add(self.scale.bar(), "right")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        a, b, loss = values(data, "a"), values(data, "b"), values(data, "loss")
        drawn = self.scale.fit(loss, decades=12, least=1e-4)
        self.map.data = {"image": [drawn], **covering(_edges(a), _edges(b))}
        lines = _contours(a, b, drawn)
        self.contours.data = {"xs": [line[:, 0] for line in lines], "ys": [line[:, 1] for line in lines]}
        x, y = style.finite(values(data, "path_a")), style.finite(values(data, "path_b"))
        self.path.data = {"x": x, "y": y}
        count = 2 if len(x) else 1
        marks = {"x": [0, *x[:1]], "y": [0, *y[:1]], "marker": ["star", "circle"], "size": [15, 9]}
        self.marks.data = {name: column[:count] for name, column in marks.items()}
        self.legend.show(["model", "start"][:count])

        self.view(_edges(a), _edges(b))
        self.figure.xaxis.axis_label = style.plain(long_name(data, "a"))
        self.figure.yaxis.axis_label = style.plain(long_name(data, "b"))
        name, centre = long_name(data, "loss"), loss[np.abs(b).argmin(), np.abs(a).argmin()]
        self.figure.title.text = f"{data.attrs['split'].capitalize()} {name}, {style.number(centre)} at ★"
        if off := data.attrs.get("off"):
            self.figure.title.text += f", with {style.plain(off)} off"
        self.notice.text = "" if np.isfinite(drawn).all() else "Grey: the loss is not finite."


def _edges(centres: np.ndarray) -> tuple[float, float]:
    half = (centres[1] - centres[0]) / 2
    return centres[0] - half, centres[-1] + half


def _contours(a: np.ndarray, b: np.ndarray, loss: np.ndarray) -> list[np.ndarray]:
    height = np.ma.masked_invalid(np.log10(loss))
    if not height.count():
        return []
    generator = contour_generator(a, b, height, line_type="Separate")
    levels = np.linspace(height.min(), height.max(), _LEVELS + 2)[1:-1]
    return [np.asarray(line) for level in levels for line in generator.lines(level)]
