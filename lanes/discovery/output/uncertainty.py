"""The constants of a formula as it is printed, each with its standard error.

The search fixes some things by choice: it drops an offset or a phase, or makes an exponent whole. Had it not,
the other constants would be less certain. So each such choice is undone in turn, to first order, and a
constant's error is the largest that it has in any of these fits, with its shift from the printed value.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.special import stdtrit

from lanes.discovery.graph import Samples, span
from lanes.discovery.graph.operators import KINDS, OPERATORS, TINY
from lanes.discovery.output.printing import Width

_HINT = 1.5  # standard errors: a term that was never in the formula counts if the rows hint at it so strongly
_DISTINCT = 1e-5  # the least share of a derivative that the others must leave, given how it was computed
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    sympy.Add: lambda *terms: sum(terms),
    sympy.Mul: lambda *factors: math.prod(factors),
    sympy.Pow: lambda base, exponent: (np.abs(base) if exponent % 1 else base) ** exponent,
    sympy.Max: lambda *sides: reduce(np.maximum, sides),
    sympy.Min: lambda *sides: reduce(np.minimum, sides),
    sympy.Heaviside: np.heaviside,
    sympy.cos: np.cos,
}

Function = Callable[[np.ndarray], Any]
"""A formula's values on the rows, as a function of its constants."""


class Constant(NamedTuple):
    """A number in a formula and its standard error. Only those of a form have a `name` and a sign."""

    value: float
    error: float
    name: str | None = None

    def __str__(self) -> str:
        value = f"{self.value:.6g}"
        if 0 < self.error < math.inf and self.value:
            digits = 2 + math.floor(math.log10(abs(self.value))) - math.floor(math.log10(self.error))
            value = f"{self.value:#.{min(max(digits, 1), 15)}g}".replace(".e", "e").rstrip(".")
        return f"{self.name} = " * bool(self.name) + f"{value} ± {self.error:.2g}"


def derivatives(function: Function, values: np.ndarray, samples: Samples) -> np.ndarray:
    """Give the weighted (constants, samples) derivatives, by central differences.

    Each step is adapted to the change that it makes, since a constant may be zero, or as steep as x − 1.7e9.
    """
    spread, size = samples.variance**0.5 + TINY, np.abs(samples.y * samples.row_weights).max()
    rows = np.zeros((len(values), len(samples)))
    for k, direction in enumerate(np.eye(len(values))):
        step = 1e-9 * (abs(values[k]) or 1)
        for _ in range(6):
            above, below = values + step * direction, values - step * direction
            change = np.nan_to_num((function(above) - function(below)) * samples.row_weights)
            rows[k], largest = change / (above[k] - below[k]), np.abs(change).max()
            if min(1e-7 * size, 1e-6 * spread) <= largest <= 1e-3 * spread:
                break
            step = max(step * np.clip(1e-5 * spread / (largest + TINY), 1e-6, 1e3), 1e-14 * abs(values[k]))
    return rows


