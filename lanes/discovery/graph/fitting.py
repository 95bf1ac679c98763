"""Fit a graph to samples, and say how good and how certain the result is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from lanes.discovery.graph import kernel
from lanes.discovery.graph.graph import Graph
from lanes.discovery.graph.operators import ABS, LINEAR, OPERATORS, POWER, RELU, SCALABLE, SINE, STEP, TINY
from lanes.discovery.graph.samples import Samples
from lanes.utils.compiled import Compilation

MAX_EXPONENT = 13

_CANCELLING = 10  # times the spread of the target: terms so large mostly undo each other
_STEEPEST = 1e4  # a smooth unit whose argument spans more is a step or a spike in disguise

Spend = Callable[[float], object]
"""It is told the work of each fit, in seconds, and may raise to stop the search."""


@dataclass(eq=False)
class Fit:
    """A graph on some samples.

    `values` and `deltas` are (nodes, samples): each node's value, and the output's derivative by its weighted
    sum. `loss` is the mean square of `residual`. The last three include the row weights.
    """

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
        """Whether the loss is about what rounding leaves. `exactness.Audit` says whether that is exact."""
        return self._excess <= 1.5 + 10 / self.samples.effective_rows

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
        return self.level + price * (self.size + self.complexity_penalty)

    @cached_property
    def complexity_penalty(self) -> float:
        """Of two formulas of about one size, this favours that with fewer brackets and constants, and a − b
        over b·(a/b − 1)."""
        kinds, weights = self.graph.kinds[:-1], self.graph.weights[:-1, :-1]
        brackets, products = kinds == LINEAR, kinds == POWER
        count = 0.6 * np.count_nonzero(brackets)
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


def span(rows: np.ndarray, tolerance: float = 1e-10) -> np.ndarray:
    """Give orthonormal rows that span `rows`."""
    rows = rows / (np.abs(rows).max(1, keepdims=True, initial=0) + TINY)
    _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
    return directions[strengths > tolerance]


def standard_errors(jacobian: np.ndarray) -> np.ndarray:
    """Give the errors of the constants with these (constants, samples) derivatives, for noise of size 1."""
    if not len(jacobian):
        return np.zeros(0)
    norms, identity = np.linalg.norm(jacobian, axis=1) + 1e-150, np.eye(len(jacobian))
    ridged = np.hstack([jacobian / norms[:, None], 1e-13 * identity])
    inverse = solve_triangular(np.linalg.qr(ridged.T, "r"), identity, check_finite=False)
    return np.asarray(np.linalg.norm(inverse, axis=1) / norms)


def evaluate(graph: Graph, samples: Samples) -> Fit:
    """The graph as it stands."""
    return _run(graph, samples, -1, 0.0)[0]


def predict(graph: Graph, x: np.ndarray) -> np.ndarray:
    """Give the graph's values at (inputs, points)."""
    ones = np.ones(x.shape[1])
    return evaluate(graph, Samples(x, ones, x, ones, ones, 1.0, 1.0, ones, ones)).prediction


wait_for_kernel = Compilation(lambda: predict(Graph.constant(1), np.zeros((1, 3))), "discovery").wait
"""The kernel's first compilation takes many seconds, so it runs aside and the caller stays stoppable."""


def _run(graph: Graph, samples: Samples, steps: int, tolerance: float) -> tuple[Fit, int]:
    work = np.empty((2, len(graph.kinds), len(samples)))
    work[0, 0], work[0, 1 : graph.inputs + 1] = 1, samples.x
    moving = np.ascontiguousarray(np.argwhere(graph.fitted[:-1]))
    graph.weights[:], loss, taken = kernel.fit(
        graph.kinds, graph.weights, graph.free, moving, samples.y, samples.row_weights, work, steps, tolerance
    )
    return Fit(graph, samples, loss if math.isfinite(loss) else math.inf, *work), taken


