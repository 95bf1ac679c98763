"""Size against error: the best network of each size that discovery met. Hovering shows its formula."""

import numpy as np
import xarray as xr
from bokeh.models import HoverTool

from lanes.plots.base import style

_FLOOR = 1e-32  # of the target's variance: float64's rounding. A loss of zero is drawn there.


class Plot:
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 320) -> None:
        self.figure = figure = style.figure(
            "Size against error",
            data["size"].attrs["long_name"],
            "mean squared error",
            width=width,
            height=height,
            log="y",
        )
        self.source, self.chosen = style.source(), style.source()
        colour, accent = style.category_colour(0), style.category_colour(5)
        training = {"color": style.MUTED, "line_dash": "dashed", "legend_label": "training"}
        figure.step("size", "train_loss", source=self.source, mode="after", **training)
        validation = {"source": self.source, "color": colour, "legend_label": "validation"}
        figure.step("size", "validation_loss", mode="after", line_width=2, **validation)
        points = figure.scatter("size", "validation_loss", size=7, **validation)
        ring = {"size": 15, "fill_alpha": 0, "line_color": accent, "line_width": 2}
        figure.scatter("size", "validation_loss", source=self.chosen, legend_label="result", **ring)
        tips = [("formula", "@formula"), ("parameters", "@parameters"), ("validation", "@validation_loss")]
        figure.add_tools(HoverTool(renderers=[points], tooltips=tips))
        style.tidy_legend(figure, "bottom_left")
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        floor = max(_FLOOR * data.attrs["variance"], 1e-100)
        losses = {
            name: style.positive(data[name].values, floor) for name in ("train_loss", "validation_loss")
        }
        sizes, chosen = data["size"].values, data["chosen"].values.astype(bool)
        formulas = [style.plain(formula, 120) for formula in data["formula"].values]
        self.source.data = {
            "size": sizes,
            "parameters": data["parameters"].values,
            "formula": formulas,
            **losses,
        }
        self.chosen.data = {"size": sizes[chosen], "validation_loss": losses["validation_loss"][chosen]}
        style.set_range(self.figure.x_range, (0, sizes.max() * 1.08 + 1))
        low, high = style.log_limits(np.ravel([*losses.values()]), pad=0.08, decades=40)
        # Over less than two decades, Bokeh spaces the ticks of a log axis evenly and leaves its foot bare.
        style.set_range(self.figure.y_range, (min(low, high / 110), high))
