"""Other ways of writing the same network, or nearly the same. Each may be shorter, or leave more to prune."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from lanes.discovery.graph import Fit, Graph, Unit, operators
from lanes.discovery.graph.operators import ABS, EXP, GAUSS, LINEAR, LOG, POWER, RELU, SIGMOID, SINE, STEP

_ALIKE = 0.995  # two nodes that are so correlated may stand in for each other
_TWINS: dict[int, list[tuple[int, float, float, float, float]]] = {
    RELU: [(RELU, -1, 1, 1, 0), (ABS, 1, 0.5, 0.5, 0)],
    ABS: [(RELU, 1, 2, -1, 0), (RELU, -1, 2, 1, 0)],
    operators.TANH: [(SIGMOID, 2, 2, 0, -1), (SIGMOID, -2, -2, 0, 1)],
    SIGMOID: [(SIGMOID, -1, -1, 0, 1)],
    STEP: [(STEP, -1, -1, 0, 1)],
}
"""For f, each (g, rate, factor, slope, shift) with f(z) = factor·g(rate·z) + slope·z + shift."""


def rewritings(fit: Fit) -> Iterator[Graph]:
    """Yield each rewriting of one unit, of two, or of one sum."""
    graph, values = fit.graph, fit.values
    for unit in graph.units:
        kind = graph.kinds[unit]
        if kind != POWER and kind != LINEAR:  # perhaps it is only used where it is straight
            yield graph.replaced(unit, graph.as_unit(unit, LINEAR))
        if kind == LINEAR:
            yield from _multiplied_out(graph, unit)
        for rule in (_powers, _quotients) if kind == POWER else (_cleared, _twins, _bells):
            yield from (graph.replaced(unit, other) for other in rule(fit, unit))
        for consumer in graph.consumers(unit):
            if not graph.free[consumer, unit]:  # out of reach of `_cuts`
                yield graph.fixed([(consumer, unit, 0)], values)
    for a, b in itertools.combinations((np.flatnonzero(graph.used[1:]) + 1).tolist(), 2):
        if abs(np.corrcoef(values[[a, b]])[0, 1]) > _ALIKE and not graph.downstream(a)[b]:
            slope, shift = np.polyfit(values[a] / fit.spreads[a], values[b], 1)
            yield graph.replaced(b, Unit(LINEAR, ((a, slope / fit.spreads[a]),), shift))
    for total in range(graph.inputs + 1, graph.output + 1):
        if graph.kinds[total] not in (POWER, STEP):
            yield from _factored(graph, total)
            yield from _squares(fit, total)
            yield from _joined(graph, total)


def _cleared(fit: Fit, unit: int) -> Iterator[Unit]:
    """A bracket without its divisors and common factors, which move outside: 1 + b/x as (x + b)/x."""
    graph = fit.graph
    if (kind := graph.kinds[unit]) not in (LINEAR, RELU, ABS, STEP):
        return
    terms = _terms(graph, unit) | ({0: Unit(POWER, ())} if graph.weights[unit, 0] else {})
    exponents = {j: dict(term.sources) for j, term in terms.items()}
    bases = dict.fromkeys(base for term in exponents.values() for base in term)
    lowest = {base: min(term.get(base, 0) for term in exponents.values()) for base in bases}
    outside = {base: p for base, p in lowest.items() if p and p % 0.5 == 0}
    if outside and len(terms) > 1:
        inverse = tuple((base, -p) for base, p in outside.items())
        parts = {j: term._replace(sources=term.sources + inverse) for j, term in terms.items()}
        bracket = Unit(kind, tuple((part, graph.weights[unit, j]) for j, part in parts.items()))
        yield bracket if kind == STEP else Unit(POWER, ((bracket, 1), *outside.items()))


def _powers(fit: Fit, unit: int) -> Iterator[Unit]:
    """A small power is all but a logarithm, and a high one all but an exponential.

    A fitted exponent applies to its base's size. Fixed at ±1 it would not, so there the base gets bars.
    """
    graph, values = fit.graph, fit.values
    factors, bias = graph.factors(unit), graph.weights[unit, 0]
    small = {j: p for j, p in factors.items() if 0 < abs(p) < 0.3}
    if small == factors:
        yield Unit(LINEAR, tuple((Unit(LOG, ((j, 1.0),)), p * values[unit].mean()) for j, p in small.items()))
    elif small:
        others, exponent = _others(factors, *small), max(small.values(), key=abs)
        log = Unit(LOG, ((Unit(POWER, tuple((j, p / exponent) for j, p in small.items())), 1.0),))
        plain, with_log = Unit(POWER, others, bias), Unit(POWER, (*others, (log, 1)), bias)
        yield Unit(LINEAR, ((plain, 1.0), (with_log, exponent)))
    for base, p in factors.items():
        others = _others(factors, base)
        if abs(p) > 3 and graph.kinds[base] == LINEAR and values[base].min() > 0:
            exponential = graph.as_unit(base, EXP, p / (typical := np.median(values[base])), -p)
            yield Unit(POWER, (*others, (exponential, 1)), bias + p * math.log(typical))
        if isinstance(p, float) and abs(abs(p) - 1) < 0.05 and values[base].min() < 0:
            yield Unit(POWER, (*others, (Unit(ABS, ((base, 1.0),)), round(p))), bias)


def _others(factors: dict[int, float], *bases: int) -> tuple[tuple[int, float], ...]:
    return tuple((base, p) for base, p in factors.items() if base not in bases)


def _twins(fit: Fit, unit: int) -> Iterator[Unit]:
    """The unit as each function that differs from it only by a factor and a straight line."""
    for kind, rate, factor, slope, shift in _TWINS.get(fit.graph.kinds[unit], ()):
        line = [(fit.graph.as_unit(unit, LINEAR), slope)] if slope else []
        yield Unit(LINEAR, ((fit.graph.as_unit(unit, kind, rate), factor), *line), shift)


def _bells(fit: Fit, unit: int) -> Iterator[Unit]:
    """The exponential of a parabola in one input as a Gaussian."""
    graph = fit.graph
    read = [j for j in graph.inputs_read if graph.downstream(j)[unit]] if graph.kinds[unit] == EXP else []
    if len(read) == 1:
        x, z = fit.values[read[0]], graph.weights[unit] @ fit.values
        (a, b, c), misses = np.linalg.lstsq(np.vander((x - x.mean()) / x.std(), 3), z)[:2]
        if a < -1e-3 * z.std() and misses.sum() < 1e-3 * len(z) * z.var() and c - b * b / (4 * a) < 300:
            rate = math.sqrt(-2 * a)
            bell = Unit(GAUSS, ((read[0], rate / x.std()),), rate * (b / (2 * a) - x.mean() / x.std()))
            yield Unit(LINEAR, ((bell, math.exp(c - b * b / (4 * a))),))


def _quotients(fit: Fit, unit: int) -> Iterator[Unit]:
    """A quotient as a logistic or a saturation, where it is one but for a factor and a constant."""
    graph, factors, bias = fit.graph, fit.graph.factors(unit), fit.graph.weights[unit, 0]
    for divisor in (j for j, p in factors.items() if p == -1 and graph.kinds[j] == LINEAR):
        weights, terms = graph.weights[divisor], graph.weights[divisor].nonzero()[0].tolist()
        rest = _others(factors, divisor)
        for a, b in itertools.permutations(terms) if len(terms) == 2 else ():
            if not a and graph.kinds[b] == EXP and 0 < weights[b] / weights[a] < math.inf:
                logistic = graph.as_unit(b, SIGMOID, -1, -math.log(weights[b] / weights[a]))
                yield Unit(LINEAR, ((Unit(POWER, (*rest, (logistic, 1)), bias), 1 / weights[a]),))
            if not a or a in factors:  # a/(a + b) = 1 − b/(a + b)
                whole = Unit(POWER, (*rest, *[(a, -1)] * bool(a)), bias)
                other = Unit(POWER, (*whole.sources, *[(b, 1)] * bool(b), (divisor, -1)), bias)
                yield Unit(LINEAR, ((other, -weights[b] / weights[a]), (whole, 1 / weights[a])))


def _multiplied_out(graph: Graph, unit: int) -> Iterator[Graph]:
    """(a + b)·c as a·c + b·c, and likewise a square."""
    for consumer in graph.consumers(unit):
        factors, terms = graph.factors(consumer), []
        if isinstance(degree := factors.pop(unit), int) and degree in (1, 2):
            for nodes in itertools.product(graph.linked[unit].nonzero()[0].tolist(), repeat=degree):
                term = (*factors.items(), *((node, 1) for node in nodes if node))
                weight = graph.weights[unit, nodes].prod()
                terms.append((Unit(POWER, term, graph.weights[consumer, 0]), weight))
            yield graph.replaced(consumer, Unit(LINEAR, tuple(terms)))


def _terms(graph: Graph, total: int) -> dict[int, Unit]:
    """Each term of a sum as a product."""
    terms = {j: Unit.product(j) for j in graph.sources(total)}
    products = [j for j in terms if graph.kinds[j] == POWER]
    return terms | {j: Unit(POWER, tuple(graph.factors(j).items()), graph.weights[j, 0]) for j in products}


def _factored(graph: Graph, total: int) -> Iterator[Graph]:
    """a·c + b·c as (a + b)·c, where c is a unit or several inputs."""
    terms, sharing = _terms(graph, total), defaultdict(list)
    for factor in {factor for term in terms.values() for factor in term.sources}:
        sharing[tuple(j for j, term in terms.items() if factor in term.sources)].append(factor)
    for members, shared in sorted(sharing.items()):
        if len(members) > 1 and (len(shared) > 1 or shared[0][0] not in range(graph.inputs + 1)):
            rests = []
            for j in members:
                rest = tuple(factor for factor in terms[j].sources if factor not in shared)
                rests.append((terms[j]._replace(sources=rest), graph.weights[total, j]))
            factored = Unit(POWER, (*shared, (Unit(LINEAR, tuple(rests)), 1)))
            yield graph.plus(factored, weight=1.0, without=members, at=total)


def _squares(fit: Fit, total: int) -> Iterator[Graph]:
    """a² + 2·a·b + b² as (a + b)²."""
    graph, terms = fit.graph, _terms(fit.graph, total) | {0: Unit(POWER, ())}
    weights = {j: graph.weights[total, j] * np.exp(term.bias) for j, term in terms.items()}
    even = [j for j, term in terms.items() if weights[j] and not any(p % 2 for _, p in term.sources)]
    for a, b in itertools.combinations(even, 2):
        roots = [Unit(POWER, tuple((base, int(p) // 2) for base, p in terms[j].sources)) for j in (a, b)]
        both = Counter(dict(roots[0].sources))
        both.update(dict(roots[1].sources))
        for middle in (j for j in terms if dict(terms[j].sources) == {k: p for k, p in both.items() if p}):
            ratio = weights[middle] / (2 * weights[a])
            if abs(ratio**2 * weights[a] / weights[b] - 1) < 0.1:
                square = Unit.power(Unit(LINEAR, ((roots[0], 1.0), (roots[1], ratio))), 2)
                yield graph.plus(square, weight=weights[a], without=(a, b, middle), at=total)


def _joined(graph: Graph, total: int) -> Iterator[Graph]:
    """Two logarithms as one, or two waves as a product, where their weights are of about one size."""
    for a, b in itertools.combinations(graph.sources(total), 2):
        kind, (first, second) = graph.kinds[a], graph.weights[total, [a, b]]
        if kind == graph.kinds[b] in (LOG, SINE) and abs(abs(first) - abs(second)) < 0.2 * abs(first):
            u, v, sign = graph.as_unit(a, LINEAR), graph.as_unit(b, LINEAR), round(second / first)
            if kind == LOG:
                joined, weight = Unit(LOG, ((Unit(POWER, ((u, 1), (v, sign))), 1.0),)), first
            else:  # sin u ± sin v = 2 sin((u ± v) / 2) cos((u ∓ v) / 2)
                cosine = Unit(SINE, ((u, 0.5), (v, -sign / 2)), np.pi / 2)
                joined, weight = Unit.product(Unit(SINE, ((u, 0.5), (v, sign / 2))), cosine), 2 * first
            yield graph.plus(joined, weight=weight, without=(a, b), at=total)
