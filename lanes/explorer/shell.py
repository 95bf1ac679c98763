"""The frame around the views: the tabs, the message line, the address, and the clock that paces drawing."""

from collections.abc import Callable
from typing import Any

import param
from panel.custom import Child

from lanes.explorer.components import Component, script, sheets
from lanes.explorer.glossary import GLOSSARY


class Shell(Component):
    """The browser asks for each frame once it has painted the last, so a slow one can never fall behind.

    `frame` is the answer: its number, and whether to ask again soon. Other requests go to `handle` too.
    """

    tabs = param.List([])
    glossary = param.List([[title, list(words.items())] for title, words in GLOSSARY.items()])
    tab = param.String()
    summary = param.String()
    status = param.String()
    note = param.String(doc="Why another engine took over, if one did")
    message = param.List(["", ""])
    query = param.String()
    own_pins = param.String(doc="As a query, which the browser hands back after a reload")
    downloads = param.List([], doc="The menu's entries, each [what, label]")
    frame = param.List([0, True])
    owns_page = param.Boolean(True, doc="Whether the address bar and the window are the explorer's")
    has_controls = param.Boolean(True)
    outdated = param.Boolean(False)
    controls = Child()
    definer = Child()
    body = Child()

    _esm = script("shell.js")
    _stylesheets = sheets("shell.css")

    def __init__(self, handle: Callable[[str, Any], None], **params: Any) -> None:
        super().__init__(**params)
        self._handle = handle

    def send(self, message: dict[str, Any]) -> None:
        self._send_msg(message)

    def _handle_msg(self, data: Any) -> None:
        if isinstance(data, list) and len(data) == 2:
            self._handle(*data)
