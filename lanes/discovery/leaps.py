"""Whole formulas proposed at once, of kinds whose parts explain nothing until all of them are there."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import least_squares

from lanes.discovery.factors import power_law
from lanes.discovery.fitting import Candidate
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.kernel import EXP, LINEAR, POWER, SINE
from lanes.discovery.polynomials import Monomial, monomials, product
from lanes.discovery.samples import Samples
from lanes.discovery.transforms import TRANSFORMS

MOST_INPUTS = 4

_MOST_TERMS = 50
_HIGHEST_DEGREE = 3
_MOST_DIVISIONS = 2
_NEGLIGIBLE = 1e-9  # of a sum's largest term
_WAVE_STARTS = 4
_MOST_CYCLES = 4.0  # across the range; faster waves stand out in a periodogram

Terms = dict[Monomial, float]


def power_laws(samples: Samples) -> Iterator[Graph]:
    """One product of powers of all inputs, and the same plus a constant."""
    nodes = np.flatnonzero(np.ptp(samples.x, axis=1) > 0) + 1
    for offset in (False, True) if 0 < len(nodes) <= len(samples) - 3 else ():
        graph = Graph.constant(len(samples.x))
        graph.free[-1, 0] = offset
        graph.connect(graph.output, power_law(samples, samples.y, nodes.tolist()))
        yield graph


def inner_polynomials(parent: Candidate, nodes: list[int]) -> Iterator[Graph]:
    """A polynomial under a root, in a divisor or in an exponent, where one would beat the parent."""
    samples, options = parent.samples, []
    for transform, degree in itertools.product(TRANSFORMS, range(1, _HIGHEST_DEGREE + 1)):
        count = math.comb(len(nodes) + degree, degree)
        if nodes and count <= min(_MOST_TERMS, len(samples) // 2) and (view := transform.applied(samples)):
            terms = monomials(nodes, degree)
            columns, y = _columns(view.x, terms) * view.trust[:, None], view.y * view.trust
            if np.isfinite(columns).all():
                weights = _solved(columns, y)
                loss = (
                    np.mean((columns @ weights - y) ** 2) / (1 - count / len(samples)) + 100 * samples.floor
                )
                if loss < 2 * parent.noise:
                    inner = _sum(dict(zip(terms, weights, strict=True)))
                    options.append((math.log(loss) + 0.05 * count, transform.undo(inner)))
    for _, unit in sorted(options, key=lambda option: option[0])[:2]:
        yield Graph.constant(len(samples.x)).wrapped(lambda _, unit=unit: unit)  # type: ignore[misc]


def quotient(samples: Samples, nodes: list[int]) -> Iterator[Graph]:
    """P / Q, for polynomials in these inputs. y·Q − P = 0 is linear in both, so it needs no first guess."""
    y, rows = (samples.y - samples.y.mean()) / samples.y.std(), len(samples)
    fits = []
    for degrees in itertools.product(range(1, _HIGHEST_DEGREE + 1), repeat=2):
        above, below = (monomials(nodes, degree) for degree in degrees)
        if (terms := len(above) + len(below)) <= min(_MOST_TERMS, rows // 2):
            p, q = (_basis(_columns(samples.x, factors)) for factors in (above, below))
            # Centring y would raise the degree of P, so that is done only where P holds Q anyway.
            signal = y if degrees[0] >= degrees[1] else samples.y / samples.y.std()
            moved = signal[:, None] * q
            divisor = q @ np.linalg.svd(moved - p @ (p.T @ moved), full_matrices=False)[2][-1]
            loss = np.mean((signal - p @ (p.T @ (signal * divisor)) / divisor) ** 2)
            floor = 100 * samples.floor / samples.variance
            if np.isfinite(loss):
                fits.append(
                    (rows * math.log(loss + floor) + 2 * terms * math.log(rows), above, below, divisor)
                )
    if fits:
        _, above, below, divisor = min(fits, key=lambda fit: fit[0])
        yield from _divided(samples, nodes, above, _terms(samples.x, below, divisor))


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
        graph.connect(graph.output, Unit(POWER, ((remainder, 1), (_sum(divisor), -1))))
        graph.connect(graph.output, _sum(dict(zip(whole, weights[len(rest) :], strict=True))), 1.0)
        yield graph


def _columns(x: np.ndarray, factors: list[Monomial]) -> np.ndarray:
    return np.reshape([x[[node - 1 for node in term]].prod(0) for term in factors], (-1, x.shape[1])).T


def _basis(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span these."""
    directions, strengths, _ = np.linalg.svd(columns / (np.abs(columns).max(0) + 1e-300), full_matrices=False)
    return directions[:, strengths > 1e-13]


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


def decays(parent: Candidate, node: int, random: np.random.Generator) -> Iterator[Graph]:
    """Two to four exponentials in one input, in place of the parent's terms in that input alone."""
    x = parent.values[node]
    for count, offset in itertools.product((2, 3, 4), (False, True)):
        child = parent.graph.without_terms_in(node)
        child.weights[-1, 0], child.free[-1, 0] = 0, offset
        for rate in np.geomspace(random.uniform(0.5, 2), random.uniform(3, 6) * count, count) / np.ptp(x):
            child.connect(child.output, Unit(EXP, ((node, -rate),), rate * x.min()))
        yield child


def slow_waves(
    parent: Candidate, node: int, random: np.random.Generator, checkpoint: Callable[[], object]
) -> Iterator[Graph]:
    """Two, then three waves in one input, in place of the parent's terms in that input alone.

    Together they pass for a polynomial. So all frequencies are fitted at once, with amplitudes and phases
    solved for at each step.
    """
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
        rest = _basis(values[kept + trend].T)
        if len(y) < 2 * (3 * count + rest.shape[1]):
            return
        fits = []
        for _ in range(_WAVE_STARTS):
            checkpoint()
            start = np.sort(random.uniform(0.1, 1, count)) * random.uniform(1, _MOST_CYCLES)
            fit = least_squares(
                lambda c, rest: solved(c, rest)[1], start, method="lm", args=[rest], max_nfev=150
            )
            fits.append((fit.cost, *fit.x))
        cycles = np.array(min(fits)[1:])
        amplitudes, child = solved(cycles, rest)[0], graph.copy()
        for k, frequency in enumerate(2 * np.pi * cycles / width):
            phase = math.atan2(amplitudes[count + k], amplitudes[k]) - frequency * centre
            child.connect(child.output, Unit(SINE, ((node, float(frequency)),), phase))
        for term in trend:
            child.connect(child.output, term)
        yield child
