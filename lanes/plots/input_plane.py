"""The axes that figures over a model's inputs share."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models.annotations import BoxAnnotation

from lanes.plots import style

NOT_FINITE = "The model's output is not finite."
OUTLINE: dict[str, Any] = {"line_color": style.INK, "line_alpha": 1, "line_dash": "dashed", "line_width": 1.5}


class InputPlane:
    """A figure over `x`, and over `y` if the data has it, with the training range outlined."""

    def __init__(self, width: int | None, height: int | None, aspect: float) -> None:
        self.figure = style.figure(" ", width=width, height=height, aspect=aspect)
        # White under the dashes, so that they show on dark colours too.
        self._boxes = [
            BoxAnnotation(fill_alpha=0, line_color="white", line_alpha=1, line_width=1.5),
            BoxAnnotation(fill_alpha=0, **OUTLINE),
        ]
        for box in self._boxes:
            self.figure.add_layout(box)
        self._notice = style.notice(self.figure)

    def frame(self, data: xr.Dataset, title: str, output: np.ndarray) -> None:
        """Set axes, title and outline for `data`, and say so if `output` has nothing to draw."""
        figure, wider, edges, labels = self.figure, False, {}, {}
        sides = (
            ("x", figure.x_range, "left", "right"),
            ("y", figure.y_range, "bottom", "top"),
        )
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
        self._notice.text = "" if np.isfinite(output).any() else NOT_FINITE


def sliced(title: str, data: xr.Dataset) -> str:
    """The title, with a warning if further inputs are held still."""
    return f"{title} (slice)" if data.attrs.get("slice") else title


def placement(data: xr.Dataset) -> dict[str, Any]:
    """The columns that put one image over the whole view."""
    return covering(data.variables["x"].attrs["view"], data.variables["y"].attrs["view"])


def covering(x: tuple[float, float], y: tuple[float, float]) -> dict[str, Any]:
    return {"x": [x[0]], "y": [y[0]], "dw": [x[1] - x[0]], "dh": [y[1] - y[0]]}


def values(data: xr.Dataset, name: str) -> np.ndarray:
    """A variable's array, or an empty one if it is absent. Far quicker than `data[name]`."""
    return data.variables[name].values if name in data.variables else np.empty(0)
