"""All that the visitors of one process have in common: the limits and the queue."""

import atexit
from functools import cache

from lanes.explorer.hosting.jobs import JobQueue
from lanes.explorer.hosting.limits import Limits
from lanes.training.engines import choice, hardware
from lanes.utils.watching import idle


class Host:
    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits.from_environment()
        self.queue = JobQueue(self.limits.workers, self.limits.jobs)
        self.gpu_note = ""  # why the machine's GPU is not used, once that is known
        self._warm = False
        atexit.register(self.queue.close)

    def warm_up(self) -> None:
        """Get the GPU ready, once and in the background, so that short runs use it too."""
        if not self._warm:
            self.queue.submit(self, self._prepare_gpu)
        self._warm = True

    def _prepare_gpu(self) -> None:
        with idle():
            self.gpu_note = hardware.unused_gpu_note()
            choice.prepare_gpu()


@cache
def default_host() -> Host:
    """The host under `panel serve` and in a notebook, with its limits from the environment."""
    return Host()
