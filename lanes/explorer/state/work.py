"""A visitor's background jobs, whose outcomes are handed over on the page's thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from lanes.explorer.hosting.jobs import Job, JobQueue
from lanes.explorer.state.messages import Messages

T = TypeVar("T")


@dataclass
class _Awaited:
    done: Callable[[Any], None]
    partial: Callable[[Any], None] | None
    drawn: object = None


class Work:
    def __init__(self, queue: JobQueue, messages: Messages, wake: Callable[[], None]) -> None:
        self.incoming: Job | None = None  # reads data that are about to replace today's
        self.awaited: dict[Job, _Awaited] = {}
        self._queue, self._messages, self._wake = queue, messages, wake
        self._visitor = object()  # the queue must not keep a closed page alive

    def submit(
        self, work: Callable[[], T], done: Callable[[T], None], partial: Callable[[T], None] | None = None
    ) -> Job:
        """Run `work()` in the background. `poll` calls `done` and `partial`, and reports an error."""
        job = self.enqueue(work)
        self.awaited[job] = _Awaited(done, partial)
        self._wake()
        return job

    def enqueue(self, work: Callable[[], object]) -> Job:
        """A job that the caller looks after."""
        return self._queue.submit(self._visitor, work)

    def awaits(self, job: Job | None) -> bool:
        """Whether a job's outcome has yet to be drawn."""
        return job in self.awaited

    def poll(self) -> None:
        for job, awaited in list(self.awaited.items()):
            if finished := job.finished:
                del self.awaited[job]
            with self._messages.reporting():
                if awaited.partial and job.partial is not awaited.drawn and not job.cancelled:
                    awaited.drawn = job.partial
                    awaited.partial(awaited.drawn)
                if finished and job.error is not None:
                    raise job.error
                if finished and not job.cancelled:
                    awaited.done(job.value)

    def close(self) -> None:
        while self.awaited:
            self.awaited.popitem()[0].cancel()
