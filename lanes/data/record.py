"""Recognising the rows that a model was trained on, by a hash of their inputs."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from lanes.data.categories import folded
from lanes.data.dataset import Data
from lanes.data.encoder import ColumnValues
from lanes.data.schema import SplitRecord

_HASH = np.dtype("<u8")


def recorded(data: Data) -> Data:
    """Give a table's schema the record of its split, on top of any that it has."""
    hashes, old = _row_hashes(data), data.schema.split_record or SplitRecord(b"", b"", b"")
    train, validation, test = (
        np.union1d(np.frombuffer(before, _HASH), hashes[data.places(name)])
        for name, before in zip(SplitRecord._fields, old, strict=True)
    )
    parts = train, np.setdiff1d(validation, train), np.setdiff1d(test, np.union1d(train, validation))
    record = SplitRecord(*(part.astype(_HASH).tobytes() for part in parts))
    return replace(data, schema=replace(data.schema, split_record=record))


def recorded_places(data: Data) -> dict[str, np.ndarray]:
    """Deal the rows to the splits as the schema's record has them. Rows that it lacks stay where they are."""
    hashes, sizes = _row_hashes(data), [len(split.y) for split in data.splits.values()]
    roles, known = np.repeat(np.arange(len(sizes)), sizes), np.zeros(len(hashes), bool)
    for role, part in enumerate(data.schema.split_record or ()):
        found = np.isin(hashes, np.frombuffer(part, _HASH))
        roles[found], known[found] = role, True
    # A further reading of a specimen that was trained on is no test.
    groups = data.splitter_of(*data.splits).groups
    roles[~known & (roles < 3) & np.isin(groups, groups[known & (roles == 0)])] = 0
    places = {name: np.flatnonzero(roles == role) for role, name in enumerate(data.splits)}
    return {name: rows for name, rows in places.items() if len(rows) or name != "ood"}


def _row_hashes(data: Data) -> np.ndarray:
    """Model files keep these, so the method must never change. Equal rows are told apart by their turn."""
    columns = {column.name: column for column in data.columns}
    hashes = np.zeros(len(data.columns[0].values), np.uint64)
    for encoding in data.schema.columns:
        hashes = _mixed(hashes ^ _cell_hashes(columns[encoding.name]))
    in_table = np.arange(len(hashes))
    if data.order is not None:
        in_table[: len(data.order)] = np.argsort(data.order)
    turns = np.empty(len(hashes), np.uint64)
    turns[in_table] = pd.Series(hashes[in_table]).groupby(hashes[in_table]).cumcount()
    return _mixed(hashes + turns)


def _cell_hashes(column: ColumnValues) -> np.ndarray:
    if column.kind == "category":
        digests = b"".join(hashlib.sha256(folded(name).encode()).digest()[:8] for name in column.categories)
        return np.frombuffer(digests, _HASH)[column.values]
    with np.errstate(over="ignore"):  # as float32, since a table's last digits change as it is saved and read
        values = column.values.astype(np.float32) + np.float32(0)
    return np.where(np.isnan(values), 1, values.view(np.uint32)).astype(np.uint64)


def _mixed(values: np.ndarray) -> np.ndarray:
    """Apply SplitMix64 (Steele, Lea and Flood 2014), after which each bit depends on all."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))
