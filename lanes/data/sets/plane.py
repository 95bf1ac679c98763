"""Two classes in the plane, after the four problems of TensorFlow Playground (Smilkov and Carter)."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lanes.data.dataset import Data, Protocol, Sampling, Source, Split
from lanes.data.schema import Schema
from lanes.data.splitting import split_sizes

SAMPLES = 2000
RANGE = (-6.0, 6.0)
PROTOCOL = Protocol()

Points = Callable[[np.random.Generator, np.ndarray], np.ndarray]
"""(samples, 2) positions for (samples,) classes, which are 0 or 1."""


def _polar(radius: np.ndarray, angle: np.ndarray) -> np.ndarray:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1)


def _circle(random: np.random.Generator, y: np.ndarray) -> np.ndarray:
    inner, outer = np.where(y, 0, 3.5), np.where(y, 2.5, 5)
    return _polar(np.sqrt(random.uniform(inner**2, outer**2)), random.uniform(0, 2 * np.pi, len(y)))


def _xor(random: np.random.Generator, y: np.ndarray) -> np.ndarray:
    first = random.choice([-1, 1], len(y))
    return np.stack([first, np.where(y, first, -first)], 1) * random.uniform(0.3, 5.3, (len(y), 2))


def _gaussians(random: np.random.Generator, y: np.ndarray) -> np.ndarray:
    return random.normal(np.where(y, 2, -2)[:, None], 0.7, (len(y), 2))


def _spiral(random: np.random.Generator, y: np.ndarray) -> np.ndarray:
    along = random.uniform(0.04, 1, len(y))  # the arms would meet at 0
    return _polar(5 * along, np.pi * (3.5 * along + y))


def _sample(name: str, points: Points, sampling: Sampling) -> Data:
    """Noise moves each point, and leaves its class."""
    splits = []
    for number, size in enumerate(split_sizes(sampling.samples or SAMPLES)):
        random = sampling.stream(number)
        y = random.permutation(size) % 2
        x = points(random, y)
        splits.append((x, y, random.normal(size=x.shape)))
    spread = sampling.noise * splits[0][0].std()
    train, validation, test = (Split(x + spread * noise, y) for x, y, noise in splits)
    schema = Schema(("x1", "x2"), "class", ("0", "1"))
    return Data(name, schema, train, validation, test, protocol=PROTOCOL, range=RANGE)


SOURCES = tuple(
    Source(
        name,
        summary,
        PROTOCOL,
        partial(_sample, name, points),
        group="plane",
        options=("samples", "noise", "seed"),
    )
    for name, summary, points in [
        ("circle", "a disc inside a ring", _circle),
        ("xor", "opposite quadrants", _xor),
        ("gaussians", "two Gaussian clouds", _gaussians),
        ("spiral", "two interlocking spirals", _spiral),
    ]
)
