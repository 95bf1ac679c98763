"""This module refuses a typed activation that cannot train, and warns of one that will train badly.

Stored models and runs hold definitions, so a new check has to be a warning: a refusal would lock them away.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from lanes.formulas.gaps import GRID, NEAR, zeros
from lanes.formulas.parser import FormulaError
from lanes.models.program import Program
from lanes.models.steps import Slot
from lanes.utils.threads import cpu_threads

_LARGEST = float(np.finfo(np.float32).max)
_IS_NEAR = np.abs(GRID) <= NEAR
# For each primitive that can have a pole, this function of its divisor or argument is 0 there.
_POLE_WHERE_ZERO: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(("/", "log", "pow", "log of a base"), np.asarray),
    "log1p": lambda x: 1 + x,
    "tan": np.cos,
}


@cpu_threads(1)
@np.errstate(all="ignore")
def validate_formula(name: str, program: Program) -> None:
    """Raise a `FormulaError` that says where the activation fails at its initial parameters."""
    given = " at its starting parameters" if program.starts else ""

    def refuse(places: np.ndarray, what: str, remedy: str) -> None:
        if len(places):
            raise FormulaError(
                f"{name} {what} at z = {_nearest(places):.4g}{given}. {remedy}.", z=_nearest(places)
            )

    for number in (x for step in program.steps for x in step.operands if isinstance(x, float)):
        if not abs(number) < _LARGEST:
            raise FormulaError(f"{name} has a part that comes to {number:g}. Keep its numbers within ±3e38.")
    slots = np.stack([each.expand(len(GRID)).numpy() for each in program.values(torch.from_numpy(GRID))])
    bounded = "Keep a divisor or a logarithm's argument away from 0, as in z/(1 + abs(z))"
    refuse(_poles(program, slots), "has a pole, or divides by zero,", bounded)
    refuse(
        GRID[_undefined(program, slots)],
        "is not a number",
        "Logarithms, roots and powers that are not whole need a positive argument, as in sqrt(abs(z))",
    )
    if not program.is_exponential:  # an exponential may overflow on the way, and at most earns a warning
        tame = "It must stay within ±3e38, the range of float32. Make it grow more slowly"
        refuse(GRID[_IS_NEAR & (np.abs(slots) > _LARGEST).any(0)], "is not finite", tame)
        slope = _value_and_slope(program.function, torch.float64)[1]
        refuse(GRID[_IS_NEAR & ~(np.abs(slope) < _LARGEST)], "has no finite slope", tame)
    values = slots[program.result, _IS_NEAR]
    if np.ptp(values) <= 1e-12 * max(np.abs(values).max(), 1):
        raise FormulaError(
            f"{name} is constant{given}: it is {values[len(values) // 2]:.4g} for every z from -{NEAR} to "
            f"{NEAR}, so its units could learn nothing. Make it depend on z."
        )


def training_problems(function: Callable[[Tensor], Tensor]) -> Iterator[str]:
    """Yield the end of a sentence for each way in which an activation will train badly."""
    exact, rounded = (_value_and_slope(function, dtype) for dtype in (torch.float64, torch.float32))
    if not exact[1].any():
        yield (
            "has slope 0 everywhere, so no weight beneath it can learn: only the layers after it train. "
            "Give it a slope, as tanh(10*z) does for sign(z)."
        )
    fits = (np.abs(exact) < 0.99 * _LARGEST).all(0)
    if (overflows := _IS_NEAR & ~fits).any():
        yield f"leaves the range of float32 at z = {_nearest(GRID[overflows]):.3g}. Make it grow more slowly."
    with np.errstate(invalid="ignore"):
        wrong = fits & ~(np.abs(rounded - exact) <= 0.01 * (1 + np.abs(exact).max(0))).all(0)
    if wrong.mean() > 0.02:  # a few points may fall on the other side of a jump
        yield (
            f"loses its digits in float32 at z = {_nearest(GRID[wrong]):.3g}, so it will not train as typed. "
            "Avoid differences of nearly equal numbers, and waves of huge arguments."
        )


def _nearest(places: np.ndarray) -> float:
    return round(float(places[np.abs(places).argmin()]), 9) + 0.0


def _value_and_slope(function: Callable[[Tensor], Tensor], dtype: torch.dtype) -> np.ndarray:
    with torch.inference_mode(False), torch.enable_grad():
        z = torch.tensor(GRID[None].astype(np.float32), dtype=dtype, requires_grad=True)
        value = function(z)
        return torch.cat([value.detach(), *torch.autograd.grad(value.sum(), z)]).double().numpy()


def _undefined(program: Program, slots: np.ndarray) -> np.ndarray:
    """Mark where a step makes NaN out of numbers. A piece is NaN wherever it is unused, which is no fault."""
    undefined, is_nan = np.zeros(len(GRID), bool), np.isnan(slots)
    for result, (name, operands) in zip(is_nan[1 + len(program.starts) :], program.steps, strict=True):
        if name != "restrict":
            undefined |= result & ~is_nan[[x.number for x in operands if isinstance(x, Slot)]].any(0)
    return undefined


def _poles(program: Program, slots: np.ndarray) -> np.ndarray:
    """Find where a divisor, a logarithm's argument, a tangent's cosine or a negative power's base is 0."""

    def slot_at(number: int, z: np.ndarray, then: Callable[..., np.ndarray] = np.abs) -> np.ndarray:
        return then(program.values(torch.from_numpy(z))[number].numpy())

    found = [np.zeros(0)]
    for name, operands in program.steps:
        watched, then = operands[1 if name == "/" else 0], _POLE_WHERE_ZERO.get(name)
        if then and isinstance(watched, Slot):
            on_grid = then(slots[watched.number])
            places = np.append(
                GRID[on_grid == 0], zeros(partial(slot_at, watched.number, then=then), on_grid)
            )
            if len(places) and name in ("pow", "log of a base"):  # only a negative exponent makes a pole
                close, far = (slot_at(program.result, places + offset) for offset in (1e-12, 1e-4))
                places = places[(close > 2 * far + 10) | np.isinf(slot_at(program.result, places))]
            if len(places) and then is np.asarray:
                places = places[_vanishing(program, places)[watched.number]]
            elif name == "log1p":
                places = places[slot_at(watched.number, places, np.asarray) < 0]
            found.append(places)
    return np.concatenate(found)


def _vanishing(program: Program, places: np.ndarray) -> np.ndarray:
    """Mark the slots that can be 0 at these places, as (slots, places).

    Far out, the dips of 2 + exp(z)*sin(z)^2 are too narrow for float64 to find their floor. But terms of one
    sign add up to 0 only where each is 0, and a product is 0 only where a factor is.
    """
    z = places + np.outer([0, -1e-9, 1e-9], np.maximum(np.abs(places), 1))
    slots = np.stack([each.expand(z.shape).numpy() for each in program.values(torch.from_numpy(z))])
    zero = ~(np.abs(slots[:, 0]) > 0.9 * np.abs(slots[:, 1:]).max(1))
    for number, (name, operands) in enumerate(program.steps, 1 + len(program.starts)):
        parts = [zero[x.number] if isinstance(x, Slot) else np.full(len(places), not x) for x in operands]
        if name in ("+", "-"):
            a, b = (slots[x.number] if isinstance(x, Slot) else x for x in operands)
            opposed = np.any((a * b if name == "+" else -a * b) < 0, 0)
            zero[number] = (zero[number] & opposed) | np.all(parts, 0)
        elif name in ("*", "/", "square", "sqrt", "abs"):
            zero[number] = np.any(parts, 0)
    return zero
