"""Each lane's contribution over one input, with the output and the target."""

import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.input_lines import InputLines, Line
from lanes.plots.base.input_plane import sliced
from lanes.plots.contributions.contributions import footnote, parts, quantity


class Plot(InputLines):
    def update(self, data: xr.Dataset) -> None:
        output, lanes = parts(data)
        lines = [Line("output", output, style.INK, 1.5)] + [
            Line(part.caption, part.values, part.colour, dash="solid" if part.adds else "dotted")
            for part in lanes
        ]
        self.frame(data, sliced("Lane contributions", data) + footnote(data), output)
        self.draw(data, lines, quantity(data))
