"""A few activations side by side, each in a colour of its own."""

import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.chart import Chart


class Plot(Chart):
    """This draws `value` (activation, z)."""

    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 300) -> None:
        super().__init__(width, height, "", "z, the unit's input", "value")
        self.lines = self.layer("multi_line", "z", "value", color="colour", line_width=2, legend="top_left")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        z, values = data["z"].values, style.finite(data["value"].values)
        colours = list(map(style.category_colour, range(len(values))))
        self.lines.data = {"z": [z] * len(values), "value": list(values), "colour": colours}
        self.legend.show(data["activation"].values.tolist())
        self.view((z[0], z[-1]), style.limits(values))
