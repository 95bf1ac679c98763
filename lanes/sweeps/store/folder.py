"""The folder of finished runs that library, command line and app share.

Shards never change and have unique names, so any number of processes can fill one store without locks.
"""

import json
import os
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import platformdirs
import xarray as xr

from lanes.sweeps.store.listing import LISTED, Selection, listing
from lanes.sweeps.store.records import COLUMNS, Records
from lanes.sweeps.store.shard import FORMAT, DamagedShardError, Shard, check_format, write_shard
from lanes.utils.errors import DamagedShardWarning, LanesError
from lanes.utils.files import as_path, write_atomically

SHARD_BYTES = 16 << 20
_CROWD = 64  # this many small shards are merged after a sweep
_LIGHT_WEIGHTS = 20_000  # longer weight vectors are checked only when they are used
_ABANDONED_SECONDS = 3600

T = TypeVar("T")


class Store:
    """The runs kept in a folder.

    The attribute `damaged` maps each unreadable shard met so far to what is wrong with it.

    Parameters
    ----------
    path
        The folder. By default `LANES_STORE`, or else one in the user's data directory.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if path is None:
            path = os.environ.get("LANES_STORE") or platformdirs.user_data_path("lanes", False) / "store"
        self.path = as_path("The store", path, "the path of a folder").absolute()
        self.damaged: dict[Path, str] = {}
        self._marker, self._folder = self.path / "lanes-store.json", self.path / "shards"
        self._check()

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def runs(self, *, stale: bool = False, **settings: Any) -> xr.Dataset:
        """List stored runs.

        Parameters
        ----------
        stale
            Only those of an earlier numerics version.
        **settings
            Only those with these settings, each given as one value or a list.

        Returns
        -------
        xr.Dataset
            Settings and figures along the dimension `run`.
        """
        parts = [records for _, records in self._each(lambda shard: shard.read(LISTED))]
        records = Records.join(parts).first_of_each("key", "engine")
        return listing(records.take(np.flatnonzero(Selection(settings, stale).matches(records))))

    def delete(self, *, everything: bool = False, stale: bool = False, **settings: Any) -> int:
        """Remove stored runs.

        Parameters
        ----------
        everything
            Remove all. It must be given if nothing else is, and not otherwise.
        stale, **settings
            Remove the runs that `runs` lists for these.

        Returns
        -------
        int
            How many were removed.
        """
        selection = Selection(settings, stale)
        if everything == bool(settings or stale):
            raise LanesError(
                "Say which runs to delete: either by their settings or as stale, or else all "
                "(--all, or everything=True)."
            )
        list(self._each(lambda shard: None))  # one shard of a newer format keeps all from being touched
        deleted: set[bytes] = set()

        def keep_the_rest(shard: Shard) -> list[bytes]:
            chosen = selection.matches(listed := shard.read(LISTED))
            if 0 < chosen.sum() < len(chosen):
                self._add(shard.read(COLUMNS).take(np.flatnonzero(~chosen)))
            return listed.labels("key", "engine")[chosen].tolist()

        for path, removed in self._each(keep_the_rest):
            if removed:
                path.unlink(missing_ok=True)
                deleted.update(removed)
        if everything:
            self._set_aside_damaged()
        return len(deleted)

    def compact(self) -> None:
        """Merge the shards, drop duplicates, and move damaged files to the subfolder `damaged`."""
        list(self._each(lambda shard: None))
        self._merge(self.shards())
        self._set_aside_damaged()
        for leftover in self._folder.glob(".*.tmp"):
            with suppress(FileNotFoundError):
                if time.time() - leftover.stat().st_mtime > _ABANDONED_SECONDS:
                    leftover.unlink()

    def shards(self) -> list[Path]:
        """List the files that hold runs.

        Returns
        -------
        list of Path
            Oldest first.
        """
        self._check()
        return sorted(path for path in self._folder.glob("*.nc") if not path.name.startswith("."))

    # What follows serves the rest of this package.

    def _find(
        self, keys: np.ndarray, names: Sequence[str], engine: str = "auto", seen: set[Path] | None = None
    ) -> Records:
        """Columns `names` of the runs among the sorted `keys`. Shards in `seen` are passed over."""

        def read(shard: Shard) -> Records | None:
            head = shard.read(["key", "engine", "weight_count"])
            wanted = keys[np.searchsorted(keys, head["key"]) % len(keys)] == head["key"]
            if engine != "auto":
                wanted &= head["engine"] == engine.encode()
            if not wanted.any():
                return None
            light = head["weight_count"].mean() <= _LIGHT_WEIGHTS
            shard.verify(name for name in COLUMNS if name not in names and (light or name != "weights"))
            return shard.read(names).take(np.flatnonzero(wanted))

        parts = [records for _, records in self._each(read, seen) if records is not None]
        return Records.join(parts).only(names).first_of_each("key")

    def _add(self, records: Records) -> Path:
        self._prepare()
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
        path = self._folder / f"{stamp}-{uuid.uuid4().hex[:16]}.nc"
        with self._writing():
            write_shard(path, records)
        return path

    def _prepare(self) -> None:
        """Make the folder, or find out before any training that it cannot be written."""
        self._check()
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            if not self._marker.exists():
                write_atomically(self._marker, lambda path: path.write_text(json.dumps({"format": FORMAT})))
            if not os.access(self._folder, os.W_OK):
                raise PermissionError(0, "Permission denied")

    def _tidy(self) -> None:
        """Keep the store quick to open. If this fails, the small shards simply stay."""
        with suppress(LanesError, OSError):
            small = [path for path in self.shards() if path.stat().st_size < SHARD_BYTES // 4]
            if len(small) > _CROWD:
                self._merge(small)

    def _check(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise LanesError(f"The store {self.path} is a file. Give the path of a folder.")
        try:
            check_format(json.loads(self._marker.read_bytes())["format"], self.path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except LanesError:
            raise
        except (ValueError, LookupError, TypeError, RecursionError):
            raise LanesError(
                f"{self._marker} is damaged, so the store's format is unknown. Nothing was changed. "
                "Delete that one file to go on; no run is lost by that."
            ) from None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LanesError(
                f"Cannot write to the store {self.path}: {error.strerror or error}. The runs already in it "
                "are safe. Free some disk space, or choose another folder with --store or LANES_STORE, and "
                "run again."
            ) from error

    def _each(self, read: Callable[[Shard], T], seen: set[Path] | None = None) -> Iterator[tuple[Path, T]]:
        """Read every shard not yet `seen`. Another process may merge some into new ones, so look again."""
        seen = set() if seen is None else seen
        while paths := [path for path in self.shards() if path not in seen]:
            seen.update(paths)
            yield from self._read(paths, read)

    def _read(self, paths: Iterable[Path], read: Callable[[Shard], T]) -> Iterator[tuple[Path, T]]:
        """Read those of the shards that are still there and are not damaged."""
        for path in paths:
            try:
                yield path, read(Shard(path))
            except FileNotFoundError:
                pass
            except (DamagedShardError, OSError) as error:
                if path not in self.damaged:
                    self.damaged[path] = str(error)
                    warnings.warn(
                        f"The shard {path} is damaged: {error}. Its runs count as missing, and no other is "
                        "affected. `lanes store compact` sets it aside.",
                        DamagedShardWarning,
                        stacklevel=2,
                    )

    def _merge(self, paths: Iterable[Path]) -> None:
        """A shard goes only once its runs are in a new one, so a crash leaves at worst duplicates."""
        shards, written = self._read(paths, lambda shard: shard.read(COLUMNS)), set[bytes]()
        while batch := dict(_one_shards_worth(shards)):
            records = Records.join(list(batch.values())).first_of_each("key", "engine")
            labels = records.labels("key", "engine").tolist()
            if new := records.take(np.flatnonzero([label not in written for label in labels])):
                self._add(new)
            written.update(labels)
            for path in batch:
                path.unlink(missing_ok=True)

    def _set_aside_damaged(self) -> None:
        for path in self.damaged:
            with self._writing(), suppress(FileNotFoundError):
                (self.path / "damaged").mkdir(exist_ok=True)
                path.replace(self.path / "damaged" / path.name)


def _one_shards_worth(shards: Iterator[tuple[Path, Records]]) -> Iterator[tuple[Path, Records]]:
    size = 0
    while size < SHARD_BYTES and (shard := next(shards, None)):
        size += shard[1].nbytes
        yield shard


def open_store(store: "Store | str | os.PathLike[str] | bool | None") -> Store | None:
    """What the keyword `store` stands for. False is no store at all."""
    if isinstance(store, bool):
        return Store() if store else None
    return store if isinstance(store, Store) else Store(store)
