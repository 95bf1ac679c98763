"""Fit a graph to samples, and say how good and how certain the result is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from lanes.discovery import kernel
from lanes.discovery.graph import SCALABLE, Graph
from lanes.discovery.kernel import (
    ABS,
    ASIN,
    ATAN,
    COSH,
    EXP,
    GAUSS,
    LINEAR,
    POWER,
    RELU,
    SIGMOID,
    SINE,
    SINH,
    STEP,
    TANH,
    TINY,
)
from lanes.discovery.samples import Samples

MAX_EXPONENT = 13

_CANCELLING = 10  # times the spread of the target: terms so large mostly undo each other
_STEEPEST = 1e4  # a smooth unit whose argument spans more is a step or a spike in disguise

_LEAST_SPAN = {
    SINE: 1.0,
    TANH: 0.5,
    EXP: 0.2,
    ATAN: 0.5,
    ASIN: 0.3,
    SIGMOID: 1.0,
    GAUSS: 0.5,
    COSH: 0.5,
    SINH: 0.5,
}


@dataclass(eq=False)
class Candidate:
    """A graph on some samples. `values` and `deltas` are (nodes, samples): each node's value, and the
    output's derivative by its weighted sum. `loss` is the mean square of `residual`. Those
    three are weighed by the samples' trust."""

    graph: Graph
    samples: Samples
    loss: float
    values: np.ndarray
    deltas: np.ndarray

    @property
    def residual(self) -> np.ndarray:
        return self.values[-1]

    @property
    def prediction(self) -> np.ndarray:
        return np.asarray(self.graph.weights[-1, :-1] @ self.values[:-1])

    @cached_property
    def size(self) -> int:
        return self.graph.size

    @property
    def slopes(self) -> np.ndarray:
        """The output's (inputs, samples) derivatives."""
        return self.deltas[1 : self.graph.inputs + 1]

    @cached_property
    def _excess(self) -> float:
        return self.samples.excess(self.loss, self.slopes)

    @cached_property
    def at_rounding(self) -> bool:
        """Whether the loss is about what rounding leaves. `verdict.Audit` says whether that is exact."""
        return self._excess <= 1.5 + 10 / self.samples.telling_rows

    @property
    def in_full(self) -> bool:
        """Whether it fits to more digits than a table is usually rounded to."""
        return self.loss <= 1e-14 * self.samples.variance

    @cached_property
    def noise(self) -> float:
        """The loss to expect on fresh samples, had the graph the right form."""
        spare = len(self.samples) - self.graph.constants
        return max(self.loss * len(self.samples) / max(spare, 1), self.samples.floor)

    @cached_property
    def level(self) -> float:
        """The log of the loss. Fits that leave clearly less than rounding would all rank alike."""
        if self.at_rounding:
            return math.log(self.samples.floor * max(self._excess, 0.6)) - 1
        return math.log(self.noise)

    def score(self, price: float) -> float:
        """Lower is better. `price` is what one step in size must take off the log of the loss."""
        return self.level + price * (self.size + self.blemishes)

    @cached_property
    def blemishes(self) -> float:
        """Of two formulas of about one size, this favours that with fewer brackets and constants, a logistic
        over a shifted tanh, and a − b over b·(a/b − 1)."""
        kinds, weights = self.graph.kinds[:-1], self.graph.weights[:-1, :-1]
        brackets, products = kinds == LINEAR, kinds == POWER
        count = 0.6 * np.count_nonzero(brackets | ((kinds == TANH) & self.graph.free[:-1, 0]))
        if brackets.any():
            factors = weights[products, 1:] != 0
            divisors = (weights[brackets][:, products] != 0) @ (weights[products, 1:] < 0)
            count += 2.5 * np.count_nonzero(divisors & (factors[:, brackets[1:]].T @ factors))
        return float(count + 0.3 * self.graph.constants)

    @cached_property
    def spreads(self) -> np.ndarray:
        return self.values.std(1)

    def jacobian(self) -> np.ndarray:
        """(constants, samples) derivatives, in the order of `graph.fitted.nonzero()`."""
        units, sources = self.graph.fitted.nonzero()
        rows = self.values[sources]
        exponents = self.graph.kinds[units] == POWER
        rows[exponents] = np.log(np.abs(rows[exponents]) + TINY)
        return rows * self.deltas[units]

    @cached_property
    def errors(self) -> np.ndarray:
        """Each fitted weight's standard error, laid out like the weights."""
        errors = np.zeros_like(self.graph.weights)
        errors[self.graph.fitted] = standard_errors(self.jacobian()) * math.sqrt(self.noise)
        return errors


def standard_errors(jacobian: np.ndarray) -> np.ndarray:
    """Of the constants with these (constants, samples) derivatives, for noise of variance 1."""
    if not len(jacobian):
        return np.zeros(0)
    norms, identity = np.linalg.norm(jacobian, axis=1) + 1e-150, np.eye(len(jacobian))
    ridged = np.hstack([jacobian / norms[:, None], 1e-13 * identity])
    inverse = solve_triangular(np.linalg.qr(ridged.T, "r"), identity, check_finite=False)
    return np.asarray(np.linalg.norm(inverse, axis=1) / norms)


def evaluate(graph: Graph, samples: Samples) -> Candidate:
    """The graph as it stands."""
    return _run(graph, samples, -1, 0.0)


