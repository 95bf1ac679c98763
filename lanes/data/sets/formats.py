"""The file formats of the real data sets. `place` names the file in messages."""

import struct

import numpy as np

from lanes.data.dataset import Split
from lanes.utils.errors import LanesError

CIFAR_RECORD = 1 + 3 * 32 * 32
ISOLET_FEATURES = 617


def damaged(place: str, why: str) -> LanesError:
    return LanesError(f"{place} is cut off or damaged: {why}. Delete it, or replace it with a complete copy.")


def idx_images(place: str, content: bytes) -> np.ndarray:
    """(images, 784) bytes."""
    return _idx(place, content, 2051, (28, 28)).reshape(-1, 28 * 28)


def idx_labels(place: str, content: bytes) -> np.ndarray:
    return _labels(place, _idx(place, content, 2049, ()), 10)


def _idx(place: str, content: bytes, magic: int, shape: tuple[int, ...]) -> np.ndarray:
    header = struct.Struct(f">{2 + len(shape)}I")
    found, count, *sides = header.unpack_from(content.ljust(header.size, b"\0")[: header.size])
    if (found, *sides) != (magic, *shape):
        raise damaged(place, f"it has no IDX header for {'28 × 28 images' if shape else 'labels'}")
    size = header.size + count * int(np.prod(shape))
    if len(content) != size:
        raise damaged(place, f"it has {len(content):,} bytes, but its header calls for {size:,}")
    return np.frombuffer(content, np.uint8, offset=header.size)


def cifar_batch(place: str, content: bytes) -> Split:
    """(images, 3072) bytes, channel by channel, and their labels."""
    if not content or len(content) % CIFAR_RECORD:
        raise damaged(place, f"its {len(content):,} bytes are no whole number of {CIFAR_RECORD}-byte records")
    records = np.frombuffer(content, np.uint8).reshape(-1, CIFAR_RECORD)
    return Split(records[:, 1:], _labels(place, records[:, 0], 10))


def isolet_rows(place: str, content: bytes) -> Split:
    """(rows, 617) features, and letters counted from 0."""
    rows = []
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        try:
            row = np.array(line.split(b",", ISOLET_FEATURES), np.float64)
        except ValueError:
            row = np.empty(0)
        if len(row) != ISOLET_FEATURES + 1 or not np.all(np.abs(row) < 1e6):
            raise damaged(place, f"row {number} does not hold {ISOLET_FEATURES} numbers and a label")
        rows.append(row.astype(np.float32))
    if not rows:
        raise damaged(place, "it is empty")
    table = np.stack(rows)
    return Split(table[:, :-1], _labels(place, table[:, -1] - 1, 26))


def _labels(place: str, labels: np.ndarray, classes: int) -> np.ndarray:
    known = np.isin(labels, np.arange(classes))
    if not known.all():
        raise damaged(place, f"the label of sample {np.argmin(known) + 1} is none of the {classes} classes")
    return labels.astype(np.int64)
