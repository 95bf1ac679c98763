"""What an engine says of itself. Each engine's folder has a way.py with its `WAYS`, one for each device."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path

import numpy as np

from lanes.training.engines.base import Engine, Group
from lanes.training.engines.proof import prove, trials

CPU_OPERATIONS = 75e9
"""A second, as measured on one AVX2 core."""
UPDATE_SECONDS = 6e-10
"""The optimiser's for one weight, likewise."""


class Way(ABC):
    """One engine on one device. Costs are rough: good for telling which way is faster, and no more."""

    engine: str
    device: str
    general = False
    """Whether it trains anything that memory holds. It then takes over from the device's other ways."""
    automatic = True
    """Whether the device `auto` may pick it."""
    releases_lock = True
    """Whether several trainings gain from a Python thread each. If not, one should have all threads."""

    def obstacle(self, group: Group) -> str | None:
        """What in the group it cannot train, whatever the machine."""
        return None

    def suits(self, group: Group) -> bool:
        """Whether it is worth an estimate. Raises `Unusable` for a fault that the user should hear of."""
        return not self.obstacle(group)

    def is_ready(self, group: Group) -> bool:
        """Whether it starts at once, with no compilation or timing."""
        return True

    def prepare(self) -> None:  # noqa: B027  most need nothing
        """Do the slow part of a first start."""

    @abstractmethod
    def step_seconds(self, group: Group, threads: int) -> float:
        """Of all the group's runs together."""

    def seconds(self, group: Group, threads: int) -> float:
        return group.epochs * group.steps * self.step_seconds(group, threads)

    def runs_on_host(self, group: Group, threads: int) -> int:
        """How many runs need working memory on the host at once."""
        return 0

    def check(self, group: Group) -> None:  # noqa: B027
        """Raises a `LanesError` if the group cannot start here just now."""

    @abstractmethod
    def start(self, group: Group, weights: np.ndarray, threads: int | None = None) -> Engine:
        """`weights` is (runs, vector size). Raises `Unusable` if another way should take over."""

    def jobs_at_once(self, cores: int) -> int:
        """How many of a sweep's jobs train side by side."""
        return cores if self.releases_lock else 1

    def runs_in_job(self, group: Group, work: float, usual: int, even_share: int) -> int:
        """The most in one of a sweep's jobs. `work` is one run's, and `even_share` leaves no core idle."""
        return usual

    def examine(self) -> None:
        """Train a few steps beside the oracle, whatever the cache says. Raises `Unusable` if they differ."""
        prove(self.start, trials(batch_norm=True))


def kernel_obstacle(group: Group) -> str | None:
    """What neither the CPU's nor the card's kernel has code for."""
    if group.task.kernel_loss is None:
        return f"by {group.task.loss_name}"
    return next((f"the registered activation {name!r}" for name in group.network.registered), None)


def arithmetic_seconds(group: Group) -> float:
    """Of one run's step on one core."""
    network = group.network
    # Three products for each weight, but no deltas go back to the inputs.
    operations = 6 * network.parameters - 2 * network.inputs * network.layers[0].width
    return operations * group.batch_size / CPU_OPERATIONS + network.parameters * UPDATE_SECONDS


@cache
def all_ways() -> tuple[Way, ...]:
    """The CPU's first, and on each device the general one last."""
    folders = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.ispkg]
    ways = [way for name in folders for way in importlib.import_module(f"{__package__}.{name}.way").WAYS]
    return tuple(sorted(ways, key=lambda way: (way.device != "cpu", way.device, way.general)))
