"""The data folder: finding a data set's files in it, packed or not, and downloading them."""

import hashlib
import io
import os
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

import platformdirs

from lanes.tables.unpack import unpacked
from lanes.utils.errors import LanesError

MAX_FILE_BYTES = 64_000_000  # the largest real file, unpacked, has 47 MB
MAX_ARCHIVE_BYTES = 400_000_000  # and the largest archive 184 MB
TIMEOUT_SECONDS = 20
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


def data_folder() -> Path:
    chosen = os.environ.get("LANES_DATA_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_data_path("lanes", False) / "data"


@dataclass(frozen=True)
class Download:
    """`checksum` is "algorithm:digits". For a file that is no archive, it is that of the unpacked bytes."""

    url: str
    checksum: str

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2]

    def matches(self, content: bytes) -> bool:
        algorithm, digits = self.checksum.split(":")
        return hashlib.new(algorithm, content, usedforsecurity=False).hexdigest() == digits


@dataclass(frozen=True)
class Files:
    """The files called `members` in the data folder's subfolder `name`, and the downloads that hold them."""

    name: str
    members: tuple[str, ...]
    downloads: tuple[Download, ...]

    @property
    def folder(self) -> Path:
        return data_folder() / self.name

    def at_hand(self) -> bool:
        return not self._missing()

    def read(self) -> dict[str, tuple[str, bytes]]:
        """For each member found, where it was and its unpacked bytes. Downloads what is missing."""
        for download in self._missing():
            self._fetch(download)
        found: dict[str, tuple[str, bytes]] = {}
        for path in self._paths():
            if len(found) == len(self.members):
                break
            try:
                for name, place, stream in _contents(path):
                    if (member := self._member(name)) and member not in found:
                        content = unpacked(stream.read(MAX_FILE_BYTES + 1), MAX_FILE_BYTES, place)
                        found[member] = place, content
            except LanesError:
                raise
            except Exception as error:  # damage shows as any of a dozen errors, by format and place
                raise LanesError(f"{path} cannot be read ({error}). Delete or replace it.") from error
        return found

    def remedy(self) -> str:
        urls = ", ".join(download.url for download in self._missing() or self.downloads)
        return f"Fetch {urls} into the folder {self.folder} (LANES_DATA_DIR sets the data folder)."

    def _member(self, name: str) -> str | None:
        return next((member for member in self.members if _plain(member) == _plain(name)), None)

    def _paths(self) -> list[Path]:
        """Archives first, as they are complete. Other libraries keep the files a folder or two deeper."""
        paths = sorted(path for pattern in ("*", "*/*", "*/*/*") for path in self.folder.glob(pattern))
        archives = [path for path in paths if _is_archive(path.name)]
        return [path for path in (*archives, *(p for p in paths if self._member(p.name))) if path.is_file()]

    def _missing(self) -> list[Download]:
        """Any part of an archive stands for it. The reader then says that the data set is incomplete."""
        names = [path.name for path in self._paths()]
        if any(map(_is_archive, names)):
            return []
        present = set(map(self._member, names))
        if _is_archive(self.downloads[0].file):
            return [] if present else list(self.downloads)
        return [download for download in self.downloads if self._member(download.file) not in present]

    def _fetch(self, download: Download) -> None:
        problem = f"{self.name} is not in the data folder"
        if os.environ.get("LANES_OFFLINE", "0") not in ("", "0"):
            raise LanesError(f"{problem}, and LANES_OFFLINE forbids downloads. {self.remedy()}")
        import pooch  # slow to import

        def checked(url: str, temporary: str, cache: pooch.Pooch) -> None:
            """Pooch gives the file its name only once this returns, so a bad download leaves nothing."""
            Path(temporary).unlink()  # only its owner could read it; made anew, it follows the umask
            pooch.HTTPDownloader(True, 2**16, timeout=TIMEOUT_SECONDS)(url, temporary, cache)
            content = Path(temporary).read_bytes()
            if not _is_archive(download.file):
                content = unpacked(content, MAX_FILE_BYTES, download.file)
            if not download.matches(content):
                raise ValueError("wrong checksum")

        mirror = os.environ.get("LANES_DATA_MIRROR", "").rstrip("/")
        url = f"{mirror}/{self.name}/{download.file}" if mirror else download.url
        cache = pooch.create(self.folder, "", registry={download.file: None}, urls={download.file: url})
        try:
            cache.fetch(download.file, downloader=checked)
        except (OSError, ValueError) as error:
            raise LanesError(
                f"{problem}, and downloading {url} failed: {_reason(error)}. {self.remedy()}"
            ) from error


def _reason(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server cannot be reached, or stopped answering"
    if isinstance(error, requests.exceptions.ChunkedEncodingError | LanesError):
        return "the file arrived cut off or damaged"
    return str(error)


def _is_archive(name: str) -> bool:
    """CIFAR-10's Python version is passed over: it holds pickles, which can run code."""
    return name.lower().endswith(_ARCHIVES) and "python" not in name and not name.startswith(".")


def _plain(name: str) -> str:
    """A member's name however it was saved. Some unpackers write train-images.idx3-ubyte."""
    return name.lower().removesuffix(".gz").removesuffix(".z").replace(".", "-")


def _contents(path: Path) -> Iterator[tuple[str, str, IO[bytes]]]:
    """Name, place and stream of a file, or of each file in an archive. Nothing is written to disk."""
    with path.open("rb") as file:
        if not _is_archive(path.name):
            yield path.name, str(path), file
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive:
                for name in archive.namelist():
                    if not name.endswith("/"):
                        with archive.open(name) as stream:
                            yield PurePosixPath(name).name, f"{name} in {path}", stream
        else:
            # Unpacked in one go, because tarfile alone stops short of gzip's checksum.
            content = unpacked(file.read(MAX_ARCHIVE_BYTES + 1), MAX_ARCHIVE_BYTES, str(path))
            with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
                for entry in tar:
                    if entry.isfile() and (member := tar.extractfile(entry)):
                        yield PurePosixPath(entry.name).name, f"{entry.name} in {path}", member
