"""Writing a file so that nothing is lost: checked before a long job, and whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lanes.utils.errors import LanesError, quote


def as_path(what: str, path: object, wanted: str = "a path") -> Path:
    if isinstance(path, str | os.PathLike) and str(path) and "\0" not in str(path):
        with suppress(RuntimeError):  # ~ before a name that no user has
            return Path(path).expanduser()
    raise LanesError(f"{what} is {quote(path)}. Give {wanted}.")


def check_destination(path: str | os.PathLike[str], suffixes: tuple[str, ...] = ()) -> Path:
    """Refuse a path that cannot be written, before any time goes into training."""
    path = as_path("The file to write", path)
    shown, real = quote(str(path), 200), _followed(path)
    if suffixes and path.suffix.lower() not in suffixes:
        raise LanesError(f"Cannot tell what to write to {shown}. End it in {' or '.join(suffixes)}.")
    if os.path.lexists(real) and not real.is_file():  # renaming would put a file in a device's place
        kind = "a folder" if real.is_dir() else "no ordinary file"
        raise LanesError(f"Cannot write {shown}: it is {kind}. Name a file.")
    if not real.parent.is_dir() or not os.access(real.parent, os.W_OK):
        raise LanesError(
            f"Cannot write {shown}: its folder is missing or read-only. Name a file in a folder that exists "
            "and is writable."
        )
    if os.path.lexists(real) and not os.access(real, os.W_OK):
        raise LanesError(f"Cannot write {shown}: it is read-only. Name another file.")
    return path


def write_file(path: Path, content: bytes, remedy: str = "Make room, or name another file.") -> None:
    """An earlier file of that name stays whole until the new one is, and passes on its permissions."""
    real = _followed(path)

    def write(temporary: Path) -> None:
        temporary.write_bytes(content)
        with suppress(OSError):
            shutil.copymode(real, temporary)

    try:
        write_atomically(real, write)
    except OSError as error:
        raise LanesError(f"Cannot write {path}: {error.strerror or error}. {remedy}") from error


def write_atomically(path: Path, write: Callable[[Path], object]) -> None:
    """Have `write` fill a temporary file, which becomes `path` only once all of it is on disk."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        write(temporary)
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    if os.name == "posix":  # the new name, too, must survive a power cut
        with suppress(OSError):  # some network file systems cannot
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def _followed(path: Path) -> Path:
    """A link stays a link, and the file that it points to is written."""
    return Path(os.path.realpath(path))
