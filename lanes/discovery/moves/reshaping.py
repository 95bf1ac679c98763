"""Larger steps than one unit at a time, for targets that greedy growth would not reach."""

import math
from collections.abc import Iterator

import numpy as np

from lanes.discovery.graph import Fit, Graph, Unit
from lanes.discovery.graph.operators import ABS, EXP, LINEAR, POWER, RELU, TINY
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.polynomials import monomials, product
from lanes.discovery.moves.shapes import Shape, shapes

_MOST_TERMS = 36
_CLOSELY = 0.9  # of the variance


def whole_polynomials(context: Context) -> Iterator[Graph]:
    """Add a whole polynomial for pruning to thin out, as its terms are too alike to be found one by one."""
    graph, sources = context.opened.graph, context.sources
    nodes = sources.inputs(graph.inputs, 6)
    room = min(_MOST_TERMS, sources.values.shape[1] // 2)
    degrees = [degree for degree in range(2, 7) if math.comb(len(nodes) + degree, degree) <= room]
    for degree in (1, *degrees[:1], *degrees[1:][-1:]):
        child = graph.copy()
        for term in monomials(sources.inputs(graph.inputs, room) if degree == 1 else nodes, degree)[1:]:
            child.connect(child.output, product(term))
        yield child


def facets(context: Context) -> Iterator[Graph]:
    """Put the largest or smallest of several planes in place of the kinks so far.

    Samples are assigned to planes and planes fitted to samples in turn (Magnani and Boyd, 2009).
    """
    parent, graph, sources, random = context.opened, context.opened.graph, context.sources, context.random
    terms = graph.sources(graph.output)
    smooth = [j for j in terms if j > graph.inputs and graph.kinds[j] not in (RELU, ABS)]
    base, target = graph.copy(), parent.residual / parent.samples.row_weights
    kept = smooth if random.random() < 0.6 else []
    for j in set(terms) - set(kept):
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
            parts = (*zip(nodes, (weights[k - 1] - weights[k]).tolist(), strict=True), *kink)
            kink = [(Unit(RELU, parts, biases[k - 1] - biases[k]), 1.0)]
        for node in nodes:
            child.connect(child.output, node)
        child.connect(child.output, kink[0][0])
        yield child


def substitute(context: Context) -> Iterator[Graph]:
    """Put every other function in the place of each one, placed so as to be most like it.

    In noise the first function that fits leaves growth nothing to improve on, though another may be simpler.
    """
    graph, values, stretch = context.parent.graph, context.parent.values, context.random.uniform(0.7, 1.4)
    for unit in graph.units:
        if graph.kinds[unit] not in (LINEAR, POWER) and context.parent.spreads[unit] > 0:
            row = graph.weights[unit]
            argument = graph.as_unit(unit, LINEAR, shift=-row[0])
            for shape in shapes(argument, row[1:] @ values[1:], stretch):
                yield graph.replaced(unit, _likest(shape, values[unit])[1])


def collapsed(parent: Fit) -> Iterator[Graph]:
    """Put one function of a sum in place of all that was built on it, where the target follows it closely."""
    graph = parent.graph
    options: list[tuple[float, Unit]] = []
    for unit in graph.units:
        twin = graph.kinds[unit] == EXP and np.count_nonzero(graph.kinds == EXP) == 2
        if twin or (graph.kinds[unit] != POWER and graph.downstream(unit).sum() > 3):
            placed = shapes(graph.as_unit(unit, LINEAR), graph.weights[unit] @ parent.values, 1.0)
            options += [_likest(shape, parent.samples.y) for shape in placed]
    for share, other in sorted(options, key=lambda option: -option[0])[:3]:
        if share > _CLOSELY:
            yield graph.with_output(other)


def _likest(shape: Shape, values: np.ndarray) -> tuple[float, Unit]:
    """The share of their variance that its best placing explains, and that placing, scaled and shifted."""
    features = shape.values - shape.values.mean(1, keepdims=True)
    overlaps, squares = features @ values, np.sum(features**2, 1) + TINY
    k = int(np.argmax(overlaps**2 / squares))
    slope = overlaps[k] / squares[k]
    unit = Unit(LINEAR, ((shape.unit(k), slope),), values.mean() - slope * shape.values[k].mean())
    return slope * overlaps[k] / (len(values) * values.var() + TINY), unit
