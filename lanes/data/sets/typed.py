"""A typed formula as a data set. Like the nine synthetic sets, it is sampled uniformly and not scaled."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from lanes.data.dataset import Data, Protocol, Sampling, Source
from lanes.data.sets.synthetic import SAMPLES, Target, widened
from lanes.declarations.kinds import Interval
from lanes.formulas.parser import Formula, parse_formula
from lanes.utils.errors import LanesError, quote

RANGES = ((-3.0, 3.0), (1.0, 5.0), (0.1, 0.9), (0.1, 0.4), (0.01, 0.1), (10.0, 20.0))
MAX_VALUE = 1e18  # its square, the loss, still fits float32
MAX_CELLS = 100_000_000
_ANY_POLE, _STEEP_POLE = 1.3, 100  # the first is a logarithm's too


@lru_cache(maxsize=256)
def formula_source(text: str) -> Source:
    """The data set of a formula. Its name is the formula's canonical form."""
    formula = parse_formula(text)
    return Source(str(formula), formula.expression, Protocol(), partial(_sample, formula), group="formula")


def default_range(formula: Formula) -> Interval:
    """The first of `RANGES` with no gap or pole: -3 to 3 is no use for log(x), 1/x or tan(x)."""
    steps = np.random.default_rng(0).integers(0, 13, (len(formula.inputs), 4000)) / 12
    for low, high in RANGES:
        on_grid = np.abs(formula(*(low + steps * (high - low))))
        if np.all(on_grid <= MAX_VALUE) and _growth(formula, (low, high)) < _ANY_POLE:
            return low, high
    return RANGES[0]


def default_ood_range(formula: Formula, inside: Interval) -> Interval:
    """Twice as long, or as much of that as ends before a pole, whose few samples would be all of the loss."""
    wide = widened(inside)
    for share in (1, 1 / 2, 1 / 4, 1 / 8):
        low, high = (end + share * (far - end) for end, far in zip(inside, wide, strict=True))
        if _growth(formula, (low, high)) < _STEEP_POLE:
            return wide if share == 1 else (round(low, 6), round(high, 6))
    return wide


@np.errstate(all="ignore")
def _growth(formula: Formula, interval: Interval) -> float:
    """By what factor the formula's largest departure still grows in the second half of a zoom on it.

    That is 1 for a bounded formula. No grid hits a pole such as π/2, but a zoom is drawn to it.
    """
    random, (low, high) = np.random.default_rng(0), interval
    points = random.uniform(low, high, (len(formula.inputs), 4000))
    values = formula(*points) + np.zeros(points.shape[1])
    if not np.isfinite(values).any():
        return 1.0
    level, peaks = np.median(values[np.isfinite(values)]), []
    for step in range(3, 35):
        away = np.nan_to_num(np.abs(formula(*points) - level) + np.zeros(points.shape[1]), posinf=1e300)
        best = points[:, [away.argmax()]]
        peaks.append(float(away.max()))
        near = best + (high - low) * 0.5**step * random.uniform(-1, 1, (len(best), 200))
        points = np.hstack([best, near.clip(low, high)])
    if peaks[-1] / 1e9 > peaks[0]:  # it has hit a pole in a corner, and can grow no more
        return np.inf
    return peaks[-1] / peaks[12] if peaks[12] else 1.0


def _sample(formula: Formula, sampling: Sampling) -> Data:
    inputs, samples = len(formula.inputs), sampling.samples or SAMPLES
    if inputs * samples > MAX_CELLS:
        raise LanesError(f"samples is {samples}. With {inputs} inputs, give at most {MAX_CELLS // inputs}.")
    usual = default_range(formula)
    inside = sampling.range or usual
    outside = default_ood_range(formula, inside) if inside == usual else widened(inside)
    data = Target(str(formula), str(formula), inside, outside, Protocol().learning_rates)
    sampled = data.sample(sampling)
    y = data(sampled.train.x)
    where = f"{quote(formula.expression)} with inputs from {inside[0]:g} to {inside[1]:g}"
    if np.abs(y).max() > MAX_VALUE:
        raise LanesError(
            f"{where} reaches {np.abs(y).max():.3g}, and above {MAX_VALUE:g} the loss overflows. "
            "Choose a narrower range, or divide the formula by a constant."
        )
    if y.min() == y.max():
        raise LanesError(f"{where} is always {y[0]:g}, so there is nothing to learn. Choose another range.")
    return replace(sampled, schema=replace(sampled.schema, target=formula.target))
