"""How long a description of the samples is, given a formula: its form, its constants, and what it leaves.

The length, in nats, is about the negative logarithm of the formula's posterior probability. It needs no rows
held back, so it can choose between formulas from five rows up.
"""

import math

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial import KDTree

from lanes.discovery.features import span
from lanes.discovery.fitting import Candidate
from lanes.discovery.kernel import (
    ABS,
    ASIN,
    ATAN,
    COSH,
    GAUSS,
    INPUT,
    LINEAR,
    LOG,
    POWER,
    RELU,
    SIGMOID,
    SINE,
    SINH,
    STEP,
    TANH,
    TINY,
)

_PART = 1.4  # for each unit and connection
_CORNER = 3.0  # more for each kink or step, and twice that for a pole or cusp among the samples
_DEPTH = 3.0  # more for a function, for each level of functions within it
_RARE = 2.5  # more for a function that few laws have
_FUNCTION_COSTS = {GAUSS: 0.5, SIGMOID: 1.0} | dict.fromkeys((TANH, ATAN, ASIN, COSH, SINH), _RARE)
_EXPONENT_COSTS = {1.0: 0.0, 2.0: 0.3, 0.5: 1.0, 3.0: 2.0, 1.5: 2.0, 4.0: 2.5}
_ODD_EXPONENT = 4.0
_RELATIVE = 2.0  # for saying that the noise is relative
_SIMPLE = {1.0: 1.5, 2.0: 3.0, 0.5: 3.0}  # for a constant of just this size
_EXPONENTS = 2.0  # the range of an exponent that is not whole


def description_length(candidate: Candidate) -> float:
    """Of a candidate in standard form."""
    graph, rows, count = candidate.graph, len(candidate.samples), candidate.graph.constants
    if not candidate.loss < math.inf:
        return math.inf
    # The last term is Hurvich and Tsai's: with few rows to spare, a small loss is too easily luck.
    left = (
        rows / 2 * math.log(candidate.noise)
        - count / 2
        + count * (count + 1) / max(rows - count - 1, 0.5) / 2
    )
    noise = _RELATIVE * (candidate.samples.view == "relative")
    inputs = math.log(graph.inputs) * len(graph.inputs_read)
    return float(left + noise + inputs + form_length(candidate) + _constants(candidate))


def form_length(candidate: Candidate) -> float:
    """The cost of the formula as it is written out, so a part that stands twice is paid for twice."""
    graph, linked = candidate.graph, candidate.graph.linked
    costs, depths = np.zeros(len(graph.kinds)), np.zeros(len(graph.kinds), int)
    for unit in (*graph.units, graph.output):
        kind, sources = graph.kinds[unit], graph.sources(unit)
        # A function of a single input, or a bracket as in x − m, is the first thing to expect.
        expected = unit == graph.output or (kind != POWER and graph.kinds[sources].tolist() == [INPUT])
        cost, depth = _PART * (len(sources) + (not expected)), depths[sources].max(initial=0)
        if kind == POWER:
            for source in sources:
                exponent = abs(graph.weights[unit, source])
                cost += _EXPONENT_COSTS.get(exponent, _ODD_EXPONENT) * (not graph.free[unit, source])
                usual = (
                    graph.weights[unit, source] == 1
                    if graph.kinds[source] == GAUSS
                    else exponent in (0.5, 1, 2)
                )
                if graph.kinds[source] != INPUT and not usual:  # as good as another function
                    cost += _RARE + _DEPTH * depths[source]
                    depth = max(depth, depths[source] + 1)
        elif kind != LINEAR:
            cost += _DEPTH * depth + _FUNCTION_COSTS.get(kind, 0) + _RARE * _is_stand_in(candidate, unit)
            depth += 1
        costs[unit], depths[unit] = cost + costs @ linked[unit], depth
    return float(costs[-1] + candidate.blemishes / 2 + _CORNER * _corners(candidate))


