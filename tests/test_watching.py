import threading
from contextlib import contextmanager

import pytest

from lanes import LanesError
from lanes.utils.watching import (
    Control,
    bind_context,
    checkpoint,
    counted,
    idle,
    report,
    stage,
    stop_requested,
    watched_by,
    with_callback,
    with_cancel,
    with_progress,
)


def test_stages_nest_into_one_rising_fraction():
    heard = []
    with (
        with_callback("progress", lambda *given: heard.append(given), "fraction", "text"),
        stage(1, 2, "Second"),
    ):
        with stage(1, 2):
            list(counted("ab"))
        report(1.0, "inner")
    assert heard == [(fraction, "Second") for fraction in (0.5, 0.75, 0.75, 0.875, 1.0)]


def test_a_callback_called_often_can_stop_work_that_reports_nothing():
    heard = []
    with with_callback("progress", heard.append, "fraction", often=True):
        report(0.5)
        checkpoint()
    assert heard == [0.5, 0.5]


def test_a_watcher_may_do_long_work_of_its_own_without_hearing_it():
    inner, outer = [], []

    def listen(heard):
        inner.append(heard.text)
        report(text="the watcher's")

    with watched_by(listener=lambda heard: outer.append(heard.text)), watched_by(listener=listen):
        report(text="the work's")
    assert (inner, outer) == (["the work's"], ["the watcher's", "the work's"])


def test_another_thread_is_watched_only_if_the_watch_is_bound():
    calls = []
    with watched_by(lambda: calls.append(threading.current_thread().name)):
        for name, work in {"bare": checkpoint, "bound": bind_context(checkpoint)}.items():
            (thread := threading.Thread(target=work, name=name)).start()
            thread.join()
    checkpoint()
    assert calls == ["bound"]


def test_cancel_is_an_event():
    cancel = threading.Event()
    with with_cancel(cancel), with_cancel(None):
        assert not stop_requested()
        cancel.set()
        assert stop_requested()
    assert not stop_requested()
    with pytest.raises(LanesError, match=r"threading\.Event"):
        with_cancel(True)


def test_a_callback_skips_reports_that_lack_its_field():
    heard = []
    with with_progress(heard.append, "detail"), with_progress(False):
        report(0.5)
        report(detail="ranking")
    assert heard == ["ranking"]


def test_paused_work_is_idle_until_it_is_resumed():
    control, events = Control(), []

    @contextmanager
    def resting(reason):
        events.append(f"idle {reason}")
        threading.Timer(0.01, control.resume).start()
        yield
        events.append("busy")

    with watched_by(idle=resting), control.applied():
        control.pause()
        checkpoint()
        with idle("compiling"):
            checkpoint()
    assert events == ["idle ", "busy", "idle compiling", "busy"]


def test_cancelling_leaves_the_cancelled_block_even_from_a_paused_inner_one():
    outer, inner, reached = Control(), Control(), []
    inner.pause()
    threading.Timer(0.01, outer.cancel).start()
    with outer.applied():
        with inner.applied():
            checkpoint()
        reached.append("after the inner")
    inner.cancel()
    inner.pause()  # too late to hold it
    with inner.applied():
        checkpoint()
        reached.append("after the checkpoint")
    assert reached == []
