"""What every single figure is: layers of glyphs that are made once, and filled anew by each update."""

from functools import cached_property
from typing import Any

from bokeh.models import ColumnDataSource
from bokeh.models.annotations import Label, Span

from lanes.plots.base import style
from lanes.plots.base.legend import RowLegend


class Chart:
    """A subclass adds its layers in `__init__`, and fills their sources in `update`.

    `labels` are the title and those of the axes. They and the keywords go to `style.figure`.
    """

    def __init__(self, width: int | None, height: int | None, *labels: str, **options: Any) -> None:
        self.figure = style.figure(*labels, width=width, height=height, **options)

    def update(self, data: Any) -> None:
        raise NotImplementedError

    def layer(self, glyph: str, *columns: Any, tips: Any = None, legend: str = "", **look: Any) -> Any:
        """Add a Bokeh glyph such as "scatter", and return its source: a new one, unless `source` is given.

        `tips` are its tooltips. With a corner as `legend`, `self.legend` can name its rows.
        """
        renderer = getattr(self.figure, glyph)(*columns, **{"source": ColumnDataSource()} | look)
        if tips:
            style.hover(self.figure, [renderer], tips)
        if legend:
            self.legend = RowLegend(self.figure, renderer, legend)
        return renderer.data_source

    def text(self, *columns: Any, **look: Any) -> Any:
        """Add a layer of small print."""
        return self.layer("text", *columns, **{"text_font_size": "10px", "text_color": style.INK} | look)

    def renderer(self, source: ColumnDataSource) -> Any:
        """Return what draws the first layer of this source."""
        return next(each for each in self.figure.renderers if each.data_source is source)

    def add(self, annotation: Any, place: str = "center") -> Any:
        """Add an annotation such as a span or a colour bar, and return it."""
        self.figure.add_layout(annotation, place)
        return annotation

    def view(self, x: tuple[float, float], y: tuple[float, float]) -> None:
        """Set the ranges of both axes."""
        style.set_range(self.figure.x_range, x)
        style.set_range(self.figure.y_range, y)

    @cached_property
    def notice(self) -> Label:
        """This label lies in a corner. Set its `text` to say why there is nothing to see."""
        place: dict[str, Any] = {"x": 8, "y": 8, "x_units": "screen", "y_units": "screen"}
        return self.add(
            Label(text="", text_font_size="11px", text_color=style.INK, **place, **style.ON_WHITE)
        )

    def mark(self, x: float | None) -> None:
        """Shade one place on the x axis, or none."""
        self._mark.update(location=x, visible=x is not None)

    @cached_property
    def _mark(self) -> Span:
        return self.add(Span(dimension="height", line_width=7, line_alpha=0.12))
