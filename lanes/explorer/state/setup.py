"""What a visitor has asked to be trained."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypedDict

import param

from lanes.data.dataset import Data
from lanes.declarations.settings import DEFAULTS, MAX_SEED, SAMPLING, VARIANTS
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.state.definitions import latest_of, with_definitions
from lanes.explorer.state.results import fingerprint
from lanes.models.activations import Definitions, definitions_text
from lanes.models.layouts import build_network
from lanes.training.engines.choice import DEVICES, ENGINES
from lanes.training.engines.hardware import available_cores
from lanes.training.settings import Settings
from lanes.utils.errors import checked_int, choose

EXAMPLE = Settings("sine", "ReLU-Sine(D)", width=16, lr=0.001)
SEEDS = 10
# Ranges, a learning rate and a batch size that suit one data set seldom suit the next.
_RESET_WITH_DATA = (*SAMPLING, *VARIANTS, "lr", "batch_size", "batch_norm", "double_softmax")
_NETWORK = ("model", "define", "width", "depth")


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
        self._borrowed: dict[str, tuple[Any, Any]] = {}  # an opened run's value, and the visitor's before it
        self.limits, width = limits, min(EXAMPLE.width, limits.width // 2 * 2)
        self.settings = self._shortened(replace(EXAMPLE, width=width))
        parameters = build_network(EXAMPLE.model, width).parameters
        self.seeds = max(1, min(SEEDS, limits.seeds, limits.weights // parameters))

    @property
    def computing(self) -> Computing:
        return {"engine": self.engine, "device": self.device}

    @property
    def running(self) -> dict[str, Any]:
        """The keywords with which a sweep or a search keeps to one worker's share of the machine."""
        return {**self.computing, "threads": max(1, available_cores() // self.limits.workers)}

    def change(self, **values: Any) -> None:
        """Retrain with other fields of `Settings`, or other `seeds`, `engine` or `device`.

        `data` may be a name or a `Data`. What is refused raises `LanesError` and changes nothing.
        """
        own = {name: values.pop(name, getattr(self, name)) for name in ("seeds", "engine", "device")}
        if _identity(values.get("data", self.settings.data)) == _identity(self.settings.data):
            values.pop("data", None)
        else:
            now = vars(self.settings)
            returned = {name: mine for name, (lent, mine) in self._borrowed.items() if now[name] == lent}
            values = returned | {name: DEFAULTS[name] for name in _RESET_WITH_DATA} | values
        values.setdefault("define", definitions_text(self.network_definitions))
        self.adopt(replace(self.settings, **values), **own)

    def borrow(self, settings: Settings) -> None:
        """Train the run of a pin or of a row. Its way of training lasts only until the data change."""
        before = vars(self.settings)
        self.adopt(settings, self.seeds, **self.computing)
        for name in DEFAULTS.keys() - {"data", *_NETWORK}:
            if (value := getattr(self.settings, name)) != before[name]:
                lent, mine = self._borrowed.get(name, (before[name], before[name]))
                self._borrowed[name] = value, mine if lent == before[name] else before[name]

    def data_settings(self, *, variants: bool = False) -> Settings:
        """Return the settings of the data alone, with `variants` also their derived inputs and share."""
        names = ("data", *SAMPLING, *(VARIANTS if variants else ()))
        return Settings(**{name: getattr(self.settings, name) for name in names})

    @property
    def network_definitions(self) -> Definitions:
        """The visitor's activations, each as the network shown means it."""
        return latest_of(self.definitions + self.settings.definitions)

    @property
    def earlier_definitions(self) -> Definitions:
        """The network's activations that the visitor has since given another formula."""
        return tuple(entry for entry in self.settings.definitions if entry not in self.definitions)

    @property
    def define(self) -> str:
        return definitions_text(self.definitions)

    def define_only(self, names: Iterable[str]) -> str:
        """Write the definitions of those of the visitor's activations that are named."""
        wanted = {name.lower() for name in names}
        return definitions_text(tuple(entry for entry in self.definitions if entry.name.lower() in wanted))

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
        known = {entry.name.lower() for entry in self.definitions}
        self.learn(tuple(entry for entry in settings.definitions if entry.name.lower() not in known))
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


def _identity(data: str | Data) -> str:
    return fingerprint(data) if isinstance(data, Data) else data
