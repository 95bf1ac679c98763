"""Snap a fitted network's constants to simple numbers, where the fit survives."""

import math
from collections.abc import Callable

import numpy as np

from lanes.discovery.graph import Fit, Fitter, Graph, Spend, Unit
from lanes.discovery.graph.operators import EXP, GAUSS, LINEAR, SINE, STEP
from lanes.discovery.selection.simple_numbers import Simple, simplest

_STANDARD_ERRORS = 3.3
_ODDS = 6


def _tied(fit: Fit) -> Graph | None:
    """a + b·exp(z) as a·(1 − exp(z)), if b is all but −a."""
    graph = fit.graph.copy()
    (term, *others), row = graph.sources(graph.output) or [0], graph.weights[-1].copy()
    if others or graph.kinds[term] != EXP or not abs(row[term] + row[0]) < 0.05 * abs(row[0]):
        return None
    sign = math.copysign(1, 1 - fit.values[term].mean())
    bracket = graph.add(Unit(LINEAR, ((term, -sign),), sign))
    graph.free[bracket] = False
    return graph.plus(bracket, weight=sign * row[0], without=(0, term)).ordered()


def with_simple_steps(graph: Graph, values: np.ndarray) -> Graph:
    """Each step at the simplest place between the two samples that it parts."""
    graph = graph.copy()
    for unit in np.flatnonzero(graph.kinds == STEP):
        z, row = graph.weights[unit] @ values, graph.weights[unit]
        below, above = z[z < 0].max(initial=-np.inf), z[z > 0].min(initial=np.inf)
        if above - below < np.inf:
            simple = simplest(row[0] - (above + below) / 2, 0.49 * (above - below), 0.01)
            row[0] = simple.value if simple else row[0]
    return graph


def snapped(fit: Fit, as_good: Callable[[Fit], bool], spend: Spend, late: Callable[[], bool]) -> Fit:
    """Fix constants one by one, the most clearly simple first, refitting the rest, until it is `late`.

    A snap of a fit at rounding stands if the result is `as_good`.
    """
    bound, rounded, tried = fit.samples.rounding_bound(fit.slopes), fit.at_rounding, set()
    # Weighed by their rounding, the digits of small rows count as well.
    even = fit.samples.weighted(bound / fit.samples.row_weights, fit.samples.noise)
    fitter = Fitter(even if rounded and not fit.in_full else fit.samples, spend)

    def refitted(graph: Graph) -> Fit | None:
        return fitter.adjust(graph, 10, 1e-6)

    def stands(trial: Fit) -> bool:
        allowed = fit.loss * (1 + (_STANDARD_ERRORS**2 + 1) / len(fit.samples))
        return as_good(trial) if rounded else trial.loss <= allowed

    fit = refitted(fit.graph.copy()) or fit
    if (tied := _tied(fit)) and (trial := refitted(tied)) and stands(trial):
        fit = trial
    while True:
        graph, options, errors = fit.graph, [], fit.errors
        for unit, source in np.argwhere(graph.fitted).tolist():
            weight, tolerance = graph.weights[unit, source], _STANDARD_ERRORS * errors[unit, source]
            if rounded:  # the errors of arithmetic are hard to foresee, so let the fit decide
                tolerance = (4 if fit.in_full else 1.2) * tolerance + 1e-12 * abs(weight)
            is_width = graph.kinds[unit] == GAUSS and graph.kinds[source] == LINEAR
            if is_width:
                weight, tolerance = 1 / weight, tolerance / weight**2
            simple = simplest(weight, tolerance, _ODDS / 3, phase=not source and graph.kinds[unit] == SINE)
            # Whether the formula has an offset was settled by its description.
            droppable = not source and (rounded or unit != graph.output or not graph.sources(unit))
            if simple and (simple.value or droppable) and _is_likely(simple, weight, tolerance, fit):
                typical = simple.spacing if simple.value else errors[unit, source] * 100
                if (unit, source, value := 1 / simple.value if is_width else simple.value) not in tried:
                    options.append((typical / (tolerance + 1e-300), unit, source, value))
        if not options or late():
            return fit
        _, unit, source, value = max(options)
        tried.add((unit, source, value))
        trial = refitted(graph.fixed([(unit, source, value)], fit.values))
        if trial and stands(trial):
            fit = trial


def _is_likely(simple: Simple, weight: float, tolerance: float, fit: Fit) -> bool:
    """Whether chance would seldom put so simple a number so near. In noise, a miss counts against it."""
    odds = _ODDS / 3 if abs(simple.value) in (0.5, 1, 2) else _ODDS
    if not fit.at_rounding:
        odds *= math.exp(((_STANDARD_ERRORS * (weight - simple.value) / (tolerance + 1e-300)) ** 2 - 1) / 2)
    return simple.spacing >= 2 * odds * tolerance
