"""How a group lies on a card: the kernel's variant, what stays in shared memory, and the size of a block."""

import math
from typing import NamedTuple

from lanes.training.engines.base import Group, Unusable
from lanes.training.engines.cuda.card import Card
from lanes.training.engines.cuda.floor_plan import MOST_QUADS, QUAD_BYTES, FloorPlan
from lanes.training.engines.cuda.records import MOST_THREADS
from lanes.training.engines.cuda.source import Variant
from lanes.training.engines.proof import PLAIN

# The most work in one launch. The bounds are fixed, and not timed, so that a run's losses are always summed
# in the same pieces.
WORK_PER_BLOCK = 20_000_000
WORK_PER_PROCESSOR = 60_000_000
MOST_EPOCHS = 16

_CHUNK_OVERHEAD = 2_000
_AHEAD_BYTES = 2**27
_WARP = 32
_CHUNK = 16
_RESERVED_BYTES = 1024  # the shared memory that CUDA itself takes for each block


class Fit(NamedTuple):
    variant: Variant
    plan: FloorPlan
    shared_bytes: int
    moments: int

    def together(self, card: Card) -> int:
        """How many blocks have room on one processor."""
        room = card.processor_bytes // (self.shared_bytes + _RESERVED_BYTES)
        return max(1, min(room, MOST_THREADS // _WARP))

    def threads(self, card: Card, runs: int) -> int:
        """A thread for each quad of the widest layer, if a processor has that many for all its blocks."""
        widest = max(sum(matrix.targets for matrix in layer) for layer in self.plan.matrices)
        share = MOST_THREADS // min(self.together(card), math.ceil(runs / card.processors))
        wanted = max(_WARP, min(widest * self.variant.samples // 4, share))
        return min(2 ** int(math.log2(wanted)), card.block_threads)

    @property
    def step_work(self) -> int:
        """In weights times chunks of 16 samples."""
        return (4 * self.plan.size + _CHUNK_OVERHEAD) * self.variant.samples // _CHUNK

    def epochs_at_once(self, group: Group, card: Card) -> int:
        """Short epochs are trained ahead, several to a launch, or Python would keep the card waiting."""
        if group.settings.schedule != "constant" or group.fades or not self.variant.resident:
            return 1
        steps = (
            len(group.data.train.y) // group.batch_size + len(group.data.validation.y) // self.variant.samples
        )
        work, runs = (steps + 2) * self.step_work, len(group.runs)
        limits = (
            WORK_PER_BLOCK // work,
            WORK_PER_PROCESSOR // (work * math.ceil(runs / card.processors)),
            _AHEAD_BYTES // (runs * self.plan.size * QUAD_BYTES),
        )
        return max(1, min(*limits, MOST_EPOCHS, group.epochs))

    def run_bytes(self, group: Group, card: Card) -> int:
        """Of the card's global memory: a run's sets of weights, a copy to read, moments, bounds and order."""
        copies = self.epochs_at_once(group, card) + 2 + self.moments + 2 * group.fades
        return copies * self.plan.size * QUAD_BYTES + 4 * len(group.data.train.y)


def data_bytes(group: Group) -> int:
    return sum(4 * (x.size + len(y) * group.labels) for x, y in group.data.splits.values())


def fit(group: Group, card: Card, variant: Variant | None = None) -> Fit:
    """Raises `Unusable` if the network is too large for a block. A given `variant` is kept."""
    moments = 1 if group.settings.optimiser == "sgd" else 2
    samples, activations = _CHUNK * math.ceil(group.batch_size / _CHUNK), PLAIN + group.settings.definitions
    variants = [variant] if variant else [Variant(samples, resident, activations) for resident in (2, 1, 0)]
    first = variants[0]
    plan = FloorPlan(
        group.network, first.samples, first.parameters, group.criterion == "variance", group.labels
    )
    if plan.size >= MOST_QUADS:
        raise Unusable(
            f"a run has {4 * plan.size:,} weights with padding, and a block takes {4 * MOST_QUADS - 4:,}"
        )
    for each in variants:
        shared_bytes = plan.shared_bytes((0, 1, 1 + moments)[each.resident])
        if shared_bytes <= card.block_bytes:
            return Fit(each, plan, shared_bytes, moments)
    raise Unusable(
        f"a batch of {group.batch_size:,} through this network needs {shared_bytes / 1024:,.0f} KB of shared "
        f"memory, and a block on this card has {card.block_bytes / 1024:,.0f} KB"
    )
