"""Grow a network by a unit, placed where it best explains the residual."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lanes.discovery.graph import Fit, Graph, Unit, span
from lanes.discovery.graph.operators import POWER, RELU, STEP
from lanes.discovery.moves import features
from lanes.discovery.moves.context import Context, OperatorSet
from lanes.discovery.moves.features import Family
from lanes.discovery.moves.waves import waves

_REACH = 2.5  # the most by which a scan for waves is widened


class _Site(NamedTuple):
    """A new unit feeds `target`, times the node `factor` if that is not 0. It moves the output in proportion
    to `effect`, and must not read the nodes in `barred`, which would close a loop."""

    target: int
    factor: int
    effect: np.ndarray
    barred: np.ndarray


def new_connections(context: Context) -> Iterator[Graph]:
    """Feed a node that exists to one more sum."""
    return _grown(context, features.connections(context.sources), 1, 3)


def new_waves(context: Context) -> Iterator[Graph]:
    """Add a wave at a peak of the residual's periodogram."""
    parent, reach = context.opened, context.random.uniform(1, _REACH)
    signals = np.array([site.effect * parent.residual for site in _sites(context)])
    return _grown(context, waves(context.sources, signals, parent.samples.gaps, reach), 3, 2)


def new_slow_waves(context: Context) -> Iterator[Graph]:
    """Add a wave of less than a cycle."""
    return _grown(context, features.slow_waves(context.sources), 1, 0)


def new_kinks(context: Context) -> Iterator[Graph]:
    """Add a kink. It brings straight lines with it, so those must not count for or against it."""
    lines = context.parent.values[context.sources.groups(1, 12)[:, 0]] * context.parent.samples.row_weights
    return _grown(context, features.kinks(context.sources), 3, 2, span(np.vstack([context.tangent, lines])))


def new_products(context: Context) -> Iterator[Graph]:
    """Add a product of powers, with whole exponents and with free ones."""
    for child in _grown(context, features.products(context.sources), 2, 1):
        yield child
        yield from _with_free_exponents(child, context.opened)
    yield from _with_free_exponents(context.opened.graph, context.opened)


def _with_free_exponents(graph: Graph, parent: Fit) -> Iterator[Graph]:
    """Set the graph's whole exponents free, where the base is positive."""
    loose = np.zeros_like(graph.free)
    loose[graph.kinds == POWER, : len(parent.values) - 1] = parent.values[:-1].min(1) >= 0
    loose &= graph.linked & ~graph.free
    if loose.any():
        child = graph.copy()
        child.free |= loose
        yield child


def _sites(context: Context) -> list[_Site]:
    """List the output first, and then any other places for a new unit."""
    parent, graph = context.opened, context.opened.graph
    none = np.zeros(len(parent.values), bool)
    sites = [_Site(graph.output, 0, parent.deltas[-1], none)]
    if OperatorSet.NESTING not in context.allowed:
        return sites
    if OperatorSet.POWERS in context.allowed:
        for node in context.random.permutation(context.sources.groups(1, 8)[:, 0]):
            sites.append(_Site(graph.output, int(node), parent.values[node] * parent.deltas[-1], none))
    inner = [unit for unit in graph.units if graph.kinds[unit] not in (POWER, STEP)]
    return sites + [_Site(unit, 0, parent.deltas[unit], graph.downstream(unit)) for unit in inner]


def _grown(
    context: Context, family: Family, at_output: int, elsewhere: int, basis: np.ndarray | None = None
) -> Iterator[Graph]:
    """Attach the features that would explain most, counting only what refitting along `basis` could not."""
    graph, residual, random = context.opened.graph, context.opened.residual, context.random
    sites, basis = _sites(context), context.tangent if basis is None else basis
    if not len(family.values):
        return
    probes = np.vstack([residual - (basis @ residual) @ basis, basis])
    values = family.values - family.values.mean(1, keepdims=True)
    squares = values * values
    gains = np.zeros((len(sites), len(values)))
    for number, site in enumerate(sites if elsewhere else sites[:1]):
        overlaps, whole = values @ (probes * site.effect).T, squares @ site.effect**2
        novel = whole - np.einsum("ij,ij->i", overlaps[:, 1:], overlaps[:, 1:])
        allowed = (novel > 1e-11 * whole) & ~family.reads[:, site.barred].any(1)
        gains[number] = np.where(allowed, overlaps[:, 0] ** 2 / novel, 0)
    gains = np.nan_to_num(gains, posinf=0) * random.uniform(0.9, 1, gains.shape)
    for _ in range(at_output):
        pick = int(gains[0].argmax())
        if gains[0, pick] > 0:
            yield _attached(graph, sites[0], family.unit(pick))
            likeness = (values @ values[pick]) ** 2 / (squares.sum(1) * squares[pick].sum() + 1e-300)
            gains[0, likeness > 0.9] = 0
    for number in 1 + np.argsort(-gains[1:].max(1, initial=0))[:elsewhere]:
        if gains[number].any():
            yield _attached(graph, sites[number], family.unit(int(gains[number].argmax())))


def _attached(graph: Graph, site: _Site, unit: int | Unit) -> Graph:
    child = graph.copy()
    if site.factor:
        child.connect(site.target, site.factor)
        unit = Unit(POWER, ((site.factor, 1), (unit, 1)))
    elif isinstance(unit, Unit) and unit.kind == RELU:
        for source, _ in unit.sources:
            child.connect(site.target, source)
    child.connect(site.target, unit)
    return child
