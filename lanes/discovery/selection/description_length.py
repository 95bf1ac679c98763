"""The one rule that formulas are chosen by: how long a description of the rows is, given the formula.

The description has three parts: the form, the constants to the digits that the rows fix, and the residuals.
Its length, in nats, is about the negative logarithm of the formula's posterior probability. It needs no rows
held back, so it can choose between formulas from five rows up.
"""

import itertools
import math

import numpy as np
from scipy.linalg import solve_triangular

from lanes.discovery.graph import Fit, Samples, operators
from lanes.discovery.graph.operators import EXP, GAUSS, INPUT, LINEAR, LOG, POWER, SIGMOID, SINE, STEP
from lanes.discovery.graph.samples import Scatter
from lanes.discovery.selection.exactness import Audit

_PART = 1.4  # for each unit and connection
_PRODUCT = 0.5  # for a product, whose connections already say most
_UNLIKE = 2.5  # for each further kind of function of one input in a sum, since laws add like terms
_POLE = 6.0  # for a pole or cusp among the samples
_DEPTH = 3.0  # for a function, for each level of functions within it
_EXPONENT_COSTS = {1.0: 0.0, 2.0: 0.3, 0.5: 1.0, 3.0: 2.0, 1.5: 2.0, 4.0: 2.5}
_ODD_EXPONENT = 4.0
_HIGH_EXPONENT = 0.7  # for each step beyond the fourth power
_MAGNITUDE = 1.0  # for a constant's order of magnitude, beside its digits
_EXPONENTS = 2.0  # the range of an exponent that is not whole
_RELATIVE = 2.0  # for saying that the noise is relative
_SIMPLE = {1.0: 1.5, 2.0: 3.0, 0.5: 3.0}  # for a constant of just this size
_TIED = 1.5  # for two like terms with weights of one size, as in 1 − exp(z)
_LIKE_TERMS = {(INPUT, INPUT), (EXP, EXP), (-1, EXP), (-1, SINE)}  # -1 stands for the constant
_MIXED = 4.0  # for each measured constant beside simple ones
_IN_FULL = 3.0  # for a constant of a formula that fits to all digits, where it is only a symbol


def description_length(fit: Fit, audit: Audit | None = None) -> float:
    """Measure a fit in standard form. One that gets down to the rows' rounding comes with its `audit`."""
    graph, samples, rows = fit.graph, fit.samples, len(fit.samples)
    scatter = samples.scatter(fit.residual, graph.constants)
    form = form_length(fit) + math.log(graph.inputs) * len(graph.inputs_read)
    constants = _constants(fit, scatter) + np.count_nonzero(graph.kinds == STEP) * math.log(rows)
    if audit is None:
        return form + constants + residual_length(samples, scatter, graph.constants)
    # Here the residuals are rounding, and their description lists the rows whose last digit is wrong.
    noise = 0.6 * samples.rounding if fit.in_full else min(audit.noise, max(fit.noise, samples.rounding))
    wrong = 3 * math.log(rows) * (not audit.gives_every_digit)
    residuals = residual_length(samples, Scatter(noise, noise, rows), graph.constants) + wrong
    return form + (_IN_FULL * graph.constants if fit.in_full else constants) + residuals


def residual_length(samples: Samples, scatter: Scatter, constants: int) -> float:
    """Measure normal residuals. The second term is Hurvich and Tsai's: with few rows to spare, a small loss
    is too easily luck."""
    between, within, count = scatter
    length = count / 2 * math.log(between) + (len(samples) - count) / 2 * math.log(within) - constants / 2
    length += constants * (constants + 1) / max(count - constants - 1, 0.5) / 2
    return length + _RELATIVE * (samples.noise == "relative")


def digits_length(columns: np.ndarray, samples: Samples, scatter: Scatter) -> tuple[float, np.ndarray]:
    """Measure constants by the digits that the rows fix, and give their covariance too.

    `columns` has the (constants, samples) derivatives, each times the range that its constant might have had.
    """
    shared = samples.shared(columns) if scatter.independent < len(samples) else columns
    whitened = np.nan_to_num(shared / scatter.between**0.5 + (columns - shared) / scatter.within**0.5)
    # The lower block is the prior, by which each constant costs 1 at least.
    root = np.linalg.qr(np.vstack([whitened.T, math.e * np.eye(len(columns))]), "r")
    inverse = solve_triangular(root, np.eye(len(columns)), check_finite=False)
    return float(np.log(np.abs(np.diag(root))).sum() + _MAGNITUDE * len(columns)), inverse @ inverse.T


