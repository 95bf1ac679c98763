"""Where a page lives: in a server's session, under Voilà, or in a notebook."""

import os
import time
from typing import Any
from urllib.parse import urlencode

import panel as pn
from tornado.ioloop import PeriodicCallback

from lanes.explorer.compat.notebook import as_widget, in_kernel
from lanes.explorer.compat.server import Connection, drop_false_alarms
from lanes.explorer.hosting.host import Host, default_host
from lanes.explorer.hosting.memory import return_freed_memory
from lanes.explorer.page import Page
from lanes.explorer.widgets.frame.shell import Shell

_WATCH_MS = 250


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
    voila = not {"VOILA_REQUEST_URL", "VOILA_KERNEL_ID"}.isdisjoint(os.environ)
    if query is None:
        query = os.environ.get("QUERY_STRING", "") if voila else ""
    default_host().warm_up()
    shell = Page(default_host(), query, owns_page=voila).shell
    return as_widget(shell, with_scripts=not _preheated()) if in_kernel() else shell


def _preheated() -> bool:
    return os.environ.get("VOILA_PREHEAT") == "True"


def await_visitor() -> None:
    """For a kernel that Voilà starts ahead of time: do all that a first page would, then wait for one."""
    from voila.utils import wait_for_request

    if _preheated():
        page = Page(default_host(), "v=1&epochs=1&seeds=1")
        while page.tick():
            time.sleep(0.01)
        as_widget(page.shell).close()  # which also puts the scripts into the part of the page that is ready
        page.close()
        wait_for_request()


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
    connection = Connection(context)
    watch = PeriodicCallback(lambda: check_connection(page, connection), _WATCH_MS)
    watch.start()

    def end(_: object) -> None:
        watch.stop()
        page.close()

    pn.state.on_session_destroyed(end)
    return page.shell


def check_connection(page: Page, connection: Connection) -> None:
    """A visitor who is cut off without a word may come back, so their training only pauses."""
    status = None if page.state.closed else connection.status()
    if status == "closed":
        page.leave()
    elif status == "lost" and page.state.player.playing:
        page.state.player.pause()


def prepare_process() -> None:
    """Fit this process for visitors who come and go. Calling it again changes nothing."""
    return_freed_memory()
    drop_false_alarms()
