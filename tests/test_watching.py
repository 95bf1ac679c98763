import threading

import pytest

from lanes import LanesError
from lanes.watching import carried, checkpoint, counted, ended_by, had_enough, report, stage, told, watched_by


def test_stages_nest_into_one_rising_fraction():
    heard = []
    with told("progress", lambda *given: heard.append(given), "fraction", "text"), stage(1, 2, "Second"):
        with stage(1, 2):
            list(counted("ab"))
        report(1.0, "inner")
    assert heard == [(fraction, "Second") for fraction in (0.5, 0.75, 0.75, 0.875, 1.0)]


def test_a_callback_told_often_can_stop_work_that_reports_nothing():
    heard = []
    with told("progress", heard.append, "fraction", often=True):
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


def test_another_thread_is_watched_only_if_the_watch_is_carried():
    calls = []
    with watched_by(lambda: calls.append(threading.current_thread().name)):
        for name, work in {"bare": checkpoint, "carried": carried(checkpoint)}.items():
            (thread := threading.Thread(target=work, name=name)).start()
            thread.join()
    checkpoint()
    assert calls == ["carried"]


def test_cancel_is_an_event():
    cancel = threading.Event()
    with ended_by(cancel), ended_by(None):
        assert not had_enough()
        cancel.set()
        assert had_enough()
    assert not had_enough()
    with pytest.raises(LanesError, match=r"threading\.Event"):
        ended_by(True)
