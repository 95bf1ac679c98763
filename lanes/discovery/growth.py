"""Grow a network by a unit, placed where it best explains the residual."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lanes.discovery import factors, features, reshaping
from lanes.discovery.features import Family, Sources, span
from lanes.discovery.fitting import Candidate, evaluate
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import POWER, RELU, STEP
from lanes.discovery.waves import waves


class Repertoire(enum.Flag):
    """What a network may grow. One kind of unit can imitate another well enough to lead the search astray,
    so some rounds leave kinds out. CURVES are decays, peaks and the like, each in one input. NESTING lets
    units read and multiply other units, and FUNCTIONS brings the moves of `factors`."""

    WAVES = enum.auto()
    KINKS = enum.auto()
    POWERS = enum.auto()
    CURVES = enum.auto()
    NESTING = enum.auto()
    FUNCTIONS = enum.auto()


class _Site(NamedTuple):
    """A new unit feeds `target`, times the node `factor` if that is not 0. It moves the output in proportion
    to `effect`, and must not read the nodes in `barred`, which would close a loop."""

    target: int
    factor: int
    effect: np.ndarray
    barred: np.ndarray


def grow(
    parent: Candidate, allowed: Repertoire, random: np.random.Generator, reach: float
) -> Iterator[Graph]:
    """Graphs worth fitting next. Each call draws others; a `reach` above 1 tries faster waves."""
    graph, nesting = parent.graph, allowed & (Repertoire.NESTING | Repertoire.FUNCTIONS)
    nodes = np.flatnonzero(parent.spreads[1 : graph.output if nesting else graph.inputs + 1] > 0) + 1
    if not len(nodes):
        return
    sources = Sources(parent.values, nodes, _odds(parent, nodes), random)
    if Repertoire.FUNCTIONS in allowed:
        yield from factors.grow(parent, sources)
        yield parent.graph.opened()
        yield from reshaping.collapsed(parent)
        changes = [*reshaping.exchanged(parent), *reshaping.twinned(parent)]
        yield from (changes[k] for k in random.permutation(len(changes))[:8])
    if allowed & ~Repertoire.FUNCTIONS:
        yield from _terms(evaluate(graph.opened(), parent.samples), sources, allowed, reach)


def _terms(parent: Candidate, sources: Sources, allowed: Repertoire, reach: float) -> Iterator[Graph]:
    """With one more wave, kink, curve or product in one of its sums."""
    graph, nesting, random = parent.graph, Repertoire.NESTING in allowed, sources.random
    sites = _sites(parent, sources, allowed)
    tangent = span(parent.jacobian())

    def attach(
        family: Family, at_output: int, elsewhere: int, basis: np.ndarray = tangent
    ) -> Iterator[Graph]:
        elsewhere = elsewhere if nesting else 0
        for site, unit in _best(family, sites, basis, parent.residual, at_output, elsewhere, random):
            yield _attached(graph, site, unit)

    yield from attach(features.connections(sources), 1, 3)
    yield from reshaping.widened(parent, sources)
    if Repertoire.WAVES in allowed:
        signals = np.array([site.effect * parent.residual for site in (sites if nesting else sites[:1])])
        yield from attach(waves(sources, signals, parent.samples.gaps, reach), 3, 2)
        yield from attach(features.slow_waves(sources), 1, 0)
    if Repertoire.KINKS in allowed:
        # A kink brings straight lines with it, so those must not count for or against it.
        straight = span(
            np.vstack([tangent, parent.values[sources.groups(1, 12)[:, 0]] * parent.samples.trust])
        )
        yield from attach(features.kinks(sources), 3, 2, straight)
        yield from reshaping.facets(parent, sources)
    if Repertoire.CURVES in allowed:
        for family in features.curves(sources):
            yield from attach(family, 2, 0)
        yield from reshaping.twinned(parent)
    if Repertoire.POWERS in allowed:
        for child in attach(features.products(sources), 2, 1):
            yield child
            yield from reshaping.loosened(child, parent)
        yield from reshaping.loosened(graph, parent)
        yield from reshaping.polynomials(graph, sources)


def _odds(parent: Candidate, nodes: np.ndarray) -> np.ndarray:
    """Favour nodes that are in use, or along which the residual or its size changes smoothly."""
    order = np.argsort(parent.values[nodes])
    trend = np.zeros(len(nodes))
    for signal in (parent.residual, np.abs(parent.residual)):
        parts = np.array_split((signal - signal.mean())[order] / (signal.std() + 1e-300), 6, axis=1)
        trend += sum(part.sum(1) ** 2 / max(part.shape[1], 1) for part in parts) / 10
    return np.clip(trend, 1, 4) ** 2 + 8 * parent.graph.used[nodes]


def _sites(parent: Candidate, sources: Sources, allowed: Repertoire) -> list[_Site]:
    graph, none = parent.graph, np.zeros(len(parent.values), bool)
    sites = [_Site(graph.output, 0, parent.deltas[-1], none)]
    for node in (
        sources.random.permutation(sources.groups(1, 8)[:, 0]) if Repertoire.POWERS in allowed else ()
    ):
        sites.append(_Site(graph.output, int(node), parent.values[node] * parent.samples.trust, none))
    inner = [unit for unit in graph.units if graph.kinds[unit] not in (POWER, STEP)]
    return sites + [_Site(unit, 0, parent.deltas[unit], graph.downstream(unit)) for unit in inner]


def _best(
    family: Family,
    sites: list[_Site],
    basis: np.ndarray,
    residual: np.ndarray,
    at_output: int,
    elsewhere: int,
    random: np.random.Generator,
) -> Iterator[tuple[_Site, int | Unit]]:
    """The features that would explain most, counting only what refitting along `basis` could not."""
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
            yield sites[0], family.unit(pick)
            likeness = (values @ values[pick]) ** 2 / (squares.sum(1) * squares[pick].sum() + 1e-300)
            gains[0, likeness > 0.9] = 0
    for number in 1 + np.argsort(-gains[1:].max(1, initial=0))[:elsewhere]:
        if gains[number].any():
            yield sites[number], family.unit(int(gains[number].argmax()))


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
