"""A backend is one engine on one device. It says what it can train, at what cost, and starts the engine."""

import math
from abc import ABC, abstractmethod

import numpy as np

from lanes.training.cost import epoch_seconds
from lanes.training.engines.base import Engine, Group
from lanes.training.engines.self_test import self_test, self_test_cases


class Backend(ABC):
    engine: str
    device: str
    releases_gil = True
    """Several trainings gain from a Python thread each. If not, one training should have all threads."""

    def seconds(self, group: Group, threads: int) -> float:
        """Estimate the time for all the group's epochs. This is good only for telling which is faster."""
        shape = group.network, group.samples, group.batch_size
        # The torch engine's overhead is paid once for the whole group.
        overhead = epoch_seconds(*shape, on_torch=self.engine == "torch") - epoch_seconds(*shape)
        return group.epochs * (overhead + math.ceil(len(group.runs) / threads) * epoch_seconds(*shape))

    @abstractmethod
    def start(self, group: Group, weights: np.ndarray, threads: int | None = None) -> Engine:
        """Start from `weights`, (runs, vector size). Raise `Unusable` if another backend should take over."""

    def check(self, group: Group) -> None:  # noqa: B027  the CPU's kernel needs none
        """Raise a `LanesError` if the group cannot start here just now."""

    def runs_on_host(self, group: Group, threads: int) -> int:
        """Return how many runs need working memory on the host at once."""
        return 0

    def jobs_at_once(self, cores: int) -> int:
        """Return how many of a sweep's jobs train side by side."""
        return cores if self.releases_gil else 1

    def runs_in_job(self, group: Group, seconds: float, usual: int, even_share: int) -> int:
        """Return the most runs in a sweep's job. A run takes `seconds`. `even_share` idles no core."""
        return usual

    def self_test(self) -> None:
        """Train a few steps beside plain PyTorch, and raise `Unusable` if they differ."""
        self_test([self.start], self_test_cases(batch_norm=True))


def unsupported_reason(group: Group) -> str | None:
    """Return what in the group neither the CPU's nor the GPU's kernel has code for, if anything."""
    if group.task.kernel_loss is None:
        return f"by {group.task.loss_name}"
    return next((f"the registered activation {name!r}" for name in group.network.registered), None)
