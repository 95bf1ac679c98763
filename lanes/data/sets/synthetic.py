"""Targets sampled from a function, and the nine of Brändle (2023)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanes.data.dataset import Data, Protocol, Sampling, Source, Split
from lanes.data.schema import Schema
from lanes.data.splitting import split_sizes
from lanes.declarations.kinds import Interval
from lanes.formulas.parser import Formula, parse_formula
from lanes.utils.errors import LanesError, quote

SAMPLES = 10_000
OOD_DRAWS = 8


@dataclass(frozen=True)
class Target:
    """A target is a formula to sample. Inputs are uniform, and nothing is scaled."""

    name: str
    formula: str
    range: Interval
    ood_range: Interval
    learning_rates: tuple[float, ...]

    @cached_property
    def parsed(self) -> Formula:
        return parse_formula(self.formula)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.parsed(*x.T), np.float64) + np.zeros(len(x))

    @property
    def source(self) -> Source:
        return Source(self.name, self.formula, Protocol(self.learning_rates), self.sample)

    def sample(self, sampling: Sampling) -> Data:
        inside = sampling.range or self.range
        outside = sampling.ood_range or (self.ood_range if inside == self.range else widened(inside))
        samples = sampling.samples or SAMPLES
        randoms = [sampling.stream(number) for number in range(4)]
        splits = [self._draw(randoms[i], size, inside) for i, size in enumerate(split_sizes(samples))]
        splits.append(self._draw_where_defined(randoms[3], samples, outside))
        if sampling.noise:
            with np.errstate(over="ignore", invalid="ignore"):
                spread = sampling.noise * splits[0].y.std()
            splits = [
                Split(x, y + random.normal(0, spread, len(y)))
                for (x, y), random in zip(splits, randoms, strict=True)
            ]
        train, validation, test, ood = splits
        schema, protocol = Schema(self.parsed.inputs), Protocol(self.learning_rates)
        if len(ood.y):
            return Data(self.name, schema, train, validation, test, ood, protocol, self, inside, outside)
        if sampling.ood_range:
            raise LanesError(
                f"{quote(self.formula)} has no finite value in the OOD range {outside[0]:g} to "
                f"{outside[1]:g}. Choose one on which it is defined."
            )
        return Data(self.name, schema, train, validation, test, None, protocol, self, inside)

    def _draw_where_defined(self, random: np.random.Generator, size: int, interval: Interval) -> Split:
        """Up to `size` samples: sqrt(x1 + 3) can be learnt on -3 to 3, though -6 to 6 holds gaps."""
        xs, ys = [], []
        for _ in range(OOD_DRAWS):
            x = random.uniform(*interval, (size, len(self.parsed.inputs)))
            y = self(x)
            xs.append(x[np.isfinite(y)])
            ys.append(y[np.isfinite(y)])
            if sum(map(len, ys)) >= size:
                break
        return Split(np.concatenate(xs)[:size], np.concatenate(ys)[:size])

    def _draw(self, random: np.random.Generator, size: int, interval: Interval) -> Split:
        x = random.uniform(*interval, (size, len(self.parsed.inputs)))
        y = self(x)
        if not np.isfinite(y).all():
            point = x[np.argmin(np.isfinite(y))]
            where = ", ".join(map("{} = {:.4g}".format, self.parsed.inputs, point))
            raise LanesError(
                f"{quote(self.formula)} has no finite value at {where}, within {interval[0]:g} to "
                f"{interval[1]:g}. Choose a range on which it is defined."
            )
        return Split(x, y)


def widened(interval: Interval) -> Interval:
    """An OOD range twice as long as `interval`, containing it. It crosses zero only if `interval` does."""
    low, high = interval
    length = high - low
    if low >= 0:
        return low, high + length
    return (low - length, high) if high <= 0 else (low - length / 2, high + length / 2)


_WAVES = (0.0, 4 * math.pi), (0.0, 8 * math.pi)
_TWENTY = (0.0, 20.0), (0.0, 40.0)

TARGETS = (
    Target("addition", "x1 + x2", (0.0, 100.0), (0.0, 10_000.0), (5e-4,)),
    Target("multiplication", "x1*x2", *_TWENTY, (5e-3, 5e-4)),
    Target("sine", "sin(x1 + x2)", *_WAVES, (1e-2, 1e-3)),
    Target("max", "max(x1, x2)", *_TWENTY, (5e-3, 5e-4)),
    Target("sin-plus-cos", "sin(x1) + cos(x2)", *_WAVES, (1e-3,)),
    Target("sin-times-sin", "sin(x1)*sin(x2)", *_WAVES, (1e-3,)),
    Target("max-of-sines", "max(sin(x1), sin(x2))", *_WAVES, (1e-2, 1e-4)),
    Target("poly-v1", "3*x1^2 - 2*x1*x2 + 4*x2^2", *_TWENTY, (1e-2, 1e-4)),
    Target("poly-v2", "x1^2 + x1*x2/3", (0.0, 10.0), (0.0, 20.0), (5e-4, 1e-5)),
)
