"""Whether a typed activation can train: it has no pole, is finite, and is not constant."""

import numpy as np
import torch

from lanes.formulas.parser import FormulaError
from lanes.models.program import Program, Slot
from lanes.threads import cpu_threads

_NEAR, _FAR = 10, 100
"""Values must fit into float32 within the first reach. Poles and gaps are looked for within the second."""
_OUTER = np.geomspace(_NEAR, _FAR, 500)[1:]
_GRID = np.concatenate([-_OUTER[::-1], np.arange(-200 * _NEAR, 200 * _NEAR + 1) / 200, _OUTER])
_LARGEST = float(np.finfo(np.float32).max)
_MOST_DIPS = 64


@cpu_threads(1)
def check_sound(name: str, program: Program) -> None:
    """Raises a `FormulaError` that says where it fails, at the starting parameters."""
    given = " at its starting parameters" if program.starts else ""

    def refuse(places: np.ndarray, what: str, remedy: str) -> None:
        if len(places):
            z = round(float(places[np.abs(places).argmin()]), 9) + 0.0
            raise FormulaError(f"{name} {what} at z = {z:.4g}{given}. {remedy}.", z=z)

    for number in (x for step in program.steps for x in step.operands if isinstance(x, float)):
        if not abs(number) < _LARGEST:
            raise FormulaError(f"{name} has a part that comes to {number:g}. Keep its numbers within ±3e38.")
    with torch.inference_mode(False), torch.enable_grad():
        z = torch.tensor(_GRID, requires_grad=True)
        parameters = [torch.full_like(z, start, requires_grad=True) for start in program.starts]
        held = program.values(z, *parameters)
        value = held[program.result] + 0 * z
        slopes = torch.autograd.grad(value.sum(), [z, *parameters], materialize_grads=True)
    steps = np.stack([each.detach().expand_as(z).numpy() for each in held])
    near = np.abs(_GRID) <= _NEAR
    bounded = "Keep a divisor or a logarithm's argument away from 0, as in z/(1 + abs(z))"
    refuse(_poles(program, steps), "has a pole, or divides by zero,", bounded)
    refuse(
        _GRID[np.isnan(steps).any(0)],
        "is not a number",
        "Logarithms, roots and powers that are not whole need a positive argument, as in sqrt(abs(z))",
    )
    tame = "It must stay within ±3e38, the range of float32. Make it grow more slowly"
    refuse(_GRID[near & ~(np.abs(steps) < _LARGEST).all(0)], "is not finite", tame)
    refuse(_GRID[near & ~(torch.stack(slopes).abs() < _LARGEST).all(0).numpy()], "has no finite slope", tame)
    values = steps[program.result, near]
    if np.ptp(values) <= 1e-12 * max(np.abs(values).max(), 1):
        raise FormulaError(
            f"{name} is constant{given}: it is {values[len(values) // 2]:.4g} for every z from -{_NEAR} to "
            f"{_NEAR}, so its units could learn nothing. Make it depend on z."
        )


def _poles(program: Program, steps: np.ndarray) -> np.ndarray:
    """Where a divisor, a logarithm's argument, a tangent's cosine or a negative power's base is 0."""
    found = [np.zeros(0)]
    for name, operands in program.steps:
        watched = operands[1 if name == "/" else 0]
        if name not in ("/", "log", "tan", "pow") or not isinstance(watched, Slot):
            continue
        exponent = operands[-1]
        if name == "pow" and isinstance(exponent, Slot) and not (steps[exponent.number] < 0).any():
            continue
        found.append(_zeros(program, watched.number, name == "tan"))
    return np.concatenate(found)


def _zeros(program: Program, slot: int, cosine: bool) -> np.ndarray:
    """Closes in on each dip of a slot's size. At a zero it keeps falling, where z^2 + 1e-9 levels off."""

    def size(z: np.ndarray) -> np.ndarray:
        values = np.broadcast_to(program.values(torch.from_numpy(z))[slot].numpy(), z.shape)
        return np.abs(np.cos(values) if cosine else values)

    with np.errstate(all="ignore"):
        sizes = size(_GRID)
        dips = 1 + np.flatnonzero((sizes[1:-1] < sizes[:-2]) & (sizes[1:-1] <= sizes[2:]))
        dips = dips[np.argsort(np.abs(_GRID[dips]))[:_MOST_DIPS]]
        centres, reach = _GRID[dips], (_GRID[dips + 1] - _GRID[dips - 1])
        for _ in range(10 if len(dips) else 0):
            tried = centres[:, None] + reach[:, None] * np.linspace(-1, 1, 65)
            centres, reach = tried[np.arange(len(dips)), size(tried).argmin(1)], reach / 32
        step = 1e-13 * np.maximum(np.abs(centres), 1)
        falling = size(centres) <= 0.5 * np.minimum(size(centres - step), size(centres + step))
    return np.concatenate([_GRID[sizes == 0], centres[falling]])
