"""The gallery of links."""

from typing import Any

import panel as pn
import param

from lanes.explorer.components import Component, script, sheets
from lanes.explorer.gallery import GALLERY
from lanes.explorer.view import View

_NOTICES = {one.query: one.notice for some in GALLERY.values() for one in some}


class Exhibits(Component):
    """Real links, so that they can be copied. A plain click opens one in place, which a notebook needs."""

    sections = param.List([])

    _esm = script("gallery.js")
    _stylesheets = sheets("gallery.css")


class GalleryView(View):
    title = "Gallery"
    summary = "The papers' main figures and our own results. Each opens live, ready to be changed."
    follows = ()

    def build(self) -> pn.viewable.Viewable:
        exhibits = Exhibits(
            sections=[[title, [list(one) for one in some]] for title, some in GALLERY.items()]
        )
        exhibits.on_msg(self.guarded(self._open))
        return exhibits

    def _open(self, event: Any) -> None:
        self.state.say("")
        pace = self.state.pace  # a lecturer's choice, and no part of an exhibit
        self.state.open_link(str(event.data))
        self.state.pace = pace
        if not self.state.message[1]:
            self.state.say(_NOTICES.get(str(event.data), ""))
