"""Snap a fitted network's constants to simple numbers, where the fit survives."""

import math
from collections.abc import Callable

import numpy as np

from lanes.discovery.constants import Simple, simplest
from lanes.discovery.fitting import Candidate, Fitter, evaluate, standard_errors
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import (
    EXP,
    GAUSS,
    LINEAR,
    POWER,
    SINE,
    STEP,
)

_STANDARD_ERRORS = 3.3
_ODDS = 6
_BIAS = 0.004  # as a share of an exponent


def _tied(candidate: Candidate) -> Graph | None:
    """a + b·exp(z) as a·(1 − exp(z)), if b is all but −a."""
    graph = candidate.graph.copy()
    (term, *others), row = graph.sources(graph.output) or [0], graph.weights[-1].copy()
    if others or graph.kinds[term] != EXP or not abs(row[term] + row[0]) < 0.05 * abs(row[0]):
        return None
    sign = math.copysign(1, 1 - candidate.values[term].mean())
    bracket = graph.add(Unit(LINEAR, ((term, -sign),), sign))
    graph.free[bracket], graph.weights[graph.output], graph.free[graph.output] = False, 0, False
    graph.connect(graph.output, bracket, sign * row[0])
    return graph.ordered()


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


def snapped(
    candidate: Candidate,
    as_good: Callable[[Candidate], bool],
    checkpoint: Callable[[], object],
    late: Callable[[], bool],
) -> Candidate:
    """Fix constants one by one, the most clearly simple first, refitting the rest, until it is `late`.

    A snap of a fit at rounding stands if the result is `as_good`.
    """
    fitter, tried = Fitter(candidate.samples, checkpoint), set()
    leeway = candidate.samples.leeway(candidate.slopes)
    uneven = candidate.at_rounding and not candidate.in_full and leeway.max() > 2 * leeway.min()

    def refitted(graph: Graph) -> Candidate | None:
        fitted = fitter.adjust(graph, 10, 1e-6)
        return _weighted(fitted, leeway) if fitted and fitted.at_rounding and uneven else fitted

    def stands(trial: Candidate) -> bool:
        allowed = candidate.loss * (1 + (_STANDARD_ERRORS**2 + 1) / len(candidate.samples))
        return as_good(trial) if candidate.at_rounding else trial.loss <= allowed

    candidate = refitted(candidate.graph.copy()) or candidate
    if (tied := _tied(candidate)) and (trial := refitted(tied)) and stands(trial):
        candidate = trial
    while True:
        graph, options, errors = candidate.graph, [], candidate.errors
        if uneven:
            errors = np.zeros_like(errors)
            errors[graph.fitted] = standard_errors(candidate.jacobian() / leeway) / math.sqrt(3)
        for unit, source in np.argwhere(graph.fitted).tolist():
            weight, tolerance = graph.weights[unit, source], _STANDARD_ERRORS * errors[unit, source]
            if candidate.at_rounding:  # the errors of arithmetic are hard to foresee, so let the fit decide
                tolerance = (4 if candidate.in_full else 1.2) * tolerance + 1e-12 * abs(weight)
            is_width = graph.kinds[unit] == GAUSS and graph.kinds[source] == LINEAR
            if is_width:
                weight, tolerance = 1 / weight, tolerance / weight**2
            simple = simplest(weight, tolerance, _ODDS / 3, phase=not source and graph.kinds[unit] == SINE)
            if simple and (simple.value or not source) and _is_likely(simple, weight, tolerance, candidate):
                typical = simple.spacing if simple.value else errors[unit, source] * 100
                if (unit, source, value := 1 / simple.value if is_width else simple.value) not in tried:
                    options.append((typical / (tolerance + 1e-300), unit, source, value))
        if not options or late():
            return candidate
        _, unit, source, value = max(options)
        tried.add((unit, source, value))
        graph = graph.copy()
        graph.fix(unit, source, value, candidate.values)
        trial = refitted(graph)
        if trial and stands(trial):
            candidate = trial


def with_simple_exponents(candidate: Candidate, checkpoint: Callable[[], object]) -> Candidate:
    """With the exponents that all but equal a whole number or a half fixed there, however small their errors.

    A handful of measurements may share a bias that their scatter does not show. Kepler's planets give 1.503.
    """
    graph = candidate.graph.copy()
    halves = (2 * graph.weights).round() / 2
    near = (
        graph.fitted
        & (graph.kinds == POWER)[:, None]
        & (np.abs(graph.weights - halves) < _BIAS * np.abs(halves))
    )
    for unit, source in np.argwhere(near).tolist():
        graph.fix(unit, source, halves[unit, source], candidate.values)
    return Fitter(candidate.samples, checkpoint).adjust(graph, 20, 1e-6) or candidate


def _is_likely(simple: Simple, weight: float, tolerance: float, candidate: Candidate) -> bool:
    """Whether chance would seldom put so simple a number so near. In noise, a miss counts against it."""
    odds = _ODDS / 3 if abs(simple.value) in (0.5, 1, 2) else _ODDS
    if not candidate.at_rounding:
        odds *= math.exp(((_STANDARD_ERRORS * (weight - simple.value) / (tolerance + 1e-300)) ** 2 - 1) / 2)
    return simple.spacing >= 2 * odds * tolerance


def _weighted(candidate: Candidate, leeway: np.ndarray) -> Candidate:
    """Refitted with each row weighed by its rounding, so that the digits of small rows count as well."""
    fitted = candidate
    for _ in range(3):
        graph, columns = fitted.graph.copy(), (fitted.jacobian() / leeway).T
        peaks = np.abs(columns).max(0) + 1e-300
        graph.weights[graph.fitted] += np.linalg.lstsq(columns / peaks, fitted.residual / leeway)[0] / peaks
        fitted = evaluate(graph, candidate.samples)
        if not fitted.loss < candidate.samples.variance:
            break
    return fitted if fitted.at_rounding else candidate
