"""Every activation function is defined here, and only here."""

import logging
import math
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lanes.formulas.parser import Definition, FormulaError, read_definition
from lanes.models.formula_validation import training_problems, validate_formula
from lanes.models.function_validation import validate_function
from lanes.models.primitives import sigmoid
from lanes.models.program import Program
from lanes.utils.errors import LanesError, checked_int, choose, quote
from lanes.utils.values import as_list

EXP_CEILING = 30.0
LOG_FLOOR = 1e-12
LEAK = 0.01
MAX_DEFINITIONS = 100
_ROOT_HALF = math.sqrt(0.5)


@dataclass(frozen=True)
class ActivationSpec:
    """This is an elementwise function, with the colour that stands for it in every figure.

    `parameters` has the name and initial value of each number that a unit learns. `function(z, *parameters)`
    uses the initial values if it is given none. `fused(m, z, *parameters)` gives the value, the slope and the
    slope by each parameter from a kernel's vector maths `m`; without it the torch engine trains. `precision`
    is float32 if the function rounds to that even when it is given float64.
    """

    name: str
    colour: str
    function: Callable[..., Tensor]
    fused: Callable[..., tuple[Any, ...]] | None = None
    precision: torch.dtype = torch.float64
    parameters: tuple[tuple[str, float], ...] = ()
    definition: str = ""

    def at(self, depth: int) -> "ActivationSpec":
        """Return the function applied in layer `depth` of a module, counted from 0."""
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle a built-in activation by its name, since its functions cannot be."""
        return (activation, (self.name,)) if self in BUILT_IN else super().__reduce_ex__(protocol)

    def curve(self, z: np.ndarray, *parameters: Any) -> tuple[np.ndarray, np.ndarray]:
        """Compute the value and slope in float64. Parameters broadcast to the shape of `z`."""
        with torch.inference_mode(False), torch.enable_grad():
            leaf = torch.tensor(np.atleast_2d(z), dtype=torch.float64, requires_grad=True)
            value = self.function(leaf, *(torch.tensor(each, dtype=torch.float64) for each in parameters))
            (slope,) = torch.autograd.grad(value.sum(), leaf)
        return value.detach().numpy().reshape(np.shape(z)), slope.numpy().reshape(np.shape(z))


class Typed(ActivationSpec):
    """A typed activation is wholly given by its `definition`, and so is the same thing in any process."""

    @classmethod
    def of(cls, definition: Definition, colour: str) -> "Typed":
        name, tree, parameters, text = definition
        program = Program(tree, parameters)
        return cls(name, colour, program.function, program.fused, parameters=parameters, definition=text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Typed) and self.definition == other.definition

    def __hash__(self) -> int:
        return hash(self.definition)

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_definition, (self.definition,)

    def __repr__(self) -> str:
        return f"<{self.definition}>"


@dataclass(frozen=True)
class Pair:
    """A pair is two activations that alternate from one layer of a module to the next."""

    name: str
    colour: str
    stages: tuple[str, str]

    def at(self, depth: int) -> ActivationSpec:
        return activation(self.stages[depth % 2]).at(0)


def _written(text: str, colour: str) -> ActivationSpec:
    name, tree, _, _ = read_definition(text)
    program = Program(tree)
    return ActivationSpec(name, colour, program.function, program.fused)


def _gelu(m: Any, z: Any) -> tuple[Any, Any]:
    erf, slope = m.erf_and_slope(z * _ROOT_HALF)
    gate = 0.5 + 0.5 * erf
    return z * gate, gate + 0.5 * z * (slope * _ROOT_HALF)


def _capped_exp(m: Any, z: Any) -> tuple[Any, Any]:
    value = m.exp(m.at_most(z, EXP_CEILING))
    return value, m.where(z > EXP_CEILING, 0, value)


def _silu(m: Any, z: Any) -> tuple[Any, Any]:
    gate, slope = sigmoid(m, z)
    return z * gate, gate + z * slope


# ReLU's and Sine's colours are from Okabe and Ito. The others are placed so that every pair stays apart for
# colour-blind readers, which tests/plots/test_colours.py checks. An entry is spelt out where torch has
# one quick function for it, or where its expression would take more steps.
BUILT_IN: tuple[ActivationSpec | Pair, ...] = (
    _written("Identity = z", "#787878"),
    _written("Sigmoid = sigmoid(z)", "#BE96D2"),
    _written("Tanh = tanh(z)", "#5ABEA0"),
    _written("ReLU = relu(z)", "#0072B2"),
    _written("Sine = sin(z)", "#D55E00"),
    Pair("LogExp", "#E6A000", ("Log1p", "Exp")),
    Pair("Power", "#5A1E3C", ("LogAbs", "Exp")),
    _written("Erf = erf(z*sqrt(0.5))", "#46008C"),  # as in the theory of committee machines
    ActivationSpec("GELU", "#8282FA", functional.gelu, _gelu),
    ActivationSpec("SiLU", "#648C5A", functional.silu, _silu),
    _written("Softplus = softplus(z)", "#A0B46E"),
    ActivationSpec(
        "LeakyReLU",
        "#AA2882",
        lambda z: functional.leaky_relu(z, LEAK),
        lambda m, z: (m.where(z > 0, z, z * LEAK), m.where(z > 0, 1, LEAK)),
    ),
    ActivationSpec(
        "Log1p",
        "#505A00",
        lambda z: torch.log1p(torch.relu(z)),
        lambda m, z: (m.log1p(m.at_least(z, 0)), m.where(z > 0, 1 / (1 + z), 0)),
    ),
    ActivationSpec(
        "LogAbs",
        "#825050",
        lambda z: torch.log(z.abs().clamp(min=LOG_FLOOR)),
        lambda m, z: (m.log(m.at_least(abs(z), LOG_FLOOR)), m.where(abs(z) < LOG_FLOOR, 0, 1 / z)),
    ),
    ActivationSpec("Exp", "#3C3214", lambda z: torch.exp(z.clamp(max=EXP_CEILING)), _capped_exp),
)

# A new activation belongs here. Unlike those above, a user's definition may take its name, so adding one
# breaks no stored model. These are typed like any other, and so travel with whatever uses them.
_PREDEFINED = {
    "Mish = z*tanh(softplus(z))": "#559999",
    "ELU = relu(z) + exp(min(z, 0)) - 1": "#FFCC66",
    "Gaussian = exp(-z^2)": "#22EEAA",
    "PReLU = relu(z) + a*min(z, 0), a = 0.25": "#000033",
    "Snake = z + sin(a*z)^2/a, a = 1": "#4411EE",
}
PREDEFINED = tuple(Typed.of(read_definition(text), colour) for text, colour in _PREDEFINED.items())

Definitions = tuple[ActivationSpec, ...]
"""Typed activations that take precedence over registered ones of the same name."""

_SPARE_COLOURS = ("#117733", "#222255", "#EE3377", "#225555", "#666633", "#CC3311")
_registry: dict[str, ActivationSpec | Pair] = {entry.name: entry for entry in (*BUILT_IN, *PREDEFINED)}


def activation(name: str | ActivationSpec | Pair, definitions: Definitions = ()) -> ActivationSpec | Pair:
    """Return the activation of that name, in any letter case."""
    if isinstance(name, ActivationSpec | Pair):
        return name
    known = _registry | {entry.name: entry for entry in definitions} if definitions else _registry
    if not definitions and isinstance(name, str) and name in known:
        return known[name]
    spelt = choose("activation", name, known)
    return next((entry for entry in definitions if entry.name.lower() == spelt.lower()), known[spelt])


def single_activation(text: str, define: str | Iterable[str] = "") -> ActivationSpec:
    """Return the one function that a name or a whole definition stands for."""
    definitions = parse_definitions(define)
    entry = parse_definition(text) if isinstance(text, str) and "=" in text else activation(text, definitions)
    if isinstance(entry, Pair):
        stages = " or ".join(entry.stages)
        raise LanesError(f"{entry.name} is a pair of functions over two layers. Give one, such as {stages}.")
    return entry


def activation_names() -> list[str]:
    return list(_registry)


def activation_colour(name: str) -> str:
    """Return the colour of any name, whether or not it is registered here."""
    found = (entry.colour for known, entry in _registry.items() if known.lower() == name.lower())
    return next(found, _spare_colour(name))


def _spare_colour(name: str) -> str:
    return _SPARE_COLOURS[zlib.crc32(name.encode()) % len(_SPARE_COLOURS)]


def typed_among(entries: Iterable[ActivationSpec | Pair]) -> Definitions:
    """Return the typed activations, each once and in the order of their names.

    One name may not mean two things.
    """
    typed: dict[str, Typed] = {}
    for entry in entries:
        if isinstance(entry, Typed) and (other := typed.setdefault(entry.name.lower(), entry)) != entry:
            raise LanesError(
                f"{entry.name!r} has two definitions, {quote(other.definition)} and "
                f"{quote(entry.definition)}. Give one of them another name."
            )
    return tuple(typed[name] for name in sorted(typed))


@lru_cache(maxsize=128)
def parse_definition(text: str) -> "Typed":
    """Parse and validate a text such as `Snake = z + sin(a*z)^2/a, a = 1`. Nothing is registered."""
    definition = read_definition(text)
    if problem := _name_problem(definition.name):
        raise FormulaError(problem, len(text) - len(text.lstrip()))
    if definition.text != text:
        return parse_definition(definition.text)
    predefined = (entry.colour for entry in PREDEFINED if entry.name.lower() == definition.name.lower())
    validate_formula(definition.name, Program(definition.tree, definition.parameters))
    return Typed.of(definition, next(predefined, _spare_colour(definition.name)))


def activation_warnings(entry: ActivationSpec | Pair) -> tuple[str, ...]:
    """Say, in one sentence each, what will go wrong in training with an activation that is accepted."""
    if isinstance(entry, Pair) or entry in BUILT_IN:
        return ()
    return tuple(f"{entry.name} {problem}" for problem in training_problems(entry.function))


def warn_of(entries: Iterable[ActivationSpec]) -> None:
    for warning in (warning for entry in entries for warning in activation_warnings(entry)):
        logging.getLogger("lanes").warning("%s", warning)


def parse_definitions(texts: str | Iterable[str] | None) -> Definitions:
    """Parse one text or several, each with one definition or several between semicolons."""
    if texts is None or texts == "":
        return ()
    parts: list[str] = []
    for text in as_list(texts):
        if not isinstance(text, str):
            raise LanesError(f"define is {quote(text)}. Give text such as 'Swish = z*sigmoid(b*z), b = 1'.")
        parts += filter(None, map(str.strip, text.split(";")))
    checked_int("The number of definitions", len(parts), 0, MAX_DEFINITIONS)
    return typed_among(map(parse_definition, parts))


def definitions_text(definitions: Definitions) -> str:
    """Write what `parse_definitions` reads."""
    return "; ".join(entry.definition for entry in definitions)


def register_activation(
    name: str, function: str | Callable[[Tensor], Tensor], *, colour: str | None = None
) -> None:
    """Make a function usable wherever an activation is named.

    Parameters
    ----------
    name
        Its name. An earlier registration of that name is replaced.
    function
        Text such as `z + sin(a*z)^2/a, a = 1`, which trains on every engine, with its parameters learnt for
        each unit. Or an elementwise, differentiable torch function, which trains on the torch engine and
        stays as it is.
    colour
        Its colour in figures, as "#RRGGBB". By default a spare one.
    """
    if problem := _name_problem(name):
        raise LanesError(problem)
    if colour is not None and not re.fullmatch(r"#[0-9A-Fa-f]{6}", str(colour)):
        raise LanesError(f"Colour {quote(colour)} is not of the form '#RRGGBB'. Give one such as '#117733'.")
    entry: ActivationSpec
    if isinstance(function, str):
        entry = parse_definition(f"{name} = " + re.sub(r"^\s*\w+\s*(\(z\))?\s*=\s*", "", function))
    else:
        function, precision = validate_function(name, function)
        entry = ActivationSpec(name, _spare_colour(name), function, precision=precision)
        warn_of([entry])  # typed ones are warned of wherever they are trained
    for known in [known for known in _registry if known.lower() == name.lower()]:
        del _registry[known]
    _registry[name] = replace(entry, colour=colour) if colour else entry


def _name_problem(name: object) -> str | None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        return (
            f"Activation name {quote(name)} cannot be part of a model name. "
            "Use a letter, then up to 39 letters, digits or underscores."
        )
    if name.lower() in (entry.name.lower() for entry in BUILT_IN):
        return f"{name!r} is a built-in activation. Give yours another name."
    return None
