"""What a server does when its visitors leave."""

import logging
import platform
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from tornado.websocket import WebSocketClosedError

from lanes.explorer import session
from lanes.explorer.compat.server import Connection
from tests.explorer.visiting import run_until

# A job's thread allocates 100 MB in small pieces. They become garbage, but for the last, which pins the heap.
LITTER = """
import gc, sys, threading, psutil
from lanes.explorer.hosting.memory import return_freed_memory
if sys.argv[1] == "on":
    return_freed_memory()
kept = []
def job():
    pieces = [b"x" * size for size in [50_000] * 2000]
    kept.append(pieces[-1])
    pieces.append(pieces)
before = psutil.Process().memory_info().rss
thread = threading.Thread(target=job)
thread.start()
thread.join()
gc.collect()
print((psutil.Process().memory_info().rss - before) / 1e6)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left as they are")
def test_a_collection_returns_what_a_job_left():
    off, on = (float(subprocess.check_output([sys.executable, "-c", LITTER, way])) for way in ("off", "on"))
    assert on < 5 < 25 < off


def test_a_closed_connection_is_not_logged_but_other_faults_are(caplog, monkeypatch):
    monkeypatch.setattr(session, "return_freed_memory", lambda: None)
    session.prepare_process()
    for error in (WebSocketClosedError(), ValueError()):
        logging.getLogger("asyncio").error("Task exception was never retrieved", exc_info=error)
    assert [record.exc_info[0] for record in caplog.records] == [ValueError]


@pytest.mark.parametrize(
    ("code", "error", "closed"),
    [
        pytest.param(None, None, False, id="cut off"),
        pytest.param(None, TimeoutError(), False, id="timed out"),
        pytest.param(1001, None, True, id="tab closed"),
        pytest.param(None, BrokenPipeError(), True, id="tab closed under a frame"),
        pytest.param(None, ConnectionResetError(), True, id="tab closed with a frame unread"),
    ],
)
def test_work_stops_when_no_browser_is_left_even_before_its_first_frame(open_page, code, error, closed):
    page, context = open_page("width=4&samples=100&epochs=10000&patience=0&pace=50"), SimpleNamespace()
    watched = Connection(context)
    connection = SimpleNamespace(_socket=Mock(close_code=code))
    connection._socket.ws_connection.stream.error = error
    nobody, somebody = (
        SimpleNamespace(connection_count=count, _subscribed_connections=[connection] * count)
        for count in (0, 1)
    )
    for context.session in nobody, somebody:  # at first it has yet to connect
        session.check_connection(page, watched)
        assert page.state.player.playing and not page.state.closed
    context.session = nobody
    session.check_connection(page, watched)
    assert page.state.closed == closed
    assert closed or run_until(page).state.player.status == "Paused"
