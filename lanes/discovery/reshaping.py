"""Larger steps than one unit at a time, for targets that greedy growth would not reach."""

import math
from collections.abc import Iterator

import numpy as np

from lanes.discovery.features import Sources
from lanes.discovery.fitting import Candidate
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import ABS, EXP, LINEAR, LOG, POWER, RELU, SINE, TANH
from lanes.discovery.polynomials import monomials, product

_MOST_TERMS = 36


def loosened(graph: Graph, parent: Candidate) -> Iterator[Graph]:
    """The graph with its whole exponents set free, where the base is positive."""
    known = len(parent.values) - 1
    loose = np.zeros_like(graph.free)
    loose[graph.kinds == POWER, :known] = parent.values[:-1].min(1) >= 0
    loose &= graph.linked & ~graph.free
    if loose.any():
        child = graph.copy()
        child.free |= loose
        yield child


def _paired(nodes: list[int], weights: np.ndarray) -> tuple[tuple[int | Unit, float], ...]:
    return tuple(zip(nodes, weights.tolist(), strict=True))


def _monomials(nodes: list[int], degree: int) -> list[Unit]:
    return [product(term) for term in monomials(nodes, degree) if term]


def _likely_inputs(graph: Graph, sources: Sources, most: int) -> list[int]:
    inputs = sources.only(sources.nodes <= graph.inputs)
    return inputs.groups(min(most, len(inputs.nodes)), 1)[0].tolist() if len(inputs.nodes) else []


