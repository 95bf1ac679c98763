"""Other ways of writing the same network, or nearly the same. Each may be shorter, or leave more to prune."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from lanes.discovery.graph import Fit, Graph, Unit, operators
from lanes.discovery.graph.operators import ABS, EXP, GAUSS, LINEAR, LOG, POWER, RELU, SIGMOID, SINE, STEP


def rewritings(fit: Fit) -> Iterator[Graph]:
    graph, values = fit.graph, fit.values
    for unit in graph.units:
        kind, consumers = graph.kinds[unit], graph.consumers(unit)
        if kind in (RELU, ABS):
            yield from _other_kinks(graph, unit)
        if kind != POWER and kind != LINEAR:  # perhaps it is only used where it is straight
            child = graph.copy()
            child.kinds[unit] = LINEAR
            yield child
        if kind == LINEAR:
            yield from _multiplied_out(graph, unit)
        for other in (*_cleared(graph, unit), *_limits(fit, unit), *_named_forms(fit, unit)):
            yield graph.replaced(unit, other)
        for consumer in consumers:
            if not graph.free[consumer, unit]:  # out of reach of `_cuts`
                child = graph.copy()
                child.fix(consumer, unit, 0, values)
                yield child
    for a, b in itertools.combinations((np.flatnonzero(graph.used[1:]) + 1).tolist(), 2):
        if graph.kinds[a] == graph.kinds[b] == SINE:
            yield from _wave_product(graph, a, b)
        if _are_alike(values[a], values[b]) and not graph.downstream(a)[b]:
            slope, shift = np.polyfit(values[a] / fit.spreads[a], values[b], 1)
            yield graph.replaced(b, Unit(LINEAR, ((a, slope / fit.spreads[a]),), shift))
    for total in range(graph.inputs + 1, graph.output + 1):
        if graph.kinds[total] not in (POWER, STEP):
            yield from _factored(graph, total)
            yield from _squares(fit, total)
            yield from _joined_logarithms(graph, total)


def _cleared(graph: Graph, unit: int) -> Iterator[Unit]:
    """A bracket without its divisors and common factors, which move outside: 1 + b/x as (x + b)/x."""
    if (kind := graph.kinds[unit]) not in (LINEAR, RELU, ABS, STEP):
        return
    terms = _terms(graph, unit) | ({0: Unit(POWER, ())} if graph.weights[unit, 0] else {})
    exponents = {j: dict(term.sources) for j, term in terms.items()}
    bases = dict.fromkeys(base for term in exponents.values() for base in term)
    lowest = {base: min(term.get(base, 0) for term in exponents.values()) for base in bases}
    outside = {base: p for base, p in lowest.items() if p and p % 0.5 == 0}
    if outside and len(terms) > 1:
        inverse = tuple((base, -p) for base, p in outside.items())
        parts = (
            (term._replace(sources=term.sources + inverse), graph.weights[unit, j])
            for j, term in terms.items()
        )
        bracket = Unit(kind, tuple(parts))
        yield bracket if kind == STEP else Unit(POWER, ((bracket, 1), *outside.items()))


def _limits(fit: Fit, unit: int) -> Iterator[Unit]:
    """A small power is all but a logarithm, and a high one all but an exponential."""
    graph, values = fit.graph, fit.values
    kind, sources, row = graph.kinds[unit], graph.sources(unit), graph.weights[unit]
    if kind == EXP and all(graph.kinds[j] == LOG for j in sources):
        yield Unit(POWER, tuple((graph.as_unit(j, LINEAR), float(row[j])) for j in sources), row[0])
    small = [j for j in sources if kind == POWER and 0 < abs(row[j]) < 0.3]
    if small == sources:
        yield Unit(LINEAR, tuple((Unit(LOG, ((j, 1.0),)), row[j] * values[unit].mean()) for j in sources))
    elif small:
        others = tuple(factor for factor in graph.factors(unit).items() if factor[0] not in small)
        exponent = max(row[small], key=abs)
        log = Unit(LOG, ((Unit(POWER, tuple((j, float(row[j] / exponent)) for j in small)), 1.0),))
        plain, with_log = Unit(POWER, others, row[0]), Unit(POWER, (*others, (log, 1)), row[0])
        yield Unit(LINEAR, ((plain, 1.0), (with_log, exponent)))
    for base in (j for j in sources if kind == POWER and abs(row[j]) > 3 and graph.kinds[j] == LINEAR):
        if values[base].min() > 0:
            typical, rest = np.median(values[base]), (f for f in graph.factors(unit).items() if f[0] != base)
            exponential = graph.as_unit(base, EXP, row[base] / typical, -row[base])
            yield Unit(POWER, (*rest, (exponential, 1)), row[0] + row[base] * math.log(typical))


def _joined_logarithms(graph: Graph, total: int) -> Iterator[Graph]:
    """log a ± log b as one logarithm."""
    for a, b in itertools.combinations([j for j in graph.sources(total) if graph.kinds[j] == LOG], 2):
        first, second = graph.weights[total, [a, b]]
        if first and abs(abs(second / first) - 1) < 0.1:
            exponent = 1 if first * second > 0 else -1
            factors = (graph.as_unit(a, LINEAR), 1), (graph.as_unit(b, LINEAR), exponent)
            child = graph.copy()
            child.cut(total, a)
            child.cut(total, b)
            child.connect(total, Unit(LOG, ((Unit(POWER, factors), 1.0),)), first)
            yield child


def _named_forms(fit: Fit, unit: int) -> Iterator[Unit]:
    """The unit as a logistic, a Gaussian or a saturation, where it is one but for a factor and a constant."""
    graph = fit.graph
    kind, row, sources = graph.kinds[unit], graph.weights[unit], graph.sources(unit)
    if kind == operators.TANH and row[0]:
        for side in 1, -1:
            yield Unit(LINEAR, ((graph.as_unit(unit, SIGMOID, side * 2), side * 2),), -side)
    if kind in (SIGMOID, STEP):
        yield Unit(LINEAR, ((graph.as_unit(unit, kind, -1), -1.0),), 1.0)
    if kind == EXP and len(read := [j for j in range(1, graph.inputs + 1) if graph.downstream(j)[unit]]) == 1:
        x, z = fit.values[read[0]], row @ fit.values
        u = (x - x.mean()) / x.std()
        (a, b, c), misses = np.linalg.lstsq(np.vander(u, 3), z)[:2]
        if a < -1e-3 * z.std() and misses.sum() < 1e-3 * len(z) * z.var() and c - b * b / (4 * a) < 300:
            rate = math.sqrt(-2 * a)
            bell = Unit(GAUSS, ((read[0], rate / x.std()),), rate * (b / (2 * a) - x.mean() / x.std()))
            yield Unit(LINEAR, ((bell, math.exp(c - b * b / (4 * a))),))
    for divisor in (j for j in sources if kind == POWER and row[j] == -1 and graph.kinds[j] == LINEAR):
        weights = graph.weights[divisor]
        rest = tuple(factor for factor in graph.factors(unit).items() if factor[0] != divisor)
        for a, b in (
            itertools.permutations(weights.nonzero()[0].tolist()) if np.count_nonzero(weights) == 2 else ()
        ):
            if not a and graph.kinds[b] == EXP and 0 < weights[b] / weights[a] < math.inf:
                logistic = graph.as_unit(b, SIGMOID, -1, -math.log(weights[b] / weights[a]))
                yield Unit(LINEAR, ((Unit(POWER, (*rest, (logistic, 1)), row[0]), 1 / weights[a]),))
            if not a or a in sources:  # a/(a + b) = 1 − b/(a + b)
                whole = (*rest, *[(a, -1)] * bool(a))
                other = Unit(POWER, (*whole, *[(b, 1)] * bool(b), (divisor, -1)), row[0])
                terms = (other, -weights[b] / weights[a]), (Unit(POWER, whole, row[0]), 1 / weights[a])
                yield Unit(LINEAR, terms)


def _are_alike(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(abs(np.corrcoef(a, b)[0, 1]) > 0.995)


def _other_kinks(graph: Graph, unit: int) -> Iterator[Graph]:
    """max(z, 0), max(−z, 0) and |z| / 2 differ only by straight lines."""
    forms = [(RELU, -1, 1, 1), (ABS, 1, 0.5, 0.5)]
    if graph.kinds[unit] == ABS:
        forms = [(RELU, 1, 2, -1), (RELU, -1, 2, 1)]
    for kind, sign, share, line in forms:
        parts = ((graph.as_unit(unit, kind, sign), share), (graph.as_unit(unit, LINEAR), line))
        yield graph.replaced(unit, Unit(LINEAR, parts))


def _multiplied_out(graph: Graph, unit: int) -> Iterator[Graph]:
    """(a + b)·c as a·c + b·c, and likewise a square."""
    for product in graph.consumers(unit):
        factors = graph.factors(product)
        degree = factors.pop(unit)
        if isinstance(degree, int) and degree in (1, 2):
            terms = []
            for nodes in itertools.product(graph.linked[unit].nonzero()[0].tolist(), repeat=degree):
                term = (*factors.items(), *((node, 1) for node in nodes if node))
                weight = graph.weights[unit, nodes].prod()
                terms.append((Unit(POWER, term, graph.weights[product, 0]), weight))
            yield graph.replaced(product, Unit(LINEAR, tuple(terms)))


def _terms(graph: Graph, total: int) -> dict[int, Unit]:
    """Each term of a sum as a product."""
    terms = {j: Unit(POWER, ((j, 1),)) for j in graph.sources(total)}
    products = [j for j in terms if graph.kinds[j] == POWER]
    return terms | {j: Unit(POWER, tuple(graph.factors(j).items()), graph.weights[j, 0]) for j in products}


def _factored(graph: Graph, total: int) -> Iterator[Graph]:
    """a·c + b·c as (a + b)·c, where c is a unit or several inputs."""
    terms, sharing = _terms(graph, total), defaultdict(list)
    for factor in {factor for term in terms.values() for factor in term.sources}:
        sharing[tuple(j for j, term in terms.items() if factor in term.sources)].append(factor)
    for members, shared in sorted(sharing.items()):
        if len(members) > 1 and (len(shared) > 1 or shared[0][0] not in range(graph.inputs + 1)):
            child, rests = graph.copy(), []
            for j in members:
                rest = tuple(factor for factor in terms[j].sources if factor not in shared)
                rests.append((terms[j]._replace(sources=rest), graph.weights[total, j]))
                child.cut(total, j)
            child.connect(total, Unit(POWER, (*shared, (Unit(LINEAR, tuple(rests)), 1))), 1.0)
            yield child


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
                child = graph.copy()
                for j in (a, b, middle):
                    child.cut(total, j)
                base = Unit(LINEAR, ((roots[0], 1.0), (roots[1], ratio)))
                child.connect(total, Unit(POWER, ((base, 2),)), weights[a])
                yield child


def _wave_product(graph: Graph, a: int, b: int) -> Iterator[Graph]:
    """sin a + sin b = 2 sin((a + b) / 2) cos((a − b) / 2), for two waves of about the same amplitude."""
    for consumer in set(graph.consumers(a)) & set(graph.consumers(b)):
        first, second = graph.weights[consumer, [a, b]]
        if graph.kinds[consumer] != POWER and abs(abs(first) - abs(second)) < 0.2 * abs(first):
            sign, child = math.copysign(1, first * second), graph.copy()
            halves = []
            for side, phase in ((sign, 0), (-sign, np.pi / 2)):
                parts = ((graph.as_unit(a, LINEAR), 0.5), (graph.as_unit(b, LINEAR), side / 2))
                halves.append((Unit(SINE, parts, phase), 1))
            child.cut(consumer, a)
            child.cut(consumer, b)
            child.connect(consumer, Unit(POWER, tuple(halves)), 2 * first)
            yield child
