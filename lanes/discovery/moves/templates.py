"""Whole formulas proposed at once, of kinds whose parts explain nothing until all of them are there."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from lanes.discovery.graph import Graph, Samples, Unit, span
from lanes.discovery.graph.operators import EXP, KINDS, LINEAR, POWER, SINE, TINY
from lanes.discovery.moves.context import Context
from lanes.discovery.moves.factors import power_law
from lanes.discovery.moves.polynomials import Monomial, monomial_values, monomials

_MOST_INPUTS = 4
_MOST_TERMS = 50
_HIGHEST_DEGREE = 3
_NEGLIGIBLE = 1e-9  # of a sum's largest term
_ANGLES = (1.0, 2.0, np.pi / 180)  # in radians, doubled, and in degrees
_FAR_BEHIND = 1e-6  # a ratio of losses
_WAVE_STARTS = 8
_MOST_CYCLES = 4.0  # across the range; faster waves stand out in a periodogram
_OF_QUOTIENTS = ("identity", "square", "logarithm", "sine", "tangent")

TRANSFORMS: dict[str, tuple[Callable, Callable, Callable[[Unit], Unit]]] = {
    "identity": (lambda y: y, np.ones_like, Unit.product),
    "square": (np.square, lambda y: 2 * y, lambda z: Unit.power(z, 0.5)),
    "reciprocal": (np.reciprocal, lambda y: y**-2, lambda z: Unit.power(z, -1)),
    "inverse square": (lambda y: y**-2, lambda y: 2 * y**-3, lambda z: Unit.power(z, -0.5)),
    "logarithm": (np.log, np.reciprocal, lambda z: Unit(EXP, ((z, 1.0),))),
    "sine": (np.sin, np.cos, lambda z: Unit(KINDS["asin"], ((z, 1.0),))),
    "tangent": (np.tan, lambda y: np.cos(y) ** -2, lambda z: Unit(KINDS["atan"], ((z, 1.0),))),
}
"""Functions that may make the target plainer, each with the size of its slope and the unit that undoes it."""


def power_laws(context: Context) -> Iterator[Graph]:
    """Propose one product of powers of all inputs, and the same plus a constant."""
    samples, nodes = context.parent.samples, context.inputs
    if len(nodes) <= len(samples) - 3:
        graph = Graph.constant(len(samples.x)).with_output(power_law(samples, samples.y, nodes))
        yield from (graph, graph.plus(0))


def quotients(context: Context) -> Iterator[Graph]:
    """Propose P / Q, for two polynomials. y·Q − P = 0 is linear in both, so it needs no first guess."""
    samples = context.parent.samples
    return _quotient(samples.x, samples.y, context.main_inputs(_MOST_INPUTS), samples)


def inner_quotients(context: Context) -> Iterator[Graph]:
    """Propose a function of P / Q, in which one input may be an angle that enters by its sine or cosine.

    Each choice is tried at one high degree, and the best only counts if it leaves the plain P / Q far behind.
    """
    samples = context.parent.samples
    nodes = context.inputs if len(context.inputs) <= _MOST_INPUTS else context.parent.graph.inputs_read
    if context.noisy or not 0 < len(nodes) <= _MOST_INPUTS or not 0 < samples.y.std() < math.inf:
        return
    above, below = monomials(nodes, _HIGHEST_DEGREE), monomials(nodes, _HIGHEST_DEGREE - 1)
    if (terms := len(above) + len(below)) > len(samples) // 2:
        return
    y, options = samples.y * np.copysign(1, np.median(samples.y)), []
    for (units, x), name in itertools.product(_with_an_angle(samples, nodes), _OF_QUOTIENTS):
        function, slope, undo = TRANSFORMS[name]
        if 0 < (spread := (target := function(y)).std()) < math.inf:
            context.spend(1.5e-7 * terms * len(y))
            misses = _divisor(x, target, above, below)[1] * spread * samples.row_weights / slope(y)
            # At zero the square has no slope.
            options.append((np.nan_to_num(np.mean(misses[y != 0] ** 2), nan=np.inf), x, target, units, undo))
    loss, x, target, units, undo = min(options, key=lambda option: option[0])
    if loss + samples.floor < _FAR_BEHIND * options[0][0]:
        for quotient in _quotient(x, target, nodes, samples):
            yield quotient.tidy().reading(units, len(units)).wrapped(undo)


def _with_an_angle(samples: Samples, nodes: list[int]) -> Iterator[tuple[list[Unit], np.ndarray]]:
    """Give units and values for the inputs: as they are, and then with a wave in the place of each."""
    plain = [Unit.product(j + 1) for j in range(len(samples.x))]
    yield plain, samples.x
    for node, rate, phase in itertools.product(nodes, _ANGLES, (0.0, np.pi / 2)):
        if 0.3 < rate * np.ptp(samples.x[node - 1]) < 30:
            units, x = plain.copy(), samples.x.copy()
            units[node - 1] = Unit(SINE, ((node, rate),), phase)
            x[node - 1] = np.sin(rate * x[node - 1] + phase)
            yield units, x


def _quotient(x: np.ndarray, y: np.ndarray, nodes: list[int], samples: Samples) -> Iterator[Graph]:
    """Yield P / Q at the degrees that pay best. x and y are as rounded as the `samples`."""
    fits, rows = [], len(y)
    for degrees in itertools.product(range(1, _HIGHEST_DEGREE + 1), repeat=2) if nodes and y.std() else ():
        above, below = (monomials(nodes, degree) for degree in degrees)
        if (terms := len(above) + len(below)) <= min(_MOST_TERMS, rows // 2):
            divisor, misses = _divisor(x, y, above, below)
            if np.isfinite(loss := np.mean(misses**2) + 100 * samples.floor / (samples.variance + TINY)):
                fits.append((rows * math.log(loss) + 2 * terms * math.log(rows), above, below, divisor))
    if fits:
        _, above, below, divisor = min(fits, key=lambda fit: fit[0])
        p, q = _polynomial(above, x, y * divisor), _polynomial(below, x, divisor)
        yield Graph.constant(len(x)).with_output(Unit(POWER, ((p, 1), (q, -1))))


def _divisor(x: np.ndarray, y: np.ndarray, *sides: list[Monomial]) -> tuple[np.ndarray, np.ndarray]:
    """For the terms of P and of Q, give the best Q's values, and what P / Q misses in spreads of y."""
    p, q = (span(monomial_values(terms, x), 1e-13).T for terms in sides)
    # Centring y would raise the degree of P, so that is done only where P holds Q anyway.
    signal = (y - y.mean() * (len(sides[0]) >= len(sides[1]))) / y.std()
    moved = signal[:, None] * q
    divisor = q @ np.linalg.svd(moved - p @ (p.T @ moved), full_matrices=False)[2][-1]
    return divisor, signal - p @ (p.T @ (signal * divisor)) / divisor


