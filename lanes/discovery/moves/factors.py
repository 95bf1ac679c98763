"""Grow a network as laws are built: by a function of a product or a difference, as a factor or as a term.

First every weight may become a power law of the inputs. That finds inputs that only scale a part, and lets a
part that was found in some inputs spread to the rest. Pruning makes the exponents whole again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lanes.discovery.graph import Fit, Fitter, Graph, Samples, Unit
from lanes.discovery.graph.operators import ABS, GAUSS, LINEAR, LOG, POWER, RELU, STEP, TINY
from lanes.discovery.moves.arguments import MOST_INPUTS, arguments, smooth_shares, strongest_waves
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.features import Family, Sources
from lanes.discovery.moves.screening import Screen
from lanes.discovery.moves.shapes import COMMON, COMMON_OPERATORS, shapes

_MOST_CONSTANTS = 36
_MOST_SITES = 9
_PAIRS = 4  # of a site and an argument, for which every function is tried
_WAVES = 3
_ANY_EXPONENT = ("line", "exp", "expm1")
_AS_FACTORS = ("expm1", *(name for name in COMMON_OPERATORS if name != "sin"))
_OF_SQUARES = ("exp", "line", "log", "reciprocal", "root")
_OF_RECIPROCALS = (*_AS_FACTORS, "reciprocal", "root", "square", "sin")
_WHOLE = -1

_Option = tuple[float, int, float, Family]
"""What a function would gain at its best placing, that placing, its weight or exponent, and the function."""


class _Site(NamedTuple):
    """The term of the sum `target` that `source` gives, or the `_WHOLE` sum, which a factor would multiply.

    Source 0 is the constant, and there a function becomes a new term. `effect` is how the output moves with
    the term's `weight`.
    """

    target: int
    source: int
    weight: float
    effect: np.ndarray


def power_law(samples: Samples, signal: np.ndarray, nodes: list[int]) -> Unit:
    """The product of powers of these inputs that follows the size of `signal`, by regression on logarithms.

    Inputs that change sign get whole exponents, which keep it.
    """
    x, logs = samples.x[np.array(nodes) - 1], samples.logs[np.array(nodes) - 1]
    rows = (signal != 0) & x.all(0)
    design = np.vstack([logs, np.ones(len(signal))]).T[rows]
    exponents = np.linalg.lstsq(design, np.log(np.abs(signal[rows])))[0][:-1].clip(-8, 8)
    exponents = np.where(x.all(1), exponents, np.where(exponents > 0.2, exponents, 0))
    signed = x.min(1) * x.max(1) < 0
    exponents[signed] = exponents[signed].round()
    factors = (
        (j, int(p) if whole else float(p)) for j, p, whole in zip(nodes, exponents, signed, strict=True) if p
    )
    return Unit(POWER, tuple(factors), -(exponents @ logs).max())


def loosened(fit: Fit, nodes: list[int], random: np.random.Generator) -> Graph:
    """The same function, with its exponents free, and with each weight a power law of these positive inputs,
    as far as the samples can bear so many constants."""
    graph, values = fit.graph, fit.values
    child = graph.copy()
    edges: list[tuple[int, int]] = []
    for unit in range(graph.inputs + 1, graph.output + 1):
        kind, terms = graph.kinds[unit], graph.sources(unit)
        if kind == POWER:
            for j in terms:
                child.free[unit, j] |= values[j].min() >= 0 and graph.kinds[j] not in (GAUSS, STEP, RELU)
        elif unit == graph.output:
            inner = [edges[k] for k in random.permutation(len(edges))]
            edges = [(unit, j) for j in [*terms, *[0] * bool(graph.weights[unit, 0])]] + inner
        elif kind != STEP:
            # Where a sum's scale can move outside, one of its terms stays as it is.
            scales = kind in (LINEAR, LOG, RELU, ABS) and not (kind == LOG or graph.linked[unit, 0])
            edges += [(unit, j) for j in terms[int(scales) :]]
    room = min(_MOST_CONSTANTS, len(fit.samples) // 3) - child.constants
    for target, j in edges[: max(room, 0) // len(nodes)] if nodes else ():
        if graph.kinds[j] == POWER:
            child.free[j, nodes] = True
        else:
            term = Unit(POWER, (*[(j, 1)] * bool(j), *((node, 0.0) for node in nodes)))
            child = child.plus(term, weight=graph.weights[target, j], without=[j], at=target)
    return child


def new_factors(context: Context) -> Iterator[Graph]:
    """Let weights follow the inputs, and then add a function of a product or a difference."""
    parent, sources, random = context.parent, context.sources, context.random
    samples, inputs = parent.samples, parent.graph.inputs
    stretch, odds = random.uniform(0.7, 1.4), sources.odds[sources.nodes <= inputs]
    # With one input, a power of it would mostly blur what the function is.
    scaling = len(odds) > 1 or random.random() < 0.3
    nodes = [j for j in sources.inputs(inputs, MOST_INPUTS) if scaling and j in samples.positive]
    graph = loosened(parent, nodes, random)
    yield graph
    if not graph.sources(graph.output) or random.random() < 0.25:
        graph = graph if graph.sources(graph.output) and parent.size > 1 else parent.graph
        from_residual = parent.size > 1 or random.random() < 0.3
        signal = parent.residual / samples.row_weights if from_residual else samples.y
        graph = graph.plus(power_law(samples, signal, sources.inputs(inputs, MOST_INPUTS)))
        yield graph
    elif parent.size == 1:
        graph = parent.graph
    base = Fitter(samples).adjust(graph.tidy(), 0, 0.0)
    if base is None or not np.abs(base.values).max() * np.abs(base.deltas).max() < 1e250:
        return
    units = np.array([unit for unit in base.graph.units if base.spreads[unit] > 0], int)
    readable = np.append(sources.nodes[sources.nodes <= inputs], units)
    sources = Sources(base.values, readable, np.append(odds, np.ones(len(units))), random)
    yield from _Growth(base, nodes, stretch).children(sources)


class _Growth:
    """The children of one loosened network. `nodes` are the inputs whose exponents are free."""

    def __init__(self, parent: Fit, nodes: list[int], stretch: float) -> None:
        self.parent, self.graph, self.nodes, self.stretch = parent, parent.graph, nodes, stretch
        self.screen = Screen(parent.residual, parent.jacobian())

    def children(self, sources: Sources) -> Iterator[Graph]:
        graph, random = self.graph, sources.random
        sites, (family, reads) = self._sites(random), arguments(sources, graph.inputs)
        if not len(family.values):
            return
        effects = np.array([site.effect for site in sites])
        allowed = np.array([~reads[:, graph.downstream(site.target)].any(1) for site in sites])
        for number, wave in strongest_waves(family, effects, self.screen.residual, allowed, _WAVES):
            yield from self._linear(sites[number], [wave], 1)

        shares = smooth_shares(family.values, effects, self.screen)
        ranks = np.log(1.001 - shares) + 0.02 * reads.sum(1) + random.uniform(0, 0.05, shares.shape)
        ranks[~allowed] = np.inf
        for place in range(_PAIRS):
            number, k = np.unravel_index(ranks.argmin(), ranks.shape)
            if ranks[number, k] == np.inf:
                return
            ranks[number] += 0.1  # so that other sites get a turn
            ranks[number, k] = np.inf
            source, u = family.unit(int(k)), family.values[k]
            found = shapes(source, u, self.stretch, COMMON)
            for p in (-1, 2, -2) if u.min() * u.max() > 0 else (2,):
                names = _OF_RECIPROCALS if p == -1 else _OF_SQUARES
                found += shapes(Unit.power(source, p), u**p, self.stretch, names)
            yield from self._linear(sites[number], found, 2 if place else 7)
            if sites[number].weight:
                yield from self._powers(sites[number], found, 3 if place else 9)

    def _sites(self, random: np.random.Generator) -> list[_Site]:
        graph, values, deltas = self.graph, self.parent.values, self.parent.deltas

        def of(unit: int) -> list[_Site]:
            weights = graph.weights[unit]
            return [_Site(unit, j, weights[j], deltas[unit] * values[j]) for j in (0, *graph.sources(unit))]

        sites = of(graph.output)
        if np.count_nonzero(graph.weights[-1]) > 1:
            sites.insert(0, _Site(graph.output, _WHOLE, 1.0, deltas[-1] * self.parent.prediction))
        inner = [site for unit in graph.units if graph.kinds[unit] not in (POWER, STEP) for site in of(unit)]
        return (sites + [inner[k] for k in random.permutation(len(inner))])[:_MOST_SITES]

    def _linear(self, site: _Site, found: list[Family], count: int) -> Iterator[Graph]:
        """The site's term times a + b·h, or over it, for the functions h that would explain most."""
        screen = Screen(self.screen.residual, self.screen.tangent, site.effect)
        shares = (site.effect / (np.abs(site.effect).max() + TINY)) ** 2 + TINY
        options = [(*screen.best(h.values, site.effect), h) for h in found if h.name != "expm1"]
        for place, (_, k, slope, shape) in enumerate(_leading(options, count)):
            h, values = shape.unit(k), shape.values[k]
            offset = site.weight - slope * np.average(values, weights=shares)
            yield self._times(site, Unit.product(Unit(LINEAR, ((h, slope),), offset)), 1.0)
            inverse = 2 * site.weight - offset - slope * values  # the same, to first order
            if not place and site.weight and inverse.min() * inverse.max() > 0:
                divisor = Unit(LINEAR, ((h, -slope / site.weight),), 2 - offset / site.weight)
                yield self._times(site, Unit.power(divisor, -1), site.weight)

    def _powers(self, site: _Site, found: list[Family], count: int) -> Iterator[Graph]:
        """The site's term times a power of h, for the functions h that would explain most."""
        effect, options = site.effect * site.weight, []
        # The term's scale and exponents give way, so that the factor changes it as little as it can.
        design = np.vstack([np.ones(len(effect)), self.parent.samples.logs[np.array(self.nodes, int) - 1]])
        screen = Screen(self.screen.residual, self.screen.tangent, design * effect)
        for shape in (shape for shape in found if shape.name in _AS_FACTORS):
            overlaps, novelty = screen.overlaps(np.log(np.abs(shape.values) + TINY), effect)
            exponents = (overlaps / novelty).clip(-4, 4)
            if shape.name not in _ANY_EXPONENT:
                exponents = np.where(exponents > 0, 1.0, -1.0)
            gains = np.nan_to_num(2 * exponents * overlaps - exponents**2 * novelty, nan=-np.inf)
            gains[shape.values.min(1) * shape.values.max(1) <= 0] = -np.inf
            k = int(gains.argmax())
            options.append((gains[k], k, exponents[k], shape))
        for _, k, exponent, shape in _leading(options, count):
            logs, free = exponent * np.log(np.abs(shape.values[k])), shape.name in _ANY_EXPONENT
            scale, *powers = np.linalg.lstsq((design * effect).T, -logs * effect)[0].tolist()
            base = shape.unit(k), float(exponent) if free else int(exponent)
            factor = Unit(POWER, (base, *zip(self.nodes, powers, strict=True)), scale)
            yield self._times(site, factor, site.weight * (1 if free else np.sign(shape.values[k, 0])))

    def _times(self, site: _Site, factor: Unit, weight: float) -> Graph:
        """With the site's term multiplied by a POWER unit, and given a new weight."""

        def scaled(term: int | Unit) -> Unit:
            return factor._replace(sources=(*factor.sources, *[(term, 1)] * (term != 0)))

        if site.source == _WHOLE:
            return self.graph.wrapped(scaled)
        return self.graph.plus(scaled(site.source), weight=weight, without=[site.source], at=site.target)


def _leading(options: list[_Option], count: int) -> list[_Option]:
    """The best placings of `count` different functions. The plainest function is always among them, since a
    first-order gain overrates the flexible ones."""
    best: dict[str, _Option] = {}
    for option in sorted((each for each in options if each[0] > 0), key=lambda each: -each[0]):
        best.setdefault(option[-1].name, option)
    plain = "line", "power", "sin"
    return [option for place, (name, option) in enumerate(best.items()) if place < count or name in plain]
