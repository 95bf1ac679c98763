"""What the epoch loop asks of an engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from lanes.data.dataset import Data
from lanes.data.tasks import Task
from lanes.declarations.settings import FADE, LANE_LOSSES, SAMPLING, SETTINGS
from lanes.models.network import Network
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, quote

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8


class Unusable(LanesError):
    """An engine cannot do some job here, though another may. The message is a clause that says why."""


@dataclass(frozen=True)
class Group:
    """A group's runs train side by side. Their settings are resolved, and differ only in `lr` and `seed`.

    Their networks have the same blocks; in the R layout the segments differ from seed to seed. Each run has
    an entry in `datasets`, and those are all the same unless the group was `joined`.
    """

    runs: tuple[Settings, ...]
    networks: tuple[Network, ...]
    datasets: tuple[Data, ...]
    epochs: int
    patience: int
    batch_size: int

    @classmethod
    def of(cls, runs: Sequence[Settings]) -> "Group":
        if not runs:
            raise LanesError("There are no runs to train. Give at least one `Settings`.")
        if others := [run for run in runs if not isinstance(run, Settings)]:
            raise LanesError(
                f"A run is {quote(others[0])}. Give Settings, as from `Settings(...).runs(seeds)`."
            )
        resolved = tuple(run.resolved() for run in runs)
        first, data = resolved[0], resolved[0].load_data()
        for name in SETTINGS:
            if name not in ("lr", "seed") and any(
                getattr(run, name) != getattr(first, name) for run in resolved
            ):
                raise LanesError(
                    f"These runs differ in {name}, but runs trained together may differ only in lr and seed. "
                    "Train them apart, or use `lanes.sweep`."
                )
        if first.double_softmax and not data.schema.task.classifies:
            raise LanesError(
                f"double_softmax is for classes, but {data.name!r} is a regression. Leave it out."
            )
        assert first.epochs and first.batch_size and first.patience is not None
        batch_size = min(first.batch_size, len(data.train.y))
        if first.batch_norm and batch_size < 2:
            raise LanesError(
                "batch_size is 1, but batch norm needs at least 2. Raise it, or turn batch norm off."
            )
        networks = tuple(run.network() for run in resolved)
        return cls(resolved, networks, (data,) * len(resolved), first.epochs, first.patience, batch_size)

    def joined(self, other: "Group") -> "Group":
        """Add the runs of a group of the same `shape`. Only the CPU's kernel takes several data sets."""
        runs, networks = self.runs + other.runs, self.networks + other.networks
        return replace(self, runs=runs, networks=networks, datasets=self.datasets + other.datasets)

    @property
    def shape(self) -> tuple[object, ...]:
        """Groups of one shape differ only in their rates, their seeds and the numbers in their data."""
        apart = {"lr", "seed", "data", *SAMPLING}
        shared = tuple(value for name, value in self.settings.to_dict().items() if name not in apart)
        sizes = tuple(len(split.y) for split in self.data.splits.values())
        return shared, sizes, self.network.inputs, self.network.outputs, self.labels, type(self.task)

    @property
    def data(self) -> Data:
        """All runs' data sets have this one's shape."""
        return self.datasets[0]

    @property
    def settings(self) -> Settings:
        """All runs share these settings, but for `lr` and `seed`."""
        return self.runs[0]

    @property
    def network(self) -> Network:
        """All runs share this network's blocks and lanes."""
        return self.networks[0]

    def times(self, count: int) -> "Group":
        """Return a group that many times as large, to time or to estimate."""
        runs, networks = self.runs * count, self.networks * count
        return replace(self, runs=runs, networks=networks, datasets=self.datasets * count)

    @property
    def samples(self) -> int:
        """An epoch trains on this many samples. Batch norm cannot train on a last batch of one."""
        count = len(self.data.train.y)
        return count - (self.network.batch_norm and count % self.batch_size == 1)

    @property
    def steps(self) -> int:
        """An epoch has this many steps."""
        return math.ceil(self.samples / self.batch_size)

    @property
    def task(self) -> Task:
        return Task.of(self.data.schema, vars(self.settings))

    @property
    def criterion(self) -> str | None:
        """This is Lane-Loss's criterion, if any. A fade adds none, and works through `Engine.bound`."""
        return self.settings.lane_loss if self.settings.lane_loss in LANE_LOSSES else None

    @property
    def fades(self) -> bool:
        return self.settings.lane_loss == FADE

    @property
    def labels(self) -> int:
        """The labels from `labelled` have this many columns."""
        return self.task.target_columns + bool(self.data.row_weights)

    def labelled(self, split: str, run: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return a scaled split's inputs and labels: its targets, then any row weights, whose mean is 1."""
        data = self.datasets[run]
        x, y = data.scaled[split]
        labels = y.reshape(len(y), self.task.target_columns)
        if not data.row_weights:
            return x, labels
        weights = data.row_weights[split]
        return x, np.column_stack([labels, (weights / weights.mean()).astype(np.float32)])

    @property
    def weight_decay(self) -> float:
        """Before each step, weight matrices are multiplied by 1 - rate·this. Only AdamW has any."""
        return self.settings.weight_decay if self.settings.optimiser == "adamw" else 0.0


class Epoch(NamedTuple):
    """An epoch has these for each active run. Losses are in the network's units, without regularisation.

    `train_loss` is the mean over the epoch's samples. `validation_loss` is NaN if a weight is not finite.
    `lane_shares` (runs, lanes) is Lane-Loss's softmax, averaged over the epoch's batches; zero without it.
    """

    train_loss: np.ndarray
    validation_loss: np.ndarray
    lane_shares: np.ndarray


class Scores(NamedTuple):
    """Each run has a mean loss in the network's units, and an accuracy from 0 to 1 (NaN for regression)."""

    loss: np.ndarray
    accuracy: np.ndarray


class Engine(Protocol):
    """An engine is built from a `Group` and initial weights (runs, vector size), its first best ones.

    Long work calls `watching.checkpoint`, which blocks during a pause and raises once it is cancelled.
    """

    def advance(self, epoch: int, active: np.ndarray, rates: np.ndarray) -> Epoch:
        """Train the runs numbered in `active` for epoch `epoch`, counted from 0, and validate them.

        `rates` has this epoch's learning rate for every run, active or not, in float64. A run that leaves
        `active` never returns.
        """

    def bound(self, low: np.ndarray, high: np.ndarray) -> None:
        """From now on, end each step by clipping the weights to these, both (runs, vector size). Only for a
        group that `fades`."""

    def load(self, weights: np.ndarray) -> None:
        """Make these (runs, vector size) the latest weights. The optimiser's state and the best ones stay."""

    def keep(self, runs: np.ndarray) -> None:
        """Remember these runs' current weights as their best."""

    def evaluate(self, split: str, best: bool) -> Scores:
        """Score all runs on `data.scaled[split]`, with their best or their latest weights."""

    def weights(self, best: bool) -> np.ndarray:
        """Return a copy of all runs' best or latest weights, (runs, vector size), in float32."""
