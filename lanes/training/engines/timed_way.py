"""A way on a CUDA card. Its costs come from a short timing, which is cached for that card."""

import json
import time
from abc import abstractmethod
from typing import Any

import numpy as np
import torch

from lanes.models.weights import initial_weights
from lanes.training.engines import cache
from lanes.training.engines.base import Group
from lanes.training.engines.way import Way
from lanes.training.settings import Settings


class TimedWay(Way):
    device = "cuda"
    _constants: list[float] | None = None

    @abstractmethod
    def terms(self, group: Group) -> list[float]:
        """The quantities to which a step's time is taken to be proportional."""

    @abstractmethod
    def cases(self) -> list[Group]:
        """Groups to time, between which those terms differ."""

    def code(self) -> str:
        """What makes a timing stale when it changes, beside the card and PyTorch."""
        return ""

    def step_seconds(self, group: Group, threads: int) -> float:
        return float(np.dot(self.terms(group), self.constants()))

    def constants(self) -> list[float]:
        """The seconds that each term adds to a step."""
        if self._constants is None:
            stored = cache.recall(self._key())
            self._constants = self._time() if stored is None else json.loads(stored)
        return self._constants

    def is_timed(self) -> bool:
        return cache.recall(self._key()) is not None

    def examine(self) -> None:
        super().examine()
        self._constants = self._time()

    def _time(self) -> list[float]:
        from scipy.optimize import nnls

        relative = [np.divide(self.terms(group), self._measure(group)) for group in self.cases()]
        scale = np.max(relative, 0)
        constants = (nnls(relative / scale, np.ones(len(relative)))[0] / scale).tolist()
        cache.keep(self._key(), json.dumps(constants).encode())
        return constants

    def _measure(self, group: Group) -> float:
        runs = np.arange(len(group.runs))
        engine = self.start(group, np.tile(initial_weights(group.network, 0), (len(runs), 1)), 1)
        seconds = []
        for epoch in range(3):  # the first warms up
            started = time.perf_counter()
            engine.advance(epoch, runs, np.full(len(runs), 1e-3))
            seconds.append(time.perf_counter() - started)
        return min(seconds) / group.steps

    def _key(self) -> str:
        return f"timing {self.engine} {torch.cuda.get_device_name()} {torch.__version__} {self.code()}"


def case(runs: int, **settings: Any) -> Group:
    """With a schedule, so that no epoch is trained ahead."""
    return Group.of([Settings(lr=1e-3, schedule="cosine", **settings)]).times(runs)
