"""A data set with its splits, and the ways of asking for one."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from lanes.data.encoder import ColumnValues
from lanes.data.schema import Schema
from lanes.data.splitting import Splitter
from lanes.declarations.kinds import Interval
from lanes.declarations.settings import MAX_SAMPLES, SETTINGS
from lanes.utils.errors import LanesError, checked_int, quote

Made = TypeVar("Made")


class Split(NamedTuple):
    """`x` (samples, inputs) and `y` (samples,) in the user's units. For classes, `y` holds their numbers.
    Several targets make it (samples, targets)."""

    x: np.ndarray
    y: np.ndarray

    def take(self, rows: np.ndarray) -> "Split":
        return Split(self.x[rows], self.y[rows])

    def dealt(self, places: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """Give the rows at each split's places, as keywords of `Data`."""
        return {name: self.take(rows) for name, rows in places.items()}


def thin(split: Split, limit: int | None) -> Split:
    if limit is None or checked_int("samples", limit, 1, MAX_SAMPLES) >= len(split.y):
        return split
    # A fixed draw rather than a stride, which would alias with classes that take turns.
    return split.take(np.sort(np.random.default_rng(0).choice(len(split.y), limit, replace=False)))


@dataclass(frozen=True)
class Protocol:
    """How a data set is trained unless the settings say otherwise. Every learning rate is run."""

    learning_rates: tuple[float, ...] = (1e-2, 1e-3)
    batch_size: int = 16
    epochs: int = 200
    patience: int = 20
    batch_norm: bool = False


@dataclass(frozen=True)
class Sampling:
    """How samples are drawn. None leaves a choice to the data set.

    `samples` counts training, validation and test samples together. `noise` is the standard deviation of the
    noise on a target, as a share of the target's own. `range` and `ood_range` bound every input.
    """

    samples: int | None = None
    noise: float = 0.0
    range: Interval | None = None
    ood_range: Interval | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            setting = "data_seed" if name == "seed" else name
            object.__setattr__(self, name, SETTINGS[setting].check(setting, value))

    def stream(self, number: int) -> np.random.Generator:
        """Random numbers for one split. No run's seed gives the same stream."""
        return np.random.default_rng([self.seed, 0xDA7A, number])