def polynomials(graph: Graph, sources: Sources) -> Iterator[Graph]:
    """A whole polynomial at once, for pruning to thin out: its terms are too alike to be found one by one."""
    nodes = _likely_inputs(graph, sources, 6)
    room = min(_MOST_TERMS, sources.values.shape[1] // 2)
    degrees = [degree for degree in range(2, 7) if math.comb(len(nodes) + degree, degree) <= room]
    for degree in (1, *degrees[:1], *degrees[1:][-1:]):
        child = graph.copy()
        for term in _monomials(_likely_inputs(graph, sources, room) if degree == 1 else nodes, degree):
            child.connect(child.output, term)
        yield child


def power_law(parent: Candidate, sources: Sources) -> Iterator[Graph]:
    """One more product of all one-signed inputs, with exponents from a regression on logarithms."""
    graph, values = parent.graph, parent.values
    nodes = [j for j in _likely_inputs(graph, sources, 10) if values[j].min() * values[j].max() > 0]
    if not nodes:
        return
    logs = np.log(np.abs(values[nodes]))
    signal = parent.samples.y if graph.size == 1 else parent.residual
    signal = signal * np.sign(np.mean((signal - signal.mean()) ** 3) or 1)
    lifted = signal if signal.min() > 0 else signal - signal.min() + 0.1 * signal.std()
    centred = (logs - logs.mean(1, keepdims=True)).T
    exponents = np.linalg.lstsq(centred, np.log(lifted + 1e-300))[0].clip(-5, 5)
    child = graph.copy()
    factors = _paired(nodes, exponents)
    child.connect(child.output, Unit(POWER, factors, -exponents @ logs.mean(1)))
    yield child


def facets(parent: Candidate, sources: Sources) -> Iterator[Graph]:
    """The largest or smallest of several planes, in place of the kinks so far.

    Samples are assigned to planes and planes fitted to samples in turn (Magnani and Boyd, 2009).
    """
    graph, random = parent.graph, sources.random
    smooth = [
        j for j in graph.sources(graph.output) if j > graph.inputs and graph.kinds[j] not in (RELU, ABS)
    ]
    base, target = graph.copy(), parent.residual.copy()
    kept = smooth if random.random() < 0.6 else []
    for j in set(graph.sources(graph.output)) - set(kept):
        target += graph.weights[-1, j] * parent.values[j]
        base.cut(base.output, j)
    nodes = _likely_inputs(graph, sources, 5) + [j for j in smooth if j not in kept and parent.spreads[j] > 0]
    means, spreads = parent.values[nodes].mean(1), parent.spreads[nodes]
    design = np.vstack([np.ones(len(target)), (parent.values[nodes] - means[:, None]) / spreads[:, None]])
    for count in (2, 3, 4):
        if not nodes or 3 * count * len(design) > len(target):
            return
        # Several starts at once, as (starts, planes, samples): the first half seek a maximum.
        signs = np.repeat([1.0, -1.0], 3)[:, None]
        heights = random.normal(size=(len(signs), count, len(nodes))) @ design[1:]
        heights += 0.5 * random.normal(size=(len(signs), count, 1))
        for _ in range(8):
            members = (heights == heights.max(1, keepdims=True))[:, :, None] * design
            moments = members @ design.T + 1e-6 * np.eye(len(design))
            planes = np.linalg.solve(moments, members @ (signs * target)[:, None, :, None])[..., 0]
            heights = planes @ design
        planes = planes[np.nan_to_num((heights.max(1) - signs * target).var(1), nan=np.inf).argmin()]
        weights = planes[:, 1:] / spreads
        biases = planes[:, 0] - weights @ means
        child = base.copy()
        kink: list[tuple[int | Unit, float]] = []
        for k in range(1, count):  # max(a, b, c) = c + relu(b − c + relu(a − b))
            terms = (*_paired(nodes, weights[k - 1] - weights[k]), *kink)
            kink = [(Unit(RELU, terms, biases[k - 1] - biases[k]), 1.0)]
        for node in nodes:
            child.connect(child.output, node)
        child.connect(child.output, kink[0][0])
        yield child


def widened(parent: Candidate, sources: Sources) -> Iterator[Graph]:
    """Each unit in turn, reading all that it may."""
    graph, values = parent.graph, parent.values
    for unit in graph.units:
        kind, child = graph.kinds[unit], graph.copy()
        readable = sources.only(~graph.downstream(unit)[sources.nodes]).groups(1, 8)[:, 0]
        for node in readable:
            if kind != POWER or (values[node].min() > 0 and not graph.linked[unit, node]):
                child.connect(unit, node)
        if child.size > parent.size:
            yield child


def changed_units(parent: Candidate, sources: Sources) -> Iterator[Graph]:
    """Each unit in turn with shifted bases, rectified, or passed through a further activation."""
    graph, values, random = parent.graph, parent.values, sources.random
    for unit in graph.units:
        kind = graph.kinds[unit]
        if kind == POWER:
            child = graph.copy()
            for base in graph.sources(unit):
                if graph.kinds[base] != LINEAR:
                    shifted = child.add(Unit(LINEAR, ((base, 1.0),)))
                    child.weights[unit, shifted] = graph.weights[unit, base]
                    child.free[unit, shifted] = graph.free[unit, base]
                    child.cut(unit, base)
            yield child
        if kind == SINE:  # a rectified wave shows first as its harmonic, at twice the frequency
            sign = math.copysign(1, graph.weights[graph.consumers(unit)[0], unit])
            child = graph.copy()
            child.replace(unit, Unit(ABS, ((graph.as_unit(unit, SINE, 0.5, sign * np.pi / 4), 1.0),)))
            yield child
        if parent.spreads[unit] > 0:
            slope = random.choice([-0.7, 0.7]) / parent.spreads[unit]
            child = graph.copy()
            outer = int(random.choice([EXP, TANH, SINE]))
            child.replace(unit, Unit(outer, ((unit, slope),), -slope * values[unit].mean()))
            yield child


def wrapped(parent: Candidate, sources: Sources) -> Iterator[Graph]:
    """One function of the whole sum so far, or of a quadratic, started by fitting the inverted target."""
    graph, y, random = parent.graph, parent.samples.y, sources.random
    if not y.std() > 0:
        return
    base = graph.copy()
    terms = graph.sources(graph.output)
    rows = list(parent.values[terms])
    if graph.size == 1:
        for term in _monomials(_likely_inputs(graph, sources, 4), 2):
            terms.append(base.add(term))
            rows.append(np.prod([parent.values[node] for node, _ in term.sources], 0))
    if not terms:
        return
    means, spreads = np.mean(rows, 1), np.std(rows, 1) + 1e-300
    design = np.vstack([np.ones(len(y)), (np.array(rows) - means[:, None]) / spreads[:, None]]).T
    for source in graph.sources(graph.output):
        base.cut(base.output, source)

    def wrap(kind: int, inverse: np.ndarray, trust: np.ndarray, exponent: float = 0.0) -> Graph:
        solution = np.linalg.lstsq(design * trust[:, None], inverse * trust)[0]
        weights = solution[1:] / spreads
        inner = Unit(kind, _paired(terms, weights), solution[0] - weights @ means)
        child = base.copy()
        child.connect(child.output, Unit(POWER, ((inner, exponent),)) if exponent else inner)
        return child

    unit_range = (y - y.min()) / np.ptp(y)
    natural = y.min() * y.max() > 0 and np.abs(y).min() < 3 * np.ptp(y) and random.random() < 0.7
    up = unit_range if random.random() < 0.7 else 1 - unit_range
    lifted = np.abs(y) / np.abs(y).max() + 1e-30 if natural else up + 10 ** random.uniform(-2, -0.5)
    yield wrap(LINEAR, lifted**2, 1 / (lifted + 0.1), 0.5)
    yield wrap(LINEAR, 1 / lifted, lifted**2, -1.0)
    yield wrap(EXP, np.log(lifted), lifted)
    yield wrap(LOG, np.exp(3 * up), np.exp(-3 * up))
    yield wrap(TANH, np.arctanh(1.9 * unit_range - 0.95), 1.05 - (2 * unit_range - 1) ** 2)
    for side in (unit_range, 1 - unit_range):
        yield wrap(RELU, side - 0.02, (side > 0.04) + 1e-3)
