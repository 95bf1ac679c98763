"""How a group lies on a GPU: the kernel's variant, what stays in shared memory, and the size of a block."""

import math
from functools import lru_cache
from typing import NamedTuple

from lanes.training.engines.base import Group, Unusable
from lanes.training.engines.cuda.gpu import Gpu
from lanes.training.engines.cuda.memory_layout import MOST_QUADS, QUAD_BYTES, MemoryLayout
from lanes.training.engines.cuda.records import MOST_THREADS
from lanes.training.engines.cuda.source import Variant
from lanes.training.engines.self_test import PLAIN, self_test_cases
from lanes.training.settings import Settings

# The most work in one launch, counted in weights times chunks of 16 samples.
# The bounds are fixed, and not timed, so that a run's losses are always summed in the same pieces.
WORK_PER_BLOCK = 20_000_000
WORK_PER_PROCESSOR = 60_000_000
WORK_PER_STEP = 40_000_000  # a step cannot be cut into launches
MOST_EPOCHS = 16

_CHUNK_OVERHEAD = 2_000
_AHEAD_BYTES = 2**27
_WARP = 32
_CHUNK = 16
_MICRO_BATCHES = 64, 48, 32, 16  # 64 samples of 32 units already give each thread a task
_RESERVED_BYTES = 1024  # the shared memory that CUDA itself takes for each block


class LaunchConfig(NamedTuple):
    """A batch is cut into `micro_batches`, and a step takes `micro_steps`: one or two for each of them.

    `moments` counts the optimiser's arrays, and that in which a split batch's gradient adds up. Only the
    self-test fixes a `tile`.
    """

    variant: Variant
    layout: MemoryLayout
    moments: int
    micro_batches: int
    micro_steps: int
    tile: int | None = None

    @classmethod
    def of(cls, group: Group, variant: Variant) -> "LaunchConfig":
        variance = group.criterion == "variance"
        layout = MemoryLayout(group.network, variant.samples, variant.parameters, variance, group.labels)
        count = math.ceil(group.batch_size / variant.samples)
        moments = (1 if group.settings.optimiser == "sgd" else 2) + (count > 1)
        measured_first = count > 1 and (variance or group.criterion == "contribution")
        return cls(variant, layout, moments, count, count * (1 + measured_first))

    @property
    def shared_bytes(self) -> int:
        return self.layout.shared_bytes((0, 1, 1 + self.moments)[self.variant.resident])

    def blocks_per_processor(self, gpu: Gpu, threads: int = _WARP) -> int:
        """Return how many blocks of that many threads run on one processor at once."""
        room = gpu.processor_bytes // (self.shared_bytes + _RESERVED_BYTES)
        return max(1, min(room, MOST_THREADS // max(threads, _WARP)))

    def blocks_per_launch(self, gpu: Gpu, threads: int, work: int) -> int:
        """Blocks with this much work each go in whole waves, since fewer would leave processors idle."""
        wave = self.blocks_per_processor(gpu, threads)
        return gpu.processors * wave * max(1, WORK_PER_PROCESSOR // (wave * work))

    def threads(self, gpu: Gpu, runs: int) -> int:
        """Give each quad of the widest layer a thread, if a processor has that many for all its blocks."""
        widest = max(sum(matrix.targets for matrix in layer) for layer in self.layout.matrices)
        share = MOST_THREADS // min(self.blocks_per_processor(gpu), math.ceil(runs / gpu.processors))
        wanted = max(_WARP, min(widest * self.variant.samples // 4, share))
        return min(2 ** int(math.log2(wanted)), gpu.block_threads)

    def work(self, steps: int, scored: int = 0) -> int:
        """Return the work of one run to train for so many steps, and to score so many samples."""
        micro_steps = steps * self.micro_steps + math.ceil(scored / self.variant.samples)
        return micro_steps * (4 * self.layout.size + _CHUNK_OVERHEAD) * self.variant.samples // _CHUNK

    def epochs_at_once(self, group: Group, gpu: Gpu) -> int:
        """Short epochs are trained ahead, several to a launch, or Python would keep the GPU waiting."""
        if group.settings.schedule != "constant" or group.fades or not self.variant.resident:
            return 1
        work, runs = self.work(group.steps, len(group.data.validation.y)), len(group.runs)
        limits = (
            WORK_PER_BLOCK // work,
            WORK_PER_PROCESSOR // (work * math.ceil(runs / gpu.processors)),
            _AHEAD_BYTES // (runs * self.layout.size * QUAD_BYTES),
        )
        return max(1, min(*limits, MOST_EPOCHS, group.epochs))

    def run_bytes(self, group: Group, gpu: Gpu) -> int:
        """A run takes global memory for its sets of weights, a copy to read, moments, bounds and order."""
        copies = self.epochs_at_once(group, gpu) + 2 + self.moments + 2 * group.fades
        return copies * self.layout.size * QUAD_BYTES + 4 * len(group.data.train.y)


def data_bytes(group: Group) -> int:
    return sum(4 * (x.size + len(y) * group.labels) for x, y in group.data.splits.values())


def configure(group: Group, gpu: Gpu) -> LaunchConfig:
    """Keep as much in shared memory as fits, and then take the largest micro-batches.

    Raises `Unusable` if the network or the batch is too large for a block.
    """
    activations = PLAIN + group.settings.definitions
    counts = [math.ceil(group.batch_size / most) for most in _MICRO_BATCHES]
    sizes = dict.fromkeys(_CHUNK * math.ceil(group.batch_size / count / _CHUNK) for count in counts)
    for variant in (Variant(size, resident, activations) for resident in (2, 1, 0) for size in sizes):
        config = LaunchConfig.of(group, variant)
        if (weights := 4 * config.layout.size) >= 4 * MOST_QUADS:
            raise Unusable(
                f"a run has {weights:,} weights with padding, and a block takes {4 * MOST_QUADS - 4:,}"
            )
        if config.work(1) > WORK_PER_STEP:
            raise Unusable(f"a batch of {group.batch_size:,} through this network takes one block too long")
        if config.shared_bytes <= gpu.block_bytes and _self_test_bytes(variant) <= gpu.block_bytes:
            return config
    needed = max(config.shared_bytes, _self_test_bytes(variant))
    raise Unusable(
        f"{_CHUNK} samples through this network need {needed / 1024:,.0f} KB of shared memory, "
        f"and a block on this GPU has {gpu.block_bytes / 1024:,.0f} KB"
    )


def variant_test_cases(variant: Variant) -> list[Settings]:
    """Return the self-test's trainings, with batches both whole and split."""
    sizes = variant.samples, variant.samples + 3
    return [case for size in sizes for case in self_test_cases(variant.activations, size)]


@lru_cache(maxsize=256)
def _self_test_bytes(variant: Variant) -> int:
    """A user's network may be smaller than the self-test's, and a variant is of use only if both fit."""
    return max(
        LaunchConfig.of(Group.of([case]), variant).shared_bytes for case in variant_test_cases(variant)
    )
