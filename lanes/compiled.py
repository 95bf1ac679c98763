"""Numba functions that release the GIL and are compiled once per machine."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

_DIGEST_BYTES = 32


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Numba caches beside the source, or else in the user's cache folder. With neither, it compiles anew."""
    dispatcher = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(FunctionCache):
    """Numba's own, with the files below."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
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
