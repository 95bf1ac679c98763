"""The rows that a search trains and scores on. No test or OOD row is among them."""

from copy import copy

import numpy as np
from scipy import stats

from lanes.data.dataset import Data, Split, data_of_rows
from lanes.data.record import recorded

FOLDS, VERDICT_FOLDS = 5, 16
SMALL_TABLE = 5000
"""Up to so many training and validation rows, the validation split alone is too few to choose by."""

_SCORED_ROWS = 4000
_SAMPLE_ROWS = 128
_OUTER_SHARE = 0.5

Part = tuple[np.ndarray, np.ndarray]
"""The places of a fold's training rows, and of those that it holds out."""


class Folds:
    """Each fold of a small table holds out its own share of the training and validation rows. For other data
    every fold is the validation split, and only the seed tells them apart.

    Groups stay whole, and rows in time are held out after those trained on. To `extrapolate`, every fold
    holds out the rows that lie nearest to the OOD range.
    """

    def __init__(self, data: Data, seed: int, extrapolate: bool = False) -> None:
        self.data = data
        self.rows = Split(*map(np.concatenate, zip(data.train, data.validation, strict=True)))
        count, given = len(self.rows.y), data.row_weights
        self.weights = np.concatenate([given["train"], given["validation"]]) if given else np.ones(count)
        self.small = count <= SMALL_TABLE
        self.crossed = self.small and not extrapolate
        self._splitter = data.splitter_of("train", "validation")
        self._random = np.random.default_rng([seed, 0xF01D])
        if self.crossed:
            self._use(self._split(np.arange(count), FOLDS))
        else:
            order = self._random.permutation(count)
            held = self._outer_rows()[order] if extrapolate else order >= len(data.train.y)
            self._use([(order[~held], order[held][:_SCORED_ROWS])] * FOLDS)

    def _use(self, parts: list[Part]) -> "Folds":
        self._parts, self.count = parts, len(parts)
        self._made: dict[tuple[int, int], Data] = {}
        return self

    def _split(self, rows: np.ndarray, count: int) -> list[Part]:
        return [
            (rows[train], rows[held]) for train, held in self._splitter.take(rows).folds(count, self._random)
        ]

    def _shares(self, train: np.ndarray, held: np.ndarray) -> "Folds":
        """Make folds that all train on `train`, and each hold out a share of `held`."""
        return copy(self)._use([(train, share) for _, share in self._split(held, VERDICT_FOLDS)])

    def for_verdict(self) -> "Folds":
        """Draw many new folds, no two of which hold out the same row or group."""
        if self.crossed:
            return copy(self)._use(self._split(np.arange(len(self.rows.y)), VERDICT_FOLDS))
        return self._shares(*self._parts[0])

    def reserving(self) -> tuple["Folds", "Folds"]:
        """Set some rows aside. Return folds that never see them, and a verdict's folds, which score them."""
        train, held = self._parts[0]
        halves = self._split(np.arange(len(self.rows.y)), 4) if self.crossed else self._split(held, 2)
        if len(halves) < 2:
            return self, copy(self)._use([])
        kept, reserved = halves[0]
        if self.crossed:
            return copy(self)._use(self._split(kept, FOLDS)), self._shares(kept, reserved)
        return copy(self)._use([(train, kept)] * FOLDS), self._shares(train, reserved)

    def _outer_rows(self) -> np.ndarray:
        """Mark the groups that lie furthest towards the OOD range, which is known without its rows."""
        data, (x, y), groups = self.data, self.rows, self._splitter.groups
        name, side = data.ood_column or ("", "both")
        if data.range and data.ood_range:
            below, above = data.ood_range[0] < data.range[0], data.ood_range[1] > data.range[1]
            side = "both" if below == above else "low" if below else "high"
        columns = dict(zip(data.schema.inputs, x.T, strict=True))
        targets = data.schema.targets or [data.schema.target]
        columns |= dict(zip(targets, y.reshape(len(y), -1).T, strict=True))
        ranks = stats.rankdata(columns[name][:, None] if name in columns else x, axis=0) / (len(x) + 1) - 0.5
        outerness = {"high": ranks, "low": -ranks, "both": np.abs(ranks)}[side].max(1)
        by_group = np.bincount(groups, outerness) / np.bincount(groups)
        outermost = np.argsort(-by_group, kind="stable")
        return np.isin(groups, outermost[: max(1, int(_OUTER_SHARE * len(by_group)))])

    @property
    def training_rows(self) -> int:
        return max(len(train) for train, _ in self._parts)

    def fold(self, number: int, rows: int) -> Data:
        """Return a fold as a data set, with no more than `rows` training rows."""
        train, held = self._parts[number]
        number *= self._parts[number] is not self._parts[0]  # runs on one data set train side by side
        key = number, min(rows, self.training_rows)
        if key not in self._made:
            if rows < self.training_rows:
                train, held = _some(train, rows), _some(held, max(rows // 4, 500))
            self._made[key] = self._data(train, held, f"fold {number + 1}")
        return self._made[key]

    def whole(self) -> Data:
        """Return all rows, to train on. The validation loss is that of some training rows."""
        every = np.arange(len(self.rows.y))
        return self._data(every, _some(every, _SAMPLE_ROWS), "all but the test rows")

    def _data(self, train: np.ndarray, held: np.ndarray, part: str) -> Data:
        name = f"{self.data.name} ({part})"
        return data_of_rows(name, self.data.schema, self.rows, self.weights, self._splitter, train, held)

    def merged(self) -> Data:
        """Return the data set with its validation rows among the training rows, as its schema records too."""
        data = self.data
        places = {name: data.places(name) for name in data.splits}
        merged = data.with_rows(
            places | {"train": data.places("train", "validation"), "validation": places["test"][:0]}
        )
        return recorded(merged) if merged.columns else merged


def _some(places: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(places)[:count]
