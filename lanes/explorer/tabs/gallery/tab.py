"""The gallery: a short course of links."""

import base64
import tomllib
from pathlib import Path

import panel as pn
import param

from lanes.explorer.tabs.base import Tab
from lanes.explorer.widgets.component import Component

GALLERY = tomllib.loads(Path(__file__).with_name("exhibits.toml").read_text(encoding="utf-8"))
_NOTICES = {one["query"]: one["notice"] for some in GALLERY.values() for one in some}
PICTURES = Path(__file__).with_name("pictures")


def _picture(name: str) -> str:
    """Inline, since a notebook has no server to ask."""
    return "data:image/webp;base64," + base64.b64encode((PICTURES / f"{name}.webp").read_bytes()).decode()


class Exhibits(Component):
    """Real links, so that they can be copied. A plain click opens one in place, which a notebook needs."""

    sections = param.List([])

    assets = ("gallery.js", "gallery.css")


class GalleryTab(Tab):
    key = "gallery"
    title = "Gallery"
    summary = "A short course, with the papers' main figures. Each picture opens live, ready to be changed."
    follows = ()

    def build(self) -> pn.viewable.Viewable:
        sections = [
            [title, [one | {"picture": _picture(one["picture"])} for one in some]]
            for title, some in GALLERY.items()
        ]
        return Exhibits(self.guarded(self._open), sections=sections)

    def _open(self, query: str) -> None:
        self.state.messages.say("")
        pace = self.state.player.pace  # a lecturer's choice, and no part of an exhibit
        self.state.open_link(query := str(query))
        self.state.player.pace = pace
        if not self.state.messages.line[1]:
            self.state.messages.say(_NOTICES.get(query, ""))
