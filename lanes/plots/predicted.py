"""Predicted against measured values, a dot for each row."""

import numpy as np
import xarray as xr

from lanes.errors import checked_int, choose
from lanes.plots import style


class Plot:
    """`data` is from `prediction_errors`. `target` picks one of several, by name or number."""

    across, up = "measured", "predicted"

    def __init__(
        self, data: xr.Dataset, *, target: str | int = 0, width: int | None = None, height: int | None = 340
    ) -> None:
        self._target = target
        self.figure = style.figure(" ", width=width, height=height, aspect=1.4)
        self._ideal, self._rows = style.source("x", "y"), style.source("measured", "predicted", "residual")
        self.figure.line("x", "y", source=self._ideal, color=style.MUTED, line_dash="dashed")
        self._dots = self.figure.scatter(
            self.across, self.up, source=self._rows, color=style.INK, alpha=0.45, line_color=None
        )
        style.hover(self.figure, [self._dots], [(name, f"@{name}") for name in self._rows.data])
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        names = data["target"].values.tolist()
        if isinstance(self._target, str):
            name = self._target if self._target in names else choose("target", self._target, names)
        else:
            name = names[checked_int("A target's number", self._target, 0, len(names) - 1)]
        own = data.sel(target=name, predictor="network")
        rows = {column: style.finite(own[column]) for column in self._rows.data}
        self._rows.data = dict(rows)
        self._dots.glyph.size = 0.7 * style.dot_size(own.sizes["sample"])
        self.figure.title.text = style.plain(f"{name}: RMSE {style.number(own['rmse'].item())}")
        self.figure.xaxis.axis_label = style.plain(f"{self.across} {name}", 40)
        self.figure.yaxis.axis_label = style.plain(own[self.up].attrs["long_name"])
        across, up, ideal = self.ranges(rows)
        self._ideal.data = {"x": list(across), "y": list(ideal)}
        style.set_range(self.figure.x_range, across)
        style.set_range(self.figure.y_range, up)

    def ranges(self, rows: dict[str, np.ndarray]) -> tuple[tuple[float, float], ...]:
        """Those of both axes, and the ends of the line on which perfect predictions would lie."""
        return (style.limits([rows["measured"], rows["predicted"]]),) * 3
