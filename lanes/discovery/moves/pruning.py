"""Take out of a network whatever does not pay for itself."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from lanes.discovery.graph import Fit, Fitter, Graph
from lanes.discovery.graph.operators import ABS, EXP, POWER, RELU, SINE
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.reshaping import collapsed
from lanes.discovery.moves.rewriting import rewritings

_TRIES = 3


def prune(fit: Fit, fitter: Fitter, price: float) -> Fit:
    """Cut weights and fix exponents at whole numbers, for as long as that improves the score."""
    while True:
        for graph in _cuts(fit, price):
            smaller = fitter.fit(graph, 15)
            if smaller and smaller.size < fit.size and smaller.score(price) < fit.score(price):
                fit = smaller
                break
        else:
            return fit


def simplify(fit: Fit, fitter: Fitter, price: float) -> Fit:
    """Prune, and also try other ways of writing each unit, which may leave more to prune."""
    fit = prune(fit, fitter, price)
    while True:
        for graph in itertools.chain(rewritings(fit), collapsed(fit)):
            other = fitter.fit(graph)
            if other and other.level < fit.level + 8 * price:
                other = prune(other, fitter, price)
                if other.score(price) < fit.score(price) - price / 4:
                    fit = other
                    break
        else:
            return fit


def with_whole_exponents(fit: Fit, fitter: Fitter) -> Fit:
    """With all exponents that lie near whole numbers or halves fixed there at once, if that costs little."""
    graph = fit.graph
    loose = graph.fitted & (graph.kinds == POWER)[:, None]
    halves = (2 * graph.weights).round() / 2
    near = loose & (np.abs(graph.weights - halves) < np.where(halves % 1, 0.02, 0.06))
    changes = [(unit, source, halves[unit, source]) for unit, source in np.argwhere(near).tolist()]
    fixed = fitter.fit(graph.fixed(changes, fit.values), 15) if len(changes) > 1 else None
    price = max(fitter.price, 0.05 * (fit.loss < 1e-5 * fit.samples.variance))
    return fixed if fixed and fixed.score(price) < fit.score(price) else fit


def neighbours(context: Context) -> Iterator[Graph]:
    """Fix one constant, or set one offset, phase or exponent free. Pruning alone would try only one side."""
    parent, graph = context.parent, context.parent.graph
    yield from _cuts(parent, 20 / len(parent.samples))
    for unit in (*graph.units, graph.output):
        places = [0] if graph.kinds[unit] != EXP else []
        if graph.kinds[unit] == POWER:
            places = [j for j in graph.sources(unit) if parent.values[j].min() >= 0]
        for place in (place for place in places if not graph.free[unit, place]):
            child = graph.copy()
            child.free[unit, place] = True
            yield child


def without_a_unit(fit: Fit) -> Iterator[Graph]:
    """The graph less each unit in turn, and less all that only served that unit."""
    for unit in fit.graph.units:
        yield fit.graph.fixed([(consumer, unit, 0) for consumer in fit.graph.consumers(unit)], fit.values)


def _cuts(fit: Fit, price: float) -> Iterator[Graph]:
    """The likeliest cuts, by how many standard errors each weight would have to move."""
    graph, errors, options = fit.graph, fit.errors, []
    for unit, source in np.argwhere(graph.fitted).tolist():
        kind, weight = graph.kinds[unit], graph.weights[unit, source]
        if not source and (kind in (RELU, ABS) or not graph.sources(unit)):
            continue
        half = round(2 * weight) / 2 if abs(weight) < 2.7 else 0
        values = {0, round(weight), half} if kind == POWER else {0}
        for value in {round(weight / math.pi * 2) * math.pi / 2} if kind == SINE and not source else values:
            distance = abs(weight - value) / (errors[unit, source] + 1e-300)
            saving = 2 if source and not value else 0.7 if kind == POWER and value % 1 else 1
            if source > graph.inputs and not value and len(graph.consumers(source)) == 1:
                saving += 2 + 2 * len(graph.sources(source))
            rise = math.log1p(min(distance, 1e100) ** 2 / len(fit.samples))
            if rise < 2 * price * saving or (fit.at_rounding and distance < 30):
                options.append((rise - price * saving, distance, unit, source, value))
    options.sort()
    hopeless = [option for option in options if option[1] < 2]
    batches = [hopeless] if len(hopeless) > 2 else []
    batches += [hopeless[: len(hopeless) // 3]] if len(hopeless) > 5 else []
    batches += [[option] for option in options[: 4 * _TRIES if fit.at_rounding else _TRIES]]
    for batch in batches:
        yield graph.fixed((option[2:] for option in reversed(batch)), fit.values)
