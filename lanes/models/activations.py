"""Every activation function, each defined here once."""

import math
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lanes.errors import LanesError, choose, quote
from lanes.models.vetting import vetted

EXP_CEILING = 30.0
LOG_FLOOR = 1e-12
LEAK = 0.01
_ROOT_HALF = math.sqrt(0.5)


@dataclass(frozen=True)
class Activation:
    """An elementwise function, with the colour that stands for it in every figure.

    `fused(m, z)` gives value and slope from the vector maths `m` of the fused engine; without it the torch
    engine trains. `precision` is float32 if the function rounds to that even when it is given float64.
    """

    name: str
    colour: str
    function: Callable[[Tensor], Tensor]
    fused: Callable[[Any, Any], tuple[Any, Any]] | None = None
    precision: torch.dtype = torch.float64

    def at(self, depth: int) -> "Activation":
        """The function applied in layer `depth` of a module, counted from 0."""
        return self


@dataclass(frozen=True)
class Pair:
    """Two activations that alternate from one layer of a module to the next."""

    name: str
    colour: str
    stages: tuple[str, str]

    def at(self, depth: int) -> Activation:
        return activation(self.stages[depth % 2]).at(0)


def _sigmoid(m: Any, z: Any) -> tuple[Any, Any]:
    value = 1 / (1 + m.exp(-z))
    return value, value * (1 - value)


def _tanh(m: Any, z: Any) -> tuple[Any, Any]:
    value = m.tanh(z)
    return value, 1 - value * value


def _erf(m: Any, z: Any) -> tuple[Any, Any]:
    value, slope = m.erf_and_slope(z * _ROOT_HALF)
    return value, slope * _ROOT_HALF


def _gelu(m: Any, z: Any) -> tuple[Any, Any]:
    erf, slope = _erf(m, z)
    gate = 0.5 + 0.5 * erf
    return z * gate, gate + 0.5 * z * slope


def _silu(m: Any, z: Any) -> tuple[Any, Any]:
    gate, slope = _sigmoid(m, z)
    return z * gate, gate + z * slope


def _softplus(m: Any, z: Any) -> tuple[Any, Any]:
    tail = m.exp(-abs(z))
    return m.at_least(z, 0) + m.log1p(tail), m.where(z > 0, 1, tail) / (1 + tail)


def _exp(m: Any, z: Any) -> tuple[Any, Any]:
    value = m.exp(m.at_most(z, EXP_CEILING))
    return value, m.where(z > EXP_CEILING, 0, value)


# ReLU's and Sine's colours are from Okabe and Ito. The others are placed so that every pair stays apart for
# colour-blind readers, which tests/plots/test_colours.py checks.
BUILT_IN: tuple[Activation | Pair, ...] = (
    Activation("Identity", "#787878", lambda z: z, lambda m, z: (z, 1)),
    Activation("Sigmoid", "#BE96D2", torch.sigmoid, _sigmoid),
    Activation("Tanh", "#5ABEA0", torch.tanh, _tanh),
    Activation("ReLU", "#0072B2", torch.relu, lambda m, z: (m.at_least(z, 0), m.where(z > 0, 1, 0))),
    Activation("Sine", "#D55E00", torch.sin, lambda m, z: m.sin_and_cos(z)),
    Pair("LogExp", "#E6A000", ("Log1p", "Exp")),
    Pair("Power", "#5A1E3C", ("LogAbs", "Exp")),
    # erf(z / √2), as in the theory of committee machines.
    Activation("Erf", "#46008C", lambda z: torch.erf(z * _ROOT_HALF), _erf),
    Activation("GELU", "#8282FA", functional.gelu, _gelu),
    Activation("SiLU", "#648C5A", functional.silu, _silu),
    Activation("Softplus", "#A0B46E", functional.softplus, _softplus),
    Activation(
        "LeakyReLU",
        "#AA2882",
        lambda z: functional.leaky_relu(z, LEAK),
        lambda m, z: (m.where(z > 0, z, z * LEAK), m.where(z > 0, 1, LEAK)),
    ),
    Activation(
        "Log1p",
        "#505A00",
        lambda z: torch.log1p(torch.relu(z)),
        lambda m, z: (m.log1p(m.at_least(z, 0)), m.where(z > 0, 1 / (1 + z), 0)),
    ),
    Activation(
        "LogAbs",
        "#825050",
        lambda z: torch.log(z.abs().clamp(min=LOG_FLOOR)),
        lambda m, z: (m.log(m.at_least(abs(z), LOG_FLOOR)), m.where(abs(z) < LOG_FLOOR, 0, 1 / z)),
    ),
    Activation("Exp", "#3C3214", lambda z: torch.exp(z.clamp(max=EXP_CEILING)), _exp),
)

_SPARE_COLOURS = ("#117733", "#222255", "#EE3377", "#225555", "#666633", "#CC3311")
_registry: dict[str, Activation | Pair] = {entry.name: entry for entry in BUILT_IN}


def activation(name: str) -> Activation | Pair:
    """The activation of that name, in any letter case."""
    return _registry.get(name) or _registry[choose("activation", name, _registry)]


def activation_names() -> list[str]:
    return list(_registry)


def is_built_in(name: str) -> bool:
    return activation(name) in BUILT_IN


def register_activation(
    name: str, function: Callable[[Tensor], Tensor], *, colour: str | None = None
) -> None:
    """Make an elementwise, differentiable torch function usable by `name` wherever an activation is named.

    It trains on the torch engine. Registering a name again replaces the earlier function.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise LanesError(
            f"Activation name {quote(name)} cannot be part of a model name. "
            "Use a letter, then up to 39 letters, digits or underscores."
        )
    if name.lower() in (entry.name.lower() for entry in BUILT_IN):
        raise LanesError(f"{name!r} is a built-in activation. Register yours under another name.")
    if colour is not None and not re.fullmatch(r"#[0-9A-Fa-f]{6}", str(colour)):
        raise LanesError(f"Colour {quote(colour)} is not of the form '#RRGGBB'. Give one such as '#117733'.")
    function, precision = vetted(name, function)
    for known in [known for known in _registry if known.lower() == name.lower()]:
        del _registry[known]
    spare = _SPARE_COLOURS[zlib.crc32(name.encode()) % len(_SPARE_COLOURS)]
    _registry[name] = Activation(name, colour or spare, function, precision=precision)
