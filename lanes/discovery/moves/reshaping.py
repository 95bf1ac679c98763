"""Larger steps than one unit at a time, for targets that greedy growth would not reach."""

from collections.abc import Collection, Iterator

import numpy as np

from lanes.discovery.graph import Fit, Graph, Unit
from lanes.discovery.graph.operators import ABS, EXP, LINEAR, POWER, RELU, TINY
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.screening import Screen
from lanes.discovery.moves.shapes import COMMON, shapes

_CLOSELY = 0.9  # of the variance
_OUTER = [name for name in COMMON if name not in ("line", "expm1", "step")]


def facets(context: Context) -> Iterator[Graph]:
    """Put the largest or smallest of several planes in place of the kinks so far.

    Samples are assigned to planes and planes fitted to samples in turn (Magnani and Boyd, 2009).
    """
    parent, graph, sources, random = context.opened, context.opened.graph, context.sources, context.random
    terms = graph.sources(graph.output)
    smooth = [j for j in terms if j > graph.inputs and graph.kinds[j] not in (RELU, ABS)]
    kept = smooth if random.random() < 0.6 else []
    gone = [j for j in terms if j not in kept]
    target = parent.residual / parent.samples.row_weights + graph.weights[-1, gone] @ parent.values[gone]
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
        kink: list[tuple[int | Unit, float]] = []
        for k in range(1, count):  # max(a, b, c) = c + relu(b − c + relu(a − b))
            parts = (*zip(nodes, (weights[k - 1] - weights[k]).tolist(), strict=True), *kink)
            kink = [(Unit(RELU, parts, biases[k - 1] - biases[k]), 1.0)]
        yield graph.plus(*nodes, kink[0][0], without=gone)


def substitute(context: Context) -> Iterator[Graph]:
    """Put every other function in the place of each one, placed so as to be most like it.

    In noise the first function that fits leaves growth nothing to improve on, though another may be simpler.
    """
    graph, values, stretch = context.parent.graph, context.parent.values, context.random.uniform(0.7, 1.4)
    for unit in graph.units:
        if graph.kinds[unit] not in (LINEAR, POWER) and context.parent.spreads[unit] > 0:
            row, screen = graph.weights[unit], Screen(values[unit], values[0])
            argument = graph.as_unit(unit, LINEAR, shift=-row[0])
            for shape in shapes(argument, row[1:] @ values[1:], stretch):
                mean, (_, k, slope) = values[unit].mean(), screen.best(shape.values, values[0])
                likest = Unit(LINEAR, ((shape.unit(k), slope),), mean - slope * shape.values[k].mean())
                yield graph.replaced(unit, likest)


def outer_functions(context: Context) -> Iterator[Graph]:
    """Apply one function to all that has been found so far."""
    graph = context.parent.graph
    for _, unit in _functions(context.parent, [graph.output], context.random.uniform(0.7, 1.4), _OUTER):
        yield graph.with_output(unit)


def collapsed(parent: Fit) -> Iterator[Graph]:
    """Put one function of a sum in place of all that was built on it, where the target follows it closely."""
    graph, exponentials = parent.graph, np.flatnonzero(parent.graph.kinds == EXP).tolist()
    totals = [unit for unit in graph.units if graph.kinds[unit] != POWER and graph.downstream(unit).sum() > 3]
    for share, unit in _functions(parent, {*totals, *(exponentials if len(exponentials) == 2 else ())}, 1.0):
        if share > _CLOSELY:
            yield graph.with_output(unit).plus(0)


def _functions(
    parent: Fit, totals: Collection[int], stretch: float, only: Collection[str] = ()
) -> list[tuple[float, Unit]]:
    """List the three functions of these nodes' sums that explain most of the target, with their shares."""
    graph, weights, options = parent.graph, parent.samples.row_weights, []
    screen = Screen(parent.samples.y * weights, weights)
    for total in totals:
        source, z = graph.as_unit(total, LINEAR), graph.weights[total] @ parent.values
        for shape in shapes(source, z, stretch, only):
            gain, k, _ = screen.best(shape.values, weights)
            options.append((gain / (screen.residual @ screen.residual + TINY), shape.unit(k)))
    return sorted(options, key=lambda option: -option[0])[:3]
