"""Small pieces of the page that draw themselves in the browser. All text in them stays text.

panel-material-ui has such controls, but its 1.4 MB of script would have to load before the first plot.
"""

from collections.abc import Callable
from typing import Any

import param

from lanes.explorer.hosting.jobs import Job
from lanes.explorer.widgets.component import Component


class Paragraph(Component):
    """A paragraph of plain text, so a user's words may go in as they are.

    Panel's own panes read their text as markup, and each change to one lays out every plot again.
    """

    text = param.String()
    muted = param.Boolean(False)

    assets = ("paragraph.js",)

    def __init__(self, text: str = "", **params: Any) -> None:
        super().__init__(text=text, **params)


class Chips(Component):
    """Several of some options. Panel's own widget for that traps the keyboard's focus."""

    label = param.String()
    value = param.List([], item_type=str)
    options = param.List([], item_type=str)

    assets = ("form.js", "chips.js")


class JobBar(Component):
    """A job's progress, with a Cancel button. Unlike a row of Panel's widgets, it causes no new layout."""

    status = param.Dict({})

    assets = ("job_bar.js",)

    def __init__(self, cancel: Callable[[], None]) -> None:
        super().__init__(lambda _: cancel(), min_width=260, align="end", visible=False)

    def follow(self, job: Job | None, prefix: str = "") -> None:
        fraction = None if job is None or job.fraction is None else round(float(job.fraction), 3)
        self.status = {} if job is None else {"fraction": fraction, "text": prefix + (job.text or "Working…")}
        self.visible = job is not None
