"""A confusion matrix: counts, coloured by their share of the actual class."""

import xarray as xr
from bokeh import palettes

from lanes.plots.base import style
from lanes.plots.base.matrix import Matrix
from lanes.plots.base.variables import labels, values


class Plot(Matrix):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 380) -> None:
        titles, scale = (" ", "predicted", "actual"), style.ColourScale("linear", palettes.Blues256[::-1])
        super().__init__(titles, scale, "share of the row", width=width, height=height, aspect=1.15)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        classes = labels(data, "actual")
        count = values(data, "count")
        shown = count > 0  # with hundreds of classes, the empty cells would swamp the browser
        texts = [str(number) for number in count[shown]]
        self.draw(classes, classes, self.scale.fit(values(data, "share")), texts, shown)
        self.figure.title.text = f"Confusion: {100 * values(data, 'accuracy'):.1f} % right"
        if off := data.attrs.get("off"):
            self.figure.title.text += f", with {style.plain(off)} off"
