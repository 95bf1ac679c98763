"""A network as a SymPy expression that a person can read."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
import sympy

from lanes.discovery.graph import Fit, operators
from lanes.discovery.graph.operators import ABS, EXP, GAUSS, INPUT, LINEAR, LOG, POWER, RELU, SIGMOID, SINE
from lanes.discovery.graph.standard_form import as_written
from lanes.discovery.output.printing import SHOWN_DIGITS, Width, as_text
from lanes.discovery.selection.simple_numbers import written

_ONE_SIGNED = {INPUT, POWER, *operators.NEVER_NEGATIVE}
_CLEAR_OF_ZERO = 0.02  # of its largest value: an approximation's base that comes nearer may well change sign


def expression(fit: Fit, names: Sequence[str]) -> sympy.Expr:
    """The fit's function, of one symbol for each name."""
    # SymPy simplifies exp(log(z)) or sqrt(z)**2 to z, so there the bars must stay for the network to agree.
    cautious = _Writer(fit, names, set())
    exposed = set(_exposed(barred := cautious.sum(fit.graph.weights[-1])))
    spare = {place for place, bars in cautious.bars.items() if bars not in exposed}
    return _Writer(fit, names, spare).sum(fit.graph.weights[-1]) if spare else barred


def rounded_text(fit: Fit, names: Sequence[str]) -> str:
    """Write a fit for people to read."""
    return as_text(expression(as_written(fit), names), SHOWN_DIGITS)


def _exposed(part: sympy.Expr, sheltered: bool = False) -> Iterator[sympy.Expr]:
    """The absolute values that are not under a logarithm, a root or an even power."""
    if isinstance(part, sympy.Abs) and not sheltered:
        yield part
    shelters = isinstance(part, sympy.log) or (part.is_Pow and float(part.exp) % 2 != 1)
    for argument in part.args:
        yield from _exposed(argument, shelters)


