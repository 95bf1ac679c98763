"""Put a fitted network into a standard form, and snap its constants where the fit survives."""

import math
from collections.abc import Callable

import numpy as np

from lanes.discovery.constants import simplest
from lanes.discovery.fitting import Candidate, Fitter, evaluate, standard_errors
from lanes.discovery.graph import Graph
from lanes.discovery.kernel import ABS, EXP, LINEAR, LOG, POWER, SINE, TANH

_STANDARD_ERRORS = 3.3
_ODDS = 6


def standardised(candidate: Candidate) -> Candidate:
    """The same function, with one choice made wherever weights can trade off against each other."""
    graph = candidate.graph.copy()
    for unit in graph.units:
        now = evaluate(graph, candidate.samples)
        graph.fix_scale(unit, now.spreads)
        kind, row = graph.kinds[unit], graph.weights[unit]
        z = row @ now.values
        if kind in (EXP, POWER):
            outgoing = abs(graph.weights[graph.consumers(unit)[0], unit])
            bias = round(row[0] + math.log(outgoing or 1))
            if min(abs(row[0]), abs(bias)) <= (40 if kind == EXP else 300):  # or else the unit would overflow
                bias = 0
            graph.compensate(unit, math.exp(bias - row[0]))
            row[0], graph.free[unit, 0] = bias, False
        elif kind in (LINEAR, LOG) and z.min() * z.max() >= 0:
            if z.min() < 0:
                _negate(graph, unit)
        elif kind in (LINEAR, LOG, ABS, SINE, TANH) and row[graph.sources(unit)[0]] < 0:
            _negate(graph, unit)
        if kind == SINE:
            half_turns = round(row[0] / math.pi)
            row[0] -= half_turns * math.pi
            graph.compensate(unit, (-1.0) ** half_turns)
    standard = evaluate(graph, candidate.samples)
    return standard if standard.loss < math.inf else candidate


def _negate(graph: Graph, unit: int) -> None:
    graph.weights[unit] *= -1
    if graph.kinds[unit] not in (ABS, LOG):
        graph.compensate(unit, -1.0)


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

    candidate = refitted(candidate.graph.copy()) or candidate
    while True:
        graph, options, errors = candidate.graph, [], candidate.errors
        if uneven:
            errors = np.zeros_like(errors)
            errors[graph.fitted] = standard_errors(candidate.jacobian() / leeway) / math.sqrt(3)
        for unit, source in np.argwhere(graph.fitted).tolist():
            weight, tolerance = graph.weights[unit, source], _STANDARD_ERRORS * errors[unit, source]
            if candidate.at_rounding:  # the errors of arithmetic are hard to foresee, so let the fit decide
                tolerance = (4 if candidate.in_full else 1.2) * tolerance + 1e-12 * abs(weight)
            simple = simplest(weight, tolerance, _ODDS, phase=not source and graph.kinds[unit] == SINE)
            if simple and (simple.value or not source) and (unit, source, simple.value) not in tried:
                typical = simple.spacing if simple.value else errors[unit, source] * 100
                options.append((typical / (tolerance + 1e-300), unit, source, simple.value))
        if not options or late():
            return candidate
        _, unit, source, value = max(options)
        tried.add((unit, source, value))
        graph = graph.copy()
        graph.fix(unit, source, value, candidate.values)
        trial = refitted(graph)
        allowed = candidate.loss * (1 + (_STANDARD_ERRORS**2 + 1) / len(candidate.samples))
        if trial and (as_good(trial) if candidate.at_rounding else trial.loss <= allowed):
            candidate = trial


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
