"""Panel's custom component, mended, and with public names for its messages."""

from typing import Any

import panel as pn
from bokeh.events import Event
from bokeh.model import Model
from panel.custom import JSComponent


class PanelComponent(JSComponent):
    """Updating one costs the browser no new layout of the page."""

    __abstract = True

    @classmethod
    def set_code(cls, script: str, sheets: list[str]) -> None:
        cls._esm, cls._stylesheets = script, sheets

    def send(self, message: dict[str, object]) -> None:
        self._send_msg(message)

    def receive(self, data: Any) -> None:
        """Called with what the browser's `send_msg` was given, which may be anything."""

    def _handle_msg(self, data: object) -> None:
        self.receive(data)

    def _process_event(self, event: Event) -> None:
        """Panel may hand over a message without the document's lock, which changing a Bokeh figure needs."""

        def process() -> None:
            with pn.io.unlocked():  # all that changes leaves in one message, and so is painted once
                super(PanelComponent, self)._process_event(event)

        document = pn.state.curdoc
        if document is not None and document.session_context is not None:
            document.add_next_tick_callback(process)
        else:
            process()

    @classmethod
    def _patch_datamodel_ref(cls, props: Model, ref: str) -> None:
        """Panel would search all descendants on every change, which costs more than a frame's drawing."""
        if f"__ref:{ref}" not in props.tags:
            props.tags.append(f"__ref:{ref}")
