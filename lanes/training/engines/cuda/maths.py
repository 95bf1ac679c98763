"""The `m` that an activation's `fused` form receives here: arithmetic on it writes lines of CUDA C."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lanes.models.activations import ActivationSpec


def _operator(pattern: str) -> Callable[..., "Number"]:
    return lambda self, *others: self.maths.let(pattern, self, *others)


def _function(name: str) -> Callable[["Maths", "Number"], "Number"]:
    return lambda maths, x: maths.let(name + "({})", x)


@dataclass(frozen=True, eq=False)
class Number:
    """Four variables, one for each sample of a quad: `@` in the name stands for x, y, z and w.

    Only numbers and our own names ever reach the text.
    """

    maths: "Maths"
    name: str

    __add__ = __radd__ = _operator("{} + {}")
    __mul__ = __rmul__ = _operator("{} * {}")
    __sub__, __rsub__ = _operator("{} - {}"), _operator("{1} - {0}")
    __truediv__, __rtruediv__ = _operator("{} / {}"), _operator("{1} / {0}")
    __lt__, __gt__ = _operator("{} < {}"), _operator("{} > {}")
    __neg__, __abs__ = _operator("-{}"), _operator("fabsf({})")


Operand = Number | float


def literal(number: Operand) -> str:
    if isinstance(number, Number):
        return number.name
    with np.errstate(over="ignore"):
        rounded = np.float32(number)
    return f"({float(rounded)!r}f)" if np.isfinite(rounded) else f"__int_as_float({rounded.view(np.int32)})"


class Maths:
    """The functions of the CPU kernel's `maths` module, with the same meanings."""

    log = _function("logf")
    log1p = _function("log1pf")
    sqrt = _function("sqrtf")
    floor = _function("floorf")
    atan = _function("atanf")
    tanh = _function("tanhf")

    def __init__(self) -> None:
        self.lines: list[str] = []

    def let(self, pattern: str, *operands: Operand) -> Number:
        number = Number(self, f"v{len(self.lines)}@")
        value = pattern.format(*map(literal, operands))
        self.lines.append(_for_each_sample(f"auto {number.name} = {value};"))
        return number

    def where(self, mask: Number, yes: Operand, no: Operand) -> Number:
        return self.let("{} ? {} : {}", mask, yes, no)

    def at_least(self, x: Number, floor: Operand) -> Number:
        return self.where(x < floor, floor, x)  # unlike fmaxf, this passes NaN on

    def at_most(self, x: Number, ceiling: Operand) -> Number:
        return self.where(x > ceiling, ceiling, x)

    def exp(self, x: Number) -> Number:
        return self.let("expf({})", self.at_most(x, 88))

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
