"""Whole formulas proposed at once, of kinds whose parts explain nothing until all of them are there."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from lanes.discovery.graph import Graph, Samples, Unit, span
from lanes.discovery.graph.operators import EXP, LINEAR, POWER, SINE
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.factors import power_law
from lanes.discovery.moves.polynomials import Monomial, monomials, product
from lanes.discovery.moves.transforms import OF_QUOTIENTS

_MOST_INPUTS = 4
_MOST_TERMS = 50
_HIGHEST_DEGREE = 3
_MOST_DIVISIONS = 2
_NEGLIGIBLE = 1e-9  # of a sum's largest term
_ANGLES = (1.0, 2.0, np.pi / 180)  # in radians, doubled, and in degrees
_FAR_BEHIND = 1e-6  # a ratio of losses
_WAVE_STARTS = 4
_MOST_CYCLES = 4.0  # across the range; faster waves stand out in a periodogram

Terms = dict[Monomial, float]


def power_laws(context: Context) -> Iterator[Graph]:
    """Propose one product of powers of all inputs, and the same plus a constant."""
    samples, nodes = context.parent.samples, context.inputs
    for offset in (False, True) if len(nodes) <= len(samples) - 3 else ():
        graph = Graph.constant(len(samples.x))
        graph.free[-1, 0] = offset
        graph.connect(graph.output, power_law(samples, samples.y, nodes))
        yield graph


def quotients(context: Context) -> Iterator[Graph]:
    """Propose P / Q, for two polynomials. y·Q − P = 0 is linear in both, so it needs no first guess."""
    return _quotients(context.parent.samples, context.main_inputs(_MOST_INPUTS))


def inner_quotients(context: Context) -> Iterator[Graph]:
    """Propose a function of P / Q, in which one input may be an angle that enters by its sine or cosine.

    Each choice is tried at one high degree, and the best only counts if it leaves the plain P / Q far behind.
    """
    samples = context.parent.samples
    nodes = context.inputs if len(context.inputs) <= _MOST_INPUTS else context.parent.graph.inputs_read
    if context.noisy or not 0 < len(nodes) <= _MOST_INPUTS or not samples.y.std() > 0:
        return
    above, below = monomials(nodes, _HIGHEST_DEGREE), monomials(nodes, _HIGHEST_DEGREE - 1)
    if (terms := len(above) + len(below)) > len(samples) // 2:
        return
    options = []
    for (units, x), transform in itertools.product(_with_an_angle(samples, nodes), (None, *OF_QUOTIENTS)):
        view = replace(samples, x=x)
        if (seen := transform.applied(view) if transform else view) and seen.y.std() > 0:
            context.spend(1.5e-7 * terms * len(seen))
            misses = _divisor(seen, above, below)[1] * seen.y.std() * seen.row_weights
            options.append((np.nan_to_num(np.mean(misses**2), nan=np.inf), seen, units, transform))
    loss, seen, units, transform = min(options, key=lambda option: option[0])
    if loss + samples.floor < _FAR_BEHIND * options[0][0]:
        for quotient in _quotients(seen, nodes):
            graph = quotient.tidy().reading(units, len(units))
            yield graph.wrapped(transform.undo) if transform else graph


def _with_an_angle(samples: Samples, nodes: list[int]) -> Iterator[tuple[list[Unit], np.ndarray]]:
    """Give units and values for the inputs: as they are, and then with a wave in the place of each."""
    plain = [product((j + 1,)) for j in range(len(samples.x))]
    yield plain, samples.x
    for node, rate, phase in itertools.product(nodes, _ANGLES, (0.0, np.pi / 2)):
        if 0.3 < rate * np.ptp(samples.x[node - 1]) < 30:
            units, x = plain.copy(), samples.x.copy()
            units[node - 1] = Unit(SINE, ((node, rate),), phase)
            x[node - 1] = np.sin(rate * x[node - 1] + phase)
            yield units, x


def _quotients(samples: Samples, nodes: list[int]) -> Iterator[Graph]:
    if not nodes or not samples.y.std() > 0:
        return
    fits, rows = [], len(samples)
    for degrees in itertools.product(range(1, _HIGHEST_DEGREE + 1), repeat=2):
        above, below = (monomials(nodes, degree) for degree in degrees)
        if (terms := len(above) + len(below)) <= min(_MOST_TERMS, rows // 2):
            divisor, misses = _divisor(samples, above, below)
            loss, floor = np.mean(misses**2), 100 * samples.floor / samples.variance
            if np.isfinite(loss):
                score = rows * math.log(loss + floor) + 2 * terms * math.log(rows)
                fits.append((score, above, below, divisor))
    if fits:
        _, above, below, divisor = min(fits, key=lambda fit: fit[0])
        yield from _divided(samples, nodes, above, _terms(samples.x, below, divisor))


def _divisor(samples: Samples, above: list[Monomial], below: list[Monomial]) -> tuple[np.ndarray, np.ndarray]:
    """Give the values of the best Q, and what P / Q misses, in standard deviations of the target."""
    p, q = (span(_columns(samples.x, factors).T, 1e-13).T for factors in (above, below))
    # Centring y would raise the degree of P, so that is done only where P holds Q anyway.
    signal = (samples.y - samples.y.mean() * (len(above) >= len(below))) / samples.y.std()
    moved = signal[:, None] * q
    divisor = q @ np.linalg.svd(moved - p @ (p.T @ moved), full_matrices=False)[2][-1]
    return divisor, signal - p @ (p.T @ (signal * divisor)) / divisor


def _divided(samples: Samples, nodes: list[int], above: list[Monomial], divisor: Terms) -> Iterator[Graph]:
    """P / Q as it is, then as a polynomial plus R / Q, by long division by each leading term of Q."""
    degree = max(map(len, divisor))
    q = _columns(samples.x, list(divisor)) @ list(divisor.values())
    leads = [term for term in divisor if len(term) == degree <= len(above[-1])]
    for lead in (None, *leads[:_MOST_DIVISIONS]):
        rest = [term for term in above if lead is None or Counter(lead) - Counter(term)]
        whole = [] if lead is None else monomials(nodes, len(above[-1]) - degree)
        columns = np.hstack([_columns(samples.x, rest) / q[:, None], _columns(samples.x, whole)])
        if not np.isfinite(columns).all():
            return
        weights = _solved(columns, samples.y)
        graph = Graph.constant(len(samples.x))
        remainder = _sum(dict(zip(rest, weights, strict=False)))
        graph.connect(graph.output, Unit(POWER, ((remainder, 1), (_sum(divisor), -1))), 1.0)
        graph.connect(graph.output, _sum(dict(zip(whole, weights[len(rest) :], strict=True))), 1.0)
        yield graph


def _columns(x: np.ndarray, factors: list[Monomial]) -> np.ndarray:
    return np.reshape([x[[node - 1 for node in term]].prod(0) for term in factors], (-1, x.shape[1])).T


def _solved(columns: np.ndarray, values: np.ndarray) -> list[float]:
    """Least squares, with negligible weights set to zero."""
    peaks = np.abs(columns).max(0) + 1e-300
    sizes = np.linalg.lstsq(columns / peaks, values)[0]
    sizes[np.abs(sizes) < _NEGLIGIBLE * np.abs(sizes).max(initial=0)] = 0
    return (sizes / peaks).tolist()


def _terms(x: np.ndarray, factors: list[Monomial], values: np.ndarray) -> Terms:
    weights = _solved(_columns(x, factors), values)
    return {term: weight for term, weight in zip(factors, weights, strict=True) if weight}


def _sum(terms: Terms) -> Unit:
    products = tuple((product(term), weight) for term, weight in terms.items() if term and weight)
    return Unit(LINEAR, products, terms.get((), 0.0))


def _inputs_with_terms(context: Context) -> list[int]:
    """List the only input, or else those in which alone the parent has terms."""
    graph, nodes = context.parent.graph, context.main_inputs(_MOST_INPUTS)
    return [j for j in nodes if len(nodes) == 1 or graph.without_terms_in(j).tidy().size < graph.size]


def decays(context: Context) -> Iterator[Graph]:
    """Put two to four exponentials in one input in place of the parent's terms in that input alone."""
    parent, random = context.parent, context.random
    for node, count, offset in itertools.product(_inputs_with_terms(context), (2, 3, 4), (False, True)):
        x = parent.values[node]
        child = parent.graph.without_terms_in(node)
        child.weights[-1, 0], child.free[-1, 0] = 0, offset
        for rate in np.geomspace(random.uniform(0.5, 2), random.uniform(3, 6) * count, count) / np.ptp(x):
            child.connect(child.output, Unit(EXP, ((node, -rate),), rate * x.min()))
        yield child


