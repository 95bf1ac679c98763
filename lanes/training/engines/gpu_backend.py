"""A backend on a CUDA GPU. Its costs come from a short timing, which is cached for that GPU."""

import time
from abc import abstractmethod
from typing import Any

import numpy as np
import torch

from lanes.models.weights import initial_weights
from lanes.training.engines.backend import Backend
from lanes.training.engines.base import Group
from lanes.training.engines.cache import file_cache
from lanes.training.settings import Settings


class GpuBackend(Backend):
    device = "cuda"
    _constants: list[float] | None = None

    @abstractmethod
    def suits(self, group: Group) -> bool:
        """Return whether the group is worth an estimate. Raise `Unusable` for a fault that needs mending."""

    def is_ready(self, group: Group) -> bool:
        """Return whether the group would start at once, with no compilation, capture or timing."""
        return False

    @abstractmethod
    def terms(self, group: Group) -> list[float]:
        """Return the quantities to which a step's time is taken to be proportional."""

    @abstractmethod
    def timing_cases(self) -> list[Group]:
        """Return groups to time, between which those terms differ."""

    def version(self) -> str:
        """Return what makes a timing stale when it changes, beside the GPU and PyTorch."""
        return ""

    def seconds(self, group: Group, threads: int) -> float:
        return group.epochs * group.steps * float(np.dot(self.terms(group), self.constants()))

    def constants(self) -> list[float]:
        """Return the seconds that each term adds to a step."""
        self._constants = self._constants or file_cache().get(self._key()) or self._time()
        return self._constants

    def is_timed(self) -> bool:
        return file_cache().has(self._key())

    def self_test(self) -> None:
        super().self_test()
        self._constants = self._time()

    def _time(self) -> list[float]:
        from scipy.optimize import nnls

        relative = [np.divide(self.terms(group), self._step_seconds(group)) for group in self.timing_cases()]
        scale = np.max(relative, 0)
        constants = (nnls(relative / scale, np.ones(len(relative)))[0] / scale).tolist()
        file_cache().set(self._key(), constants)
        return constants

    def _step_seconds(self, group: Group) -> float:
        runs = np.arange(len(group.runs))
        engine = self.start(group, np.tile(initial_weights(group.network, 0), (len(runs), 1)), 1)
        seconds = []
        for epoch in range(3):  # the first warms up
            started = time.perf_counter()
            engine.advance(epoch, runs, np.full(len(runs), 1e-3))
            seconds.append(time.perf_counter() - started)
        return min(seconds) / group.steps

    def _key(self) -> str:
        return f"timing {self.engine} {torch.cuda.get_device_name()} {torch.__version__} {self.version()}"


def timing_case(runs: int, **settings: Any) -> Group:
    """Return a group with a schedule, so that no epoch is trained ahead."""
    return Group.of([Settings(lr=1e-3, schedule="cosine", **settings)]).times(runs)
