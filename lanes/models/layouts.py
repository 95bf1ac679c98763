"""This module has the nine named layouts of Brändle (2023), and model names such as `ReLU-Sine(D)`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lanes.models.activations import Definitions, activation, activation_names, typed_among
from lanes.models.network import MAX_DEPTH, MAX_WIDTH, Lane, Network
from lanes.models.streams import Stream, generator
from lanes.utils.errors import LanesError, checked_int, choose, quote

Names = tuple[str, ...]
Entries = tuple[Any, ...]  # activations or pairs, which a `Lane` takes in place of names
Modules = tuple[tuple[Lane, ...], ...]

MAX_MIXED = 16


@dataclass(frozen=True)
class Layout:
    """A layout arranges activations in lanes.

    `takes` is how many it mixes. The width is cut into `parts` equal parts, or if that is None, into one for
    each activation. `build` takes the activations, width, depth and seed.
    """

    title: str
    summary: str
    takes: range
    parts: int | None
    build: Callable[[Entries, int, int, int], Modules]
    default_depth: int = 2
    least_depth: int = 1


def _side_by_side(names: Entries, width: int, depth: int, seed: int) -> Modules:
    return (tuple(Lane.of(name, width // len(names), depth) for name in names),)


def _sequential(names: Entries, width: int, depth: int, seed: int) -> Modules:
    return ((Lane(tuple(((names[layer >= depth // 2], width),) for layer in range(depth))),),)


def _ensemble(names: Entries, width: int, depth: int, seed: int) -> Modules:
    return ((Lane((tuple((name, width // len(names)) for name in names),) * depth),),)


def _random(names: Entries, width: int, depth: int, seed: int) -> Modules:
    # The units of a dense layer are interchangeable, so those that drew the same activation sit together.
    draws = (generator(seed, Stream.ACTIVATIONS).random((depth, width)) * len(names)).astype(int)
    counts = [np.bincount(layer, minlength=len(names)).tolist() for layer in draws]
    return ((Lane(tuple(tuple(zip(names, layer, strict=True)) for layer in counts)),),)


def _modified(names: Entries, width: int, depth: int, seed: int) -> Modules:
    ((first, second),) = _side_by_side(names, width // 2, depth, seed)
    ((middle,),) = _ensemble(names, width // 2, depth, seed)
    return ((first, middle, second),)


def _double_quad(names: Entries, width: int, depth: int, seed: int) -> Modules:
    first, second = (_side_by_side(names, width, own, seed) for own in (depth - depth // 2, depth // 2))
    return first + second


LAYOUTS = {
    "B": Layout("Baseline", "one activation throughout", range(1, 2), 1, _side_by_side),
    "S": Layout(
        "Sequential",
        "one activation in the first layers, another in the last",
        range(2, 3),
        1,
        _sequential,
        least_depth=2,
    ),
    "E": Layout(
        "Ensemble",
        "every layer split between the activations, fully connected",
        range(2, MAX_MIXED + 1),
        None,
        _ensemble,
    ),
    "R": Layout("Random", "each unit draws its activation", range(2, MAX_MIXED + 1), 1, _random),
    "D": Layout("Double lane", "two lanes that meet only at the output", range(2, 3), 2, _side_by_side),
    "T": Layout("Triple lane", "three such lanes", range(3, 4), 3, _side_by_side),
    "Q": Layout("Quad lane", "four such lanes", range(4, 5), 4, _side_by_side),
    "MM": Layout(
        "Modified multi-lane",
        "two lanes, and between them one that mixes both activations",
        range(2, 3),
        4,
        _modified,
    ),
    "DQL": Layout(
        "Double quad lane",
        "four lanes, a dense join, then four again",
        range(4, 5),
        4,
        _double_quad,
        default_depth=4,
        least_depth=2,
    ),
}


@dataclass(frozen=True)
class ModelName:
    """A model's name consists of activations and a layout code. `str` gives the paper's spelling."""

    activations: Names
    code: str
    definitions: Definitions = ()

    def __post_init__(self) -> None:
        entries = self.entries
        object.__setattr__(self, "activations", tuple(entry.name for entry in entries))
        object.__setattr__(self, "definitions", typed_among(entries))
        object.__setattr__(self, "code", choose("layout", self.code, LAYOUTS))
        takes, given = self.layout.takes, len(self.activations)
        if given not in takes:
            wanted = f"{takes[0]} to {takes[-1]}" if len(takes) > 1 else str(takes[0])
            fitting = [code for code, layout in LAYOUTS.items() if given in layout.takes]
            other = f", or use one of the layouts {', '.join(fitting)}" if fitting else ""
            raise LanesError(
                f"Layout {self.code} takes {wanted} activation(s), but {quote(str(self))} has {given}. "
                f"Name {wanted}{other}."
            )

    @classmethod
    def parse(cls, text: str, definitions: Definitions = ()) -> "ModelName":
        """Read any letter case and spacing. `Log-Exp` is `LogExp`, `DQ` is `DQL`, and no layout is `(B)`."""
        return cls(*_parts(text), definitions)

    def __str__(self) -> str:
        return f"{'-'.join(self.activations)}({self.code})"

    @property
    def entries(self) -> Entries:
        return tuple(activation(name, self.definitions) for name in self.activations)

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.code]

    @property
    def width_step(self) -> int:
        """Widths must be multiples of this."""
        return self.layout.parts or len(self.activations)

    def network(self, width: int, depth: int | None = None, seed: int = 0, *ends: Any) -> Network:
        """Build the network. `width` counts a layer's units across lanes, and `depth` all hidden layers.

        `ends` are the further arguments of `Network`.
        """
        return _network(self, *self._size(width, depth), seed if self.code == "R" else 0, *ends)

    def _size(self, width: int, depth: int | None) -> tuple[int, int]:
        width, step = checked_int("The width", width, 1, MAX_WIDTH), self.width_step
        if width % step:
            below = width - width % step
            nearest = f"{below} or {below + step}" if below else str(step)
            raise LanesError(
                f"Width {width} does not fit {self}, which needs a multiple of {step}. Use {nearest}."
            )
        depth = self.layout.default_depth if depth is None else depth
        return width, checked_int(f"The depth of {self}", depth, self.layout.least_depth, MAX_DEPTH)


def _parts(text: str) -> tuple[Names, str]:
    match = re.fullmatch(r"([^()]+)(?:\(([^()]*)\))?", "".join(text.split()))
    if match is None:
        raise LanesError(
            f"Cannot read the model name {quote(text)}. Write activations, then a layout, as in "
            f"'ReLU-Sine(D)'. The layouts are {', '.join(LAYOUTS)}."
        )
    code = "B" if match[2] is None else match[2]
    return split_names(match[1]), "DQL" if code.upper() == "DQ" else code


def spelling(text: str) -> str:
    """Spell a model's name as results have it, even if its typed activations are not known here."""
    names, code = _parts(text)
    known = {name.lower(): name for name in activation_names()}
    return f"{'-'.join(known.get(name.lower(), name) for name in names)}({choose('layout', code, LAYOUTS)})"


