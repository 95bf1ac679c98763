"""The one value that says what a run is. It serves as cache key, link and file metadata."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lanes.data.catalogue import find_source, load_data
from lanes.data.dataset import Data, Protocol
from lanes.data.preparation import split_by
from lanes.data.variants import variant
from lanes.declarations.settings import DERIVED, MAX_LANE_ALPHA, MAX_SEED, SAMPLING, SETTINGS, SettingFields
from lanes.models.activations import Definitions, definitions_text, parse_definitions, typed_among
from lanes.models.initialisation import matched_weights
from lanes.models.layouts import ModelName, build_network, is_hand_built
from lanes.models.module import LaneNet
from lanes.models.network import Network
from lanes.models.sizing import nearest_width
from lanes.models.weights import initial_weights
from lanes.training.scales import data_scales
from lanes.utils.errors import LanesError, checked_int, choose, quote
from lanes.utils.values import as_list, plain

NUMERICS_VERSION = 1
"""Raise this with any change that alters what given settings train to: stored results then count as stale."""

MAX_SEEDS = 10_000
_CHECKED_ALONE = [name for name in SETTINGS if name not in ("width", "depth")]  # those depend on the model


@dataclass(frozen=True)
class Settings(SettingFields[Data]):
    """All that decides a run's result. None stands for the data set's protocol or the layout's own depth.

    `data` is a name or a `Data`. `model` is a name such as `ReLU-Sine(D)`, or a hand-built `Network` or its
    text, which brings its own width and depth. `define` spells out the model's typed activations, whether
    they were given there or registered.
    """

    def __post_init__(self) -> None:
        def fix(values: Mapping[str, object]) -> None:
            for name, value in values.items():
                object.__setattr__(self, name, value)

        fix({name: plain(value) for name, value in vars(self).items()})
        fix({name: SETTINGS[name].check(name, getattr(self, name)) for name in _CHECKED_ALONE})
        fix(self._checked_data() | self._checked_model())

    def _checked_data(self) -> dict[str, Any]:
        if not isinstance(self.data, Data):
            return {"data": find_source(self.data).name}
        if any(getattr(self, name) != default for name, default in SAMPLING.items() if name != "data_seed"):
            raise LanesError(
                f"samples, noise, range and ood_range apply to named data sets and formulas, but "
                f"{quote(self.data.name)} already has its samples. Leave them out."
            )
        if self.data_seed:
            split_by(self.data, self.data_seed)  # refuses what is no table
        return {}

    def _checked_model(self) -> dict[str, Any]:
        model, definitions = str(self.model), self.definitions
        if isinstance(self.model, Network):
            definitions = typed_among((*definitions, *self.model.definitions))
        if is_hand_built(model):
            network = Network.parse(model, definitions=definitions)
            checked = {"model": str(network), "width": network.width, "depth": network.depth}
            checked["define"] = definitions_text(network.definitions)
            normalised = isinstance(self.model, Network) and self.model.batch_norm and self.batch_norm is None
            return checked | ({"batch_norm": True} if normalised else {})
        name = ModelName.parse(model, definitions)
        name.network(self.width, self.depth)  # refuses a width or depth that does not fit
        depth = None if self.depth is None else int(self.depth)
        return {
            "model": str(name),
            "define": definitions_text(name.definitions),
            "width": int(self.width),
            "depth": depth,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Settings":
        """Like `Settings(**values)`, with a clear error for a name that is no setting.

        Parameters
        ----------
        values
            Settings by name. Those left out take their defaults.

        Returns
        -------
        Settings
            The checked value.
        """
        return cls(**{choose("setting", name, SETTINGS): value for name, value in values.items()})

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON.

        Returns
        -------
        dict
            Every setting by name. A `Data` is represented by its name.
        """
        return {name: getattr(self, name) for name in SETTINGS} | {"data": self.data_name}

    @property
    def data_name(self) -> str:
        """The data set's name or formula."""
        return self.data.name if isinstance(self.data, Data) else self.data

    @property
    def definitions(self) -> Definitions:
        """The typed activations that `define` spells out."""
        return parse_definitions(self.define)

    @property
    def protocol(self) -> Protocol:
        """The data set's own learning rates, batch size, epochs, patience and batch norm."""
        return (self.data if isinstance(self.data, Data) else find_source(self.data)).protocol

    def resolved(self) -> "Settings":
        """Fill in what was left to the protocol or the layout.

        Returns
        -------
        Settings
            These settings with those values. Of the protocol's learning rates, the first is taken.
        """
        protocol = self.protocol
        defaults: dict[str, Any] = {
            "lr": protocol.learning_rates[0],
            "epochs": protocol.epochs,
            # The paper lets Lane-Loss run to the end, and a cosine gains most there.
            "patience": 0 if self.lane_loss or self.schedule == "cosine" else protocol.patience,
            "batch_size": protocol.batch_size,
            "batch_norm": protocol.batch_norm,
            "depth": self.depth or ModelName.parse(self.model, self.definitions).layout.default_depth,
        }
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **missing) if missing else self

    def runs(self, seeds: int | Iterable[int], lr: float | Iterable[float] | None = None) -> list["Settings"]:
        """Make a group of runs, for `Training`.

        Parameters
        ----------
        seeds
            A number n, for seeds 0 to n − 1, or the seeds themselves.
        lr
            One learning rate or several. By default the settings' own, or failing that all of the protocol's.

        Returns
        -------
        list of Settings
            Resolved settings for each learning rate and, within it, each seed.
        """
        chosen = checked_seeds(seeds)
        if lr is None:
            lr = self.protocol.learning_rates if self.lr is None else self.lr
        rates = as_list(lr)
        checked_int("The number of learning rates", len(rates), 1, MAX_SEEDS)
        base = self.resolved()
        return list(dict.fromkeys(replace(base, lr=rate, seed=seed) for rate in rates for seed in chosen))

    def load_data(self) -> Data:
        """Load the run's data.

        Returns
        -------
        Data
            Sampled or split as these settings say.
        """
        if isinstance(self.data, Data):
            data = split_by(self.data, self.data_seed) if self.data_seed else self.data
        else:
            data = load_data(
                self.data,
                samples=self.samples,
                noise=self.noise,
                range=self.range,
                ood_range=self.ood_range,
                seed=self.data_seed,
            )
        return variant(data, tuple(kind for kind in DERIVED if getattr(self, kind)), self.training_share)

    def network(self) -> Network:
        """Describe the run's network.

        Returns
        -------
        Network
            Sized for the data. Only the R layout depends on the seed.
        """
        schema = self.load_data().schema
        return build_network(
            self.model,
            self.width,
            self.depth,
            self.seed,
            inputs=len(schema.fed),
            outputs=schema.outputs,
            batch_norm=self.protocol.batch_norm if self.batch_norm is None else self.batch_norm,
            definitions=self.definitions,
        )

    def build_model(self, weights: np.ndarray | None = None) -> LaneNet:
        """Build the run's model.

        Parameters
        ----------
        weights
            Flat weights (vector size,), such as a row of `Result.weights`. By default those before training.

        Returns
        -------
        LaneNet
            The model, on the CPU and in evaluation mode.
        """
        data, network = self.load_data(), self.network()
        weights = starting_weights(self, network, data) if weights is None else weights
        return LaneNet(network, data.schema, weights=weights, settings=self.resolved().to_dict())

    def sized(self, parameters: int) -> "Settings":
        """Choose the width by a size.

        Parameters
        ----------
        parameters
            The number of parameters wanted.

        Returns
        -------
        Settings
            These settings at the width that comes nearest.
        """
        if is_hand_built(self.model):
            raise LanesError(
                f"parameters chooses a width, but {quote(self.model)} has its own. Name a model such as "
                "'ReLU-Sine(D)', or leave parameters out."
            )
        name = ModelName.parse(self.model, self.definitions)
        narrowest = replace(self, width=name.width_step).network()
        return replace(self, width=nearest_width(name, narrowest, parameters))

    def lane_alpha_at(self, epoch: int) -> float:
        """Lane-Loss's weight, which grows with the epochs.

        Parameters
        ----------
        epoch
            Counted from 0.

        Returns
        -------
        float
            The weight in that epoch. It stops growing before float32 overflows.
        """
        with np.errstate(over="ignore"):
            growth = min(float(np.float64(self.lane_alpha_growth) ** epoch), 1e200)
        return min(self.lane_alpha * growth, MAX_LANE_ALPHA)


