"""A network as a SymPy expression that a person can read."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
import sympy

from lanes.discovery.constants import written
from lanes.discovery.fitting import Candidate
from lanes.discovery.kernel import ABS, EXP, INPUT, LINEAR, LOG, POWER, RELU, SINE, TANH

_FUNCTIONS = {SINE: sympy.sin, TANH: sympy.tanh, EXP: sympy.exp, LINEAR: lambda z: z}
_ONE_SIGNED = {INPUT, POWER, EXP, RELU, ABS}


def expression(candidate: Candidate, names: Sequence[str]) -> sympy.Expr:
    """The candidate's function, of one symbol for each name."""
    # SymPy simplifies exp(log(z)) or sqrt(z)**2 to z, so there the bars must stay for the network to agree.
    cautious = _Writer(candidate, names, set())
    exposed = set(_exposed(barred := cautious.sum(candidate.graph.weights[-1])))
    spare = {place for place, bars in cautious.bars.items() if bars not in exposed}
    return _Writer(candidate, names, spare).sum(candidate.graph.weights[-1]) if spare else barred


def _exposed(part: sympy.Expr, sheltered: bool = False) -> Iterator[sympy.Expr]:
    """The absolute values that are not under a logarithm, a root or an even power."""
    if isinstance(part, sympy.Abs) and not sheltered:
        yield part
    shelters = isinstance(part, sympy.log) or (part.is_Pow and float(part.exp) % 2 != 1)
    for argument in part.args:
        yield from _exposed(argument, shelters)


class _Writer:
    """Sums stay rows of weights until they are written, so that terms can still move into a Max or Min."""

    def __init__(self, candidate: Candidate, names: Sequence[str], spare: set[bytes]) -> None:
        """`spare` holds the rows whose bars may be left out; `bars` gets those of the others."""
        self.spare = spare
        self.bars: dict[bytes, sympy.Expr] = {}
        self.graph, self.values, self.at_rounding = candidate.graph, candidate.values, candidate.at_rounding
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
        terms += [written(row[j], phase and not j) * self.nodes[j] for j in row.nonzero()[0]]
        return sympy.Add(*terms)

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
            powers = (self._power(unit, source) for source in self.graph.sources(unit))
            return sympy.Mul(sympy.exp(written(row[0])), *powers)
        if kind == LOG:
            return sympy.log(self._magnitude(row))
        if kind in (RELU, ABS):
            return self.sum(np.eye(len(row))[unit])
        return _FUNCTIONS[kind](self.sum(row, phase=kind == SINE))

    def _power(self, unit: int, source: int) -> sympy.Expr:
        exponent = self.graph.weights[unit, source]
        if self.graph.is_whole(unit, source):
            return self.nodes[source] ** int(exponent)
        fraction = Fraction(exponent).limit_denominator(4)
        power = sympy.Rational(fraction) if float(fraction) == exponent else written(exponent)
        linear = self.graph.kinds[source] == LINEAR
        return self._magnitude((self.graph.weights if linear else np.eye(len(self.values)))[source]) ** power

    def _magnitude(self, row: np.ndarray) -> sympy.Expr:
        """|sum|, as a Power lane takes it. The bars are left out where its sign can be trusted."""
        used = row.nonzero()[0]
        terms = row[used, None] * self.values[used]
        for sign in (1, -1) if row.tobytes() in self.spare else ():
            plain = (sign * terms >= 0).all() and set(self.graph.kinds[used]) <= _ONE_SIGNED
            if plain or (self.at_rounding and (sign * terms.sum(0) >= 0).all()):
                return self.sum(sign * row)
        return self.bars.setdefault(row.tobytes(), sympy.Abs(self.sum(row), evaluate=False))


def _length(form: tuple[float, list[np.ndarray], np.ndarray]) -> float:
    """About how long a way of writing a kink is."""
    scale, sides, rest = form
    numbers = np.abs(np.concatenate([[scale], *sides, rest]))
    digits = [0 if number == 1 else len(f"{number:.13g}") for number in numbers[numbers != 0]]
    return sum(3 + count for count in digits) - digits[0] / 2 + 2 * sum(not side.any() for side in sides)
