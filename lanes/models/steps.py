"""A typed activation becomes a list of steps, each of which applies one primitive to earlier results."""

from typing import NamedTuple

import torch

from lanes.models.primitives import PRIMITIVES


class Slot(NamedTuple):
    """A slot holds one value: z is number 0, then come the parameters, then the result of each step."""

    number: int
    reads_z: bool


Operand = Slot | float


class Step(NamedTuple):
    name: str
    operands: tuple[Operand, ...]


def reads_z(operand: Operand) -> bool:
    return isinstance(operand, Slot) and operand.reads_z


class Steps:
    """Calling this appends a step and returns its result. A step that repeats is kept once."""

    def __init__(self, inputs: int) -> None:
        self.inputs = [Slot(number, number == 0) for number in range(inputs)]
        self._slots: dict[Step, Slot] = {}
        self._sources: dict[Operand, Step] = {}

    def __call__(self, name: str, *operands: Operand) -> Operand:
        if not any(isinstance(x, Slot) for x in operands):
            return float(
                PRIMITIVES[name].function(*torch.tensor(operands, dtype=torch.float64, device="cpu"))
            )
        if (better := self._rewritten(name, *operands)) is not None:
            return better
        return self._append(name, *operands)

    def _append(self, name: str, *operands: Operand) -> Slot:
        differentiated = operands[name in ("constant", "where", "restrict") :]
        new = Slot(len(self.inputs) + len(self._slots), any(map(reads_z, differentiated)))
        slot = self._slots.setdefault(Step(name, operands), new)
        self._sources[slot] = Step(name, operands)
        return slot

    def slot(self, operand: Operand) -> Slot:
        return operand if isinstance(operand, Slot) else self._append("constant", self.inputs[0], operand)

    def source(self, operand: Operand) -> Step:
        """Return the step that gave this operand, which is a nameless one for inputs and numbers."""
        return self._sources.get(operand, Step("", ()))

    def as_multiple(self, operand: Operand) -> tuple[Operand, float]:
        """Split off the constant factor, so that 2*z/4 gives z and 0.5."""
        match self.source(operand):
            case (("*" | "/") as operator, [x, float(number)]):
                base, factor = self.as_multiple(x)
                return base, factor * number if operator == "*" else factor / number
        return operand, 1.0

    def leading_to(self, result: Slot) -> tuple[tuple[Step, ...], int]:
        """Return only the steps that the result needs, numbered anew, and the result's new number."""
        needed: set[Operand] = {result}
        for step, slot in reversed(self._slots.items()):
            needed.update(step.operands if slot in needed else ())
        kept = [slot for slot in self._slots.values() if slot in needed]
        moved: dict[Operand, Slot] = {old: old._replace(number=n) for n, old in enumerate(self.inputs + kept)}
        sources = map(self.source, kept)
        steps = tuple(Step(name, tuple(moved.get(x, x) for x in operands)) for name, operands in sources)
        return steps, moved[result].number

    def _rewritten(self, name: str, *operands: Operand) -> Operand | None:
        """Return the same value in fewer steps, or with less rounding, if there is a way."""
        match name, operands, self.source(operands[0]):
            case "+" | "*", [float(number), x], _:
                return self(name, x, number)
            case "-", [x, float(number)], _:
                return self("+", x, -number)
            case ("+", [x, 0], _) | ("*" | "/", [x, 1], _):
                return x
            case "*", [x, y], _ if x == y:
                return self("square", x)
            case "/", [x, 0], _:
                return self("/", x, self.slot(0.0))
            case "where", [float(condition), x, y], _:
                return x if condition > 0 else y
            case "where", [condition, x, y], _ if x == y or not (isinstance(x, Slot) or isinstance(y, Slot)):
                return x if x == y else self("where", condition, self.slot(x), y)
            case "+", [_, -1], ("exp", [x]):
                return self("expm1", x)
            case "log", _, ("+", [x, 1]):
                return self("log1p", x)
            case "log1p", _, ("exp", [x]):
                return self("softplus", x)
            case "tanh", _, ("softplus", [x]):
                return self("tanh of softplus", x)
            case "+" | "-", [x, y], _:
                (x, a), (y, b) = self.as_multiple(x), self.as_multiple(y)
                b = b if name == "+" else -b
                return self._conjugate(x, a, y, b) or self._conjugate(y, b, x, a)
        return None

    def _conjugate(self, root: Operand, a: float, x: Operand, b: float) -> Operand | None:
        """Compute a·root + b·x without cancellation, if that has the form a·(√(v² + c) + v)."""
        if self.source(root).name != "sqrt" or not a:
            return None
        name, terms = self.source(self.source(root).operands[0])
        for term, c in (terms, terms[::-1]) if name == "+" else ():
            square, outer = self.as_multiple(term)
            if self.source(square).name == "square":
                base, inner = self.as_multiple(self.source(square).operands[0])
                if base == x and outer * (inner * a) * (inner * a) == b * b:
                    v = self("*", x, b / a)
                    larger = self("+", root, self("where", v, v, self("*", v, -1.0)))
                    return self("*", self("where", v, larger, self("/", c, self("max", larger, 1e-18))), a)
        return None
