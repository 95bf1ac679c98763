"""A model over one input: its prediction against the target, or each class's probability."""

import xarray as xr

from lanes.plots.base import style
from lanes.plots.base.input_lines import InputLines, Line
from lanes.plots.base.input_plane import sliced
from lanes.plots.base.variables import long_name, values


class Plot(InputLines):
    def update(self, data: xr.Dataset) -> None:
        if "probability" in data:
            output, title, label = values(data, "probability"), "Class probabilities", "probability"
            lines = [
                Line(str(name), output[number], style.category_colour(number))
                for number, name in enumerate(values(data, "class"))
            ]
        else:
            output, title, label = values(data, "prediction"), "Fit", long_name(data, "prediction")
            lines = [Line("prediction", output, style.INK)]
        self.frame(data, sliced(title, data), output)
        self.draw(data, lines, label)