def _work(graph: Graph, rows: int, steps: int) -> float:
    """Estimate the seconds of one fit, with its share of the moves that proposed it.

    The coefficients were set to match whole searches' CPU time. Counting work instead of reading a
    clock makes the result the same on a busy machine.
    """
    nodes, units = len(graph.kinds), len(graph.units)
    arithmetic = rows * (2e-8 * nodes + 6e-9 * (steps + 2) * (units + 1) ** 1.5)
    return float(3.5e-4 + 7e-5 * units + 1e-5 * nodes + arithmetic)


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits graphs to one set of samples."""

    samples: Samples
    spend: Spend = lambda seconds: None
    penalty_scale: float = 1.0

    @property
    def price(self) -> float:
        """The price of size, for `Fit.score`: the Bayesian information criterion's, times `penalty_scale`."""
        return self.penalty_scale * math.log(len(self.samples) + 2) / len(self.samples)

    def fit(self, graph: Graph, steps: int = 30, tolerance: float = 1e-3) -> Fit | None:
        """A tidy, fitted copy, or None if it has more constants than the samples can tell or is not valid."""
        graph = graph.tidy()
        if graph.constants > max(len(self.samples) - 2, 1):
            return None
        fitted = self.adjust(graph, steps, tolerance)
        for _ in range(4 if STEP in graph.kinds else 0):
            if fitted and _move_steps(fitted):
                fitted = self.adjust(graph, steps, tolerance)
        if fitted is None:
            return None
        if scalable := [unit for unit in graph.units if graph.kinds[unit] in SCALABLE]:
            before, spreads = graph.weights.copy(), fitted.spreads.copy()
            for unit in scalable:
                graph.fix_scale(unit, spreads)
            if (graph.weights != before).any():
                fitted = evaluate(graph, self.samples)
        return fitted if _is_valid(fitted) else None

    def adjust(self, graph: Graph, steps: int, tolerance: float) -> Fit | None:
        """Fit the free weights in place, and leave the graph's form alone."""
        fitted, taken = _run(graph, self.samples, steps, tolerance)
        self.spend(_work(graph, len(self.samples), taken))
        return fitted if fitted.loss < math.inf and np.isfinite(graph.weights).all() else None


def _move_steps(fit: Fit) -> bool:
    """Put each step between the two samples where it does best, and say whether one moved."""
    graph, moved = fit.graph, False
    for unit in np.flatnonzero(graph.kinds == STEP):
        z, bias, squares = graph.weights[unit] @ fit.values, graph.weights[unit, 0], []
        for graph.weights[unit, 0] in (-np.inf, np.inf):
            squares.append(evaluate(graph, fit.samples).residual ** 2)
        order = np.argsort(z)
        losses = np.where(np.diff(z[order]) > 0, np.cumsum((squares[0] - squares[1])[order])[:-1], np.inf)
        below, above = z[order][np.nan_to_num(losses, nan=np.inf).argmin() :][:2]
        stays = below < 0 < above
        graph.weights[unit, 0] = bias if stays else bias - (below + above) / 2
        moved |= not stays
    return moved


def _is_valid(fit: Fit) -> bool:
    """Refuse waves too fast for the samples' spacing, kinks that no sample crosses, and units that pass for a
    polynomial by cancelling."""
    graph, values = fit.graph, fit.values
    if not (np.abs(values).max() < 1e140 and np.abs(fit.deltas).max() < 1e140):
        return False
    bent = np.flatnonzero(graph.fitted[:-1].any(1) & graph.linked[-1, :-1])
    if len(bent) > 1 and not fit.at_rounding:
        terms = (values[bent] - values[bent].mean(1, keepdims=True)) * graph.weights[-1, bent, None]
        if np.median(np.abs(terms), 1).max() > _CANCELLING * fit.samples.y.std():
            return False
    exponents = graph.weights[graph.kinds == POWER, 1:]
    if np.abs(exponents).max(initial=0) > MAX_EXPONENT:
        return False
    # The kernel takes zero for a tiny number, which a small or negative power would show.
    if not values[1:][((exponents != 0) & (exponents < 0.15)).any(0)].all():
        return False
    for unit in graph.units:
        kind, row = graph.kinds[unit], graph.weights[unit]
        if kind == SINE and (np.abs(row[1 : graph.inputs + 1]) * fit.samples.gaps > 1.001 * np.pi).any():
            return False
        if kind in (RELU, ABS) and not (row @ values).min() < 0 < (row @ values).max():
            return False
        if least_span := OPERATORS[kind].least_span:
            z, (low, high) = row @ values, OPERATORS[kind].domain
            if z.min() < low or z.max() > high:
                return False
            if not (least_span <= np.ptp(z) <= _STEEPEST or fit.at_rounding):
                return False
    return True