@lru_cache(maxsize=256, typed=True)
def _network(name: ModelName, width: int, depth: int, seed: int, *ends: Any) -> Network:
    """A sweep asks for the same few networks thousands of times."""
    return Network(name.layout.build(name.entries, width, depth, seed), *ends)


@lru_cache(maxsize=256)
def split_names(text: str) -> Names:
    """List the activations in `ReLU-Log-Exp`. A name copied from a paper may have any kind of dash."""
    hyphenated = re.sub("[\u2010-\u2014\u2212]", "-", "".join(text.split()))
    return tuple(re.sub(r"(?i)\b(log|leaky)-(exp|relu)\b", r"\1\2", hyphenated).split("-"))


def is_hand_built(model: str) -> bool:
    """Tell whether `model` is a network written out in brackets, rather than a name."""
    return model.lstrip().startswith("[")


def build_network(
    model: str,
    width: int = 32,
    depth: int | None = None,
    seed: int = 0,
    *,
    inputs: int = 2,
    outputs: int = 1,
    batch_norm: bool = False,
    definitions: Definitions = (),
) -> Network:
    """Build the network for a model name, or for a network's text, which has its own widths and depth."""
    if is_hand_built(model):
        return Network.parse(model, inputs, outputs, batch_norm, definitions)
    return ModelName.parse(model, definitions).network(width, depth, seed, inputs, outputs, batch_norm)
