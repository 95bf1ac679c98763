"""The torch engine, on each of the three devices."""

import numpy as np

from lanes.training.engines.backend import Backend
from lanes.training.engines.base import Engine, Group, Unusable
from lanes.training.engines.batched import memory
from lanes.training.engines.batched.devices import host_bound
from lanes.training.engines.batched.engine import TorchEngine
from lanes.training.engines.gpu_backend import GpuBackend, timing_case
from lanes.training.engines.hardware import available_cores
from lanes.utils.errors import LanesError
from lanes.utils.threads import default_threads


class TorchBackend(Backend):
    engine, device = "torch", "cpu"
    releases_gil = False

    def runs_on_host(self, group: Group, threads: int) -> int:
        return int(self.device == "cpu")

    def check(self, group: Group) -> None:
        memory.plan_memory(group, self.device)

    def start(self, group: Group, weights: np.ndarray, threads: int | None = None) -> Engine:
        # Unless told otherwise, keep to torch's own count, which respects OMP_NUM_THREADS.
        return TorchEngine(group, weights, self.device, threads or min(available_cores(), default_threads()))


class TorchOnCuda(GpuBackend, TorchBackend):
    def suits(self, group: Group) -> bool:
        return not host_bound(group.network, self.device)

    def terms(self, group: Group) -> list[float]:
        """A step waits for each of its kernels, moves every weight about, and multiplies it by a batch."""
        weights = len(group.runs) * group.network.parameters
        return [6 + _pieces(group) * (1 + group.network.batch_norm), weights, weights * group.batch_size]

    def timing_cases(self) -> list[Group]:
        shapes = (1, 32, 16), (32, 512, 16), (32, 512, 256)
        return [timing_case(runs, width=w, batch_size=size, samples=40 * size) for runs, w, size in shapes]


class TorchOnMps(TorchBackend):
    device = "mps"
    _tested = False

    def check(self, group: Group) -> None:
        """Some releases of macOS and PyTorch compute wrongly there, with no error."""
        super().check(group)
        try:
            if not self._tested:
                self.self_test()
        except Unusable as error:
            raise LanesError(
                f"The device 'mps' cannot be trusted: {error}. Upgrade macOS, or use 'cpu'."
            ) from error
        self._tested = True


def _pieces(group: Group) -> int:
    return sum(len(layer.blocks) + len(layer.segments) for layer in group.network.layers)
