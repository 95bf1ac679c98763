"""Least squares for a form, with no starting values.

Constants in which the form is linear are solved for exactly. The others are drawn by the hundred from the
scales of the data, all at once or a few at a time beside the best so far, and the best draws are refined.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.optimize import least_squares

from lanes.discovery.forms.reading import Form
from lanes.discovery.graph import Samples
from lanes.discovery.graph.operators import TINY
from lanes.discovery.output.uncertainty import derivatives
from lanes.utils.errors import LanesError, quote
from lanes.utils.watching import checkpoint, stop_requested

_ROWS = 300
_DRAWS = 300
_PATIENCE = 9  # fruitless rounds, for each constant that is drawn
_SAME = 1e-6  # losses that differ by a smaller share belong to the same fit
_FAILED = 1e60


def fit_form(form: Form, samples: Samples, seed: int) -> np.ndarray:
    """Find the constants with the least weighted squared error."""
    if len(samples) <= len(form.constants):
        counts = f"{len(form.constants)} constants, but there are only {len(samples)} rows"
        raise LanesError(f"The form {quote(form.text)} has {counts}. Give more rows than constants.")
    problem, random = _Problem(form, samples.take(slice(_ROWS))), np.random.default_rng(seed)
    best, idle, count = problem.draw(random, 1)[0], 0, int(np.sum(~form.linear()))
    while idle < _PATIENCE * count and not (idle and stop_requested()):
        checkpoint()
        redrawn = random.permutation(count) < random.choice([1, 2, count])
        trials, loss = np.where(redrawn, problem.draw(random, _DRAWS), best), problem.losses(best[None])[0]
        ranked = trials[np.argsort(problem.losses(trials))]
        starts = ranked[[0, *random.integers(1, _DRAWS // 10, 2)]]
        best = problem.best_of([best, *map(problem.refined, starts)])
        idle = 0 if problem.losses(best[None])[0] < 0.999 * loss else idle + 1
    for _ in range(2 * count):
        best = problem.best_of([best, *_equivalents(best)])
    values = refit(form, problem.solved(best[None])[0][0], samples)
    if (wrong := np.count_nonzero(~np.isfinite(form.values(values, samples.x) + samples.y))) > 0:
        raise LanesError(
            f"The form {quote(form.text)} has no value on {wrong} of the rows, whatever constants were "
            "tried. Look for a root or logarithm of a negative number, or a division by zero."
        )
    return values


def refit(form: Form, values: np.ndarray, samples: Samples) -> np.ndarray:
    """Take the constants from these values to the nearest optimum."""

    def misses(trial: np.ndarray) -> np.ndarray:
        return np.nan_to_num((form.values(trial, samples.x) - samples.y) * samples.row_weights, nan=_FAILED)

    def slopes(trial: np.ndarray) -> np.ndarray:
        checkpoint()
        return derivatives(lambda each: form.values(each, samples.x), trial, samples).T

    tight = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14, "x_scale": "jac", "max_nfev": 200}
    return least_squares(misses, values, slopes, method="lm", **tight).x if len(values) else values


def _equivalents(drawn: np.ndarray) -> Iterator[np.ndarray]:
    """Yield what may be the same fit: with other signs or turns of a phase, or with terms swapped."""
    places = np.arange(len(drawn))
    for k, sign, turn in itertools.product(places, (1, -1), (0, np.pi)):
        yield np.where(places == k, -drawn, sign * drawn)
        yield np.where(places == k, (sign * drawn + turn + np.pi) % (2 * np.pi) - np.pi, sign * drawn)
    for (a, b), width in itertools.product(itertools.combinations(places, 2), (1, 2, 3)):
        if a + width <= b <= len(drawn) - width:
            yield drawn[np.r_[:a, b : b + width, a + width : b, a : a + width, b + width : len(drawn)]]


class _Problem:
    """Its `trials` are (trials, constants), for those constants in which the form is not linear."""

    def __init__(self, form: Form, samples: Samples) -> None:
        self._form, self._samples, self._linear = form, samples, form.linear()
        self._x = samples.x[list(form.columns.values())]
        self._in_order = samples.x[:, np.argsort(self._x[0])]

    def draw(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Draw each constant as a plain number, a place, a width or a rate, or from the target's size."""
        size = count, np.count_nonzero(~self._linear)
        column, row = (random.integers(length, size=size) for length in self._x.shape)
        x, width, y = self._x[column, row], np.ptp(self._x, axis=1)[column], self._samples.y[row]
        cycles, decades = 10 ** random.uniform(0, 2.7, size), 10 ** random.normal(0, 4, size)
        scales: list = [x, x, x, 1 / x, x**2, x**-2, width / cycles, cycles / width, y, 1 / y, 1 / (x * y)]
        scales += [1, 1, decades]
        choice = random.integers(len(scales), size=size)
        factors = random.choice([1, 1, -1], size) * 10 ** random.laplace(0, 0.5, size)
        factors[choice < 2] = 1  # a place lies among the rows
        return np.nan_to_num(np.choose(choice, scales) * factors, nan=1, posinf=1, neginf=1)

    def solved(self, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give all constants of each trial, and its (trials, rows) residuals."""
        samples, linear, count = self._samples, self._linear, int(self._linear.sum())
        given = iter(trials.T[:, :, None, None]), iter(np.eye(count + 1)[1:, :, None])
        values = self._form.values([next(given[int(each)]) for each in linear], samples.x)
        values = np.broadcast_to(values, (len(trials), count + 1, len(samples))) * samples.row_weights
        valid = np.abs(values).max((1, 2)) < 1e140
        values[~valid] = 0
        residuals, columns = samples.y * samples.row_weights - values[:, 0], values[:, 1:] - values[:, :1]
        norms = np.linalg.norm(columns, axis=2) + 1e-150
        columns /= norms[:, :, None]
        gram, constants = columns @ columns.mT + 1e-13 * np.eye(count), np.zeros((len(trials), len(linear)))
        for _ in range(2):  # the second time mends the first one's rounding
            step = np.linalg.solve(gram, columns @ residuals[:, :, None])
            constants[:, linear] += step[:, :, 0] / norms
            residuals -= (step.mT @ columns)[:, 0]
        constants[:, ~linear], residuals[~valid] = trials, _FAILED * (1 + np.abs(samples.y).max())
        return constants, residuals

    def losses(self, trials: np.ndarray) -> np.ndarray:
        return np.asarray(np.mean(self.solved(trials)[1] ** 2, 1) + self._samples.finest)

    def refined(self, start: np.ndarray) -> np.ndarray:
        def slopes(trial: np.ndarray) -> np.ndarray:
            steps = 1e-7 * np.maximum(np.abs(trial), 1e-3 * np.abs(start)) + TINY
            residuals = self.solved(np.vstack([trial, trial + np.diag(steps)]))[1]
            return np.asarray((residuals[1:] - residuals[0]).T / steps)

        options = {"method": "lm", "x_scale": "jac", "max_nfev": 50}
        fit = least_squares(lambda trial: self.solved(trial[None])[1][0], start, slopes, **options)
        return np.asarray(fit.x)

    def best_of(self, trials: list[np.ndarray]) -> np.ndarray:
        """Choose the lowest loss. Of equal fits, prefer a smooth one to its alias, then positive constants,
        then ascending ones."""
        losses = self.losses(np.array(trials))
        equal = np.array(trials)[~(losses > losses.min() * (1 + _SAME))]
        return min(equal, key=self._taste)

    def _taste(self, trial: np.ndarray) -> tuple[float, ...]:
        values, x = self.solved(trial[None])[0][0], self._in_order
        path = self._form.values(values, np.linspace(x[:, :-1], x[:, 1:], 4, axis=2).reshape(len(x), -1))
        turned = self.losses(np.vstack([trial, trial + 2 * np.pi * np.eye(len(trial))]))
        phases = np.isclose(turned[1:], turned[0], rtol=_SAME, atol=0)
        negative = 2 * np.sum(trial[~phases] < 0) + np.sum(values[self._linear] < 0)
        roughness = np.nan_to_num(np.log(np.abs(np.diff(path)).sum()), nan=np.inf).round(2)
        return roughness, negative, np.sum(np.abs(trial[phases]) > np.pi), *trial.tolist()
