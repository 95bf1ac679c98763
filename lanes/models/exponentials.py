"""Arithmetic on exponentials that neither overflows nor cancels, however a formula is spelt.

In log(cosh(z)) or exp(z)/(1 + exp(z)), a part leaves float32 long before the whole does. Such a part is
therefore also kept symbolically, as a ratio of sums of terms c·exp(s). Like terms cancel exactly there, as in
1 - sigmoid(z). When a number is needed, the largest exponent is taken out of each sum, as in the log-sum-exp
trick. That leaves a mantissa of ordinary size, and an exponent that logarithms and quotients use as it is.
"""

import math
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from lanes.models.steps import Operand, Steps

Exponent = tuple[tuple[Operand, float], ...]
"""An exponent is a sum of multiples, given as pairs of an operand and its factor."""
Sum = dict[Exponent, Operand]
"""A sum has the coefficient c of each term c·exp(s), under its exponent s."""

ONE: Sum = {(): 1.0}
_MOST_TERMS = 5


class Ratio(NamedTuple):
    top: Sum
    bottom: Sum = ONE

    @property
    def is_bounded(self) -> bool:
        """Whether the denominator keeps up with each exponential of the numerator."""
        return self.top.keys() <= self.bottom.keys()


def scaled(exponent: Exponent, factor: float) -> Exponent:
    return tuple((operand, own * factor) for operand, own in exponent)


def _added(*exponents: Exponent) -> Exponent:
    factors: dict[Operand, float] = {}
    for operand, factor in (pair for exponent in exponents for pair in exponent):
        factors[operand] = factors.get(operand, 0.0) + factor
    pairs = (pair for pair in factors.items() if pair[1])
    return tuple(sorted(pairs, key=lambda pair: (isinstance(pair[0], float), pair[0])))


class Exponentials:
    """This does arithmetic on ratios, and writes the steps that turn them into numbers."""

    def __init__(self, step: Steps) -> None:
        self._step = step

    def exponent(self, operand: Operand) -> Exponent:
        return _added((self._step.as_multiple(operand),)) if operand != 0 else ()

    def number(self, exponent: Exponent) -> Operand:
        terms = [self._step("*", operand, factor) for operand, factor in exponent]
        return reduce(partial(self._step, "+"), terms) if terms else 0.0

    def combine(self, operator: str, a: Ratio, b: Ratio) -> Ratio:
        """Apply + - * or /. Only constant coefficients cancel exactly, so only they are multiplied out."""
        if all(isinstance(c, float) for side in (*a, *b) for c in side.values()):
            result = self._multiplied_out(operator, a, b)
            if max(map(len, result)) <= _MOST_TERMS:
                return result
        (m, s), (n, t) = self.split(a), self.split(b)
        return self._multiplied_out(operator, Ratio({s: m}), Ratio({t: n}))

    def _multiplied_out(self, operator: str, a: Ratio, b: Ratio) -> Ratio:
        if operator in "*/":
            top, bottom = b if operator == "*" else (b.bottom, b.top)
            return Ratio(self._product(a.top, top), self._product(a.bottom, bottom))
        other = b.top if operator == "+" else self._product(b.top, {(): -1.0})
        if a.bottom == b.bottom:
            return Ratio(self._collected([*a.top.items(), *other.items()]), a.bottom)
        terms = [*self._product(a.top, b.bottom).items(), *self._product(other, a.bottom).items()]
        return Ratio(self._collected(terms), self._product(a.bottom, b.bottom))

    def _product(self, a: Sum, b: Sum) -> Sum:
        return self._collected((_added(s, t), self._step("*", a[s], b[t])) for s in a for t in b)

    def _collected(self, terms: Iterable[tuple[Exponent, Operand]]) -> Sum:
        total: Sum = {}
        for s, c in terms:
            before = total.get(s, 0.0)
            cancels = isinstance(c, float) and isinstance(before, float) and math.isclose(c, -before)
            total[s] = 0.0 if cancels else self._step("+", before, c)
        return {s: c for s, c in total.items() if c != 0} or {(): 0.0}

    def split(self, ratio: Ratio) -> tuple[Operand, Exponent]:
        """Return the mantissa m and the exponent s for which the ratio is m·exp(s)."""
        (top, upper), (bottom, lower) = map(self._normalised, ratio)
        mantissa = self._step("/", top, bottom)
        if not upper and not lower:
            return mantissa, _added(*ratio.top, *(scaled(t, -1) for t in ratio.bottom))
        excesses = [self._excess(s, list(ratio.bottom), lower) for s in ratio.top]
        return mantissa, self.exponent(self._picked(upper, excesses))

    def value(self, ratio: Ratio) -> Operand:
        """Return the ratio as one number, which is infinite only if float32 cannot hold it."""
        step, (mantissa, exponent) = self._step, self.split(ratio)
        power = self.number(exponent)
        if ratio.is_bounded:
            return step("*", mantissa, step("exp", power))
        # Each factor stays finite, as does the slope by a mantissa of 0: no gradient is 0 times infinity.
        power = step("min", power, step("where", step("abs", mantissa), 120.0, 40.0))
        root = step("exp", step("*", power, 0.5))
        return step("*", step("*", mantissa, root), root)

    def select(self, condition: Operand, a: Ratio, b: Ratio) -> Ratio:
        """Return `a` where the condition is positive, and `b` elsewhere."""
        (m, s), (n, t) = self.split(a), self.split(b)
        power = self._step("where", condition, self.number(s), self.number(t))
        return Ratio({self.exponent(power): self._step("where", condition, m, n)})

    def _normalised(self, terms: Sum) -> tuple[Operand, list[Operand]]:
        """Divide the sum by its largest exponential. Also return where each later term takes the lead.

        All uses share these conditions. Separate maxima would break ties differently, and spoil the slope.
        """
        step, exponents, coefficients = self._step, list(terms), list(terms.values())
        leads: list[Operand] = []
        for number, (s, c) in enumerate(list(terms.items())[1:], 1):
            ahead = step("where", step("abs", c), self._excess(s, exponents[:number], leads), -1.0)
            leads.append(step("where", step("abs", self._picked(leads, coefficients[:number])), ahead, 1.0))
        # Coefficients that add up to 0, as in sinh, would cancel where all the exponentials are near 1.
        balanced = all(isinstance(c, float) for c in coefficients) and not sum(coefficients)  # type: ignore[arg-type]
        total: Operand = 0.0
        for s, c in terms.items():
            excess = self._excess(s, exponents, leads)  # positive only where the coefficient is 0
            excess = excess if isinstance(c, float) else step("min", excess, 20.0)
            total = step("+", total, step("*", c, step("expm1" if balanced else "exp", excess)))
        return total, leads

    def _excess(self, exponent: Exponent, others: Sequence[Exponent], leads: Sequence[Operand]) -> Operand:
        """Subtract the largest of the others, symbolically, so that large exponents leave no rounding."""
        return self._picked(leads, [self.number(_added(exponent, scaled(t, -1))) for t in others])

    def _picked(self, leads: Sequence[Operand], options: Sequence[Operand]) -> Operand:
        picked = options[0]
        for lead, option in zip(leads, options[1:], strict=True):
            picked = self._step("where", lead, option, picked)
        return picked
