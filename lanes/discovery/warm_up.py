"""The kernel's first compilation takes many seconds, so it runs aside and the caller stays stoppable."""

import threading
from contextlib import suppress
from functools import cache

import numpy as np

from lanes.discovery.fitting import evaluate
from lanes.discovery.graph import Graph
from lanes.discovery.samples import Samples
from lanes.watching import checkpoint


def wait_for_kernel() -> None:
    while (thread := _compiling()).is_alive():
        checkpoint()
        thread.join(0.05)


@cache
def _compiling() -> threading.Thread:
    thread = threading.Thread(target=_compile, name="lanes-discovery-kernel", daemon=True)
    thread.start()
    return thread


def _compile() -> None:
    with suppress(Exception):  # the search will meet the same error, and raise it to its caller
        evaluate(Graph.constant(1), Samples.of(np.arange(3.0)[:, None], np.arange(3.0)))
