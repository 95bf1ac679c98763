"""Background work, shared fairly between visitors.

Each job has a thread, but only a few jobs run at once. A job watches its work through `lanes.utils.watching`,
and gives way at its checkpoints. The next turn goes to the waiting visitor who was served longest ago.
Threads only publish values; the page draws them.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lanes.utils.errors import LanesError
from lanes.utils.watching import Control, Report, checkpoint, watched_by

TURN_SECONDS = 0.03
JOBS_PER_VISITOR = 8
_current: "ContextVar[Job]" = ContextVar("job")


def running_job() -> "Job":
    """The job whose own thread this is."""
    return _current.get()


def publish(partial: object) -> None:
    """For a job's work: give the page a result so far. It is a checkpoint too."""
    running_job().partial = partial
    checkpoint()


class Job(Control):
    """One call of `work()`. The page reads `fraction`, `text` and `partial`, then `value` or `error`."""

    def __init__(self, queue: "JobQueue", visitor: object, work: Callable[[], object]) -> None:
        super().__init__()
        self._queue, self.visitor = queue, visitor
        self.fraction: float | None = None
        self.text = ""
        self.partial: object = None
        self.value: object = None
        self.error: Exception | None = None
        self.finished = self._idle = False
        self.stop_requested = False  # work that has a result at any time should give it now
        self._thread = threading.Thread(target=self._run, args=(work,), name="lanes-job", daemon=True)

    @contextmanager
    def idle(self, reason: str = "") -> Iterator[None]:
        """Give up the turn while waiting for something other than the processor."""
        self._queue.leave(self)
        self._idle, before, self.text = True, self.text, reason or self.text
        try:
            yield
        finally:
            self._idle, self.text = False, before
        self._queue.take_turn(self)
        checkpoint()

    def cancel(self) -> None:
        super().cancel()
        self._queue.wake()

    def join(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)

    def _share_turn(self) -> None:
        if not self._idle:
            self._queue.share(self)

    def _listen(self, report: Report) -> None:
        self.fraction, self.text = report.fraction, report.text

    def _run(self, work: Callable[[], object]) -> None:
        _current.set(self)
        try:
            with (
                self.applied(),
                watched_by(self._share_turn, self._listen, lambda: self.stop_requested, self.idle),
            ):
                checkpoint()  # waits for the first turn
                self.value = work()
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
        """Wait until the job has a turn, or is cancelled."""
        with self._changed:
            while job not in self._running and not job.cancelled:
                if job in self._waiting:
                    self._changed.wait()
                else:
                    self._waiting.append(job)
                    self._deal()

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
