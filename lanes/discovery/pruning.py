"""Take out of a network whatever does not pay for itself."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from lanes.discovery.fitting import Candidate, Fitter
from lanes.discovery.graph import Graph
from lanes.discovery.kernel import ABS, POWER, RELU, SINE
from lanes.discovery.reshaping import collapsed
from lanes.discovery.rewriting import rewritings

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
        for graph in itertools.chain(rewritings(candidate), collapsed(candidate)):
            other = fitter.fit(graph)
            if other and other.level < candidate.level + 8 * price:
                other = prune(other, fitter, price)
                if other.score(price) < candidate.score(price) - price / 4:
                    candidate = other
                    break
        else:
            return candidate


def with_whole_exponents(candidate: Candidate, fitter: Fitter) -> Candidate:
    """With all exponents that lie near whole numbers or halves fixed there at once, if that costs little."""
    graph, child = candidate.graph, candidate.graph.copy()
    loose = graph.fitted & (graph.kinds == POWER)[:, None]
    halves = (2 * graph.weights).round() / 2
    near = loose & (np.abs(graph.weights - halves) < np.where(halves % 1, 0.02, 0.06))
    for unit, source in np.argwhere(near).tolist():
        child.fix(unit, source, halves[unit, source], candidate.values)
    fixed = fitter.fit(child, 15) if np.count_nonzero(near) > 1 else None
    price = max(fitter.price, 0.05 * (candidate.loss < 1e-5 * candidate.samples.variance))
    return fixed if fixed and fixed.score(price) < candidate.score(price) else candidate


def without_a_unit(candidate: Candidate) -> Iterator[Graph]:
    """The graph less each unit in turn, and less all that only served that unit."""
    for unit in candidate.graph.units:
        child = candidate.graph.copy()
        for consumer in child.consumers(unit):
            child.fix(consumer, unit, 0, candidate.values)
        yield child


def without_an_input(candidate: Candidate) -> Iterator[Graph]:
    """The graph with each input in turn held at a typical value."""
    graph = candidate.graph
    for node in graph.inputs_read:
        child = graph.opened()
        for consumer in child.consumers(node):
            child.fix(consumer, node, 0, candidate.values)
        yield child


def _cuts(candidate: Candidate, price: float) -> Iterator[Graph]:
    """The likeliest cuts, by how many standard errors each weight would have to move."""
    graph, errors, options = candidate.graph, candidate.errors, []
    for unit, source in np.argwhere(graph.fitted).tolist():
        kind, weight = graph.kinds[unit], graph.weights[unit, source]
        if not source and (kind in (RELU, ABS) or not graph.sources(unit)):
            continue
        values = (
            {0, round(weight), round(2 * weight) / 2 if abs(weight) < 2.7 else 0} if kind == POWER else {0}
        )
        for value in {round(weight / math.pi * 2) * math.pi / 2} if kind == SINE and not source else values:
            distance = abs(weight - value) / (errors[unit, source] + 1e-300)
            saving = 2 if source and not value else 0.7 if kind == POWER and value % 1 else 1
            if source > graph.inputs and not value and len(graph.consumers(source)) == 1:
                saving += 2 + 2 * len(graph.sources(source))
            rise = math.log1p(min(distance, 1e100) ** 2 / len(candidate.samples))
            if rise < 2 * price * saving or (candidate.at_rounding and distance < 30):
                options.append((rise - price * saving, distance, unit, source, value))
    options.sort()
    hopeless = [option for option in options if option[1] < 2]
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