def _run(graph: Graph, samples: Samples, steps: int, tolerance: float) -> Candidate:
    work = np.empty((4, len(graph.kinds), len(samples)))
    work[0, 0], work[0, 1 : graph.inputs + 1], work[1, 1 : graph.inputs + 1] = 1, samples.x, samples.logs
    moving = np.ascontiguousarray(np.argwhere(graph.fitted[:-1]))
    loss = kernel.fit(
        graph.kinds, graph.weights, graph.free, moving, samples.y, samples.trust, work, steps, tolerance
    )
    return Candidate(graph, samples, loss if math.isfinite(loss) else math.inf, work[0], work[2])


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits graphs to one set of samples. `checkpoint` is called before each fit, and may raise to stop."""

    samples: Samples
    checkpoint: Callable[[], object] = lambda: None
    thrift: float = 1.0

    @property
    def price(self) -> float:
        """The price of size, for `Candidate.score`: the Bayesian information criterion's, times `thrift`."""
        return self.thrift * math.log(len(self.samples) + 2) / len(self.samples)

    def fit(self, graph: Graph, steps: int = 30, tolerance: float = 1e-3) -> Candidate | None:
        """A tidy, fitted copy, or None if it has more constants than the samples can tell or is unsound."""
        graph = graph.tidy()
        if graph.constants > max(len(self.samples) - 2, 1):
            return None
        fitted = self.adjust(graph, steps, tolerance)
        for _ in range(4 if STEP in graph.kinds else 0):
            if fitted and _move_steps(fitted):
                fitted = self.adjust(graph, steps, tolerance)
        if fitted is None:
            return None
        if _straighten(fitted):
            return self.fit(graph, steps, tolerance)
        if scalable := [unit for unit in graph.units if graph.kinds[unit] in SCALABLE]:
            before, spreads = graph.weights.copy(), fitted.spreads.copy()
            for unit in scalable:
                graph.fix_scale(unit, spreads)
            if (graph.weights != before).any():
                fitted = evaluate(graph, self.samples)
        return fitted if _is_sound(fitted) else None

    def adjust(self, graph: Graph, steps: int, tolerance: float) -> Candidate | None:
        """Fit the free weights in place, and leave the graph's form alone."""
        self.checkpoint()
        fitted = _run(graph, self.samples, steps, tolerance)
        return fitted if fitted.loss < math.inf and np.isfinite(graph.weights).all() else None


def _move_steps(candidate: Candidate) -> bool:
    """Put each step between the two samples where it does best, and say whether one moved."""
    graph, moved = candidate.graph, False
    for unit in np.flatnonzero(graph.kinds == STEP):
        z, bias, squares = graph.weights[unit] @ candidate.values, graph.weights[unit, 0], []
        for graph.weights[unit, 0] in (-np.inf, np.inf):
            squares.append(evaluate(graph, candidate.samples).residual ** 2)
        order = np.argsort(z)
        losses = np.where(np.diff(z[order]) > 0, np.cumsum((squares[0] - squares[1])[order])[:-1], np.inf)
        below, above = z[order][np.nan_to_num(losses, nan=np.inf).argmin() :][:2]
        stays = below < 0 < above
        graph.weights[unit, 0] = bias if stays else bias - (below + above) / 2
        moved |= not stays
    return moved


def _straighten(candidate: Candidate) -> bool:
    """Make a line of each kink that no sample crosses, and say whether there was one."""
    graph, found = candidate.graph, False
    for unit in graph.units:
        if graph.kinds[unit] in (RELU, ABS):
            z = graph.weights[unit] @ candidate.values
            if z.min() >= 0 or z.max() <= 0:
                if z.min() < 0 and graph.kinds[unit] == RELU:
                    graph.weights[unit], graph.free[unit] = 0, False
                graph.weights[unit] *= -1 if z.min() < 0 else 1
                graph.kinds[unit], found = LINEAR, True
    return found


def _is_sound(candidate: Candidate) -> bool:
    """Refuse waves too fast for the samples' spacing, and units that pass for a polynomial by cancelling."""
    graph, values = candidate.graph, candidate.values
    if not (np.abs(values).max() < 1e140 and np.abs(candidate.deltas).max() < 1e140):
        return False
    bent = np.flatnonzero(graph.fitted[:-1].any(1) & graph.linked[-1, :-1])
    if len(bent) > 1 and not candidate.at_rounding:
        terms = (values[bent] - values[bent].mean(1, keepdims=True)) * graph.weights[-1, bent, None]
        if np.median(np.abs(terms), 1).max() > _CANCELLING * candidate.samples.y.std():
            return False
    exponents = graph.weights[graph.kinds == POWER, 1:]
    if np.abs(exponents).max(initial=0) > MAX_EXPONENT:
        return False
    # The kernel takes zero for a tiny number, which a small or negative power would show.
    if not values[1:][((exponents != 0) & (exponents < 0.15)).any(0)].all():
        return False
    for unit in graph.units:
        kind, row = graph.kinds[unit], graph.weights[unit]
        if (
            kind == SINE
            and (np.abs(row[1 : graph.inputs + 1]) * candidate.samples.gaps > 1.001 * np.pi).any()
        ):
            return False
        if kind == ASIN and np.abs(row @ values).max() > 1:
            return False
        if kind in _LEAST_SPAN and not candidate.at_rounding:
            span = np.ptp(row @ values)
            if span < _LEAST_SPAN[kind] or (kind in (SIGMOID, GAUSS, TANH) and span > _STEEPEST):
                return False
    return True
