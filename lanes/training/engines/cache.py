"""What takes seconds to make and stays true: compiled kernels, and what each card proved and measured."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from lanes.files import write_atomically

MOST_FILES = 200


def folder() -> Path:
    return (
        Path(os.environ.get("LANES_CACHE") or platformdirs.user_cache_path("lanes", False)).expanduser()
        / "gpu"
    )


def recall(key: str) -> bytes | None:
    """What was kept under `key`, unless it is damaged: a driver may crash on a damaged kernel."""
    with suppress(OSError):
        stored = _path(key).read_bytes()
        with suppress(OSError):
            _path(key).touch()  # the files used longest ago go first
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    return None


def keep(key: str, content: bytes) -> bytes:
    """Gives `content` back. A folder that cannot be written only costs the time to make it again."""
    stored = hashlib.sha256(content).digest() + content
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        write_atomically(_path(key), lambda temporary: temporary.write_bytes(stored))
        for old in sorted(folder().glob("*.bin"), key=os.path.getmtime)[:-MOST_FILES]:
            old.unlink()
    return content


def _path(key: str) -> Path:
    return folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.bin"
