"""Handing the memory of closed tabs back to the system, which glibc does not do by itself."""

import ctypes
import gc
import platform
from functools import cache

_M_ARENA_MAX = -8
_OLDEST_GENERATION = 2


@cache
def return_freed_memory() -> None:
    """For a server's process: from now on, shrink after each full garbage collection.

    Panel asks for one a few seconds after a session ends. Call this before starting threads.
    """
    gc.freeze()  # or each of those would walk through the libraries, and hold up every visitor
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    # Each job's thread would get a heap of its own, whose free end `malloc_trim` leaves alone.
    libc.mallopt(_M_ARENA_MAX, 1)

    def trim(phase: str, info: dict[str, int]) -> None:
        if phase == "stop" and info["generation"] == _OLDEST_GENERATION:
            libc.malloc_trim(0)

    gc.callbacks.append(trim)