def _is_stand_in(candidate: Candidate, unit: int) -> bool:
    """Half a cycle of a wave, one flank of a bell or a shifted logarithm can pass for most other curves."""
    graph = candidate.graph
    kind, z = graph.kinds[unit], graph.weights[unit] @ candidate.values
    if kind == SINE:
        return bool(graph.free[unit, 1:].any() and np.ptp(z) < 4)
    if kind == GAUSS:
        return bool(graph.weights[unit, 0] and min(z.max(), -z.min()) < 0.5)
    return bool(
        kind == LOG and graph.weights[unit, 0] and graph.kinds[graph.sources(unit)].tolist() != [INPUT]
    )


def _constants(candidate: Candidate) -> float:
    """Each costs the digits to which the samples fix it, given the others, unless it may be simple."""
    graph, jacobian = candidate.graph, candidate.jacobian()
    length = np.count_nonzero(graph.kinds == STEP) * math.log(len(candidate.samples))
    if not len(jacobian):
        return length
    units, sources = graph.fitted.nonzero()
    kinds, weights = graph.kinds[units], graph.weights[units, sources]
    placings = (sources == 0) & (kinds != LINEAR) & (kinds != LOG)
    ranges = np.where(
        kinds == POWER, _EXPONENTS, np.where(placings, np.abs(weights).clip(1, 3), np.abs(weights))
    )
    columns = np.nan_to_num(jacobian.T * ranges / math.sqrt(candidate.noise))
    # In units of the ranges. The lower block is the prior, by which each constant costs 1 at least.
    root = np.linalg.qr(np.vstack([columns, math.e * np.eye(len(ranges))]), "r")
    length += np.log(np.abs(np.diag(root))).sum()
    inverse = solve_triangular(root, np.eye(len(ranges)), check_finite=False)
    covariance, means = inverse @ inverse.T, weights / (ranges + TINY)
    sizes, prices = np.array(list(_SIMPLE))[:, None], np.array(list(_SIMPLE.values()))[:, None]
    eligible = (kinds != POWER) & ~placings
    while eligible.any():
        variances, misses = np.diag(covariance).clip(1e-30), np.sign(means) * sizes / (ranges + TINY) - means
        savings = np.nan_to_num(-np.log(variances) / 2 - misses**2 / variances / 2 - prices + 1) * eligible
        size, k = np.unravel_index(savings.argmax(), savings.shape)
        if not savings[size, k] > 0:
            break
        length, gain, eligible[k] = length - savings[size, k], covariance[k] / variances[k], False
        means, covariance = means + gain * misses[size, k], covariance - np.outer(gain, covariance[k])
    return float(np.nan_to_num(length, nan=np.inf))


def _corners(candidate: Candidate) -> int:
    graph, values, count = candidate.graph, candidate.values, 0
    for unit in graph.units:
        kind, row = graph.kinds[unit], graph.weights[unit]
        count += kind in (RELU, ABS, STEP)
        bases = [row @ values] if kind == LOG else values[1:][(row[1:] < 0) | (row[1:] % 1 != 0)]
        count += 2 * sum(base.min() * base.max() < 0 for base in bases) if kind in (LOG, POWER) else 0
    return int(count)


def left_out_errors(candidate: Candidate) -> np.ndarray:
    """By how much each row would be missed, in the target's units, were the constants fitted without it."""
    leverage = np.sum(span(candidate.jacobian()) ** 2, 0)
    return np.asarray(candidate.residual / candidate.samples.trust / np.maximum(1 - leverage, 1e-9))


def looks_like_noise(candidate: Candidate) -> bool:
    """Whether nothing shows that neighbouring samples have related residuals."""
    x, residual = candidate.samples.x[:, :2000], candidate.residual[:2000]
    x, signs = x / (x.std(1, keepdims=True) + TINY), np.sign(residual - np.median(residual))
    used = candidate.graph.used[1 : len(x) + 1]
    for view in (x[:12], x[used][:12]):
        if len(view):
            neighbours = KDTree(view.T).query(view.T, 2)[1]
            other = np.where(neighbours[:, 0] == np.arange(len(signs)), neighbours[:, 1], neighbours[:, 0])
            if signs @ signs[other] > min(4, 1.6 + len(signs) / 100) * math.sqrt(len(signs)):
                return False
    return True
