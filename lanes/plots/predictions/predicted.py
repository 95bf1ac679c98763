"""Predicted against measured values, a dot for each row."""

import numpy as np
import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart
from lanes.utils.errors import choose_place
from lanes.utils.text import shortened

_COLUMNS = "measured", "predicted", "residual"


class Plot(Chart):
    """`data` is from `prediction_errors`. `target` picks one of several, by name or number."""

    across, up = "measured", "predicted"

    def __init__(
        self, data: xr.Dataset, *, target: str | int = 0, width: int | None = None, height: int | None = 340
    ) -> None:
        self._target = target
        super().__init__(width, height, " ", aspect=1.4)
        self._ideal = self.layer("line", color=style.MUTED, line_dash="dashed")
        tips = [(name, f"@{name}") for name in _COLUMNS]
        self._rows = self.layer(
            "scatter", self.across, self.up, color=style.INK, alpha=0.45, line_color=None, tips=tips
        )
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        names = data["target"].values.tolist()
        name = names[choose_place("target", self._target, names)]
        own = data.sel(target=name, predictor="network")
        self._rows.data = rows = {column: style.finite(own[column]) for column in _COLUMNS}
        self.renderer(self._rows).glyph.size = 0.7 * style.dot_size(own.sizes["sample"])
        unit = str(own["unit"].item()) if "unit" in own.coords else ""  # older saved results have none
        in_unit = f" ({unit})" if unit else ""
        self.figure.title.text = style.plain(f"{name}: RMSE {style.number(own['rmse'].item())} {unit}")
        self.figure.xaxis.axis_label = style.plain(f"{self.across} {shortened(name, 30)}{in_unit}")
        self.figure.yaxis.axis_label = style.plain(own[self.up].attrs["long_name"] + in_unit)
        across, up, ideal = self.ranges(rows)
        self._ideal.data = {"x": list(across), "y": list(ideal)}
        self.view(across, up)

    def ranges(self, rows: dict[str, np.ndarray]) -> tuple[tuple[float, float], ...]:
        """Return the ranges of both axes, and the ends of the line on which perfect predictions would lie."""
        return (style.limits([rows["measured"], rows["predicted"]]),) * 3
