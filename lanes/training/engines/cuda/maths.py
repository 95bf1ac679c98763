"""The `m` that an activation's `fused` form receives here: arithmetic on it writes lines of CUDA C."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from lanes.models.activations import ActivationSpec


@dataclass(frozen=True, eq=False)
class Number:
    """Four variables, one for each sample of a quad: `@` in the name stands for x, y, z and w.

    Only numbers and our own names ever reach the text.
    """

    maths: "Maths"
    name: str

    def __add__(self, other: "Operand") -> "Number":
        return self.maths.let("{} + {}", self, other)

    def __sub__(self, other: "Operand") -> "Number":
        return self.maths.let("{} - {}", self, other)

    def __mul__(self, other: "Operand") -> "Number":
        return self.maths.let("{} * {}", self, other)

    def __truediv__(self, other: "Operand") -> "Number":
        return self.maths.let("{} / {}", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Number":
        return self.maths.let("{} - {}", other, self)

    def __rtruediv__(self, other: float) -> "Number":
        return self.maths.let("{} / {}", other, self)

    def __neg__(self) -> "Number":
        return self.maths.let("-{}", self)

    def __abs__(self) -> "Number":
        return self.maths.let("fabsf({})", self)

    def __lt__(self, other: "Operand") -> "Number":
        return self.maths.let("{} < {}", self, other)

    def __gt__(self, other: "Operand") -> "Number":
        return self.maths.let("{} > {}", self, other)


Operand = Number | float


def literal(number: Operand) -> str:
    if isinstance(number, Number):
        return number.name
    with np.errstate(over="ignore"):
        rounded = np.float32(number)
    return f"({float(rounded)!r}f)" if np.isfinite(rounded) else f"__int_as_float({rounded.view(np.int32)})"


class Maths:
    """The functions of the CPU kernel's `maths` module, with the same meanings."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def let(self, pattern: str, *operands: Operand) -> Number:
        number = Number(self, f"v{len(self.lines)}@")
        self.lines.append(
            _for_each_sample(f"auto {number.name} = {pattern.format(*map(literal, operands))};")
        )
        return number

    def where(self, mask: Number, yes: Operand, no: Operand) -> Number:
        return self.let("{} ? {} : {}", mask, yes, no)

    def at_least(self, x: Number, floor: Operand) -> Number:
        return self.where(x < floor, floor, x)  # unlike fmaxf, this passes NaN on

    def at_most(self, x: Number, ceiling: Operand) -> Number:
        return self.where(x > ceiling, ceiling, x)

    def exp(self, x: Number) -> Number:
        return self.let("expf({})", self.at_most(x, 88))

    def log(self, x: Number) -> Number:
        return self.let("logf({})", x)

    def log1p(self, x: Number) -> Number:
        return self.let("log1pf({})", x)

    def sqrt(self, x: Number) -> Number:
        return self.let("sqrtf({})", x)

    def floor(self, x: Number) -> Number:
        return self.let("floorf({})", x)

    def atan(self, x: Number) -> Number:
        return self.let("atanf({})", x)

    def tanh(self, x: Number) -> Number:
        return self.let("tanhf({})", x)

    def sin_and_cos(self, x: Number) -> tuple[Number, Number]:
        both, arguments = self.let("sin_and_cos({})", x), _for_each_sample(literal(x), ", ")
        mend = _for_each_sample(f"{both.name} = far_sin_and_cos({literal(x)}, {both.name});")
        self.lines.append(f"if (any_far({arguments})) {{ {mend} }}")
        return self.let("{}.x", both), self.let("{}.y", both)

    def erf_and_slope(self, x: Number) -> tuple[Number, Number]:
        return self.let("erff({})", x), self.exp(-x * x) * (2 / math.sqrt(math.pi))


def _for_each_sample(text: str, between: str = " ") -> str:
    return between.join(text.replace("@", sample) for sample in "xyzw")


def activation_code(activations: Sequence[ActivationSpec]) -> str:
    """The kernel's `activate`. An activation's code is its position here plus one; 0 is for padding."""
    lines = ["DEVICE void activate(int code, float4 z, const float* parameters, float4* results) {"]
    lines.append("switch (code) {")
    for code, entry in enumerate(activations, 1):
        assert entry.fused
        maths = Maths()
        parameters = [Number(maths, f"parameters[{p}]") for p in range(len(entry.parameters))]
        results = entry.fused(maths, Number(maths, "z.@"), *parameters)
        stores = [_for_each_sample(f"results[{r}].@ = {literal(value)};") for r, value in enumerate(results)]
        lines += [f"case {code}: {{", *maths.lines, *stores, "break; }"]
    return "\n".join([*lines, "} }"])


def wave_tails() -> str:
    """The polynomials of kernel/waves.cuh, in the square of an angle of at most π/2."""
    tails = {
        "sine_tail": (lambda t: (np.sin(t**0.5) / t**0.5 - 1) / t, 3),
        "cosine_tail": (lambda t: (np.cos(t**0.5) - 1) / t, 4),
    }
    lines = []
    for name, (function, degree) in tails.items():
        series = Chebyshev.interpolate(function, degree, (0, 2.52))
        *lower, leading = series.convert(kind=Polynomial).coef.astype(float)
        value = reduce(lambda text, c: f"fmaf({text}, t, {literal(c)})", reversed(lower), literal(leading))
        lines.append(f"DEVICE float {name}(float t) {{ return {value}; }}")
    return "\n".join(lines)
