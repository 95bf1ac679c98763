"""Grow a network by the terms that best explain the residual."""

import math
from collections.abc import Iterator

import numpy as np

from lanes.discovery.graph import Graph, Unit
from lanes.discovery.graph.operators import RELU, TINY
from lanes.discovery.moves import features
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.polynomials import products
from lanes.discovery.moves.screening import Screen
from lanes.discovery.moves.waves import waves

_REACH = 2.5  # the most by which a scan for waves is widened
_MOST_TERMS = 36
_ALONE, _MULTIPLIED = 3, 2  # so many features of a family are proposed in each way


def new_waves(context: Context) -> Iterator[Graph]:
    """Add a wave at a peak of the residual's periodogram."""
    parent, reach = context.opened, context.random.uniform(1, _REACH)
    signals = parent.values[context.multipliers] * parent.deltas[-1] * parent.residual
    return _grown(context, waves(context.sources, signals, parent.samples.gaps, reach))


def new_kinks(context: Context) -> Iterator[Graph]:
    """Add a kink. It brings straight lines with it, so those must not count for or against it."""
    lines = context.parent.values[context.sources.groups(1, 12)[:, 0]] * context.parent.samples.row_weights
    return _grown(context, features.kinks(context.sources), lines)


def whole_polynomials(context: Context) -> Iterator[Graph]:
    """Add a whole polynomial for pruning to thin out, as its terms are too alike to be found one by one."""
    graph, sources = context.opened.graph, context.sources
    nodes, room = sources.inputs(graph.inputs, 6), min(_MOST_TERMS, sources.values.shape[1] // 2)
    degrees = [degree for degree in range(2, 7) if math.comb(len(nodes) + degree, degree) <= room]
    yield graph.plus(*sources.inputs(graph.inputs, room))
    for degree in (*degrees[:1], *degrees[1:][-1:]):
        yield graph.plus(*products(nodes, degree))


def _grown(context: Context, family: features.Family, *lines: np.ndarray) -> Iterator[Graph]:
    """Add each of the few unlike features that would explain most, and then the best times a multiplier.

    What the (…, samples) `lines` could explain does not count.
    """
    if not len(family.values):
        return
    parent, graph = context.opened, context.opened.graph
    screen = Screen(parent.residual, parent.jacobian(), *lines)
    values = family.values - family.values.mean(1, keepdims=True)
    overlaps, novelty = screen.overlaps(values, parent.deltas[-1])
    gains = np.nan_to_num(overlaps**2 / novelty, posinf=0) * context.random.uniform(0.9, 1, len(values))
    squares = np.sum(values**2, 1)
    for _ in range(_ALONE):
        if gains[pick := int(gains.argmax())] > 0:
            unit = family.unit(pick)
            yield graph.plus(unit, *(dict(unit.sources) if unit.kind == RELU else ()))
            gains[(values @ values[pick]) ** 2 / (squares * squares[pick] + TINY) > 0.9] = 0
    effects = {node: parent.values[node] * parent.deltas[-1] for node in context.multipliers[1:]}
    ranked = sorted(((*screen.best(values, effect), node) for node, effect in effects.items()), reverse=True)
    for _, pick, _, node in ranked[:_MULTIPLIED]:
        yield graph.plus(node, Unit.product(node, family.unit(pick)))
