import threading
import time

import pytest

from lanes import LanesError
from lanes.explorer.hosting import jobs
from lanes.explorer.hosting.jobs import JobQueue, publish, running_job
from lanes.utils.watching import checkpoint, report, stage


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture
def queue(monkeypatch):
    monkeypatch.setattr(jobs, "TURN_SECONDS", -1)  # every checkpoint ends a turn
    made = JobQueue(workers=1, capacity=12)
    yield made
    made.close(60)
    assert len(made) == 0


def forever():
    while True:
        checkpoint()
        time.sleep(0.001)


def test_turns_go_round_the_visitors_however_many_jobs_each_has(queue):
    turns, gate = [], threading.Event()

    def work():
        gate.wait()
        while len(turns) < 90:
            turns.append(running_job().visitor)
            checkpoint()

    started = [queue.submit(visitor, work) for visitor in ["greedy"] * 6 + ["second", "third"]]
    gate.set()
    wait_for(lambda: all(job.finished for job in started))
    assert turns == ["greedy", "second", "third"] * 30


def test_no_more_run_at_once_than_there_are_workers(monkeypatch):
    monkeypatch.setattr(jobs, "TURN_SECONDS", -1)
    queue, inside, most = JobQueue(workers=2, capacity=10), set(), []

    def work():
        for _ in range(10):
            inside.add(running_job())
            time.sleep(0.002)
            most.append(len(inside))
            inside.remove(running_job())
            checkpoint()

    started = [queue.submit(object(), work) for _ in range(6)]
    wait_for(lambda: all(job.finished for job in started))
    assert len(most) == 60
    assert max(most) == 2


def test_a_full_queue_refuses_and_recovers(queue):
    started = [queue.submit(object(), forever) for _ in range(12)]
    with pytest.raises(LanesError, match="busy with 12 jobs"):
        queue.submit(object(), forever)
    started[5].cancel()
    started[5].join(60)
    assert queue.submit(object(), forever).error is None


def test_one_visitor_cannot_fill_the_queue(queue):
    visitor = object()
    for _ in range(jobs.JOBS_PER_VISITOR):
        queue.submit(visitor, forever)
    with pytest.raises(LanesError, match="jobs under way"):
        queue.submit(visitor, forever)
    queue.submit(object(), forever)


def test_a_job_cancelled_while_waiting_never_runs(queue):
    gate, ran = threading.Event(), []
    first = queue.submit("a", lambda: gate.wait())
    second = queue.submit("b", lambda: ran.append(True))
    second.cancel()
    second.join(60)
    assert second.finished and not first.finished and not ran
    gate.set()


def test_an_idle_job_holds_no_turn(queue):
    gate = threading.Event()

    def rest():
        with running_job().idle():
            gate.wait()
        return "rested"

    resting, other = queue.submit("a", rest), queue.submit("b", lambda: 7)
    other.join(60)
    gate.set()
    resting.join(60)
    assert (other.value, resting.value) == (7, "rested")


def test_an_error_is_kept_and_frees_the_turn(queue):
    failed, after = queue.submit("a", lambda: 1 / 0), queue.submit("a", lambda: 1)
    after.join(60)
    failed.join(60)
    assert isinstance(failed.error, ZeroDivisionError)
    assert after.value == 1


def test_a_job_hears_what_its_work_reports_and_publishes(queue):
    def work():
        with stage(1, 4, "Second part"):
            report(0.5)
        publish("so far")
        forever()

    job = queue.submit("a", work)
    wait_for(lambda: job.partial == "so far")
    assert (job.fraction, job.text, job.finished) == (0.375, "Second part", False)
