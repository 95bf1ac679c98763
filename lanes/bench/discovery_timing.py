"""A search with a budget in CPU seconds, so that other work on the machine does not change its outcome."""

import threading
import time

from lanes.data.dataset import Data
from lanes.discovery.result import Discovery
from lanes.discovery.search import discover

BUDGET = 20.0


def timed(data: Data, seed: int = 0, budget: float = BUDGET) -> tuple[Discovery, float]:
    """The result, and the CPU seconds that it took."""
    started, cancel = time.process_time(), threading.Event()

    def watch(_: object) -> None:
        if time.process_time() - started > budget:
            cancel.set()

    found = discover(data, seconds=100 * budget, seed=seed, observer=watch, cancel=cancel)
    return found, time.process_time() - started
