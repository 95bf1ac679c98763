"""The pieces of the Data tab that draw themselves in the browser. All text in them stays text."""

import base64
from collections.abc import Callable
from typing import Any

import param

from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.widgets.component import Component
from lanes.tables.table import clean_name
from lanes.utils.errors import LanesError


class FileDrop(Component):
    """Takes a file in pieces, up to the host's limit, and calls `done(name, content)`. It stays in memory.

    Panel's FileInput sends a file as one message, which a server refuses beyond 20 MB. Its FileDropper and
    panel-material-ui's FileInput send pieces, but only the browser holds them to a limit.
    """

    caption = param.String()
    received = param.Integer(0, doc="Counts the files, so that the browser knows when one has arrived")

    assets = ("upload.js", "own_data.css")

    def __init__(self, state: VisitorState, done: Callable[[str, bytes], None], kinds: str) -> None:
        size, rows = state.limits.upload_mb, state.limits.samples
        allowed = f"or drop one here: {kinds}, up to {size} MB and {rows:,} rows"
        super().__init__(caption=allowed if size else "This server takes no uploads.")
        self._state, self._done = state, done
        self._offer: dict[str, Any] = {}
        self._content = bytearray()

    def receive(self, data: dict[str, Any]) -> None:
        with self._state.messages.reporting():
            self._take(data)
        self._state.wake()

    def _take(self, message: dict[str, Any]) -> None:
        if "size" in message:
            self._offer, self._content = {}, bytearray()
            self._state.messages.say("")
            self._state.limits.require("upload_mb", message["size"] / 1e6)
            self._offer = message
        elif message["number"] != self._offer.get("number"):
            return
        else:
            piece = base64.b64decode(message["base64"])
            if not 0 < len(piece) <= self._offer["size"] - len(self._content):
                self._offer, self._content = {}, bytearray()
                raise LanesError("The file changed while it was being sent. Choose it again.")
            self._content += piece
        if len(self._content) < self._offer["size"]:
            self.send({"number": message["number"], "offset": len(self._content)})
            return
        name, content = clean_name(str(self._offer["name"])) or "upload", bytes(self._content)
        self._offer, self._content = {}, bytearray()
        self.received += 1
        self._done(name, content)


class DataSummary(Component):
    """What the visitor's choices come to, then notes; or why they are refused."""

    lines = param.List([], item_type=str)
    refused = param.Boolean(False)
    mistake = param.List([], doc="A text, and the place in it to mark")

    assets = ("marked.js", "summary.js", "own_data.css")

    def say(self, *lines: str, refused: bool = False, mistake: tuple[str, int] | None = None) -> None:
        self.param.update(lines=list(lines), refused=refused, mistake=list(mistake or ()))
