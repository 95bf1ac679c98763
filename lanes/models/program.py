"""A program is an activation's list of primitive steps. It gives the torch function and the kernels' code."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from lanes.formulas.gaps import fill_gaps, step_off_zero
from lanes.formulas.tree import Node
from lanes.models.primitives import PRIMITIVES
from lanes.models.steps import Slot, Steps, reads_z
from lanes.models.translation import Translator, Value

_NO_SLOPE = 1e-37  # the kernels' exp never falls far below this


class Program:
    """A program is built from a tree and each parameter's name and initial value."""

    def __init__(self, tree: Node, parameters: Sequence[tuple[str, float]] = ()) -> None:
        step = Steps(1 + len(parameters))
        names = dict(zip(["z", *dict(parameters)], map(Value, step.inputs), strict=True))
        tree = step_off_zero(fill_gaps(tree, dict(parameters)), dict(parameters))
        result = Translator(step).translate(tree, names).plain
        if not reads_z(result):  # autograd needs a path from z, even one of slope 0
            result = step("+", result, step("*", step("sign", step.inputs[0]), 0.0))
        self.steps, self.result = step.leading_to(step.slot(result))
        self.is_exponential = any(name in ("exp", "expm1", "pow") for name, _ in self.steps)
        self.starts = tuple(start for _, start in parameters)
        self.function: Callable[..., Tensor] = self._interpreted
        match self.steps:
            case [(name, [Slot()])] if self.result == 1 and not parameters:
                self.function = PRIMITIVES[name].function  # the loop would slow a small network's step

    def values(self, z: Tensor, *parameters: Tensor) -> list[Tensor]:
        """Compute every slot. Parameters broadcast against `z`, and default to their initial values."""
        held = [z, *(parameters or [z.new_full((), start) for start in self.starts])]
        for name, operands in self.steps:
            given = [x if isinstance(x, float) else held[x.number] for x in operands]
            held.append(PRIMITIVES[name].function(*given))
        return held

    def _interpreted(self, z: Tensor, *parameters: Tensor) -> Tensor:
        return self.values(z, *parameters)[self.result]

    def fused(self, m: Any, *inputs: Any) -> tuple[Any, ...]:
        """Write the value and, by the chain rule, its derivatives by z and by each parameter."""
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
                        if (self.is_exponential or name == "where") and not _is_number(partial, inner):
                            term = m.where(abs(partial) > _NO_SLOPE, term, 0)  # `inner` may be inf or NaN
                        total[by] = total[by] + term if by in total else term
            held.append(value)
            slopes.append(total)
        return held[self.result], *(slopes[self.result].get(by, 0) for by in range(len(inputs)))


def _is(value: Any, number: int) -> bool:
    return _is_number(value) and value == number


def _is_number(*values: Any) -> bool:
    """Tell whether any of these is known at compile time."""
    return any(isinstance(value, int | float) for value in values)