def sized_settings(values: Mapping[str, Any], parameters: int | None) -> Settings:
    """`Settings.from_dict`, with a number of parameters in place of the width if one is given."""
    if parameters is None:
        return Settings.from_dict(values)
    if "width" in values:
        raise LanesError("Both width and parameters are given, but one decides the other. Leave one out.")
    model = str(plain(values.get("model", Settings.model)))
    definitions = parse_definitions(values.get("define"))
    fitting = 1 if is_hand_built(model) else ModelName.parse(model, definitions).width_step
    return Settings.from_dict({**values, "width": fitting}).sized(parameters)


def starting_weights(run: Settings, network: Network, data: Data) -> np.ndarray:
    """The flat weights before training. The network and the data are the run's own."""
    drawn = initial_weights(network, run.seed)
    return matched_weights(network, drawn, data_scales(data)) if run.init == "matched" else drawn


def numerics_version(settings: Mapping[str, Any]) -> int:
    """Return the version of the arithmetic that trains these settings, which is part of a stored run's key.

    Typed activations and the matched initialisation have been revised once more than the rest.
    """
    return NUMERICS_VERSION + bool(settings.get("define") or settings.get("init") == "matched")


def checked_seeds(seeds: Any) -> tuple[int, ...]:
    """A number of seeds means 0 up to that number."""
    seeds = plain(seeds)
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        return tuple(range(checked_int("seeds", seeds, 1, MAX_SEEDS)))
    given = list(itertools.islice(seeds, MAX_SEEDS + 1))
    checked_int("The number of seeds", len(given), 1, MAX_SEEDS)
    return tuple(dict.fromkeys(checked_int("seed", seed, 0, MAX_SEED) for seed in given))
