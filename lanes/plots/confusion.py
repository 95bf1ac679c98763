"""A confusion matrix: counts, coloured by their share of the actual class."""

import xarray as xr
from bokeh import palettes

from lanes.plots import style
from lanes.plots.input_plane import values
from lanes.plots.matrix import Matrix


class Plot(Matrix):
    def __init__(self, data: xr.Dataset, *, width: int | None = None, height: int | None = 380) -> None:
        scale = style.ColourScale("linear", palettes.Blues256[::-1])
        super().__init__((" ", "predicted", "actual"), scale, width, height, "share of the row", aspect=1.15)
        self.update(data)

    def update(self, data: xr.Dataset) -> None:
        classes = [str(name) for name in values(data, "actual")]
        count = values(data, "count")
        shown = count > 0  # with hundreds of classes, the empty cells would swamp the browser
        texts = [str(number) for number in count[shown]]
        self.draw(classes, classes, values(data, "share"), shown, texts)
        self.figure.title.text = f"Confusion: {100 * values(data, 'accuracy'):.1f} % right"
