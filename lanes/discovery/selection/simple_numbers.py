"""Simple numbers: short decimals, small fractions, roots and multiples of π."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy

_FORMS = {
    "decimal": (lambda f: f, 1),
    "fraction": (lambda f: f, 1),
    "times pi": (lambda f: f * math.pi, 10),
    "over pi": (lambda f: f / math.pi, 100),
    "root": (lambda f: math.copysign(math.sqrt(abs(f)), f), 100),
}
"""Each form's value, and how much less it is to be expected than a plain number."""
_LONGEST_FRACTION = 20_000  # numerator times denominator


class Simple(NamedTuple):
    """`fraction` in some form, plus `turns` times π/2. Numbers as simple as this lie `spacing` apart."""

    fraction: Fraction
    form: str
    spacing: float
    turns: int = 0

    @property
    def value(self) -> float:
        return float(_FORMS[self.form][0](self.fraction)) + self.turns * math.pi / 2

    @property
    def expression(self) -> sympy.Expr:
        number = sympy.Rational(self.fraction.numerator, self.fraction.denominator)
        if self.form == "root":
            number = sympy.sign(number) * sympy.sqrt(abs(number))
        elif self.form == "decimal" and (not number.is_integer or abs(number) >= 10**12):
            number = sympy.Float(float(self.fraction))
        number *= sympy.pi ** {"times pi": 1, "over pi": -1}.get(self.form, 0)
        return number + self.turns * sympy.pi / 2


def simplest(value: float, tolerance: float, odds: float, phase: bool = False) -> Simple | None:
    """The simplest number within `tolerance`, unless chance alone would put one there once in `odds`.

    A `phase` may also be a simple number plus quarter turns, which make a sine a cosine.
    """
    if abs(value) <= tolerance:
        return Simple(Fraction(0), "decimal", math.inf)
    found = list(_near(value, tolerance))
    if phase:
        found.append(Simple(Fraction(0), "decimal", math.pi / 2, round(value / math.pi * 2)))
        for turns in (-4, -3, -2, -1, 1, 2, 3, 4):
            shifted = _near(value - turns * math.pi / 2, tolerance)
            found += [s._replace(turns=turns, spacing=s.spacing / 10) for s in shifted if "pi" not in s.form]
    close = [s for s in found if abs(s.value - value) <= tolerance and s.spacing >= 2 * odds * tolerance]
    return max(close, key=lambda simple: simple.spacing, default=None)


def _near(value: float, tolerance: float) -> Iterator[Simple]:
    if not 1e-300 < abs(value) < 1e300:
        return
    for digits in range(9):
        if abs(float(text := f"{value:.{digits}e}") - value) <= 2 * tolerance:
            yield Simple(Fraction(text), "decimal", 10.0 ** (int(text.partition("e")[2]) - digits))
            break
    if not 1e-3 < abs(value) < 1e4:
        return
    inverses = value, value / math.pi, value * math.pi, value * abs(value)
    for form, inverse in zip(list(_FORMS)[1:], inverses, strict=True):
        below = np.arange(1, 1001 if form == "fraction" else 13)
        near = np.abs((inverse * below).round() / below / inverse - 1) <= 3 * tolerance / abs(value)
        for denominator in below[near][:4].tolist():
            fraction = Fraction(round(inverse * denominator), denominator)
            # What a short decimal can say is better said so.
            decimal = form == "fraction" and 10**6 % fraction.denominator == 0
            if 0 < abs(fraction.numerator) * fraction.denominator <= _LONGEST_FRACTION and not decimal:
                density = fraction.denominator**2 * _FORMS[form][1] * max(1, abs(inverse) / 4)
                yield Simple(fraction, form, 1 / density)


@lru_cache(1024)
def written(value: float, phase: bool = False) -> sympy.Expr:
    """A weight as it appears in a formula: a simple number if it is one to the last digits, else a float."""
    simple = simplest(value, 2e-15 * (abs(value) + phase), 1000, phase)
    return sympy.Float(value) if simple is None else simple.expression
