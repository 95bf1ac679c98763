"""The cache of what takes seconds to make and stays true: GPU kernels, their self-tests, and timings."""

import json
import os
import zlib
from functools import cache
from pathlib import Path
from typing import IO, Any

import platformdirs
from cachelib import BaseCache, FileSystemCache, NullCache

MOST_FILES = 200


class _CheckedJson:
    """Unlike cachelib's pickles, this has a checksum, since a damaged kernel may crash a driver."""

    def dump(self, value: Any, file: IO[bytes]) -> None:
        file.write(zlib.compress(json.dumps(value).encode()))

    def load(self, file: IO[bytes]) -> Any:
        try:
            return json.loads(zlib.decompress(file.read()))
        except zlib.error:
            return None


class _Files(FileSystemCache):
    serializer: Any = _CheckedJson()


def file_cache() -> BaseCache:
    return _open(os.environ.get("LANES_CACHE") or platformdirs.user_cache_dir("lanes", False))


@cache
def _open(folder: str) -> BaseCache:
    try:
        return _Files(str(Path(folder).expanduser() / "gpu"), MOST_FILES, default_timeout=0)
    except OSError:  # without a folder, everything is just made again
        return NullCache()