def _polynomial(terms: list[Monomial], x: np.ndarray, values: np.ndarray) -> Unit:
    """Fit the terms to the values by least squares, and leave out those that are negligible."""
    columns = monomial_values(terms, x).T
    peaks = np.abs(columns).max(0) + 1e-300
    sizes = np.linalg.lstsq(columns / peaks, values)[0]
    weights = np.where(np.abs(sizes) < _NEGLIGIBLE * np.abs(sizes).max(), 0, sizes / peaks)
    parts = tuple((Unit.product(*terms[k]), weights[k]) for k in weights.nonzero()[0] if terms[k])
    return Unit(LINEAR, parts, weights[0])


def _rests(context: Context) -> Iterator[tuple[int, np.ndarray, Graph]]:
    """For each input in which alone the parent has terms, give its node, its values and the other terms."""
    parent, nodes = context.parent, context.main_inputs(_MOST_INPUTS)
    for node in nodes:
        rest = parent.graph.without_terms_in(node)
        if len(nodes) == 1 or rest.tidy().size < parent.size:
            yield node, parent.values[node], rest


def decays(context: Context) -> Iterator[Graph]:
    """Put two to four exponentials in one input in place of the parent's terms in that input alone."""
    random = context.random
    for (node, x, rest), count, offset in itertools.product(_rests(context), (2, 3, 4), ([], [0])):
        rates = np.geomspace(random.uniform(0.5, 2), random.uniform(3, 6) * count, count) / np.ptp(x)
        terms = [Unit(EXP, ((node, -rate),), rate * x.min()) for rate in rates]
        yield rest.plus(*offset, *terms, without=[0])


def several_waves(context: Context) -> Iterator[Graph]:
    """Put two or three slow waves in one input in place of the parent's terms in that input alone.

    Together they pass for a polynomial, so all are fitted at once, from several starts.
    """
    random, starts = context.random, range(0 if context.noisy else _WAVE_STARTS)
    for (node, x, rest), count, start in itertools.product(_rests(context), (2, 3), starts):
        rates = 2 * np.pi * random.uniform(0.1, 1, count) * random.uniform(1, _MOST_CYCLES) / np.ptp(x)
        waves = [Unit(SINE, ((node, rate),), random.uniform(0, np.pi)) for rate in rates]
        yield rest.opened().plus(*waves, *[node] * (start % 2))
