"""Numba functions that release the GIL, and are compiled once per machine and in the background."""

import atexit
import hashlib
import logging
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache, IndexDataCacheFile

from lanes.utils.watching import idle, in_background, wait_for

_DIGEST_BYTES = 32


def compiled(function: Callable[..., Any], depends_on: str = "", **options: Any) -> Any:
    """Numba caches beside the source, or else in the user's cache folder. With neither, it compiles anew.

    Numba notices changes to the function's own file alone, so `depends_on` holds the text of any other.
    """
    dispatcher = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function, depends_on)
    return dispatcher


class Compilation:
    """`work` compiles a kernel, once for all who wait. They stay stoppable, and it goes on if they stop."""

    def __init__(self, work: Callable[[], object], name: str) -> None:
        self._work, self._name, self._starting = work, name, threading.Lock()
        self._future: Future[object] | None = None
        atexit.register(self._halt)

    def wait(self) -> None:
        with self._starting:
            if self._future is None or (self._future.done() and self._future.exception()):
                self._future = in_background(self._work, "lanes-compile")
            elif self._future.done():
                return
            future = self._future
        with idle(
            f"Preparing the {self._name} kernel. The first time it is compiled, which needs no internet."
        ):
            wait_for(future)

    def _halt(self) -> None:
        """A thread inside LLVM can crash the process as it ends, so LLVM's lock is taken for good."""
        if self._future is not None and not self._future.done():
            binding.ffi.lib._lock.__enter__()


class _Cache(FunctionCache):
    """Numba's own, with the files below."""

    def __init__(self, function: Callable[..., Any], depends_on: str) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), hashlib.sha256(depends_on.encode()).digest()
        name = f"{self._impl.filename_base}.checked"  # Numba's own files have no checksum
        self._cache_file = _CheckedFiles(self.cache_path, name, stamp)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError as error:
            logging.getLogger("lanes").warning(
                "A compiled kernel cannot be kept in %s (%s), so the next start will compile it again. "
                "Set NUMBA_CACHE_DIR to a folder with room.",
                self.cache_path,
                error.strerror,
            )


class _CheckedFiles(IndexDataCacheFile):
    """A damaged file counts as absent. Machine code gets a checksum, or it would load and miscalculate."""

    def _load_index(self) -> Any:
        try:
            names = super()._load_index()
            return {
                key: name for key, name in names.items() if name == self._data_name(int(name.split(".")[-2]))
            }
        except Exception:  # damaged bytes can raise anything
            return {}

    def _load_data(self, name: str) -> Any:
        content = Path(self._data_path(name)).read_bytes()
        body, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
        if hashlib.sha256(body).digest() == digest:
            return pickle.loads(body)
        logging.getLogger("lanes").warning(
            "The kernel %s is damaged. Compiling it again.", self._data_path(name)
        )
        return None

    def _save_data(self, name: str, data: Any) -> None:
        body = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(body + hashlib.sha256(body).digest())
