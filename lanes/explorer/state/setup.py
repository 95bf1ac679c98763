"""What a visitor has asked to be trained."""

from dataclasses import replace
from typing import Any, TypedDict

import param

from lanes.data.dataset import Data
from lanes.declarations.settings import DEFAULTS, MAX_SEED, SAMPLING, VARIANTS
from lanes.errors import checked_int, choose
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.state.definitions import with_definitions
from lanes.models.activations import Definitions, definitions_text
from lanes.models.layouts import build_network
from lanes.training.engines.choice import DEVICES, ENGINES
from lanes.training.settings import Settings

EXAMPLE = Settings("sine", "ReLU-Sine(D)", width=16, lr=0.001)
SEEDS = 10


class Computing(TypedDict):
    engine: str
    device: str


class Setup(param.Parameterized):
    """Read the parameters freely. Change them through the methods, which check the host's limits."""

    settings = param.ClassSelector(class_=Settings, default=EXAMPLE, doc="Its seed is the first one trained")
    seeds = param.Integer(SEEDS, doc="How many seeds are trained")
    engine = param.String("auto")
    device = param.String("auto")
    uploads = param.List([], item_type=Data, doc="This visitor's own data sets")
    definitions: Any = param.Parameter((), doc="This visitor's typed activations, the oldest first")

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.limits, width = limits, min(EXAMPLE.width, limits.width // 2 * 2)
        self.settings = self._shortened(replace(EXAMPLE, width=width))
        parameters = build_network(EXAMPLE.model, width).parameters
        self.seeds = max(1, min(SEEDS, limits.seeds, limits.weights // parameters))

    @property
    def computing(self) -> Computing:
        return {"engine": self.engine, "device": self.device}

    def change(self, **values: Any) -> None:
        """Retrain with other fields of `Settings`, or other `seeds`, `engine` or `device`.

        `data` may be a name or a `Data`. What is refused raises `LanesError` and changes nothing.
        """
        own = {name: values.pop(name, getattr(self, name)) for name in ("seeds", "engine", "device")}
        if values.get("data", self.settings.data) != self.settings.data:
            # Ranges, a learning rate and a batch size that suit one data set seldom suit the next.
            fresh = (*SAMPLING, *VARIANTS, "lr", "batch_size", "batch_norm", "double_softmax")
            values = {name: DEFAULTS[name] for name in fresh} | values
        values.setdefault("define", self.define)
        self.adopt(replace(self.settings, **values), **own)

    @property
    def define(self) -> str:
        return definitions_text(self.definitions)

    def learn(self, new: Definitions) -> None:
        """Add these to the visitor's activations. The training is left as it is."""
        known = with_definitions(self.definitions, new, self.settings.definitions)
        if known != self.definitions:
            self.definitions = known

    def reseed(self) -> None:
        self.change(seed=(self.settings.seed + self.seeds) % (MAX_SEED - self.seeds))

    def adopt(self, settings: Settings, seeds: int, engine: str, device: str) -> None:
        seeds = checked_int("The number of seeds", seeds, 1, MAX_SEED)
        checked_int("The last seed", settings.seed + seeds - 1, 0, MAX_SEED)
        settings = self._shortened(settings)
        self.limits.check(settings, seeds)
        engine, device = choose("engine", engine, ENGINES), choose("device", device, DEVICES)
        new = {"settings": settings, "seeds": seeds, "engine": engine, "device": device}
        self.learn(settings.definitions)
        if all(getattr(self, name) == value for name, value in new.items()):
            return
        if isinstance(settings.data, Data) and settings.data not in self.uploads:
            others = [data for data in self.uploads if data.name != settings.data.name]
            new["uploads"] = [*others[-3:], settings.data]
        self.param.update(new)

    def _shortened(self, settings: Settings) -> Settings:
        """A protocol's epochs are a default and no request, so a lower limit cuts them without a word."""
        if settings.epochs is None and settings.protocol.epochs > self.limits.epochs:
            return replace(settings, epochs=self.limits.epochs)
        return settings
