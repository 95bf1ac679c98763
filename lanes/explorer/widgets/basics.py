"""Small pieces of the page that draw themselves in the browser. All text in them stays text.

The chips, progress bar, menus and tabs of panel-material-ui work by keyboard too. But they add 1.5 MB of
script to every visit, which doubles the time that a browser needs to open a small page.
"""

from collections.abc import Callable
from typing import Any

import param

from lanes.explorer.hosting.jobs import Job
from lanes.explorer.widgets.component import Component


class Paragraph(Component):
    """A paragraph of plain text, so a user's words may go in as they are.

    Panel's panes read their text as markup, but for `Str`, and each change to one lays out the tab again.
    """

    text = param.String()
    muted = param.Boolean(False)
    strong = param.Boolean(False)

    assets = ("paragraph.js",)

    def __init__(self, text: str = "", **params: Any) -> None:
        super().__init__(text=text, **params)


class Chips(Component):
    """Several of some options. The markup of Panel's MultiChoice misleads screen readers."""

    label = param.String()
    value = param.List([], item_type=str)
    options = param.List([], item_type=str)

    assets = ("form.js", "chips.js")


class JobBar(Component):
    """A job's progress, with a Cancel button. Material's progress bar has no name for screen readers."""

    status = param.Dict({})

    assets = ("job_bar.js",)

    def __init__(self, cancel: Callable[[], None]) -> None:
        super().__init__(lambda _: cancel(), min_width=260, align="end", visible=False)

    def follow(self, job: Job | None, prefix: str = "") -> None:
        fraction = None if job is None or job.fraction is None else round(float(job.fraction), 3)
        self.status = {} if job is None else {"fraction": fraction, "text": prefix + (job.text or "Working…")}
        self.visible = job is not None
