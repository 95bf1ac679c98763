"""The fused engine on a CUDA card."""

import math
from contextlib import suppress

import numpy as np

from lanes.training.engines.base import Engine, Group, Unusable
from lanes.training.engines.batched import memory
from lanes.training.engines.cuda import kernels
from lanes.training.engines.cuda.card import current_card
from lanes.training.engines.cuda.engine import CudaEngine
from lanes.training.engines.cuda.fitting import data_bytes, fit
from lanes.training.engines.cuda.source import Variant, kernel_source
from lanes.training.engines.timed_way import TimedWay, case
from lanes.training.engines.way import kernel_obstacle

_JOBS = 32  # each has a thread that mostly sleeps, and together they fill the card
_JOB_WEIGHTS = 1_000_000


class CardKernelWay(TimedWay):
    engine = "fused"

    def obstacle(self, group: Group) -> str | None:
        return "batch norm" if group.network.batch_norm else kernel_obstacle(group)

    def suits(self, group: Group) -> bool:
        """A network that is too large is no fault, and so goes unmentioned. A missing package does not."""
        if self.obstacle(group):
            return False
        card = current_card()
        with suppress(Unusable):
            return bool(fit(group, card))
        return False

    def is_ready(self, group: Group) -> bool:
        with suppress(Unusable):
            return self.is_timed() and kernels.is_proven(current_card(), fit(group, current_card()).variant)
        return False

    def terms(self, group: Group) -> list[float]:
        """A step waits for each of its phases, and a processor works through its blocks' weights."""
        card = current_card()
        phases = 2 * len(group.network.layers) + (6 if group.criterion else 2)
        return [phases, math.ceil(len(group.runs) / card.processors) * fit(group, card).step_work]

    def cases(self) -> list[Group]:
        return [case(1, width=8), case(4 * current_card().processors, width=64)]

    def code(self) -> str:
        return kernel_source(Variant())

    def check(self, group: Group) -> None:
        if obstacle := self.obstacle(group):
            raise Unusable(f"it cannot train {obstacle}")
        if (room := self._room(group)) < len(group.runs):
            raise Unusable(f"the card's free memory holds {max(room, 0):,} of the {len(group.runs):,} runs")
        kernels.ready_kernel(current_card(), fit(group, current_card()).variant)

    def start(self, group: Group, weights: np.ndarray, threads: int | None = None) -> Engine:
        card = current_card()
        fitted = fit(group, card)
        return CudaEngine(group, weights, card, fitted, kernels.ready_kernel(card, fitted.variant))

    def jobs_at_once(self, cores: int) -> int:
        return _JOBS

    def runs_in_job(self, group: Group, work: float, usual: int, even_share: int) -> int:
        return min(self._room(group) // (2 * _JOBS), _JOB_WEIGHTS // group.network.parameters)

    def examine(self) -> None:
        kernels.prove_kernel(current_card(), Variant())
        self._constants = self._time()

    def _room(self, group: Group) -> int:
        """How many runs like the group's the card's free memory holds."""
        card = current_card()
        return (memory.free_bytes("cuda") - data_bytes(group)) // fit(group, card).run_bytes(group, card)


WAYS = (CardKernelWay(),)
