"""Larger steps than one unit at a time, for targets that greedy growth would not reach."""

import math
from collections.abc import Iterator

import numpy as np

from lanes.discovery.features import Sources
from lanes.discovery.fitting import Candidate
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import (
    ABS,
    ASIN,
    ATAN,
    COSH,
    EXP,
    LINEAR,
    POWER,
    RELU,
    SIGMOID,
    SINE,
    SINH,
    TANH,
    TINY,
)
from lanes.discovery.polynomials import monomials, product
from lanes.discovery.shapes import Shape, shapes

_MOST_TERMS = 36
_CLOSELY = 0.9  # of the variance
_ALIKE = {
    TANH: ((ATAN, 1.3), (SINE, 0.8)),
    ATAN: ((TANH, 0.8),),
    SIGMOID: ((TANH, 0.5), (ATAN, 0.7)),
    SINH: ((ASIN, 0.5),),
    ASIN: ((SINH, 1.5),),
}
"""Functions that pass for each other, and the factor on the argument that makes them most alike."""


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


def polynomials(graph: Graph, sources: Sources) -> Iterator[Graph]:
    """A whole polynomial at once, for pruning to thin out: its terms are too alike to be found one by one."""
    nodes = sources.inputs(graph.inputs, 6)
    room = min(_MOST_TERMS, sources.values.shape[1] // 2)
    degrees = [degree for degree in range(2, 7) if math.comb(len(nodes) + degree, degree) <= room]
    for degree in (1, *degrees[:1], *degrees[1:][-1:]):
        child = graph.copy()
        for term in _monomials(sources.inputs(graph.inputs, room) if degree == 1 else nodes, degree):
            child.connect(child.output, term)
        yield child


def facets(parent: Candidate, sources: Sources) -> Iterator[Graph]:
    """The largest or smallest of several planes, in place of the kinks so far.

    Samples are assigned to planes and planes fitted to samples in turn (Magnani and Boyd, 2009).
    """
    graph, random = parent.graph, sources.random
    smooth = [
        j for j in graph.sources(graph.output) if j > graph.inputs and graph.kinds[j] not in (RELU, ABS)
    ]
    base, target = graph.copy(), parent.residual / parent.samples.trust
    kept = smooth if random.random() < 0.6 else []
    for j in set(graph.sources(graph.output)) - set(kept):
        target += graph.weights[-1, j] * parent.values[j]
        base.cut(base.output, j)
    nodes = sources.inputs(graph.inputs, 5) + [j for j in smooth if j not in kept and parent.spreads[j] > 0]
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


def exchanged(parent: Candidate) -> Iterator[Graph]:
    """Each unit in turn with a like function in its place, with shifted bases, or rectified."""
    graph = parent.graph
    for unit in graph.units:
        kind, outgoing = graph.kinds[unit], graph.weights[graph.consumers(unit)[0], unit]
        others = [graph.as_unit(unit, other, factor) for other, factor in _ALIKE.get(kind, ())]
        if kind == EXP:  # far from its foot, cosh z is exp(z) / 2
            shift = math.log(2 * abs(outgoing) + TINY)
            feet = ((graph.as_unit(unit, other, 1.0, shift), math.exp(-shift) * 2) for other in (COSH, SINH))
            others += [Unit(LINEAR, (foot,)) for foot in feet]
        if kind == SINE:  # a rectified wave shows first as its harmonic, at twice the frequency
            half = graph.as_unit(unit, SINE, 0.5, math.copysign(np.pi / 4, outgoing))
            others += [Unit(ABS, ((half, 1.0),))]
        if kind == POWER:
            factors = graph.factors(unit).items()
            shifted = tuple(
                (j if graph.kinds[j] == LINEAR else Unit(LINEAR, ((j, 1.0),)), p) for j, p in factors
            )
            others += [Unit(POWER, shifted, graph.weights[unit, 0])]
        for other in others:
            child = graph.copy()
            child.replace(unit, other)
            yield child


def substituted(parent: Candidate, random: np.random.Generator) -> Iterator[Graph]:
    """Each function of one argument in turn, with every other in its place, placed to be most like it.

    In noise the first function that fits leaves growth nothing to improve on, though another may be simpler.
    """
    graph, values = parent.graph, parent.values
    for unit in graph.units:
        source, *others = graph.sources(unit)
        if others or graph.kinds[unit] in (LINEAR, POWER) or not parent.spreads[unit] > 0:
            continue
        for shape in shapes(source, values[source], random.uniform(0.7, 1.4)):
            child = graph.copy()
            child.replace(unit, _likest(shape, values[unit])[1])
            yield child


def collapsed(parent: Candidate) -> Iterator[Graph]:
    """One function of a sum in place of all that was built on it, where the target follows that closely."""
    graph = parent.graph
    options: list[tuple[float, Unit]] = []
    for unit in graph.units:
        if graph.kinds[unit] != POWER and graph.downstream(unit).sum() > 3:
            placed = shapes(graph.as_unit(unit, LINEAR), graph.weights[unit] @ parent.values, 1.0)
            options += [_likest(shape, parent.samples.y) for shape in placed]
    for share, other in sorted(options, key=lambda option: -option[0])[:3]:
        if share > _CLOSELY:
            yield graph.wrapped(lambda _, other=other: other)  # type: ignore[misc]


def _likest(shape: Shape, values: np.ndarray) -> tuple[float, Unit]:
    """The share of their variance that its best placing explains, and that placing, scaled and shifted."""
    features = shape.values - shape.values.mean(1, keepdims=True)
    overlaps, squares = features @ values, np.sum(features**2, 1) + TINY
    k = int(np.argmax(overlaps**2 / squares))
    slope = overlaps[k] / squares[k]
    unit = Unit(LINEAR, ((shape.unit(k), slope),), values.mean() - slope * shape.values[k].mean())
    return slope * overlaps[k] / (len(values) * values.var() + TINY), unit


def twinned(parent: Candidate) -> Iterator[Graph]:
    """Each exponential or power that is a term, split into a faster and a slower one."""
    graph = parent.graph
    for unit in graph.sources(graph.output):
        if graph.kinds[unit] in (EXP, POWER):
            child = graph.copy()
            child.cut(child.output, unit)
            for factor in (0.7, 1.4):
                child.connect(child.output, graph.as_unit(unit, graph.kinds[unit], factor))
            yield child
