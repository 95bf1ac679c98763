"""A plot with a heading, and downloads of what it shows."""

import json
from collections.abc import Callable
from typing import Any

import panel as pn
import param
import xarray as xr
from bokeh.embed import json_item
from bokeh.models import Plot as Figure
from panel.custom import Child

from lanes.explorer.widgets.component import Component
from lanes.explorer.widgets.exports import csv_bytes, netcdf_bytes
from lanes.plots.base.style import size
from lanes.plots.catalogue import make_plot


class PlotCard(Component):
    """`show(data)` draws an xarray result: the first time by making its plot, and then in place.

    `kind` names a file of `lanes.plots`, or is a class like its `Plot`; by default the data names it.
    `options` go to that plot. `height` is the whole card's, in pixels or as CSS, and the plot fills it.
    `svg` offers a vector download, for line plots. With `content`, the card frames that instead of a plot,
    and `show` only sets what is downloaded, which may then be a function that makes it. `shape` is about
    the plot's size, for one that arranges tiles by it. `if_narrow` has further options for a phone.
    """

    title = param.String()
    hint = param.String(doc="A few words beside the title. `{}` stands for the plot's own, as none at all do")
    plot_title = param.String()
    note = param.String(doc="Shown in place of the plot, as when there is nothing to draw yet")
    formats = param.List([], item_type=str)
    figures = param.List([], doc="Key numbers above the plot, each [label, value, remark]")
    in_view = param.Boolean(True, doc="Whether the browser has it on screen")
    narrow = param.Boolean(False, doc="Whether it is as narrow as on a phone")
    framing = param.Boolean(False, doc="Whether it holds other content than a plot")
    body = Child()

    assets = ("bokeh.js", "card.js", "card.css")

    def __init__(
        self,
        title: str,
        hint: str = "",
        *,
        kind: str | Callable[..., Any] | None = None,
        height: int | str | None = 320,
        svg: bool = False,
        note: str = "",
        content: pn.viewable.Viewable | None = None,
        shape: tuple[int, int] | None = None,
        if_narrow: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        mode = "stretch_width" if height is None else "stretch_both"
        body = pn.Column(*([] if content is None else [content]), sizing_mode=mode, margin=0)
        body.styles = {"min-width": "0"}  # Panel adds up the widths of widgets, even of those that wrap
        tall = {} if height is None else {"height": f"{height}px" if isinstance(height, int) else height}
        super().__init__(title=title, hint=hint, note=note, body=body, styles=tall | {"min-width": "0"})
        self._kind, self._svg, self.framing = kind, svg, content is not None
        self._options = ({} if height is None else {"width": None, "height": None}) | options
        self._shape = {} if shape is None else {"width": shape[0], "height": shape[1]}
        self._if_narrow = if_narrow or {}
        self.param.watch(self._rearrange, "narrow")
        self.plot: Any = None  # once something has been shown; each kind has its own class
        self._drawn_as: object = None
        self._data: Any = None
        self.also: xr.Dataset | None = None  # what else the plot shows, for the downloads

    @property
    def data(self) -> Any:
        return self._data() if callable(self._data) else self._data

    def show(self, data: Any, **options: Any) -> None:  # type: ignore[override]
        """With other options, or data of another kind, a new plot takes the old one's place."""
        self._data, self._options = data, self._options | options
        if not self.framing:
            fitting = self._shape | (self._if_narrow if self.narrow else {})
            drawn_as = self._kind or data.attrs.get("plot"), self._options, fitting
            if drawn_as != self._drawn_as:
                self.plot, self._drawn_as = self._make(**fitting), drawn_as
                if self._shape:
                    self.plot.figure.update(**size(None, None))
                self.body.objects = [pn.pane.Bokeh(self.plot.figure, margin=0)]
            else:
                self.plot.update(data)
            self._take_title()
        formats = ["CSV", "netCDF", *(["SVG"] if self._svg else [])]
        if self.note or self.formats != formats:
            self.param.update(note="", formats=formats)

    def _rearrange(self, _: object) -> None:
        if self._if_narrow and self._data is not None:
            self.show(self._data)

    def _take_title(self) -> None:
        """The card is the heading. The plot keeps its own for downloads."""
        figures = self._figures(self.plot.figure)
        if len(figures) == 1:
            self.plot_title = figures[0].title.text.strip()
            figures[0].title.visible = False
            # Over points that can be clicked, even the buttons would be in the way.
            figures[0].update(toolbar_location="above", toolbar_inner="on_pick" not in self._options)

    @staticmethod
    def _figures(layout: Any) -> list[Any]:
        return [layout] if isinstance(layout, Figure) else list(layout.select({"type": Figure}))

    def fill(self, result: xr.Dataset | str) -> None:
        """Show a result, unless it is shown already, or else the reason why there is none."""
        if isinstance(result, str):
            self.clear(result)
        elif result is not self._data:
            self.show(result)

    def resize(self, height: str) -> None:
        self.styles = self.styles | {"height": height}

    def clear(self, note: str) -> None:
        """Hide the plot behind a few words on why there is none."""
        self._data = None
        self.param.update(note=note, formats=[], figures=[])

    def _make(self, **options: Any) -> Any:
        if callable(self._kind):
            return self._kind(self._data, **(self._options | options))
        return make_plot(self._data, self._kind, **(self._options | options))

    def receive(self, data: object) -> None:
        if self._data is None or data not in self.formats:
            return
        name = self.title.lower()
        numbers = self.data if self.also is None else self.data.merge(self.also)
        if data == "CSV":
            self.send_file(f"{name}.csv", csv_bytes(numbers))
        elif data == "netCDF":
            self.send_file(f"{name}.nc", netcdf_bytes(numbers))
        else:
            # The page draws on canvas, which is faster. The browser renders this copy as SVG, off screen.
            figure = self._make(width=720, height=420).figure
            for part in self._figures(figure):
                part.update(output_backend="svg", toolbar_location=None)
            self.send_file(f"{name}.svg", b"", figure=json.dumps(json_item(figure)))
