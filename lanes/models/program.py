"""An activation's expression as a list of primitive steps, from which come its torch function and its
vector code with slopes."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from torch import Tensor

from lanes.formulas.parser import Formula, Node
from lanes.models.primitives import PRIMITIVES

_LARGEST_WHOLE_POWER = 2**20


class Slot(NamedTuple):
    """Where a value is kept: z is number 0, then come the parameters, then the result of each step."""

    number: int
    reads_z: bool


Operand = Slot | float


class Step(NamedTuple):
    name: str
    operands: tuple[Operand, ...]


class Program:
    """`parameters` has each one's name and starting value. A part that repeats is worked out once."""

    def __init__(self, tree: Node, parameters: Sequence[tuple[str, float]] = ()) -> None:
        writer = _Writer(["z", *(name for name, _ in parameters)])
        self.result = writer.slot(writer.write(tree)).number
        self.steps = tuple(writer.steps)
        self.starts = tuple(start for _, start in parameters)
        self.function: Callable[..., Tensor] = self._interpreted
        match self.steps:
            case [(name, [Slot()])] if self.result == 1 and not parameters:
                self.function = PRIMITIVES[name].function  # the loop would slow a small network's step

    def values(self, z: Tensor, *parameters: Tensor) -> list[Tensor]:
        """What every slot holds. Parameters broadcast against `z`, and without them the starts apply."""
        held = [z, *(parameters or [z.new_full((), start) for start in self.starts])]
        for name, operands in self.steps:
            given = [x if isinstance(x, float) else held[x.number] for x in operands]
            held.append(PRIMITIVES[name].function(*given))
        return held

    def _interpreted(self, z: Tensor, *parameters: Tensor) -> Tensor:
        return self.values(z, *parameters)[self.result]

    def fused(self, m: Any, *inputs: Any) -> tuple[Any, ...]:
        """The value, and by the chain rule its derivatives by z and by each parameter."""
        held = list(inputs)
        slopes: list[dict[int, Any]] = [{number: 1} for number in range(len(inputs))]
        for name, operands in self.steps:
            given = [x if isinstance(x, float) else held[x.number] for x in operands]
            value, *partials = PRIMITIVES[name].fused(m, *given)
            total: dict[int, Any] = {}
            for operand, partial in zip(operands, partials, strict=True):
                if isinstance(operand, Slot) and not _is(partial, 0):
                    for by, inner in slopes[operand.number].items():
                        term = inner if _is(partial, 1) else partial if _is(inner, 1) else partial * inner
                        total[by] = total[by] + term if by in total else term
            held.append(value)
            slopes.append(total)
        return held[self.result], *(slopes[self.result].get(by, 0) for by in range(len(inputs)))


def _is(value: Any, number: int) -> bool:
    return isinstance(value, int | float) and value == number


def _reads_z(operand: Operand) -> bool:
    return isinstance(operand, Slot) and operand.reads_z


def _merged(node: Node) -> Node:
    """Calls that are better taken in one step: log(1 + exp(x)) goes on rising where exp has to level off, and
    Mish's tanh(softplus(x)) needs only one exponential."""
    match node:
        case (
            "call",
            "log",
            [
                (
                    "sum",
                    "+",
                    [("number", 1, _), ("call", "exp", parts)] | [("call", "exp", parts), ("number", 1, _)],
                )
            ],
        ):
            return Node("call", "softplus", parts)
        case ("call", "tanh", [inner]) if _merged(inner)[:2] == ("call", "softplus"):
            return Node("call", "tanh of softplus", _merged(inner).parts)
    return node


class _Writer:
    """Turns a tree into steps. What holds no name is worked out at once, and stays a plain number."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs = {name: Slot(number, number == 0) for number, name in enumerate(inputs)}
        self.steps: dict[Step, Slot] = {}

    def write(self, node: Node) -> Operand:
        if node.kind == "input":
            return self._inputs[node.value]
        written, node = node, _merged(node)
        parts = [self.write(part) for part in node.parts]
        if not any(isinstance(part, Slot) for part in parts):
            return float(Formula("", (), written)())
        if node.kind in ("sum", "product"):
            total = parts[0]
            for operator, part in zip(node.value, parts[1:], strict=True):
                total = self._arithmetic(operator, total, part)
            return total
        if node.kind == "minus":
            return self.step("*", parts[0], -1.0)
        return self._call("pow" if node.kind == "power" else node.value, *parts)

    def step(self, name: str, *operands: Operand) -> Slot:
        new = Slot(len(self._inputs) + len(self.steps), any(map(_reads_z, operands)))
        return self.steps.setdefault(Step(name, operands), new)

    def slot(self, operand: Operand) -> Slot:
        return operand if isinstance(operand, Slot) else self.step("constant", self._inputs["z"], operand)

    def _arithmetic(self, operator: str, a: Operand, b: Operand) -> Operand:
        if isinstance(a, float) and isinstance(b, float):
            return float(Formula("", (), Node("sum", operator, (Node("number", a), Node("number", b))))())
        return self.step(operator, a, self.slot(b) if operator == "/" and b == 0 else b)

    def _call(self, name: str, x: Operand, *others: Operand) -> Operand:
        step = self.step
        match name:
            case "pow":
                return self._power(x, *others)
            case "max" | "min":  # the first operand is the one whose NaN is passed on
                ordered = sorted((x, *others), key=lambda part: (not _reads_z(part), isinstance(part, float)))
                return reduce(lambda a, b: step(name, a, b), ordered)
            case "atan2":
                return step(name, self.slot(x), self.slot(*others))
            case "mod":
                wholes = step("floor", self._arithmetic("/", x, *others))
                return step("-", x, step("*", wholes, *others))
            case "asin" | "acos":
                other = step("sqrt", step("*", step("-", 1.0, x), step("+", 1.0, x)))
                return step("atan2", x, other) if name == "asin" else step("atan2", other, x)
            case "sinh":
                return step("*", step("cosh", x), step("tanh", x))
            case "log2" | "log10":
                return step("*", step("log", x), 1 / math.log(int(name[3:])))
            case "cbrt":
                return step("*", step("sign", x), self._power(step("abs", x), 1 / 3))
            case "ceil":
                return step("*", step("floor", step("*", x, -1.0)), -1.0)
        return step(name, x)

    def _power(self, base: Operand, exponent: Operand) -> Slot:
        if isinstance(base, float) and base > 0:
            return self.step("exp", self.step("*", exponent, math.log(base)))
        if exponent == 0.5:
            return self.step("sqrt", base)
        if isinstance(exponent, Slot) or not exponent.is_integer() or abs(exponent) > _LARGEST_WHOLE_POWER:
            return self.step("pow", self.slot(base), self.slot(exponent))
        if exponent < 0:
            return self.step("/", 1.0, self._power(base, -exponent))
        if exponent < 2:
            return self.slot(base if exponent else 1.0)
        square = self.step("square", self._power(base, exponent // 2))
        return self.step("*", square, base) if exponent % 2 else square
