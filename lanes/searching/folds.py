"""The rows that a search trains and scores on. No test or OOD row is among them."""

from dataclasses import replace

import numpy as np

from lanes.data.dataset import Data, Split, data_of_rows

FOLDS = 5
SMALL_TABLE = 5000
"""Up to so many training and validation rows, the validation split alone is too few to choose by."""

_SCORED_ROWS = 4000
_SAMPLE_ROWS = 128


class Folds:
    """Fold `n` of a small table holds out its own share of the training and validation rows. For other data
    every fold is the validation split, and only the seed tells them apart."""

    def __init__(self, data: Data, seed: int) -> None:
        self.data = data
        self.rows = Split(*map(np.concatenate, zip(data.train, data.validation, strict=True)))
        count, given = len(self.rows.y), data.row_weights
        self.weights = np.concatenate([given["train"], given["validation"]]) if given else np.ones(count)
        self.crossed = count <= SMALL_TABLE
        self.count = min(FOLDS, count)
        order = np.random.default_rng([seed, 0xF01D]).permutation(count)
        if not self.crossed:
            held = order >= len(data.train.y)
            self._parts = [(order[~held], order[held][:_SCORED_ROWS])] * self.count
        else:
            if data.schema.task.classifies:
                order = order[np.argsort(self.rows.y[order], kind="stable")]
            fold = np.arange(count) % self.count
            self._parts = [(order[fold != n], order[fold == n]) for n in range(self.count)]
        self._made: dict[tuple[int, int], Data] = {}

    @property
    def training_rows(self) -> int:
        return len(self._parts[0][0])

    def fold(self, number: int, rows: int) -> Data:
        """With about `rows` of its training rows, if it has more."""
        train, held = self._parts[number]
        key = number * self.crossed, min(rows, self.training_rows)
        if key not in self._made:
            if rows < self.training_rows:
                train, held = _some(train, rows), _some(held, max(rows // 4, 500))
            self._made[key] = self._data(train, held, f"fold {key[0] + 1}")
        return self._made[key]

    def whole(self) -> Data:
        """All rows, to train on. Its validation loss is that of some training rows."""
        every = np.arange(len(self.rows.y))
        return self._data(every, _some(every, _SAMPLE_ROWS), "all but the test rows")

    def _data(self, train: np.ndarray, held: np.ndarray, part: str) -> Data:
        return data_of_rows(
            f"{self.data.name} ({part})", self.data.schema, self.rows, self.weights, train, held
        )

    def merged(self) -> Data:
        """The data set with its validation rows among the training rows."""
        return replace(self.data, train=self.rows, order=None, row_weights={})


def _some(places: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(places)[:count]
