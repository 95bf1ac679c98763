"""The page's look, for Panel's own widgets and layouts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import panel as pn
from panel.viewable import Viewable

GAP = 10
_WIDGET_SHEET = Path(__file__).with_name("widgets.css").read_text(encoding="utf-8")
_NO_SCROLL_BUTTON = ".scroll-button { display: none; }"  # unseen, it would still take a cell of a grid

V = TypeVar("V", bound=Viewable)


def style_widgets(viewable: V) -> V:
    """Give the widgets in a layout the page's look. The page does so for what a tab's `build` returns."""
    for widget in viewable.select(pn.widgets.Widget):
        widget.stylesheets, widget.margin = [_WIDGET_SHEET], 0
    return viewable


def _styled(layout: type[V], items: Sequence[Viewable], styles: dict[str, str], options: dict[str, Any]) -> V:
    styles = {"gap": f"{GAP}px", "min-width": "0"} | styles | options.pop("styles", {})
    return layout(*items, **({"sizing_mode": "stretch_width", "margin": 0, "styles": styles} | options))


def stack(*items: Viewable, gap: int = GAP, **options: Any) -> pn.Column:
    """Items one below the other, `gap` pixels apart."""
    return _styled(pn.Column, items, {"gap": f"{gap}px"}, options)


def row(*items: Viewable) -> pn.Row:
    """Widgets side by side."""
    return _styled(pn.Row, items, {"gap": "8px 12px", "flex-wrap": "wrap"}, {})


def grid(*items: Viewable, columns: str = "", **options: Any) -> pn.Column:
    """Cards side by side. `columns` is a CSS track list such as `2fr 1fr`; a narrow window stacks them."""
    tracks = " ".join(f"minmax(0, {track})" for track in columns.split() or ["1fr"] * len(items))
    narrow = "@container (max-width: 900px) { :host { grid-template-columns: minmax(0, 1fr); } }"
    return css_grid(items, f":host {{ grid-template-columns: {tracks}; }} {narrow}", options)


def tiles(*items: Viewable, **options: Any) -> pn.Column:
    """As many of the visible items in a row as fit."""
    return css_grid(items, ":host { grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); }", options)


def css_grid(items: Sequence[Viewable], sheet: str, options: dict[str, Any]) -> pn.Column:
    layout = _styled(pn.Column, items, {}, {"stylesheets": [sheet, _NO_SCROLL_BUTTON]} | options)

    def display(*_: object) -> None:  # a display of our own overrides the one by which Bokeh hides a layout
        layout.styles = layout.styles | {"display": "grid" if layout.visible else "none"}

    layout.param.watch(display, "visible")
    display()
    return layout


def toolbar(*items: Viewable) -> pn.Row:
    """A tab's own controls: a white strip that wraps."""
    look = {"flex-wrap": "wrap", "align-items": "flex-end", "padding": "8px 12px", "gap": "8px 12px"}
    frame = {"background": "white", "border": "1px solid var(--line)", "border-radius": "8px"}
    return _styled(pn.Row, items, look | frame, {})