def form_length(fit: Fit) -> float:
    """Measure the formula as it is written out, so that a part that stands twice is paid for twice."""
    graph, linked = fit.graph, fit.graph.linked
    costs, depths = np.zeros(len(graph.kinds)), np.zeros(len(graph.kinds), int)
    reads = np.eye(len(graph.kinds), graph.inputs + 1, dtype=bool)
    for unit in (*graph.units, graph.output):
        kind, sources = graph.kinds[unit], graph.sources(unit)
        # A function of a single input, or a bracket as in x − m, is the first thing to expect.
        expected = unit == graph.output or graph.kinds[sources].tolist() == [INPUT]
        cost = _PART * len(sources) + (_PRODUCT if kind == POWER else _PART * (not expected))
        depth = depths[sources].max(initial=0)
        reads[unit] = reads[sources].any(0)
        if kind != POWER:
            cost += _UNLIKE * _unlike_terms(graph.kinds[sources], reads[sources], depths[sources])
        if kind == POWER:
            for source in sources:
                exponent = abs(graph.weights[unit, source])
                cost += _EXPONENT_COSTS.get(exponent, _ODD_EXPONENT) * (not graph.free[unit, source])
                cost += _HIGH_EXPONENT * max(exponent - 4, 0)
                usual = (1,) if graph.kinds[source] == GAUSS else (0.5, 1, 2, -0.5, -1)
                if graph.kinds[source] != INPUT and graph.weights[unit, source] not in usual:
                    cost += operators.RARE + _DEPTH * depths[source]  # it is as good as another function
                    depth = max(depth, depths[source] + 1)
        elif kind != LINEAR:
            cost += _DEPTH * depth + operators.OPERATORS[kind].cost + operators.RARE * _is_stand_in(fit, unit)
            # Log-logistic and log-normal curves are as usual as those of the input itself.
            curves = {*graph.kinds[graph.consumers(unit)]} <= {SIGMOID, GAUSS}
            depth += not (kind == LOG and expected and curves)
        costs[unit], depths[unit] = cost + _POLE * _poles(fit, unit) + costs @ linked[unit], depth
    return float(costs[-1] + fit.complexity_penalty / 2)


def _unlike_terms(kinds: np.ndarray, reads: np.ndarray, depths: np.ndarray) -> int:
    """Count the terms of a sum that are another kind of function of the same inputs. Powers are one kind."""
    families = np.where(np.isin(kinds, (INPUT, POWER)), -1 - depths, kinds)
    inputs = [each.tobytes() for each in reads]
    return len(set(zip(inputs, families.tolist(), strict=True))) - len(set(inputs))


def _is_stand_in(fit: Fit, unit: int) -> bool:
    """Half a cycle of a wave, one flank of a bell or a shifted logarithm can pass for most other curves."""
    graph = fit.graph
    kind, row, z = graph.kinds[unit], graph.weights[unit], graph.weights[unit] @ fit.values
    if kind == SINE:
        return bool(graph.free[unit, 1:].any() and np.ptp(z) < 4)
    if kind == GAUSS:
        return bool(row[0] and min(z.max(), -z.min()) < 0.5)
    return bool(kind == LOG and row[0] and graph.kinds[graph.sources(unit)].tolist() != [INPUT])


def _poles(fit: Fit, unit: int) -> int:
    """Count the unit's bases that change sign under a logarithm, a root or a negative power."""
    kind, row = fit.graph.kinds[unit], fit.graph.weights[unit]
    bases = [row @ fit.values] if kind == LOG else fit.values[1:][(row[1:] < 0) | (row[1:] % 1 != 0)]
    return sum(base.min() * base.max() < 0 for base in bases) if kind in (LOG, POWER) else 0


def _constants(fit: Fit, scatter: Scatter) -> float:
    """Measure the constants, less what is saved where one may be simple or the same as another.

    A law in natural units has simple constants throughout. One among measured constants is a coincidence.
    """
    graph, (units, sources) = fit.graph, fit.graph.fitted.nonzero()
    if not len(units):
        return 0.0
    kinds, weights = graph.kinds[units], graph.weights[units, sources]
    placings = (sources == 0) & (kinds != LINEAR) & (kinds != LOG)
    ranges = np.where(placings, np.abs(weights).clip(1, 3), np.abs(weights) + 1e-300)
    ranges[kinds == POWER] = _EXPONENTS
    length, covariance = digits_length(fit.jacobian() * ranges[:, None], fit.samples, scatter)
    means, each, signs = weights / ranges, np.eye(len(units)), np.sign(weights)
    plain = np.flatnonzero((kinds != POWER) & ~placings)
    terms = np.where(sources == 0, -1, graph.kinds[sources])
    ties = [
        (each[a] * signs[a] - each[b] * signs[b] * ranges[b] / ranges[a], 0.0, _TIED)
        for a, b in itertools.combinations(plain, 2)
        if units[a] == units[b] and (terms[a], terms[b]) in _LIKE_TERMS
    ]
    simple = [(each[k] * signs[k], size / ranges[k], price) for k in plain for size, price in _SIMPLE.items()]
    saved, tied = _savings(ties, means, covariance)
    more, fixed = _savings([option for option in simple if not option[0] @ tied], means, covariance)
    measured = len(plain) - tied.sum() - fixed.sum() - (np.count_nonzero(units == graph.output) == 1)
    return float(np.nan_to_num(length - saved - max(more - _MIXED * max(measured, 0), 0), nan=np.inf))


def _savings(
    options: list[tuple[np.ndarray, float, float]], means: np.ndarray, covariance: np.ndarray
) -> tuple[float, np.ndarray]:
    """Impose the conditions row·constants = value that save more than their price, the best first.

    This updates `means` and `covariance`, and gives the nats saved and the mask of the constants it settled.
    """
    rows, values, prices = (np.array([option[k] for option in options]) for k in range(3))
    saved, settled, open_ = 0.0, np.zeros(len(means), bool), np.ones(len(options), bool)
    while open_.any():
        gains, misses = rows @ covariance, values - rows @ means
        variances = np.sum(gains * rows, 1).clip(1e-30)
        savings = -np.log(variances) / 2 - misses**2 / variances / 2 - prices + 1 + _MAGNITUDE
        savings = np.nan_to_num(savings) * open_
        if not savings[k := savings.argmax()] > 0:
            break
        means += gains[k] * misses[k] / variances[k]
        covariance -= np.outer(gains[k], gains[k]) / variances[k]
        saved, open_ = saved + savings[k], open_ & ~rows[:, rows[k] != 0].any(1)
        settled[rows[k].nonzero()[0][-1]] = True
    return saved, settled
