"""The fused engine on a CUDA GPU."""

import math
from contextlib import suppress

import numpy as np

from lanes.training.engines.backend import unsupported_reason
from lanes.training.engines.base import Engine, Group, Unusable
from lanes.training.engines.batched import memory
from lanes.training.engines.cuda import kernels
from lanes.training.engines.cuda.engine import CudaEngine
from lanes.training.engines.cuda.gpu import current_gpu
from lanes.training.engines.cuda.launch_config import configure, data_bytes
from lanes.training.engines.cuda.source import Variant, kernel_source
from lanes.training.engines.gpu_backend import GpuBackend, timing_case
from lanes.utils.watching import idle

_JOBS = 32  # each has a thread that mostly sleeps, and together they fill the GPU
_JOB_WEIGHTS = 1_000_000


class FusedOnCuda(GpuBackend):
    engine = "fused"

    def suits(self, group: Group) -> bool:
        """A network that is too large is no fault, and so goes unmentioned. A missing package does not."""
        if _unsupported_reason(group):
            return False
        gpu = current_gpu()
        with suppress(Unusable):
            return bool(configure(group, gpu))
        return False

    def is_ready(self, group: Group) -> bool:
        with suppress(Unusable):
            return self.is_timed() and kernels.has_passed(
                current_gpu(), configure(group, current_gpu()).variant
            )
        return False

    def terms(self, group: Group) -> list[float]:
        """A step waits for each of its phases, and a processor works through its blocks' weights."""
        gpu = current_gpu()
        config, phases = configure(group, gpu), 2 * len(group.network.layers) + (6 if group.criterion else 2)
        return [phases * config.micro_steps, math.ceil(len(group.runs) / gpu.processors) * config.work(1)]

    def timing_cases(self) -> list[Group]:
        return [timing_case(1, width=8), timing_case(4 * current_gpu().processors, width=64)]

    def version(self) -> str:
        return kernel_source(Variant())

    def check(self, group: Group) -> None:
        if reason := _unsupported_reason(group):
            raise Unusable(f"it cannot train {reason}")
        if (room := self._room(group)) < len(group.runs):
            raise Unusable(f"the GPU's free memory holds {max(room, 0):,} of the {len(group.runs):,} runs")
        with idle("Preparing the GPU's kernel for this network…"):
            kernels.ready_kernel(current_gpu(), configure(group, current_gpu()).variant)

    def start(self, group: Group, weights: np.ndarray, threads: int | None = None) -> Engine:
        gpu = current_gpu()
        config = configure(group, gpu)
        return CudaEngine(group, weights, gpu, config, kernels.ready_kernel(gpu, config.variant))

    def jobs_at_once(self, cores: int) -> int:
        return _JOBS

    def runs_in_job(self, group: Group, seconds: float, usual: int, even_share: int) -> int:
        return min(self._room(group) // (2 * _JOBS), _JOB_WEIGHTS // group.network.parameters)

    def self_test(self) -> None:
        kernels.self_test_kernel(current_gpu(), Variant())
        self._constants = self._time()

    def _room(self, group: Group) -> int:
        """Return how many runs like the group's the GPU's free memory holds."""
        gpu = current_gpu()
        return (memory.free_bytes("cuda") - data_bytes(group)) // configure(group, gpu).run_bytes(group, gpu)


def _unsupported_reason(group: Group) -> str | None:
    return "batch norm" if group.network.batch_norm else unsupported_reason(group)
