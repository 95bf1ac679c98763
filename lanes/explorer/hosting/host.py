"""All that the visitors of one process have in common: the limits and the queue."""

import atexit
from functools import cache

from lanes.explorer.hosting.jobs import JobQueue, running_job
from lanes.explorer.hosting.limits import Limits
from lanes.training.engines import choice, hardware


class Host:
    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits.from_environment()
        self.queue = JobQueue(self.limits.workers, self.limits.jobs)
        self._warm = False
        atexit.register(self.queue.close)

    def warm_up(self) -> None:
        """For a server: get the card ready, once and in the background, so that short runs use it too."""
        if not self._warm and hardware.is_present("cuda"):
            self.queue.submit(self, _prepare_card)
        self._warm = True


def _prepare_card() -> None:
    with running_job().idle():
        choice.prepare_card()


@cache
def default_host() -> Host:
    """The host under `panel serve` and in a notebook, with its limits from the environment."""
    return Host()