class _Writer:
    """Sums stay rows of weights until they are written, so that terms can still move into a Max or Min."""

    def __init__(self, fit: Fit, names: Sequence[str], spare: set[bytes]) -> None:
        """`spare` holds the rows whose bars may be left out; `bars` gets those of the others."""
        self.spare = spare
        self.bars: dict[bytes, sympy.Expr] = {}
        self.graph, self.values, self.at_rounding = fit.graph, fit.values, fit.at_rounding
        self.nodes: list[sympy.Expr] = [sympy.S.One, *map(sympy.Symbol, names)]
        for unit in self.graph.units:
            self.nodes.append(self._unit(unit))

    def sum(self, row: np.ndarray, phase: bool = False) -> sympy.Expr:
        row, terms = row.copy(), []
        for node in reversed(self.graph.units):
            if row[node] and self.graph.kinds[node] in (RELU, ABS):
                weight, row[node] = row[node], 0
                scale, sides, row = min(self._kinks(node, weight, row), key=_length)
                function = sympy.Abs if len(sides) == 1 else sympy.Max if weight > 0 else sympy.Min
                if function is sympy.Min and not sides[0].any():  # a ReLU reads better the usual way up
                    function, scale, sides = sympy.Max, -scale, [-side for side in sides]
                parts = [self.sum(side) for side in sides]
                parts = [p for part in parts for p in (part.args if part.func is function else [part])]
                terms.append(written(scale) * function(*parts, evaluate=False))
        terms += [_times(written(row[j], phase and not j), self.nodes[j]) for j in row.nonzero()[0]]
        return _factored(terms)

    def _kinks(
        self, node: int, weight: float, rest: np.ndarray
    ) -> Iterator[tuple[float, list[np.ndarray], np.ndarray]]:
        """Ways to write weight × kink + rest, as scale × function(sides) + what is left.

        They follow from a + max(z, 0) = max(a, a + z).
        """
        z = self.graph.weights[node]
        for scale in {1.0, abs(weight), *np.abs(weight * z[1:][z[1:] != 0])}:
            if self.graph.kinds[node] == ABS:
                yield np.sign(weight) * scale, [z * abs(weight) / scale], rest
                continue
            cancels = np.abs(rest + weight * z) < 1e-13 * np.abs(rest)
            constant = np.arange(len(z)) == 0
            for moved in (False, cancels, z != 0, (z != 0) & ~constant, (z != 0) | constant):
                a = np.where(moved, rest, 0)
                b = np.where(moved & cancels, 0, a + weight * z)
                yield scale, [a / scale, b / scale], rest - a

    def _unit(self, unit: int) -> sympy.Expr:
        kind, row = self.graph.kinds[unit], self.graph.weights[unit]
        if kind == POWER:
            return sympy.Mul(sympy.exp(written(row[0])), *self._powers(unit))
        if kind == LOG:
            return sympy.log(self._magnitude(row))
        if kind in (RELU, ABS):
            return self.sum(np.eye(len(row))[unit])
        if kind == SIGMOID:
            return 1 / (1 + self._exp(-row))
        if kind == EXP:
            return self._exp(row)
        if kind == GAUSS:
            (source, *others), half = row.nonzero()[0], sympy.S.Half
            if others or not self.nodes[source].is_Add or (width := abs(1 / row[source])) == 1:
                return sympy.exp(-half * self.sum(row) ** 2)
            return sympy.exp(-half * self.nodes[source] ** 2 / Width(repr(float(written(width)))) ** 2)
        return operators.OPERATORS[kind].symbolic(self.sum(row, phase=kind == SINE))

    def _exp(self, row: np.ndarray) -> sympy.Expr:
        """SymPy moves a float out of an exponent, where it may overflow. A whole number stays inside."""
        whole = round(row[0]) if abs(row[0]) > 40 or row[0] % 1 == 0 else 0
        return written(math.exp(row[0] - whole)) * sympy.exp(self.sum(np.append(0, row[1:])) + whole)

    def _powers(self, unit: int) -> Iterator[sympy.Expr]:
        """Inputs under the same root or power share it, as in sqrt(l/g)."""
        graph, shared = self.graph, defaultdict(list)
        for source in graph.sources(unit):
            exponent = graph.weights[unit, source]
            if graph.is_whole(unit, source):
                yield self.nodes[source] ** int(exponent)
                continue
            rows = graph.weights if graph.kinds[source] == LINEAR else np.eye(len(self.values))
            base = self._magnitude(rows[source])
            shared[abs(exponent), 0 if base.is_Symbol else source].append((base, 1 if exponent > 0 else -1))
        for (exponent, _), bases in shared.items():
            side, fraction = max(sign for _, sign in bases), Fraction(exponent).limit_denominator(4)
            power = sympy.Rational(fraction) if float(fraction) == exponent else written(exponent)
            yield sympy.Mul(*(base ** (sign * side) for base, sign in bases)) ** (side * power)

    def _magnitude(self, row: np.ndarray) -> sympy.Expr:
        """|sum|, as a Power lane takes it. The bars are left out where its sign can be trusted."""
        used = row.nonzero()[0]
        terms = row[used, None] * self.values[used]
        for sign in (1, -1) if row.tobytes() in self.spare else ():
            plain = (sign * terms >= 0).all() and set(self.graph.kinds[used]) <= _ONE_SIGNED
            sums = sign * terms.sum(0)
            if plain or sums.min() >= (0 if self.at_rounding else _CLEAR_OF_ZERO * np.abs(sums).max()):
                return self.sum(sign * row)
        return self.bars.setdefault(row.tobytes(), sympy.Abs(self.sum(row), evaluate=False))


def _factored(terms: list[sympy.Expr]) -> sympy.Expr:
    """Their sum, with the factors that all have in common taken out."""
    numbers, products = zip(*(term.as_coeff_Mul() for term in terms), strict=True) if terms else ((), ())
    factors = [set(sympy.Mul.make_args(product)) for product in products]
    if len(terms) < 2 or not (common := sympy.Mul(*set.intersection(*factors))).free_symbols:
        return sympy.Add(*terms)
    scale = abs(numbers[0]) if len(set(map(abs, numbers))) == 1 else sympy.S.One
    rests = [sympy.Mul(*(own - set(sympy.Mul.make_args(common)))) for own in factors]
    signs = numbers if scale == 1 else map(sympy.sign, numbers)
    return scale * common * sympy.Add(*map(_times, signs, rests))


def _times(number: sympy.Expr, part: sympy.Expr) -> sympy.Expr:
    """A bracket stays a bracket."""
    kept = part.is_Add and number.is_Number and number != 1
    return sympy.Mul(number, part, evaluate=False) if kept else number * part


def _length(form: tuple[float, list[np.ndarray], np.ndarray]) -> float:
    """About how long a way of writing a kink is."""
    scale, sides, rest = form
    numbers = np.abs(np.concatenate([[scale], *sides, rest]))
    digits = [0 if number == 1 else len(f"{number:.13g}") for number in numbers[numbers != 0]]
    return sum(3 + count for count in digits) - digits[0] / 2 + 2 * sum(not side.any() for side in sides)
