"""Take out of a network whatever does not pay for itself."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from lanes.discovery.fitting import Candidate, Fitter
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import ABS, EXP, LINEAR, LOG, POWER, RELU, SINE

_TRIES = 3


def prune(candidate: Candidate, fitter: Fitter, price: float) -> Candidate:
    """Cut weights and fix exponents at whole numbers, for as long as that improves the score."""
    while True:
        for graph in _cuts(candidate, price):
            smaller = fitter.fit(graph, 15)
            if smaller and smaller.size < candidate.size and smaller.score(price) < candidate.score(price):
                candidate = smaller
                break
        else:
            return candidate


def simplify(candidate: Candidate, fitter: Fitter, price: float) -> Candidate:
    """Prune, and also try other ways of writing each unit, which may leave more to prune."""
    candidate = prune(candidate, fitter, price)
    while True:
        for graph in _rewritings(candidate):
            other = fitter.fit(graph)
            if other and other.level < candidate.level + 8 * price:
                other = prune(other, fitter, price)
                if other.score(price) < candidate.score(price) - price / 2:
                    candidate = other
                    break
        else:
            return candidate


def without_a_unit(candidate: Candidate) -> Iterator[Graph]:
    """The graph less each unit in turn, and less all that only served that unit."""
    for unit in candidate.graph.units:
        child = candidate.graph.copy()
        for consumer in child.consumers(unit):
            child.fix(consumer, unit, 0, candidate.values)
        yield child


def _cuts(candidate: Candidate, price: float) -> Iterator[Graph]:
    """The likeliest cuts, by how many standard errors each weight would have to move."""
    graph, errors, options = candidate.graph, candidate.errors, []
    for unit, source in np.argwhere(graph.fitted).tolist():
        kind, weight = graph.kinds[unit], graph.weights[unit, source]
        if not source and (kind not in (LINEAR, LOG) or unit == graph.output):
            continue
        for value in {0, round(weight)} if kind == POWER else {0}:
            distance = abs(weight - value) / (errors[unit, source] + 1e-300)
            saving = 1 if value or not source else 2
            if source > graph.inputs and not value and len(graph.consumers(source)) == 1:
                saving += 2 + 2 * len(graph.sources(source))
            rise = math.log1p(min(distance, 1e100) ** 2 / len(candidate.samples))
            if rise < 2 * price * saving or (candidate.at_rounding and distance < 30):
                options.append((rise - price * saving, distance, unit, source, value))
    options.sort()
    hopeless = [option for option in options if option[1] < 1.5]
    batches = [hopeless] if len(hopeless) > 2 else []
    batches += [hopeless[: len(hopeless) // 3]] if len(hopeless) > 5 else []
    for batch in (
        *batches,
        *([option] for option in options[: 4 * _TRIES if candidate.at_rounding else _TRIES]),
    ):
        child = graph.copy()
        for _, _, unit, source, value in reversed(batch):
            child.fix(unit, source, value, candidate.values)
        yield child


def _rewritings(candidate: Candidate) -> Iterator[Graph]:
    graph, values = candidate.graph, candidate.values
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
        if kind == POWER:  # for a small exponent, a power is all but a sum of logarithms
            logs = [(Unit(LOG, ((j, 1.0),)), exponent) for j, exponent in _factors(graph, unit).items()]
            if all(abs(exponent) < 0.3 for _, exponent in logs):
                child = graph.copy()
                child.replace(unit, Unit(LINEAR, tuple((log, p * values[unit].mean()) for log, p in logs)))
                yield child
        if kind == EXP and all(graph.kinds[source] == LOG for source in graph.sources(unit)):
            child = graph.copy()
            bases = [(graph.as_unit(j, LINEAR), float(graph.weights[unit, j])) for j in graph.sources(unit)]
            child.replace(unit, Unit(POWER, tuple(bases), graph.weights[unit, 0]))
            yield child
        for consumer in consumers:
            if not graph.free[consumer, unit]:  # out of reach of `_cuts`
                child = graph.copy()
                child.fix(consumer, unit, 0, values)
                yield child
    for a, b in itertools.combinations((np.flatnonzero(graph.used[1:]) + 1).tolist(), 2):
        if graph.kinds[a] == graph.kinds[b] == SINE:
            yield from _wave_product(graph, a, b)
        if _are_alike(values[a], values[b]) and not graph.downstream(a)[b]:
            child = graph.copy()
            slope, shift = np.polyfit(values[a] / candidate.spreads[a], values[b], 1)
            child.replace(b, Unit(LINEAR, ((a, slope / candidate.spreads[a]),), shift))
            yield child
    yield from _factored(graph)


def _are_alike(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(abs(np.corrcoef(a, b)[0, 1]) > 0.995)


def _other_kinks(graph: Graph, unit: int) -> Iterator[Graph]:
    """max(z, 0), max(−z, 0) and |z| / 2 differ only by straight lines."""
    forms = [(RELU, -1, 1, 1), (ABS, 1, 0.5, 0.5)]
    if graph.kinds[unit] == ABS:
        forms = [(RELU, 1, 2, -1), (RELU, -1, 2, 1)]
    for kind, sign, share, line in forms:
        child = graph.copy()
        parts = ((graph.as_unit(unit, kind, sign), share), (graph.as_unit(unit, LINEAR), line))
        child.replace(unit, Unit(LINEAR, parts))
        yield child


def _factors(graph: Graph, unit: int) -> dict[int, float]:
    row = graph.weights[unit]
    return {j: int(row[j]) if graph.is_whole(unit, j) else float(row[j]) for j in graph.sources(unit)}


def _multiplied_out(graph: Graph, unit: int) -> Iterator[Graph]:
    """(a + b)·c as a·c + b·c, and likewise a square."""
    for product in graph.consumers(unit):
        factors = _factors(graph, product)
        degree = factors.pop(unit)
        if isinstance(degree, int) and degree in (1, 2):
            terms = []
            for nodes in itertools.product(graph.linked[unit].nonzero()[0].tolist(), repeat=degree):
                term = (*factors.items(), *((node, 1) for node in nodes if node))
                terms.append(
                    (Unit(POWER, term, graph.weights[product, 0]), graph.weights[unit, nodes].prod())
                )
            child = graph.copy()
            child.replace(product, Unit(LINEAR, tuple(terms)))
            yield child


def _factored(graph: Graph) -> Iterator[Graph]:
    """a·c + b·c as (a + b)·c, where c is a unit."""
    out = graph.output
    for shared in graph.units:
        products = [
            j
            for j in graph.consumers(shared)
            if graph.kinds[j] == POWER and graph.linked[out, j] and _factors(graph, j)[shared] == 1
        ]
        if len(products) + graph.linked[out, shared] > 1:
            child, terms = graph.copy(), []
            for j in products:
                rest = tuple(factor for factor in _factors(graph, j).items() if factor[0] != shared)
                terms.append((Unit(POWER, rest, graph.weights[j, 0]), graph.weights[out, j]))
                child.cut(out, j)
            child.cut(out, shared)
            total = Unit(LINEAR, tuple(terms), graph.weights[out, shared])
            child.connect(out, Unit(POWER, ((shared, 1), (total, 1))))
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