DEFAULT_SAMPLING = Sampling()


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """Splits and what they mean. Treat the arrays as read-only: runs share them.

    `load_data`, `make_data` and `read_data` make one.

    Parameters
    ----------
    name
        What results and figures call it.
    schema
        The names of inputs, target and classes, and the scaling between the user's units and the network's.
    train, validation, test
        Each has `x` (samples, inputs) and `y` (samples,) in the user's units. For classes, `y` holds their
        numbers.
    ood
        The out-of-distribution split, if there is one.
    protocol
        The learning rates, batch size, epochs, patience and batch norm that training defaults to.
    truth
        The noise-free target (samples,) as a function of (samples, inputs), where one is known.
    range, ood_range
        (low, high) between which inputs were drawn, if they were.
    image_shape
        (channels, height, width), if the inputs are pixels.
    notes
        What users might not expect: columns left out, or that the files were incomplete.
    reading
        For an upload, the keywords with which `read_data` makes the same of that file.
    order
        For a table, the place in it of each training, validation and test row.
    seed
        The seed that split the table so.
    row_weights
        How much each row counts in the loss, as (samples,) for each split by name. Empty if all count alike.
    splitter
        For a table, what ties its rows together, for the rows of all splits in turn. Its `description` says
        how they were split.
    columns
        For a table, its columns before they were encoded, for the rows of all splits in turn.
    long_tails
        Whether the scaling may take an input by its logarithm.
    picture_size
        (width, height), if the samples are the pixels of one picture.
    ood_column
        For a table with an OOD split, the column that set it apart, and the side: "high", "low" or "both".
    """

    name: str
    schema: Schema
    train: Split
    validation: Split
    test: Split
    ood: Split | None = None
    protocol: Protocol = field(default_factory=Protocol)
    truth: Callable[[np.ndarray], np.ndarray] | None = None
    range: Interval | None = None
    ood_range: Interval | None = None
    image_shape: tuple[int, int, int] | None = None
    notes: tuple[str, ...] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    order: np.ndarray | None = None
    seed: int = 0
    row_weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    splitter: Splitter | None = None
    columns: tuple[ColumnValues, ...] = ()
    long_tails: bool = False
    picture_size: tuple[int, int] | None = None
    ood_column: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        if len(self.train.x) and self.train.x.shape[1:] == (len(self.schema.inputs),):
            object.__setattr__(self, "schema", self.schema.trained_on(self.train.x))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(split.y)}" for name, split in self.splits.items())
        return f"Data({self.name!r}, inputs={len(self.schema.inputs)}, {sizes})"

    @property
    def splits(self) -> dict[str, Split]:
        """The splits by name: "train", "validation", "test", and "ood" if there is one."""
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        return splits if self.ood is None else splits | {"ood": self.ood}

    @property
    def input_bytes(self) -> int:
        """The memory that the inputs of all splits take."""
        return sum(split.x.nbytes for split in self.splits.values())

    def joined(self, part: str) -> np.ndarray:
        """Join the splits' inputs or targets.

        Parameters
        ----------
        part
            "x" or "y".

        Returns
        -------
        np.ndarray
            That array for the rows of all splits in turn.
        """
        return np.concatenate([getattr(split, part) for split in self.splits.values()])

    def places(self, *splits: str) -> np.ndarray:
        """Find the rows of some splits among those of all.

        Parameters
        ----------
        *splits
            Their names.

        Returns
        -------
        np.ndarray
            The rows' places, when all splits are joined in turn.
        """
        ends = np.cumsum([len(split.y) for split in self.splits.values()])
        places = dict(zip(self.splits, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        return np.concatenate([places[name] for name in splits])

    def splitter_of(self, *splits: str) -> Splitter:
        """Say what ties the rows of some splits together, to make folds of them.

        Parameters
        ----------
        *splits
            Their names.

        Returns
        -------
        Splitter
            For their rows in turn. Drawn samples are independent, and classes keep their shares.
        """
        if self.splitter is not None:
            return self.splitter.take(self.places(*splits))
        y = np.concatenate([self.splits[name].y for name in splits])
        return Splitter(np.arange(len(y)), y.astype(int) if self.schema.task.classifies else None)

    def with_rows(self, places: Mapping[str, np.ndarray]) -> "Data":
        """Deal the same rows to the splits anew. The schema stays.

        Parameters
        ----------
        places
            For "train", "validation", "test" and perhaps "ood", in that order, places as `places` gives them.

        Returns
        -------
        Data
            With those splits.
        """
        rows = np.concatenate(list(places.values()))
        splits: dict[str, Any] = {"ood": None} | Split(self.joined("x"), self.joined("y")).dealt(places)
        inner = rows[: len(rows) - len(places.get("ood", ()))]
        return replace(
            self,
            **splits,
            order=None if self.order is None or inner.max() >= len(self.order) else self.order[inner],
            row_weights=dealt_weights(self, places),
            splitter=self.splitter and self.splitter.take(rows),
            columns=tuple(column.take(rows) for column in self.columns),
        )

    def for_target(self, target: str | int) -> "Data":
        """The same rows with one of several targets alone, as `discover` needs them.

        Parameters
        ----------
        target
            By name or number.

        Returns
        -------
        Data
            Its splits and scaling are unchanged.
        """
        number = self.schema.target_number(target)
        if not self.schema.targets:
            return self
        splits: dict[str, Any] = {name: Split(x, y[:, number]) for name, (x, y) in self.splits.items()}
        truth = self.truth and partial(_one_target, self.truth, number)
        alone = partial(replace, self, reading={}, truth=truth, **splits)
        return remembered(self, "targets", number, lambda: alone(schema=self.schema.for_target(number)), 1000)

    @cached_property
    def scaled(self) -> dict[str, Split]:
        """The splits as a network sees them: scaled, contiguous and float32, class numbers included."""
        with np.errstate(over="ignore"):  # what float32 cannot hold becomes inf, and its runs diverge
            return {
                name: Split(
                    np.require(self.schema.feed(self.schema.scale_inputs(split.x)), np.float32, ["C", "W"]),
                    np.require(self.schema.scale_target(split.y), np.float32, ["C", "W"]),
                )
                for name, split in self.splits.items()
            }

    @cached_property
    def digest(self) -> str:
        """A hash of all in the data that can change a result. Names are no part of it."""
        digest = hashlib.sha256(repr((len(self.schema.classes), self.schema.target_scale)).encode())
        for name, split in self.scaled.items():
            digest.update(repr((name, split.x.shape)).encode())
            digest.update(split.x.data)
            digest.update(split.y.data)
            if self.row_weights:
                digest.update(np.ascontiguousarray(self.row_weights[name], float).data)
        if self.schema.targets:
            digest.update(repr(self.schema.target_scales).encode())
        return digest.hexdigest()


_remembered: WeakKeyDictionary[Data, dict[str, Any]] = WeakKeyDictionary()


def remembered(data: Data, kind: str, key: Hashable, make: Callable[[], Made], most: int = 4) -> Made:
    """Make something from a data set once, and keep the latest of each kind for as long as that lives.

    Runs must share one `Data`, which holds its scaled arrays and digest, and the page asks for every frame.
    """
    lock, made = _remembered.setdefault(data, {}).setdefault(kind, (threading.Lock(), LRUCache(most)))
    with lock:
        if key not in made:
            made[key] = make()
        return made[key]


def dealt_weights(data: Data, places: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Give the weights, if there are any, of the rows at each split's places."""
    given = [data.row_weights[name] for name in data.splits if data.row_weights]
    return {name: np.concatenate(given)[at] for name, at in places.items() if given}


def _one_target(truth: Callable[[np.ndarray], np.ndarray], number: int, x: np.ndarray) -> np.ndarray:
    return truth(x)[:, number]


def data_of_rows(
    name: str,
    schema: Schema,
    rows: Split,
    weights: np.ndarray,
    splitter: Splitter,
    train: np.ndarray,
    validation: np.ndarray,
) -> Data:
    """Make a data set of the rows at those places. Its test split only repeats a validation row."""
    places = {"train": train, "validation": validation, "test": validation[:1]}
    counts = {split: weights[each] for split, each in places.items()} if np.ptp(weights) else {}
    splitter = splitter.take(np.concatenate([*places.values()]))
    return Data(name, schema, **rows.dealt(places), row_weights=counts, splitter=splitter)


@dataclass(frozen=True)
class Source:
    """A data set that can be asked for by name. All but its samples is known without loading it.

    `group` is synthetic, formula, plane, picture or real. `options` names the fields of `Sampling` that
    apply. `download_mb` is what the first load fetches, unless `at_hand()` finds the files in the data
    folder.
    """

    name: str
    summary: str
    protocol: Protocol
    load: Callable[[Sampling], Data]
    group: str = "synthetic"
    options: tuple[str, ...] = ("samples", "noise", "range", "ood_range", "seed")
    download_mb: int = 0
    at_hand: Callable[[], bool] = lambda: True

    @property
    def classification(self) -> bool:
        return self.group in ("plane", "real")

    def check(self, sampling: Sampling) -> None:
        """Refuse an option that this data set would ignore."""
        for name, default in vars(DEFAULT_SAMPLING).items():
            if name not in self.options and getattr(sampling, name) != default:
                raise LanesError(
                    f"{name} is {quote(getattr(sampling, name))}, but {self.name} has no such setting. "
                    "Leave it out."
                )
