"""The fused engine on the CPU. Its module is imported late, since Numba takes a second to load."""

import numpy as np

from lanes.training.engines.backend import Backend
from lanes.training.engines.base import Engine, Group
from lanes.training.engines.hardware import available_cores

_JOB_SECONDS = 3  # the kernel gains little from larger groups


class FusedOnCpu(Backend):
    engine, device = "fused", "cpu"

    def prepare(self) -> None:
        """Load or compile the kernel, which the first epoch would otherwise wait for."""
        from lanes.training.engines.fused.engine import load

        load()

    def runs_on_host(self, group: Group, threads: int) -> int:
        return min(threads, len(group.runs))

    def start(self, group: Group, weights: np.ndarray, threads: int | None = None) -> Engine:
        from lanes.training.engines.fused.engine import FusedEngine

        return FusedEngine(group, weights, threads or available_cores())

    def runs_in_job(self, group: Group, seconds: float, usual: int, even_share: int) -> int:
        from lanes.training.engines.fused.engine import least_pack
        from lanes.training.engines.fused.vector import PACK

        runs = int(_JOB_SECONDS / seconds)
        if runs >= PACK // 4 and least_pack(group) <= PACK:  # whole packs are worth a longer job
            runs += -runs % PACK
        return min(usual, runs, even_share)
