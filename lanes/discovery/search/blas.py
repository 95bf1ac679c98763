"""One BLAS thread during a search. Its matrices are so small that two threads take up to twice as long."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock, _limit = threading.Lock(), ExitStack()
_searches = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so of searches that overlap, the last to end restores it."""
    global _searches
    with _lock:
        if not _searches:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _searches += 1
    try:
        yield
    finally:
        with _lock:
            _searches -= 1
            if not _searches:
                _limit.close()
