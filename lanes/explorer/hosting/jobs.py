"""Background work, shared fairly between visitors.

Each job has a thread, but only a few jobs run at once. A job watches its work through `lanes.watching`, and
gives way at its checkpoints. The next turn goes to the waiting visitor who was served longest ago. Threads
only publish values; the page draws them.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lanes.errors import LanesError
from lanes.watching import Report, checkpoint, watched_by

TURN_SECONDS = 0.03
JOBS_PER_VISITOR = 8
_current: "ContextVar[Job]" = ContextVar("job")


class Cancelled(BaseException):
    """Raised inside a cancelled job. It is no `Exception`, so that no library handler swallows it."""


def running_job() -> "Job":
    """The job whose own thread this is."""
    return _current.get()


def publish(partial: object) -> None:
    """For a job's work: give the page a result so far. It is a checkpoint too."""
    running_job().partial = partial
    checkpoint()


class Job:
    """One call of `work()`. The page reads `fraction`, `text` and `partial`, then `value` or `error`."""

    def __init__(self, queue: "JobQueue", visitor: object, work: Callable[[], object]) -> None:
        self._queue, self.visitor = queue, visitor
        self.fraction: float | None = None
        self.text = ""
        self.partial: object = None
        self.value: object = None
        self.error: Exception | None = None
        self.cancelled = self.finished = self._idle = False
        self._thread = threading.Thread(target=self._run, args=(work,), name="lanes-job", daemon=True)

    @contextmanager
    def idle(self) -> Iterator[None]:
        """Give up the turn while waiting for something other than the processor."""
        self._queue.leave(self)
        self._idle = True
        try:
            yield
        finally:
            self._idle = False
        self._queue.take_turn(self)

    def cancel(self) -> None:
        self.cancelled = True
        self._queue.wake()

    def join(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)

    def _checkpoint(self) -> None:
        """Lets other jobs have a turn, and raises once cancelled."""
        if self.cancelled:
            raise Cancelled
        if not self._idle:
            self._queue.share(self)

    def _listen(self, report: Report) -> None:
        self.fraction, self.text = report.fraction, report.text

    def _run(self, work: Callable[[], object]) -> None:
        _current.set(self)
        try:
            self._queue.take_turn(self)
            with watched_by(self._checkpoint, self._listen):
                self.value = work()
        except Cancelled:
            self.cancelled = True
        except Exception as error:  # the page reports it
            self.error = error
        finally:
            self._queue.retire(self)
            self.finished = True


class JobQueue:
    """Runs `workers` jobs at once, and refuses a new one while `capacity` are running or waiting."""

    def __init__(self, workers: int, capacity: int) -> None:
        self._workers, self._capacity = workers, capacity
        self._changed = threading.Condition()
        self._jobs: set[Job] = set()
        self._running: dict[Job, float] = {}  # when each turn began
        self._waiting: list[Job] = []
        self._served: dict[object, float] = {}

    def __len__(self) -> int:
        return len(self._jobs)

    def submit(self, visitor: object, work: Callable[[], object]) -> Job:
        with self._changed:
            if sum(job.visitor is visitor and not job.cancelled for job in self._jobs) >= JOBS_PER_VISITOR:
                raise LanesError(
                    f"You have {JOBS_PER_VISITOR} jobs under way, the limit. Wait for one, or cancel it."
                )
            if len(self._running) + len(self._waiting) >= self._capacity:
                raise LanesError(
                    f"The server is busy with {self._capacity} jobs, which is its limit. Try again shortly."
                )
            job = Job(self, visitor, work)
            self._jobs.add(job)
            self._waiting.append(job)
            self._deal()
        job._thread.start()
        return job

    def take_turn(self, job: Job) -> None:
        with self._changed:
            while job not in self._running and not job.cancelled:
                if job in self._waiting:
                    self._changed.wait()
                else:
                    self._waiting.append(job)
                    self._deal()
        if job.cancelled:
            raise Cancelled

    def share(self, job: Job) -> None:
        """End the job's turn if it has had its time and another waits."""
        with self._changed:
            if self._waiting and time.monotonic() - self._running.get(job, math.inf) > TURN_SECONDS:
                del self._running[job]
            self.take_turn(job)

    def leave(self, job: Job) -> None:
        with self._changed:
            self._running.pop(job, None)
            if job in self._waiting:
                self._waiting.remove(job)
            self._deal()

    def retire(self, job: Job) -> None:
        with self._changed:
            self.leave(job)
            self._jobs.discard(job)
            if not any(other.visitor is job.visitor for other in self._jobs):
                self._served.pop(job.visitor, None)

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def close(self, timeout: float = 5) -> None:
        """Cancel all jobs and wait for them: a thread inside torch would abort the interpreter's exit."""
        with self._changed:
            jobs = list(self._jobs)
        for job in jobs:
            job.cancel()
        deadline = time.monotonic() + timeout
        for job in jobs:
            job.join(max(0, deadline - time.monotonic()))

    def _deal(self) -> None:
        """Hand out the free turns: first to visitors with the fewest, then to the one served longest ago."""

        def precedence(job: Job) -> tuple[int, float]:
            turns = sum(other.visitor is job.visitor for other in self._running)
            return turns, self._served.get(job.visitor, -math.inf)

        while self._waiting and len(self._running) < self._workers:
            job = min(self._waiting, key=precedence)
            self._waiting.remove(job)
            self._running[job] = self._served[job.visitor] = time.monotonic()
        self._changed.notify_all()
