"""How the training benchmarks take their times."""

import itertools
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from lanes.data.dataset import Data, Protocol, Split
from lanes.data.schema import Schema
from lanes.declarations.settings import MAX_EPOCHS
from lanes.training.loop import Training
from lanes.training.settings import Settings

Name = TypeVar("Name", bound=Hashable)
RUNS = 10
DQL = "Tanh-Identity-ReLU-Sine(DQL)"


def bench_runs(**settings: Any) -> list[Settings]:
    """Make ten runs that never stop, by default of ReLU-Sine(D) on `sine`."""
    return Settings(lr=1e-3, patience=0, epochs=MAX_EPOCHS, **settings).runs(RUNS)


def like_mnist(samples: int) -> Data:
    """Make random pixels with MNIST's shape, protocol and share of validation samples."""
    random = np.random.default_rng(0)
    train, held_back = (
        Split(random.random((count, 784), np.float32), random.integers(10, size=count))
        for count in (samples, samples // 4)
    )
    schema = replace(Schema.numbered(784), classes=tuple("0123456789"))
    return Data(
        "like MNIST", schema, train, held_back, held_back, None, Protocol((1e-4,), 64, batch_norm=True)
    )


def engine_epoch(runs: list[Settings], engine: str = "fused", threads: int = 1) -> Callable[[int], None]:
    """Give an epoch of the product's own loop, which shuffles, validates and keeps the best weights."""
    training = Training(runs, engine=engine, device="cpu", threads=threads)
    return lambda epoch: training.step()


def time_in_turns(
    contenders: Mapping[Name, Callable[[int], object]],
    quick: bool,
    turns: int = 5,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[Name, float]:
    """Measure each contender's seconds per epoch: the best of several turns, after one epoch to warm up.

    They take turns so that a busy spell of the machine falls on all alike. A turn lasts at least 0.1 s.
    """
    epochs = {name: itertools.count() for name in contenders}
    for name, epoch in contenders.items():
        epoch(next(epochs[name]))
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(1 if quick else turns):
        for name, epoch in contenders.items():
            started, count = clock(), 0
            while (elapsed := clock() - started) < 0.1 or not count:
                epoch(next(epochs[name]))
                count += 1
            best[name] = min(best[name], elapsed / count)
    return best
