"""What Bokeh's server knows of a session's sockets, and what it logs needlessly."""

import logging
import re
from typing import Literal

from bokeh.server.contexts import BokehSessionContext
from tornado.iostream import IOStream
from tornado.websocket import WebSocketClosedError, WebSocketHandler

_GOING_AWAY = 1001
_NO_FAULT = re.compile(
    r"Failed sending message as connection was closed|Could not parse value .* parameter (pin\d\.)?model\."
)


class Connection:
    """A goodbye is lost if the tab closes under a frame, but its socket still says that it went away."""

    def __init__(self, context: BokehSessionContext) -> None:
        self._context = context
        self._sockets: dict[WebSocketHandler, IOStream] = {}

    def status(self) -> Literal["open", "lost", "closed"]:
        """Call it often, since Bokeh forgets a closed socket. One that has yet to connect counts as open."""
        if (session := self._context.session) is not None and session.connection_count:
            self._sockets = {
                socket: socket.ws_connection.stream
                for connection in session._subscribed_connections
                if (socket := connection._socket).ws_connection and socket.ws_connection.stream
            } or self._sockets
        elif self._sockets:
            return "closed" if any(_hung_up(*each) for each in self._sockets.items()) else "lost"
        return "open"


def _hung_up(socket: WebSocketHandler, stream: IOStream) -> bool:
    """A busy server writes before it reads, and then meets the closed end but never the closing frame."""
    broken = isinstance(stream.error, BrokenPipeError | ConnectionResetError)
    return broken or socket.close_code == _GOING_AWAY


def drop_false_alarms() -> None:
    for name in ("asyncio", "bokeh.server.views.ws", "panel.io.document", "panel.util"):
        logging.getLogger(name).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Bokeh and Panel report two things that are no faults: a tab that closes while a frame is on its way,
    and a hand-built network in a link, which they take for a broken list."""
    if record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError):
        return False
    return not _NO_FAULT.match(str(record.msg))
