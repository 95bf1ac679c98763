"""Real data: the bundled 8 × 8 digits, and the four sets of Brändle (2023) with that paper's splits."""

import logging
import string
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import as_file, files

import numpy as np

from lanes.data.dataset import Data, Protocol, Sampling, Source, Split, split_sizes
from lanes.data.sets import formats
from lanes.data.sets.folder import Download, Files
from lanes.errors import LanesError
from lanes.schema import Schema

MIN_SAMPLES = 10
_DIGITS = tuple(string.digits)
_IDX = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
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
    image_shape: tuple[int, int, int] | None = None
    members: tuple[str, ...] = ()
    downloads: tuple[Download, ...] = ()
    download_mb: int = 0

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
            protocol=self.protocol, image_shape=self.image_shape, notes=notes,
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
    found = _find(real, _IDX)
    for member, download, size in zip(_IDX, real.downloads, _IDX_BYTES, strict=True):
        place, content = found[member]
        if len(content) == size and not download.matches(content):
            raise formats.damaged(place, f"its checksum is not that of {real.name}'s file")
    splits = []
    for images, labels in (_IDX[:2], _IDX[2:]):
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


def _pixels(side: int, channels: tuple[str, ...] = ("pixel",)) -> tuple[str, ...]:
    return tuple(
        f"{name}_{row}_{column}" for name in channels for row in range(side) for column in range(side)
    )


def _paper(lr: float, batch_size: int) -> Protocol:
    return Protocol((lr,), batch_size, epochs=150, patience=20, batch_norm=True)


def _idx_set(
    name: str, summary: str, classes: tuple[str, ...], site: str, md5s: list[str], mb: int
) -> RealSet:
    downloads = tuple(
        Download(f"{site}/{file}.gz", f"md5:{md5}") for file, md5 in zip(_IDX, md5s, strict=True)
    )
    schema = Schema(_pixels(28), "class", classes)
    return RealSet(
        name, summary, _read_idx, 70_000, schema, _paper(1e-4, 64), (1, 28, 28), _IDX, downloads, mb
    )


SETS = (
    RealSet(
        "digits",
        "8 × 8 handwritten digits",
        _read_digits,
        1797,
        Schema(_pixels(8), "class", _DIGITS, (0.0,) * 64, (16.0,) * 64),
        Protocol(),
        (1, 8, 8),
    ),
    _idx_set(
        "mnist",
        "28 × 28 handwritten digits",
        _DIGITS,
        "https://ossci-datasets.s3.amazonaws.com/mnist",
        [
            "6bbc9ace898e44ae57da46a324031adb",
            "a25bea736e30d166cdddb491f175f624",
            "2646ac647ad5339dbf082846283269ea",
            "27ae3e4e09519cfbb04c329615203637",
        ],
        12,
    ),
    _idx_set(
        "fashion-mnist",
        "28 × 28 pictures of clothes",
        (
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ),
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
        [
            "f4a8712d7a061bf5bd6d2ca38dc4d50a",
            "9018921c3c673c538a1fc5bad174d6f9",
            "8181f5470baa50b63fa0f6fddb340f0a",
            "15d484375f8d13e6eb1aabb0c3f46965",
        ],
        31,
    ),
    RealSet(
        "isolet",
        "617 features of spoken letters",
        _read_isolet,
        7797,
        Schema(Schema.numbered(formats.ISOLET_FEATURES).inputs, "class", tuple(string.ascii_uppercase)),
        _paper(1e-4, 16),
        members=("isolet1+2+3+4.data.Z", "isolet5.data.Z"),
        downloads=(
            Download(
                "https://archive.ics.uci.edu/static/public/54/isolet.zip",
                "sha256:fe2e0d45f1057d112e051d309070992fc178e7f6922cc7b4e8b2bd310303a053",
            ),
        ),
        download_mb=10,
    ),
    RealSet(
        "cifar10",
        "32 × 32 colour photographs",
        _read_cifar,
        60_000,
        Schema(
            _pixels(32, ("red", "green", "blue")),
            "class",
            ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        ),
        _paper(1e-5, 16),
        (3, 32, 32),
        (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"),
        (
            Download(
                "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
                "md5:c32a1d4ab5d03f1284b67883e8d87530",
            ),
        ),
        170,
    ),
)
SOURCES = tuple(real.source for real in SETS)