def least_squares_errors(
    jacobian: np.ndarray, residual: np.ndarray, samples: Samples, sigma: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Give the step to the least-squares fit, its standard errors, and their degrees of freedom.

    The noise is as large as the residuals show, or as `sigma` if that is larger. A group may share it.
    """
    norms = np.linalg.norm(jacobian, axis=1, keepdims=True) + 1e-150
    left, strengths, right = np.linalg.svd(jacobian / norms, full_matrices=False)
    inverse = left / (strengths + 1e-14) @ right / norms
    between, within, count = samples.scatter(residual - right @ residual @ right, len(jacobian))
    if sigma is not None:
        between, within = np.maximum([between, within], (sigma[0] * samples.row_weights[0]) ** 2)
    shared = samples.shared(inverse)
    variances = between * np.sum(shared**2, 1) + within * np.sum((inverse - shared) ** 2, 1)
    return inverse @ residual, np.sqrt(variances), max(count - len(jacobian), 1)


def constants_of(
    formula: sympy.Expr, names: Sequence[str], samples: Samples, sigma: np.ndarray | None
) -> tuple[Constant, ...]:
    """List the printed numbers. Twice the error to either side is a 95 % interval, even with few rows."""
    reader = _Reader(dict(zip(map(sympy.Symbol, names), samples.x, strict=True)))
    function, values, roles = reader.function(formula), np.array(reader.values), np.array(reader.roles, str)
    residual = np.nan_to_num((samples.y - function(values)) * samples.row_weights)
    slopes, errors = derivatives(function, values, samples), np.zeros(len(values))
    own = slopes[smooth := roles == "printed"]
    basis = span(own) if len(own) else own
    chosen = [samples.row_weights, *slopes[roles == "chosen"]]
    unwritten = [*slopes[roles == "unwritten"], *(samples.x * samples.row_weights)[:20]]
    for number, extra in enumerate([None, *chosen, *unwritten] if len(own) else ()):
        if extra is not None:
            distinct = np.linalg.norm(extra - basis @ extra @ basis) > _DISTINCT * np.linalg.norm(extra)
            if not distinct or len(own) + 2 >= len(samples):
                continue
        jacobian = own if extra is None else np.vstack([own, extra])
        step, spread, spare = least_squares_errors(jacobian, residual, samples, sigma)
        if number <= len(chosen) or abs(step[-1]) > _HINT * spread[-1]:
            spread *= stdtrit(spare, 0.975) / 1.96 if sigma is None else 1
            errors[smooth] = np.maximum(errors[smooth], np.hypot(step, spread)[: len(own)])
    for k in np.flatnonzero(roles == "step"):  # as far as it can move before a row changes sides
        moves = np.geomspace(1e-9, 1, 91)[:, None] * np.eye(len(values))[k] * values
        changed = (move[k] for move in moves if (function(values + move) != function(values - move)).any())
        errors[k] = next(changed, values[k])
    printed = smooth | (roles == "step")
    return tuple(map(Constant, values[printed].tolist(), errors[printed].tolist()))


class _Reader:
    """It turns a formula into a function of its constants, and collects their `values` as they are printed.

    Their `roles` are "printed", or "step" within a step. It adds constants at zero that undo a choice:
    "chosen" for a phase or a written exponent, and "unwritten" for an exponent of 1 or a shifted argument.
    """

    def __init__(self, columns: dict[sympy.Expr, np.ndarray]) -> None:
        self._columns = columns
        self.values: list[float] = []
        self.roles: list[str] = []

    def function(self, part: sympy.Expr) -> Function:
        if isinstance(part, Width) or part.is_number:
            return self._number(float(part.name if isinstance(part, Width) else part))
        base, exponent = part.as_base_exp() if part.is_Pow else (part, sympy.S.One)
        if base in self._columns and float(exponent) % 0.5 == 0:
            x, more = self._columns[base], self._added("unwritten" if abs(exponent) == 1 else "chosen")
            power, sizes = _FUNCTIONS[sympy.Pow](x, float(exponent)), np.where(x, np.abs(x), 1)
            return lambda values: power * sizes ** values[more]
        if base in self._columns:
            x, fitted = self._columns[base], self.function(exponent)
            return lambda values: np.abs(x) ** fitted(values)
        return self._compound(part)

    def _compound(self, part: sympy.Expr) -> Function:
        before, parts = len(self.values), part.as_ordered_terms() if part.is_Add else list(part.args)
        fixed: list[sympy.Expr] = []
        if part.is_Mul:
            number = math.prod(factor for factor in parts if factor.is_number)
            parts = [factor for factor in part.as_ordered_factors() if not factor.is_number]
            if any(factor.is_Pow and isinstance(factor.base, Width) for factor in parts):
                fixed = [number]  # the 2 of a Gaussian
            else:
                parts.insert(0, sympy.S.One * number)
        elif isinstance(part, sympy.Heaviside) or (part.is_Pow and float(part.exp) % 0.5 == 0):
            parts, fixed = parts[:1], parts[1:]
        functions, numbers = [self.function(each) for each in parts], [float(each) for each in fixed]
        if isinstance(part, sympy.Heaviside):
            self.roles[before:] = ["step" if role == "printed" else "" for role in self.roles[before:]]
        elif isinstance(part, sympy.Function):
            wave = part.func in (sympy.sin, sympy.cos)
            argument, shift = functions[0], self._added("chosen" if wave else "unwritten")
            functions[0] = lambda values: argument(values) + values[shift]
        apply = _FUNCTIONS.get(part.func) or OPERATORS[KINDS[part.func.__name__.lower()]].value
        return lambda values: apply(*(function(values) for function in functions), *numbers)

    def _added(self, role: str, value: float = 0.0) -> int:
        self.values.append(value)
        self.roles.append(role)
        return len(self.values) - 1

    def _number(self, number: float) -> Function:
        """A long number that stands twice is one constant. A short one may be so by chance."""
        size, sign = abs(number), math.copysign(1, number)
        if size in (0, 1):
            return lambda _: np.float64(number)
        known = size in self.values and float(f"{size:.9g}") != size
        place = self.values.index(size) if known else self._added("printed", size)
        return lambda values: sign * values[place]
