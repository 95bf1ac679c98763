"""Torch's number of CPU threads, changed for one thread of ours without touching the others.

Torch keeps a number for each thread, and a default that a thread adopts at its first operation.
`torch.set_num_threads` changes both, so a thread that began meanwhile would keep a passing number for good.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

_lock = threading.Lock()


def default_threads() -> int:
    """What `torch.set_num_threads` or OMP_NUM_THREADS asked for, whichever `cpu_threads` is in force."""
    with _lock:
        own, default = torch.get_num_threads(), _adopt_default()
        _leave_default(own, default)
        return default


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """Torch's operations in the calling thread use `count` threads."""
    before = _switch(count)
    try:
        yield
    finally:
        _switch(before)


def _switch(count: int) -> int:
    with _lock:
        before = torch.get_num_threads()
        if count != before:
            _leave_default(count, _adopt_default())
        return before


def _adopt_default() -> int:
    torch.init_num_threads()
    return torch.get_num_threads()


def _leave_default(count: int, default: int) -> None:
    if count != default:
        torch.set_num_threads(count)
        # Only another thread can put the default back and leave this one's number alone.
        helper = threading.Thread(target=torch.set_num_threads, args=[default], name="lanes-threads")
        with suppress(RuntimeError):  # Python is shutting down, and starts no more threads
            helper.start()
            helper.join()
