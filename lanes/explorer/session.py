"""Where a page lives: in a server's session, under Voilà, or in a notebook."""

import logging
import os
import re
from typing import Any
from urllib.parse import urlencode

import panel as pn
from tornado.ioloop import PeriodicCallback
from tornado.websocket import WebSocketClosedError

from lanes.explorer.host import Host, default_host
from lanes.explorer.memory import return_freed_memory
from lanes.explorer.notebook import as_widget, in_kernel
from lanes.explorer.page import Page
from lanes.explorer.shell import Shell

_WATCH_MS = 250
_GOING_AWAY = 1001
_NO_FAULT = re.compile(
    r"Failed sending message as connection was closed|Could not parse value .* parameter (pin\d\.)?model\."
)


def explorer_view(link: str | None = None) -> Any:
    """The explorer, for a notebook or a server of your own.

    Parameters
    ----------
    link
        A URL of the explorer, or its query, to open on. By default the address that it is served at.

    Returns
    -------
    widget or view
        A widget in a notebook or under Voilà, and elsewhere a Panel view to serve.
    """
    query = None if link is None else link.partition("?")[2] if "?" in link else link
    if pn.state.curdoc is not None and pn.state.curdoc.session_context is not None:
        return session_view(default_host(), query)
    voila = "VOILA_REQUEST_URL" in os.environ
    if query is None:
        query = os.environ.get("QUERY_STRING", "") if voila else ""
    shell = Page(default_host(), query, owns_page=voila).shell
    return as_widget(shell) if in_kernel() else shell


def session_view(host: Host, query: str | None = None) -> Shell:
    """The page for the server session now opening. Each ends with the other."""
    prepare_process()
    host.warm_up()
    if query is None:
        query = urlencode(pn.state.session_args, doseq=True, safe="(),:")
    pn.extension()  # without it, the page loads the scripts of every extension
    page = Page(host, query)
    context: Any = pn.state.curdoc and pn.state.curdoc.session_context
    # Bokeh would keep the session for a while, in case its browser comes back.
    page.on_goodbye = lambda: context.session.request_expiration()
    sockets: set[Any] = set()
    watch = PeriodicCallback(lambda: check_connection(page, context.session, sockets), _WATCH_MS)
    watch.start()

    def end(_: Any) -> None:
        watch.stop()
        page.close()

    pn.state.on_session_destroyed(end)
    return page.shell


def check_connection(page: Page, session: Any, sockets: set[Any]) -> None:
    """A goodbye is lost if the tab closes under a frame, but its socket still says that it went away.

    A visitor who is cut off without a word may come back, so their training only pauses.
    """
    if session is None or page.state.closed:
        return
    if session.connection_count:
        sockets.clear()
        sockets.update(connection._socket for connection in session._subscribed_connections)
    elif any(socket.close_code == _GOING_AWAY for socket in sockets):
        page.leave()
    elif sockets and page.state.playing:
        page.state.pause()


def prepare_process() -> None:
    """Fit this process for visitors who come and go. Calling it again changes nothing."""
    return_freed_memory()
    for name in ("asyncio", "bokeh.server.views.ws", "panel.io.document", "panel.util"):
        logging.getLogger(name).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Bokeh and Panel report two things that are no faults: a tab that closes while a frame is on its way,
    and a hand-built network in a link, which they take for a broken list."""
    if record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError):
        return False
    return not _NO_FAULT.match(str(record.msg))