def several_waves(context: Context) -> Iterator[Graph]:
    """Put two or three slow waves in one input in place of the parent's terms in that input alone.

    Together they pass for a polynomial. So all frequencies are fitted at once, with amplitudes and phases
    solved for at each step.
    """
    for node in () if context.noisy else _inputs_with_terms(context):
        yield from _waves_in(node, context)


def _waves_in(node: int, context: Context) -> Iterator[Graph]:
    parent, random = context.parent, context.random
    graph, values = parent.graph.without_terms_in(node), parent.values
    kept = [0, *graph.sources(graph.output)]
    centre, width = (values[node].max() + values[node].min()) / 2, np.ptp(values[node])
    turns, y = 2 * np.pi * (values[node] - centre) / width, parent.samples.y / parent.samples.y.std()

    def solved(cycles: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angles = turns[:, None] * cycles
        columns = np.hstack([np.sin(angles), np.cos(angles), rest])
        amplitudes = np.linalg.lstsq(columns, y)[0]
        return amplitudes, y - columns @ amplitudes

    for count, trend in itertools.product((2, 3), ([], [node])):
        rest = span(values[kept + trend], 1e-13).T
        if len(y) < 2 * (3 * count + rest.shape[1]):
            return
        fits = []
        for _ in range(_WAVE_STARTS):
            start = np.sort(random.uniform(0.1, 1, count)) * random.uniform(1, _MOST_CYCLES)
            fit = least_squares(
                lambda c, rest: solved(c, rest)[1], start, method="lm", args=[rest], max_nfev=150
            )
            context.spend(fit.nfev * (count + 1) * 5e-7 * len(y))
            fits.append((fit.cost, *fit.x))
        cycles = np.array(min(fits)[1:])
        amplitudes, child = solved(cycles, rest)[0], graph.copy()
        for k, frequency in enumerate(2 * np.pi * cycles / width):
            phase = math.atan2(amplitudes[count + k], amplitudes[k]) - frequency * centre
            child.connect(child.output, Unit(SINE, ((node, float(frequency)),), phase))
        for term in trend:
            child.connect(child.output, term)
        yield child
