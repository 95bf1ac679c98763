"""The module, the engines, the diagram and elimination all read this one description of a network."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from lanes.models.activations import ActivationSpec, Definitions, Pair, activation, typed_among
from lanes.utils.errors import LanesError, checked_int, choose, quote
from lanes.utils.values import listed_if_given

MAX_WIDTH = 65_536
MAX_DEPTH = 256
MAX_PARAMETERS = 200_000_000
MAX_TEXT = 100_000

_EXAMPLE = "[ReLU:8 > ReLU:8 | Sine:4 > Sine:2+Identity:2]"

Units = tuple[tuple[str, int], ...]
"""One layer of one lane: how many units have which activation."""


@dataclass(frozen=True)
class Lane:
    """A lane is a stack of layers, densely connected within the lane and not at all to the lanes beside it.

    Parameters
    ----------
    layers
        For each layer its (activation, units) pairs, as in `[[("ReLU", 8)], [("ReLU", 2), ("Sine", 2)]]`.
    definitions
        Typed activations that `layers` may name. It keeps those it uses, so that registering a name anew does
        not change it.
    """

    layers: tuple[Units, ...]
    definitions: Definitions = field(default=(), repr=False)

    def __post_init__(self) -> None:
        try:
            given = [[(name, count) for name, count in units] for units in self.layers]
        except (TypeError, ValueError):
            raise LanesError(
                f"A lane's layers are {quote(self.layers)}. Give a list of layers, each a list of "
                "(activation, units), as in [[('ReLU', 8)], [('ReLU', 2), ('Sine', 2)]]."
            ) from None
        checked_int("A lane's depth", len(given), 1, MAX_DEPTH)
        found = [[(activation(name, self.definitions), n) for name, n in units] for units in given]
        layers = tuple(
            tuple((entry.name, checked_int("A number of units", n, 0, MAX_WIDTH)) for entry, n in units)
            for units in found
        )
        object.__setattr__(self, "definitions", typed_among(entry for units in found for entry, _ in units))
        object.__setattr__(self, "layers", layers)
        for width in self.widths:
            checked_int("A lane's width", width, 1, MAX_WIDTH)

    @classmethod
    def of(cls, activation: str | ActivationSpec | Pair, width: int, depth: int = 2) -> "Lane":
        """Make a lane with one activation and one width throughout.

        Parameters
        ----------
        activation
            The activation's name.
        width
            Units in each layer.
        depth
            The number of layers.

        Returns
        -------
        Lane
            The new lane.
        """
        units: Any = ((activation, width),)
        return cls((units,) * checked_int("A lane's depth", depth, 1, MAX_DEPTH))

    @property
    def widths(self) -> tuple[int, ...]:
        """The units in each of its layers."""
        return tuple(sum(count for _, count in units) for units in self.layers)

    @property
    def activations(self) -> tuple[str, ...]:
        """Its activations' names, each once, in order of appearance."""
        return tuple(dict.fromkeys(name for units in self.layers for name, _ in units))

    def __str__(self) -> str:
        return " > ".join("+".join(f"{name}:{count}" for name, count in units) for units in self.layers)


class Block(NamedTuple):
    """A block is a dense matrix, from `source` units of the layer before to `target` units of this one."""

    source: range
    target: range


class Segment(NamedTuple):
    """A segment is a lane's neighbouring units with an activation.

    `depth` counts layers within the module.
    """

    units: range
    activation: str
    lane: int
    depth: int
    typed: ActivationSpec | None = None

    @property
    def applied(self) -> ActivationSpec:
        if self.typed is not None:
            return self.typed
        found = activation(self.activation).at(self.depth)
        if found.parameters:
            raise LanesError(
                f"{found.name!r} was registered anew, with parameters that this network has no room for. "
                "Build the network again."
            )
        return found

    @property
    def learnt(self) -> int:
        """How many parameters each unit's activation has."""
        return 0 if self.typed is None else len(self.typed.parameters)


class Layer(NamedTuple):
    """A layer has blocks, then activations.

    `lanes` gives each lane's units, and `last` marks the end of a module.
    """

    width: int
    blocks: tuple[Block, ...]
    segments: tuple[Segment, ...]
    lanes: dict[int, range]
    module: int
    last: bool


