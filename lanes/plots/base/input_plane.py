"""The axes that figures over a model's inputs share."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models.annotations import BoxAnnotation

from lanes.plots.base import style
from lanes.plots.base.chart import Chart

NOT_FINITE = "The model's output is not finite."


class InputPlane(Chart):
    """This figure lies over `x`, and over `y` if the data has it, with the training range outlined."""

    def __init__(self, width: int | None, height: int | None, aspect: float) -> None:
        super().__init__(width, height, " ", aspect=aspect)
        # White under the dashes, so that they show on dark colours too.
        box = partial(BoxAnnotation, fill_alpha=0, line_alpha=1, line_width=1.5)
        self._boxes = (
            self.add(box(line_color="white")),
            self.add(box(line_color=style.INK, line_dash="dashed")),
        )

    def frame(self, data: xr.Dataset, title: str, output: np.ndarray) -> None:
        """Set axes, title and outline for `data`, and say so if `output` has nothing to draw."""
        figure, wider, edges, labels = self.figure, False, {}, {}
        sides = ("x", figure.x_range, "left", "right"), ("y", figure.y_range, "bottom", "top")
        for dim, axis_range, low, high in sides:
            if dim in data.dims:
                attrs = data.variables[dim].attrs
                style.set_range(axis_range, attrs["view"])
                labels[dim] = style.plain(attrs["long_name"], 30)
                edges[low], edges[high] = map(float, attrs["trained"])
                wider |= bool(attrs["view"][0] < edges[low] or edges[high] < attrs["view"][1])
        for box in self._boxes:
            box.update(visible=wider, **edges)
        figure.title.text = title
        figure.xaxis.axis_label = labels["x"] + (" (dashed: training range)" if wider else "")
        if "y" in labels:
            figure.yaxis.axis_label = labels["y"]
        self.notice.text = "" if np.isfinite(output).any() else NOT_FINITE

    @property
    def placement(self) -> dict[str, Any]:
        """Return the columns that put one image over the whole view."""
        x, y = self.figure.x_range, self.figure.y_range
        return covering((x.reset_start, x.reset_end), (y.reset_start, y.reset_end))


def sliced(title: str, data: xr.Dataset) -> str:
    """Return the title, with a warning if further inputs are held still."""
    return f"{title} (slice)" if data.attrs.get("slice") else title


def covering(x: tuple[float, float], y: tuple[float, float]) -> dict[str, Any]:
    """Return the columns that put one image over these ranges."""
    return {"x": [x[0]], "y": [y[0]], "dw": [x[1] - x[0]], "dh": [y[1] - y[0]]}
