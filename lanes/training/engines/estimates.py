"""How long a group would take, roughly: good for telling which way is faster, not for a progress bar.

The CPU's constants were measured on one AVX2 core. A card's come from a short timing, cached for that card.
"""

import json
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache as once
from typing import Any

import numpy as np
import torch

from lanes.models.weights import initial_weights
from lanes.training.engines import cache
from lanes.training.engines.base import Engine, Group
from lanes.training.engines.batched.engine import TorchEngine
from lanes.training.engines.cuda.card import current_card
from lanes.training.engines.cuda.fitting import fit
from lanes.training.engines.cuda.kernels import start_on_card
from lanes.training.engines.cuda.source import Variant, kernel_source
from lanes.training.settings import Settings

Terms = Callable[[Group], list[float]]


def _steps(group: Group) -> int:
    return math.ceil(len(group.data.train.y) / group.batch_size)


def _pieces(group: Group) -> int:
    return sum(len(layer.blocks) + len(layer.segments) for layer in group.network.layers)


def cpu_seconds(group: Group, engine: str, threads: int) -> float:
    runs, arithmetic = len(group.runs), 6 * group.network.parameters * group.batch_size / 45e9
    if engine == "fused":
        step = math.ceil(runs / threads) * (3e-7 + arithmetic)
    else:
        step = 3e-4 + 4e-5 * _pieces(group) + runs * arithmetic / threads
    return group.epochs * _steps(group) * step


def card_seconds(group: Group, engine: str) -> float:
    """Raises `Unusable` if the engine cannot train the group there."""
    terms = _TIMINGS[engine][0](group)
    return group.epochs * _steps(group) * float(np.dot(terms, card_constants(engine)))


def _kernel_terms(group: Group) -> list[float]:
    """A step waits for each of its phases, and a processor works through its blocks' weights."""
    card = current_card()
    phases = 2 * len(group.network.layers) + (6 if group.settings.lane_loss else 2)
    return [phases, math.ceil(len(group.runs) / card.processors) * fit(group, card).step_work]


def _torch_terms(group: Group) -> list[float]:
    """A step waits for each of its kernels, moves every weight about, and multiplies it by a batch."""
    weights = len(group.runs) * group.network.parameters
    return [6 + _pieces(group) * (2 if group.network.batch_norm else 1), weights, weights * group.batch_size]


def _kernel_cases() -> list[Group]:
    return [_case(1, width=8), _case(4 * current_card().processors, width=64)]


def _torch_cases() -> list[Group]:
    shapes = (1, 32, 16), (32, 512, 16), (32, 512, 256)
    return [_case(runs, width=width, batch_size=size, samples=40 * size) for runs, width, size in shapes]


def _case(runs: int, **settings: Any) -> Group:
    return copies(
        Group.of([Settings(lr=1e-3, schedule="cosine", **settings)]), runs
    )  # so no epoch is trained ahead


def copies(group: Group, count: int) -> Group:
    """A group that many times as large, to time or to estimate."""
    return replace(group, runs=group.runs * count, networks=group.networks * count)


_TIMINGS: dict[str, tuple[Terms, Callable[[], list[Group]], Callable[[Group, np.ndarray], Engine]]] = {
    "fused": (_kernel_terms, _kernel_cases, start_on_card),
    "torch": (_torch_terms, _torch_cases, lambda group, weights: TorchEngine(group, weights, "cuda", 1)),
}


@once
def card_constants(engine: str) -> list[float]:
    """The seconds that each of the engine's terms adds to a step."""
    stored = cache.recall(_key(engine))
    return time_card(engine) if stored is None else json.loads(stored)


def is_timed(engine: str) -> bool:
    return cache.recall(_key(engine)) is not None


def time_card(engine: str) -> list[float]:
    """Measure `card_constants` now, whatever the cache has."""
    from scipy.optimize import nnls

    terms, cases, start = _TIMINGS[engine]
    relative = [np.divide(terms(group), _step_seconds(group, start)) for group in cases()]
    scale = np.max(relative, 0)
    constants = (nnls(relative / scale, np.ones(len(relative)))[0] / scale).tolist()
    cache.keep(_key(engine), json.dumps(constants).encode())
    return constants


def _step_seconds(group: Group, start: Callable[[Group, np.ndarray], Engine]) -> float:
    runs = np.arange(len(group.runs))
    engine = start(group, np.tile(initial_weights(group.network, 0), (len(runs), 1)))
    seconds = []
    for epoch in range(3):  # the first warms up
        started = time.perf_counter()
        engine.advance(epoch, runs, np.full(len(runs), 1e-3), lambda: None)
        seconds.append(time.perf_counter() - started)
    return min(seconds) / _steps(group)


@once
def _source() -> str:
    return kernel_source(Variant())


def _key(engine: str) -> str:
    return f"timing {engine} {torch.cuda.get_device_name()} {torch.__version__} {_source()}"
