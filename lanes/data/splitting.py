"""The one splitter, for the test split and for every fold. It keeps groups whole and respects time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

HELD_OUT_SHARE = 0.15
_TIME_BLOCKS = 10


@dataclass(frozen=True, eq=False)
class Splitter:
    """What ties some rows together. Each array has a value for each row.

    Rows with the same number in `groups` stay on one side. Each of the `strata`, such as a class, keeps its
    share on every side. With `times`, the rows held out are the latest. `description` says all that in words.
    """

    groups: np.ndarray
    strata: np.ndarray | None = None
    times: np.ndarray | None = None
    description: str = "at random"

    def take(self, rows: np.ndarray) -> "Splitter":
        """The splitter of some of the rows."""
        strata, times = (None if values is None else values[rows] for values in (self.strata, self.times))
        return Splitter(pd.factorize(self.groups[rows])[0], strata, times, self.description)

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    def split(self, random: np.random.Generator) -> list[np.ndarray]:
        """Choose the rows for training, validation and test: 70, 15 and 15 per cent, in whole groups."""
        if self.times is not None:
            return self._in_time([1 - 2 * HELD_OUT_SHARE, 1 - HELD_OUT_SHARE])
        order, sizes = random.permutation(self.group_count), np.bincount(self.groups)
        training, held_out, _ = split_sizes(len(order))
        strata = self._group_strata()
        if strata is not None:
            by_stratum, counts = order[np.argsort(strata[order], kind="stable")], np.bincount(strata)
            rank = np.arange(len(order)) - (np.cumsum(counts) - counts)[strata[by_stratum]]
            order = by_stratum[np.argsort(rank / counts[strata[by_stratum]], kind="stable")]
        # A group that would swamp a held-out split, such as a control measured over and over, is trained on.
        huge = sizes > max(2 * HELD_OUT_SHARE * len(self.groups), 2 * np.median(sizes))
        order = order[np.argsort(~huge[order], kind="stable")]
        held = order[training:]
        if strata is None:
            return [self._rows(part) for part in (order[:training], held[:held_out], held[held_out:])]
        held = held[np.argsort(strata[held], kind="stable")]
        return [self._rows(part) for part in (order[:training], held[::2], held[1::2])]

    def folds(self, count: int, random: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        """Choose the training and held-out rows of `count` folds, or of fewer if there are few groups.

        In time, the later half of the rows is cut into periods. Each fold holds out one of them, the latest
        first, and trains on the rows before it.
        """
        if self.times is not None:
            count = min(count, self.group_count - 1)
            periods = self._in_time(0.5 + 0.5 * np.arange(count) / count)
            return [(np.concatenate(periods[:n]), periods[n]) for n in range(count, 0, -1)]
        count, order = min(count, self.group_count), random.permutation(self.group_count)
        if (strata := self._group_strata()) is not None:
            order = order[np.argsort(strata[order], kind="stable")]
        fold = np.arange(len(order)) % count
        return [(self._rows(order[fold != n]), self._rows(order[fold == n])) for n in range(count)]

    def clusters(self) -> np.ndarray:
        """Number the rows so that errors under different numbers can be taken as independent.

        Errors of neighbours in time tend to be alike, so there a cluster is a whole period.
        """
        if self.times is None or self.group_count <= _TIME_BLOCKS:
            return self.groups
        place = np.argsort(self._groups_by_time())
        return place[self.groups] * _TIME_BLOCKS // self.group_count

    def _in_time(self, shares: np.ndarray | list[float]) -> list[np.ndarray]:
        """Cut the rows, from early to late, at the ends of groups nearest to these shares. None is empty."""
        order = self._groups_by_time()
        ends = np.cumsum(np.bincount(self.groups)[order]) / len(self.groups)
        cuts = [0]
        for left, share in zip(range(len(shares), 0, -1), shares, strict=True):
            nearest = int(np.abs(ends - share).argmin()) + 1
            cuts.append(min(max(nearest, cuts[-1] + 1), len(order) - left))
        return [self._rows(part) for part in np.split(order, cuts[1:])]

    def _groups_by_time(self) -> np.ndarray:
        return np.argsort(np.bincount(self.groups, self.times) / np.bincount(self.groups), kind="stable")

    def _group_strata(self) -> np.ndarray | None:
        """A group counts in the stratum of its first row."""
        return None if self.strata is None else self.strata[np.unique(self.groups, return_index=True)[1]]

    def _rows(self, groups: np.ndarray) -> np.ndarray:
        """The rows of these groups, in their order."""
        place = np.full(self.group_count, -1)
        place[groups] = np.arange(len(groups))
        rows = np.flatnonzero(place[self.groups] >= 0)
        return rows[np.argsort(place[self.groups[rows]], kind="stable")]


def split_sizes(samples: int) -> tuple[int, int, int]:
    """The sizes of the training, validation and test splits."""
    held_out = max(1, round(samples * HELD_OUT_SHARE))
    return samples - 2 * held_out, held_out, held_out


def effective_rows(residuals: np.ndarray, clusters: np.ndarray) -> float:
    """Say how many independent rows these residuals are worth: their number over Kish's design effect."""
    sizes, total = np.bincount(clusters), residuals @ residuals
    effect = np.sum(np.bincount(clusters, residuals) ** 2) / total if 0 < total < np.inf else np.inf
    return len(residuals) / float(np.clip(effect, 1, sizes @ sizes / len(residuals)))
