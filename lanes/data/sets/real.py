"""Real data: the bundled 8 × 8 digits, and the four sets of Brändle (2023) with that paper's splits."""

import logging
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.resources import as_file, files
from typing import Any

import numpy as np

from lanes.data.dataset import Data, Protocol, Sampling, Source, Split
from lanes.data.schema import Schema
from lanes.data.sets import formats
from lanes.data.sets.folder import Download, Files
from lanes.data.splitting import split_sizes
from lanes.utils.errors import LanesError

MIN_SAMPLES = 10
_IDX_BYTES = (47_040_016, 60_008, 7_840_016, 10_008)

Parts = tuple[list[Split], Split | None]
"""The samples to split at random, and the official test set where it is kept apart."""


@dataclass(frozen=True)
class RealSet:
    """`size` is the number of samples in the complete set. Bytes become shares of 255."""

    name: str
    summary: str
    read: Callable[["RealSet"], Parts]
    size: int
    schema: Schema
    protocol: Protocol
    image_shape: tuple[int, int, int] | None
    members: tuple[str, ...]
    downloads: tuple[Download, ...]
    download_mb: int

    @property
    def files(self) -> Files:
        return Files(self.name, self.members, self.downloads)

    @property
    def source(self) -> Source:
        at_hand = self.files.at_hand if self.downloads else lambda: True
        options = ("samples", "seed")
        return Source(
            self.name, self.summary, self.protocol, self.load, "real", options, self.download_mb, at_hand
        )

    def load(self, sampling: Sampling) -> Data:
        parts, test = self.read(self)
        pool = parts[0] if len(parts) == 1 else Split(*map(np.concatenate, zip(*parts, strict=True)))
        del parts
        found = len(pool.y) + (0 if test is None else len(test.y))
        if min(len(pool.y), MIN_SAMPLES if test is None else len(test.y) * MIN_SAMPLES) < MIN_SAMPLES:
            raise LanesError(f"The files of {self.name} hold too few samples to split. {self.files.remedy()}")
        if (sampling.samples or 0) > found:
            raise LanesError(
                f"samples is {sampling.samples}, but {self.name} has {found}. Give at most that."
            )
        notes: tuple[str, ...] = ()
        if found != self.size:
            notes = (
                f"The files of {self.name} hold {found:,} samples, but the official set has {self.size:,}. "
                f"Results are not comparable with published ones. {self.files.remedy()}",
            )
            logging.getLogger("lanes").warning(notes[0])
        train, validation, test = _split(pool, test, (sampling.samples or found) / found, sampling)
        return Data(
            self.name, self.schema, train, validation, test,
            protocol=self.protocol, image_shape=self.image_shape, notes=notes, seed=sampling.seed,
        )  # fmt: skip


def _split(pool: Split, test: Split | None, share: float, sampling: Sampling) -> list[Split]:
    """70, 15 and 15 per cent, or 80 and 20 beside an official test set. Each is cut to `share` of itself."""
    order = sampling.stream(0).permutation(len(pool.y))
    if test is None:
        rows = np.split(order, np.cumsum(split_sizes(len(order)))[:2])
    else:
        tested = np.arange(len(test.y)) if share == 1 else sampling.stream(1).permutation(len(test.y))
        rows = [*np.split(order, [round(len(order) * 0.8)]), tested]
    splits = []
    for source, chosen in zip((pool, pool, test or pool), rows, strict=True):
        chosen = chosen[: max(1, round(len(chosen) * share))]
        x = source.x[chosen].astype(np.float32, copy=False)  # which engines use as it is, with no second copy
        if source.x.dtype == np.uint8:
            x /= 255
        splits.append(Split(x, source.y[chosen]))
    return splits


def _read_digits(_: RealSet) -> Parts:
    with as_file(files("lanes.data.sets") / "bundled" / "digits.csv.gz") as path:
        table = np.loadtxt(path, np.float32, delimiter=",")
    return [Split(table[:, :-1], table[:, -1].astype(np.int64))], None


def _read_idx(real: RealSet) -> Parts:
    found = _find(real, real.members)
    for member, download, size in zip(real.members, real.downloads, _IDX_BYTES, strict=True):
        place, content = found[member]
        if len(content) == size and not download.matches(content):
            raise formats.damaged(place, f"its checksum is not that of {real.name}'s file")
    splits = []
    for images, labels in (real.members[:2], real.members[2:]):
        x, y = formats.idx_images(*found[images]), formats.idx_labels(*found[labels])
        if len(x) != len(y):
            raise formats.damaged(found[labels][0], f"it has {len(y):,} labels for {len(x):,} images")
        splits.append(Split(x, y))
    return splits[:1], splits[1]


def _read_isolet(real: RealSet) -> Parts:
    found = _find(real)
    return [formats.isolet_rows(*found[member]) for member in real.members if member in found], None


def _read_cifar(real: RealSet) -> Parts:
    found = _find(real)
    batches = [formats.cifar_batch(*found[member]) for member in real.members if member in found]
    return (batches[:-1], batches[-1]) if real.members[-1] in found and batches[:-1] else (batches, None)


def _find(real: RealSet, needed: tuple[str, ...] = ()) -> dict[str, tuple[str, bytes]]:
    found = real.files.read()
    if missing := [member for member in (needed if found else real.members) if member not in found]:
        raise LanesError(f"The files of {real.name} lack {', '.join(missing)}. {real.files.remedy()}")
    return found


_READERS = {"bundled": _read_digits, "idx": _read_idx, "isolet": _read_isolet, "cifar": _read_cifar}


def _described(name: str, facts: dict[str, Any]) -> RealSet:
    """Make a set from its entry in real.toml."""
    if shape := facts.get("image_shape"):
        channels = ("pixel",) if shape[0] == 1 else ("red", "green", "blue")
        inputs = tuple(f"{channels[at]}_{row}_{column}" for at, row, column in np.ndindex(*shape))
    else:
        inputs = Schema.numbered(facts["inputs"]).inputs
    scales = (facts["input_scale"],) * len(inputs) if "input_scale" in facts else ()
    schema = Schema(inputs, "class", tuple(facts["classes"]), (0.0,) * len(scales), scales)
    protocol = Protocol(**facts.get("protocol", {}))
    protocol = replace(protocol, learning_rates=tuple(protocol.learning_rates))
    downloads = tuple(Download(*each) for each in facts.get("downloads", {}).items())
    members = tuple(facts.get("members", ()))
    about = facts["summary"], _READERS[facts["format"]], facts["size"], schema, protocol
    return RealSet(name, *about, shape and tuple(shape), members, downloads, facts.get("download_mb", 0))


_FACTS = tomllib.loads((files("lanes.data.sets") / "real.toml").read_text("utf-8"))
SETS = tuple(_described(name, facts) for name, facts in _FACTS.items())
SOURCES = tuple(real.source for real in SETS)
