"""Small pieces of the page that draw themselves in the browser. All text in them stays text."""

from collections.abc import Callable
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent

from lanes.explorer.jobs import Job
from lanes.explorer.style import asset


def script(*names: str) -> str:
    """A component's module, after the helpers that all share."""
    return "\n".join(asset(name) for name in ("dom.js", *names))


def sheets(*names: str) -> list[str]:
    return [asset(name) for name in ("base.css", *names)]


class Component(JSComponent):
    """Fills its width, with no margin. Updating one costs the browser no new layout of the page."""

    __abstract = True

    def __init__(self, **params: Any) -> None:
        super().__init__(**({"margin": 0, "sizing_mode": "stretch_width"} | params))

    def _process_event(self, event: Any) -> None:
        """Panel may hand over a message without the document's lock, which changing a Bokeh figure needs."""

        def process() -> None:
            with pn.io.unlocked():  # all that changes leaves in one message, and so is painted once
                super(Component, self)._process_event(event)

        document = pn.state.curdoc
        if document is not None and document.session_context is not None:
            document.add_next_tick_callback(process)
        else:
            process()

    @classmethod
    def _patch_datamodel_ref(cls, props: Any, ref: str) -> None:
        """Panel would search all descendants on every change, which costs more than a frame's drawing."""
        if f"__ref:{ref}" not in props.tags:
            props.tags.append(f"__ref:{ref}")


class Text(Component):
    """A paragraph of plain text, so a user's words may go in as they are."""

    text = param.String()
    muted = param.Boolean(False)

    _esm = script("text.js")
    _stylesheets = sheets()

    def __init__(self, text: str = "", **params: Any) -> None:
        super().__init__(text=text, **params)


class Chips(Component):
    """Several of some options. Panel's own widget for that traps the keyboard's focus."""

    label = param.String()
    value = param.List([], item_type=str)
    options = param.List([], item_type=str)

    _esm = script("form.js", "chips.js")
    _stylesheets = sheets()


class Progress(Component):
    """A job's progress, with a Cancel button."""

    status = param.Dict({})

    _esm = script("progress.js")
    _stylesheets = sheets()

    def __init__(self, cancel: Callable[[], None], **params: Any) -> None:
        super().__init__(**({"min_width": 260, "height": 30, "align": "end", "visible": False} | params))
        self._cancel = cancel

    def follow(self, job: Job | None) -> None:
        fraction = None if job is None or job.fraction is None else round(float(job.fraction), 3)
        self.status = {} if job is None else {"fraction": fraction, "text": job.text or "Working…"}
        self.visible = job is not None

    def _handle_msg(self, data: Any) -> None:
        self._cancel()
