"""What a server does when its visitors leave."""

import logging
import platform
import subprocess
import sys
from types import SimpleNamespace

import pytest
from tornado.websocket import WebSocketClosedError

from lanes.explorer import session

# A job's thread allocates 100 MB in small pieces. They become garbage, but for the last, which pins the heap.
LITTER = """
import gc, sys, threading, psutil
from lanes.explorer.memory import return_freed_memory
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


def test_training_pauses_when_no_browser_is_left(open_page, run_until):
    page = open_page("width=4&samples=100&epochs=10000&patience=0&pace=50")
    nobody, somebody = (SimpleNamespace(connection_count=count) for count in (0, 1))
    session.pause_if_cut_off(page, nobody)  # the browser has yet to connect
    run_until(page, lambda: page.state.current)
    session.pause_if_cut_off(page, somebody)
    assert page.state.status == "Training"
    session.pause_if_cut_off(page, nobody)
    assert run_until(page).state.status == "Paused"
