"""The runs that a sweep stands for, and their keys."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanes.declarations.settings import MIN_RATE
from lanes.errors import LanesError, checked_float
from lanes.models.activations import activation
from lanes.schema import Schema
from lanes.sweeps.fingerprint import fingerprint
from lanes.sweeps.keys import KEY, configuration_key, run_keys
from lanes.training.engines.base import Group
from lanes.training.settings import Settings

MAX_RUNS = 2_000_000
_STEP_OVERHEAD = 200  # what a sample costs in any network, counted in parameters


@dataclass(frozen=True, slots=True)
class Configuration:
    """Runs that differ only in learning rate and seed.

    `description` is the JSON that results and shards carry. `activations` has the fingerprint of each
    registered activation. `work` is proportional to the time that one run takes at most.
    """

    settings: Settings
    rates: tuple[float, ...]
    key: str
    description: str
    activations: dict[str, str]
    schema: Schema
    parameters: int
    lanes: tuple[str, ...]
    work: float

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
        return cls(
            group.settings,
            tuple(settings.protocol.learning_rates if rates is None else rates),
            configuration_key(shared, data.digest, activations),
            json.dumps(shared | {"data_digest": data.digest, "activations": activations}),
            activations,
            data.schema,
            network.parameters,
            network.lane_names,
            float(group.epochs * len(data.train.y) * (network.parameters + _STEP_OVERHEAD)),
        )


class Plan:
    """Configurations × learning rates × seeds. `keys` has that shape, and is empty where there is no run:
    for a configuration that is None, and for a learning rate that only other configurations have."""

    def __init__(self, configurations: Sequence[Configuration | None], seeds: Sequence[int]) -> None:
        self.configurations, self.seeds = configurations, tuple(seeds)
        own = list(dict.fromkeys(each.rates for each in configurations if each))
        self.rates = own[0] if len(own) == 1 else tuple(sorted(set().union(*own), reverse=True))
        check_size(len(configurations) * len(self.rates) * len(seeds))
        self.keys = np.zeros((len(configurations), len(self.rates), len(seeds)), KEY)
        place = {rate: number for number, rate in enumerate(self.rates)}
        for keys, configuration in zip(self.keys, configurations, strict=True):
            if configuration:
                for rate in configuration.rates:
                    keys[place[rate]] = run_keys(configuration.key, rate, self.seeds)


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise LanesError(
            f"This sweep has {runs:,} combinations; the limit is {MAX_RUNS:,}. "
            "Split it into several sweeps, which can share one store."
        )


def checked_rates(rates: Iterable[Any]) -> tuple[float, ...]:
    return tuple(dict.fromkeys(checked_float("lr", rate, MIN_RATE, 1e30) for rate in rates))
