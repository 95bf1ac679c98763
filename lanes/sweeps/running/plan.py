"""The runs that a sweep stands for, and their keys."""

import json
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lanes.data.dataset import Data
from lanes.data.schema import Schema
from lanes.declarations.settings import MAX_SEED, MIN_RATE
from lanes.models.activations import activation
from lanes.sweeps.labels import MAX_RUNS
from lanes.sweeps.store.fingerprint import fingerprint
from lanes.sweeps.store.keys import KEY, configuration_key, run_key
from lanes.training.cost import epoch_seconds
from lanes.training.engines.base import Group
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, checked_float


@dataclass(frozen=True, slots=True)
class Configuration:
    """Runs that differ only in learning rate and seed.

    `description` is the JSON that results and shards carry. `activations` has the fingerprint of each
    registered activation. `seconds` estimates the time of a run that does not stop early. Those of one
    `shape` can train side by side.
    """

    settings: Settings
    rates: tuple[float, ...]
    key: str
    description: str
    activations: dict[str, str]
    schema: Schema
    parameters: int
    lanes: tuple[str, ...]
    seconds: float
    shape: Hashable
    input_bytes: int

    @classmethod
    def of(
        cls, settings: Settings, rates: Sequence[float] | None = None, known: dict[str, str] | None = None
    ) -> "Configuration":
        """Without `rates`, the data set's protocol has them. `known` remembers fingerprints between calls."""
        group = Group.of([settings])
        network, data, known = group.network, group.data, {} if known is None else known
        names = set(network.registered)
        for name in names - known.keys():
            known[name] = fingerprint(activation(name).at(0).function).digest
        activations = {name: known[name] for name in sorted(names)}
        shared = {
            name: value for name, value in group.settings.to_dict().items() if name not in ("lr", "seed")
        }
        splits = {"splits": "in time"} if _in_time(data) else {}
        return cls(
            group.settings,
            tuple(settings.protocol.learning_rates if rates is None else rates),
            configuration_key(shared, data.digest, activations),
            json.dumps(shared | {"data_digest": data.digest, "activations": activations} | splits),
            activations,
            data.schema,
            network.parameters,
            network.lane_names,
            group.epochs * epoch_seconds(network, group.samples, group.batch_size),
            object() if group.fades else group.shape,  # a fade starts trainings of its own, on one data set
            data.input_bytes,
        )


class RunSet(NamedTuple):
    """Some runs of one configuration. The arrays have an entry for each run."""

    configuration: Configuration
    rates: np.ndarray
    seeds: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, configuration: Configuration, runs: Iterable[tuple[float, int]]) -> "RunSet":
        """Each of `runs` is a learning rate and a seed."""
        runs = list(runs)
        keys = [run_key(configuration.key, rate, seed) for rate, seed in runs]
        rates, seeds = map(np.array, zip(*runs, strict=True))
        return cls(configuration, rates, seeds, np.array(keys, KEY))


class Plan:
    """Configurations × learning rates × seeds. `keys` has that shape, and is empty where there is no run:
    for a configuration that is None, and for a learning rate that only other configurations have.

    With `resplit`, each seed trains on its own split of a table. `run_sets` then has an entry for each seed,
    and `schemas` (configurations, seeds) has each split's scaling.
    """

    def __init__(
        self, configurations: Sequence[Configuration | None], seeds: Sequence[int], resplit: bool = False
    ) -> None:
        self.configurations, self.seeds = list(configurations), tuple(seeds)
        own = list(dict.fromkeys(each.rates for each in configurations if each))
        self.rates = own[0] if len(own) == 1 else tuple(sorted(set().union(*own), reverse=True))
        check_size(len(configurations) * len(self.rates) * len(seeds))
        self.keys = np.zeros((len(configurations), len(self.rates), len(seeds)), KEY)
        self.schemas = np.full((len(configurations), len(seeds)), None)
        self.run_sets: list[RunSet] = []
        tables = {}
        for number, each in enumerate(configurations):
            if each and resplit and (first := _first_split(each.settings)) is not None:
                tables[number] = first, each
                described = json.loads(each.description) | {"data_seed": first, "splits": "by seed"}
                self.configurations[number] = replace(each, description=json.dumps(described))
            elif each:
                self._add(number, each, slice(None))
        for place, seed in enumerate(seeds):  # split by split, so that each is made once
            for number, (first, each) in tables.items():
                settings = replace(each.settings, data_seed=split_seed(first, seed))
                split = Configuration.of(settings, each.rates, dict(each.activations))
                self._add(number, split, slice(place, place + 1))

    def _add(self, number: int, configuration: Configuration, seeds: slice) -> None:
        self.run_sets.append(
            runs := RunSet.of(configuration, product(configuration.rates, self.seeds[seeds]))
        )
        rates = [self.rates.index(rate) for rate in configuration.rates]
        self.keys[number, rates, seeds] = runs.keys.reshape(len(rates), -1)
        self.schemas[number, seeds] = configuration.schema


def _first_split(settings: Settings) -> int | None:
    """Return the `data_seed` of seed 0, or None if the data are no table that could be split anew."""
    data = settings.data
    if not isinstance(data, Data) or data.order is None or _in_time(data):
        return None
    return settings.data_seed or data.seed


def _in_time(data: Data) -> bool:
    return data.splitter is not None and data.splitter.times is not None


def split_seed(first: int, seed: int) -> int:
    """Return the `data_seed` with which a run's table is split."""
    return (first + seed) % (MAX_SEED + 1)


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise LanesError(
            f"This sweep has {runs:,} combinations; the limit is {MAX_RUNS:,}. "
            "Split it into several sweeps, which can share one store."
        )


def checked_rates(rates: Iterable[Any]) -> tuple[float, ...]:
    return tuple(dict.fromkeys(checked_float("lr", rate, MIN_RATE, 1e30) for rate in rates))
