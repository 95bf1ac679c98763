"""The constants of a formula as it is printed, each with its standard error."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy

from lanes.discovery.fitting import standard_errors
from lanes.discovery.printing import Width
from lanes.discovery.samples import Samples

_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    sympy.Add: lambda *terms: sum(terms),
    sympy.Mul: lambda *factors: math.prod(factors),
    sympy.Pow: lambda base, exponent: (np.abs(base) if exponent % 1 else base) ** exponent,
    sympy.Max: lambda *sides: reduce(np.maximum, sides),
    sympy.Min: lambda *sides: reduce(np.minimum, sides),
    sympy.Heaviside: np.heaviside,
    sympy.Abs: np.abs,
}


class Constant(NamedTuple):
    """A number in a formula, without its sign, and its standard error."""

    value: float
    error: float

    def __str__(self) -> str:
        if not 0 < self.error < math.inf:
            return f"{self.value:.6g} ± {self.error:g}"
        digits = min(max(2 + _decade(self.value) - _decade(self.error), 1), 15)
        return f"{self.value:#.{digits}g}".rstrip(".") + f" ± {self.error:.2g}"


def _decade(number: float) -> int:
    return math.floor(math.log10(number))


def constants_of(
    formula: sympy.Expr, names: Sequence[str], samples: Samples, sigma: np.ndarray | None
) -> tuple[Constant, ...]:
    """For noise as large as the residuals show, or as `sigma` if that is larger. Snapped ones count too."""
    reader = _Reader(dict(zip(map(sympy.Symbol, names), samples.x, strict=True)))
    function, values = reader.function(formula), np.array(reader.values)
    misses = (function(values) - samples.y) * samples.trust
    noise = max(misses @ misses / max(len(misses) - len(values), 1), samples.floor)
    noise = noise if sigma is None else max(noise, (sigma[0] * samples.trust[0]) ** 2)

    def change(k: int, share: float) -> np.ndarray:
        step = np.eye(len(values))[k] * values[k] * share
        return np.asarray(np.nan_to_num(function(values + step) - function(values - step)) * samples.trust)

    smooth, slopes, errors = (
        [k for k in range(len(values)) if k not in reader.steps],
        [],
        np.zeros(len(values)),
    )
    for k in smooth:
        # Where the formula is steep in a constant, as in x − 1.7e9, the step must be far smaller.
        steepness = np.abs(change(k, 1e-11)).max() / (1e-11 * samples.variance**0.5 + 1e-300)
        share = max(1e-6 / max(steepness / 10, 1), 1e-13)
        slopes.append(change(k, share) / (2 * share * values[k]))
    errors[smooth] = standard_errors(np.reshape(slopes, (len(smooth), len(samples)))) * math.sqrt(noise)
    for k in reader.steps:  # as far as it can move before a row changes sides
        errors[k] = values[k] * next(
            (share for share in np.geomspace(1e-9, 1, 91) if change(k, share).any()), 1
        )
    return tuple(map(Constant, values.tolist(), errors.tolist()))


class _Reader:
    """Turns a formula into a function of its constants, whose `values` it collects as they are printed."""

    def __init__(self, columns: dict[sympy.Expr, np.ndarray]) -> None:
        self._columns = columns
        self.values: list[float] = []
        self.steps: set[int] = set()

    def function(self, part: sympy.Expr) -> Callable[[np.ndarray], Any]:
        if isinstance(part, Width) or part.is_number:
            return self._number(float(part.name if isinstance(part, Width) else part))
        if part.is_Symbol:
            return lambda _: self._columns[part]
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
            self.steps.update(range(before, len(self.values)))
        apply = _FUNCTIONS.get(part.func) or getattr(np, part.func.__name__)
        return lambda values: apply(*(function(values) for function in functions), *numbers)

    def _number(self, number: float) -> Callable[[np.ndarray], Any]:
        """A long number that stands twice is one constant. A short one may be so by chance."""
        size, sign = abs(number), math.copysign(1, number)
        if size in (0, 1):
            return lambda _: np.float64(number)
        if size not in self.values or float(f"{size:.9g}") == size:
            self.values.append(size)
        place = len(self.values) - 1 - self.values[::-1].index(size)
        return lambda values: sign * values[place]
