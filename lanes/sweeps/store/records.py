"""Finished runs as plain columns: what workers send, shards hold and results are made of."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Variable(NamedTuple):
    """A column has one entry for each `run`. Or it has several, along `point`, `lane` or `weight`: the runs'
    entries then follow one another, and the column `point_count` (and so on) says how many each has."""

    dimension: str
    dtype: str
    long_name: str


COLUMNS = {
    "key": Variable("run", "S", "key in the store"),
    "settings": Variable("run", "S", "settings but for lr and seed, as JSON"),
    "lr": Variable("run", "f8", "learning rate"),
    "seed": Variable("run", "i4", "seed"),
    "status": Variable("run", "S", "status"),
    "engine": Variable("run", "S", "engine"),
    "device": Variable("run", "S", "device"),
    "numerics": Variable("run", "i4", "numerics version"),
    "finished": Variable("run", "f8", "Unix time at the run's end"),
    "parameters": Variable("run", "i4", "parameters"),
    "epochs": Variable("run", "i4", "epochs trained"),
    "best_epoch": Variable("run", "i4", "epoch with the lowest validation loss"),
    "validation_loss": Variable("run", "f8", "validation loss"),
    "test_loss": Variable("run", "f8", "test loss"),
    "ood_loss": Variable("run", "f8", "OOD loss"),
    "accuracy": Variable("run", "f8", "test accuracy"),
    "seconds": Variable("run", "f8", "training time (s)"),
    "point_count": Variable("run", "i4", "points on the run's curves"),
    "lane_count": Variable("run", "i4", "lanes of the run's network"),
    "weight_count": Variable("run", "i4", "length of the run's weight vector"),
    "train_curve": Variable("point", "f8", "training loss"),
    "validation_curve": Variable("point", "f8", "validation loss"),
    "lane_gradient": Variable("lane", "f8", "mean |∂L/∂a|"),
    "lane_gradient_activation": Variable("lane", "f8", "mean |a ∂L/∂a|"),
    "lane_contribution": Variable("lane", "f8", "spread of the lane's contribution"),
    "lane_share": Variable("lane", "f8", "Lane-Loss share in the last epoch"),
    "weights": Variable("weight", "f4", "best-validation weights"),
}


FIGURES = ("validation_loss", "test_loss", "ood_loss", "accuracy", "epochs", "best_epoch", "seconds")


def columns_along(*dimensions: str) -> list[str]:
    return [name for name, column in COLUMNS.items() if column.dimension in dimensions]


@dataclass(frozen=True)
class Records:
    """Some or all of `COLUMNS`, always with `key`. Text is held as UTF-8 bytes."""

    columns: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, runs: Sequence[Mapping[str, Any]]) -> "Records":
        """From one mapping for each run, without the counts."""
        columns = {}
        for name, (dimension, dtype, _) in COLUMNS.items():
            if name.endswith("_count"):
                counted = columns_along(name.removesuffix("_count"))[0]
                columns[name] = np.array([len(run[counted]) for run in runs], dtype)
            elif dimension == "run":
                values = [run[name].encode() if dtype == "S" else run[name] for run in runs]
                columns[name] = np.array(values, dtype)
            else:
                columns[name] = np.concatenate([np.empty(0), *(run[name] for run in runs)], dtype=dtype)
        return cls(columns)

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        """One after the other. The parts have the same columns."""
        if len(parts) < 2:
            return parts[0] if parts else cls.of([])
        return cls({name: np.concatenate([part[name] for part in parts]) for name in parts[0].columns})

    def __len__(self) -> int:
        return len(self["key"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self.columns.values())

    def only(self, names: Iterable[str]) -> "Records":
        return Records({name: self[name] for name in names})

    def take(self, runs: np.ndarray) -> "Records":
        """The runs with these numbers, in this order."""
        if np.array_equal(runs, np.arange(len(self))):
            return self
        places = {"run": runs}
        for dimension in {COLUMNS[name].dimension for name in self.columns} - {"run"}:
            counts = self[f"{dimension}_count"].astype(np.int64)
            starts = np.cumsum(counts) - counts
            places[dimension] = np.repeat(starts[runs], counts[runs]) + _positions(counts[runs])
        return Records(
            {name: values[places[COLUMNS[name].dimension]] for name, values in self.columns.items()}
        )

    def first_of_each(self, *names: str) -> "Records":
        """Of runs that agree in these text columns, the one that finished first."""
        by_age = np.argsort(self["finished"], kind="stable")
        _, first = np.unique(self.labels(*names)[by_age], return_index=True)
        return self.take(np.sort(by_age[first]))

    def labels(self, *names: str) -> np.ndarray:
        """These text columns, joined run by run."""
        labels = self[names[0]]
        for name in names[1:]:
            labels = np.strings.add(labels, self[name])
        return labels

    def padded(self, name: str, length: int) -> np.ndarray:
        """(runs, length): a column with several entries a run, filled up with NaN."""
        counts = self[f"{COLUMNS[name].dimension}_count"]
        rows = np.full((len(self), length), np.nan)
        rows[np.arange(length) < counts[:, None]] = self[name]
        return rows


def _positions(counts: np.ndarray) -> np.ndarray:
    """0 to count - 1, for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
