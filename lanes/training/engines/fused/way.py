"""The fused engine on the CPU. Its module is imported late, since Numba takes a second to load."""

import math

import numpy as np

from lanes.training.engines.base import Engine, Group
from lanes.training.engines.hardware import available_cores
from lanes.training.engines.way import Way, arithmetic_seconds, kernel_obstacle

_JOB_WORK = 2e10  # a few seconds; the kernel gains little from larger groups


class CpuKernelWay(Way):
    engine, device = "fused", "cpu"

    def obstacle(self, group: Group) -> str | None:
        return kernel_obstacle(group)

    def is_ready(self, group: Group) -> bool:
        from lanes.training.engines.fused.engine import is_loaded

        return is_loaded()

    def prepare(self) -> None:
        from lanes.training.engines.fused.engine import load

        load()

    def step_seconds(self, group: Group, threads: int) -> float:
        return math.ceil(len(group.runs) / threads) * (3e-7 + arithmetic_seconds(group))

    def runs_on_host(self, group: Group, threads: int) -> int:
        return min(threads, len(group.runs))

    def start(self, group: Group, weights: np.ndarray, threads: int | None = None) -> Engine:
        from lanes.training.engines.fused.engine import FusedEngine

        return FusedEngine(group, weights, threads or available_cores())

    def runs_in_job(self, group: Group, work: float, usual: int, even_share: int) -> int:
        return min(usual, int(_JOB_WORK / work), even_share)


WAYS = (CpuKernelWay(),)