@dataclass(frozen=True)
class Network:
    """A network has modules in series, each of lanes side by side, then one linear output.

    Every lane of a module reads all of the module before it. Lanes are numbered through all modules.

    Parameters
    ----------
    modules
        For each module its lanes, which must be equally deep, as in `[[first, second]]`.
    inputs, outputs
        How many values go in, and come out. Training sets both to fit its data.
    batch_norm
        Whether batch norm comes before every hidden activation.
    """

    modules: tuple[tuple[Lane, ...], ...]
    inputs: int = 2
    outputs: int = 1
    batch_norm: bool = False

    def __post_init__(self) -> None:
        try:
            modules = tuple(tuple(module) for module in self.modules)
            if not all(isinstance(lane, Lane) for module in modules for lane in module):
                raise TypeError
        except TypeError:
            raise LanesError(
                f"The modules are {quote(self.modules)}. Give a list of modules, each a list of Lanes, as in "
                "[[first, second]]. Network.parse reads text."
            ) from None
        object.__setattr__(self, "modules", modules)
        checked_int("The number of inputs", self.inputs, 1, MAX_PARAMETERS)
        checked_int("The number of outputs", self.outputs, 1, MAX_WIDTH)
        if not self.modules or not all(self.modules):
            raise LanesError("A network needs at least one module, and a module at least one lane. Add one.")
        for number, module in enumerate(self.modules, 1):
            depths = sorted({len(lane.layers) for lane in module})
            if len(depths) > 1:
                raise LanesError(
                    f"The lanes of module {number} have depths {depths}, but must all have the same. "
                    "Lengthen the short ones with Identity layers."
                )
        checked_int("The depth", self.depth, 1, MAX_DEPTH)
        _ = self.definitions  # refuses a name with two meanings
        if self.parameters > MAX_PARAMETERS:
            raise LanesError(
                f"This network has {self.parameters:,} parameters; the limit is {MAX_PARAMETERS:,}. "
                "Make it narrower or shallower."
            )

    @classmethod
    def parse(
        cls,
        text: str,
        inputs: int = 2,
        outputs: int = 1,
        batch_norm: bool = False,
        definitions: Definitions = (),
    ) -> "Network":
        """Read the text that `str(network)` writes.

        Parameters
        ----------
        text
            Such as `[ReLU:8 > ReLU:8 | Sine:4 > Sine:4]`: `[…]` is a module, `|` stands between lanes and `>`
            between layers.
        inputs, outputs, batch_norm
            As for `Network`.
        definitions
            The typed activations that the text names, as in `Network.definitions`.

        Returns
        -------
        Network
            The network described.
        """
        checked_int("The length of a network's text", len(text), 0, MAX_TEXT)
        compact = "".join(text.split())
        if not (compact.startswith("[") and compact.endswith("]")):
            raise LanesError(f"Cannot read the network {quote(text)}. Bracket each module, as in {_EXAMPLE}.")
        modules = tuple(
            tuple(Lane(tuple(map(_parse_units, lane.split(">"))), definitions) for lane in module.split("|"))
            for module in compact[1:-1].split("][")
        )
        return cls(modules, inputs, outputs, batch_norm)

    def __str__(self) -> str:
        return " ".join(f"[{' | '.join(map(str, module))}]" for module in self.modules)

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return sum(len(module[0].layers) for module in self.modules)

    @property
    def width(self) -> int:
        """The units in the widest hidden layer."""
        return max(layer.width for layer in self.hidden)

    @cached_property
    def lanes(self) -> tuple[Lane, ...]:
        """The lanes of all modules, in the order of their numbers."""
        return tuple(lane for module in self.modules for lane in module)

    @cached_property
    def definitions(self) -> Definitions:
        """Its typed activations, which its text names but does not spell out."""
        return typed_among(entry for lane in self.lanes for entry in lane.definitions)

    @property
    def registered(self) -> tuple[str, ...]:
        """The names of its activations that are registered torch functions."""
        names = {name for lane in self.lanes for name in lane.activations}
        return tuple(name for name in sorted(names) if not activation(name, self.definitions).at(0).fused)

    @cached_property
    def lane_modules(self) -> tuple[int, ...]:
        """The module that each lane is in, counted from 0."""
        return tuple(number for number, module in enumerate(self.modules) for _ in module)

    @cached_property
    def lane_names(self) -> tuple[str, ...]:
        """The lanes' names: `Sine`, or `ReLU+Sine` if mixed, `Sine#2` for a repeat, `2:Sine` in module 2."""
        return told_apart(
            (f"{module + 1}:" if len(self.modules) > 1 else "") + "+".join(lane.activations)
            for lane, module in zip(self.lanes, self.lane_modules, strict=True)
        )

    def find_lanes(self, lanes: Iterable[int | str] | int | str | None) -> tuple[int, ...]:
        """Look lanes up.

        Parameters
        ----------
        lanes
            One lane or several, by name or by number from 0. None stands for no lane.

        Returns
        -------
        tuple of int
            Their numbers, sorted and each once.
        """
        numbers = {
            self.lane_names.index(choose("lane", lane, self.lane_names))
            if isinstance(lane, str)
            else checked_int("A lane's number", lane, 0, len(self.lanes) - 1)
            for lane in listed_if_given(lanes)
        }
        return tuple(sorted(numbers))

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """The hidden layers, then the output layer, which has no segments and no lanes."""
        layers: list[Layer] = []
        first_lane, width = 0, self.inputs
        for number, module in enumerate(self.modules):
            for depth in range(len(module[0].layers)):
                segments, lanes = _place_units(module, first_lane, depth)
                source, width = width, sum(map(len, lanes.values()))
                if depth == 0:
                    blocks: tuple[Block, ...] = (Block(range(source), range(width)),)
                else:
                    blocks = tuple(Block(layers[-1].lanes[lane], units) for lane, units in lanes.items())
                layers.append(
                    Layer(width, blocks, segments, lanes, number, depth == len(module[0].layers) - 1)
                )
            first_lane += len(module)
        output = Block(range(width), range(self.outputs))
        return (*layers, Layer(self.outputs, (output,), (), {}, len(self.modules), False))

    @property
    def hidden(self) -> tuple[Layer, ...]:
        """The hidden layers."""
        return self.layers[:-1]

    @cached_property
    def parameters(self) -> int:
        """The number of trained values: weights, biases, and those of batch norm and of activations."""
        dense = sum((len(b.source) + 1) * len(b.target) for layer in self.layers for b in layer.blocks)
        return dense + self.normalised_units * 2 + self.shape_parameters

    @cached_property
    def shape_parameters(self) -> int:
        """How many of its parameters belong to activations."""
        return sum(s.learnt * len(s.units) for layer in self.hidden for s in layer.segments)

    @property
    def normalised_units(self) -> int:
        """The number of units with batch norm: all hidden ones, or none."""
        return sum(layer.width for layer in self.hidden) if self.batch_norm else 0


def _parse_units(text: str) -> Units:
    units = []
    for part in text.split("+"):
        match = re.fullmatch(r"([\w-]+):([0-9]{1,9})", part)
        if match is None:
            raise LanesError(f"Cannot read {quote(part)} as units. Write activation:count, as in {_EXAMPLE}.")
        units.append((match[1].replace("-", ""), int(match[2])))
    return tuple(units)


def _place_units(
    module: Sequence[Lane], first_lane: int, depth: int
) -> tuple[tuple[Segment, ...], dict[int, range]]:
    segments, lanes, stop = [], {}, 0
    for number, lane in enumerate(module, first_lane):
        start, typed = stop, {entry.name: entry for entry in lane.definitions}
        for name, count in lane.layers[depth]:
            if count:
                segments.append(Segment(range(stop, stop + count), name, number, depth, typed.get(name)))
            stop += count
        lanes[number] = range(start, stop)
    return tuple(segments), lanes


def told_apart(names: Iterable[str]) -> tuple[str, ...]:
    """Number repeated names, so that the second becomes `name#2`."""
    counts: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    return tuple(name if (count := next(counts[name])) == 1 else f"{name}#{count}" for name in names)
