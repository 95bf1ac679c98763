"""Work that has no checkpoints goes on in another thread, while the caller keeps calling `checkpoint`."""

import atexit
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from llvmlite import binding

from lanes.watching import checkpoint

_POLL_SECONDS = 0.05


def in_background(work: Callable[[], object], name: str) -> "Future[object]":
    """The thread does not keep the process from ending."""
    future: Future[object] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # whoever waits raises it
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future


def wait_for(future: "Future[object]") -> None:
    while not wait([future], _POLL_SECONDS).done:
        checkpoint()
    future.result()


class Compilation:
    """`work` compiles something, once for all who wait. It goes on if they stop waiting."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work, self._starting = work, threading.Lock()
        self._future: Future[object] | None = None
        atexit.register(self._halt)

    @property
    def done(self) -> bool:
        return self._future is not None and self._future.done() and self._future.exception() is None

    def wait(self) -> None:
        with self._starting:
            if self._future is None or (self._future.done() and not self.done):
                self._future = in_background(self._work, "lanes-compile")
            future = self._future
        wait_for(future)

    def _halt(self) -> None:
        """A thread inside LLVM can crash the process as it ends, so LLVM's lock is taken for good."""
        if self._future is not None and not self._future.done():
            binding.ffi.lib._lock.__enter__()
