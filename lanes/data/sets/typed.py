"""A typed formula as a data set. Like the nine synthetic sets, it is sampled uniformly and not scaled."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from lanes.data.dataset import Data, Protocol, Sampling, Source
from lanes.data.sets.synthetic import SAMPLES, Target, widened
from lanes.declarations.kinds import Interval
from lanes.errors import LanesError, quote
from lanes.formulas.parser import Formula, parse_formula

RANGES = ((-3.0, 3.0), (1.0, 5.0), (0.1, 0.9))
MAX_VALUE = 1e18  # its square, the loss, still fits float32
MAX_CELLS = 100_000_000


@lru_cache(maxsize=256)
def formula_source(text: str) -> Source:
    """The data set of a formula. Its name is the formula's canonical form."""
    formula = parse_formula(text)
    return Source(str(formula), formula.expression, Protocol(), partial(_sample, formula), group="formula")


def default_range(formula: Formula) -> Interval:
    """The first of `RANGES` with no gap or pole that a grid can find: -3 to 3 is no use for log(x) or 1/x."""
    steps = np.random.default_rng(0).integers(0, 13, (len(formula.inputs), 4000)) / 12
    for low, high in RANGES:
        if np.all(np.abs(formula(*(low + steps * (high - low)))) <= MAX_VALUE):
            return low, high
    return RANGES[0]


def _sample(formula: Formula, sampling: Sampling) -> Data:
    inputs, samples = len(formula.inputs), sampling.samples or SAMPLES
    if inputs * samples > MAX_CELLS:
        raise LanesError(f"samples is {samples}. With {inputs} inputs, give at most {MAX_CELLS // inputs}.")
    inside = sampling.range or default_range(formula)
    rates = Protocol().learning_rates
    data = Target(str(formula), formula.expression, formula, inside, widened(inside), rates, formula.inputs)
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
