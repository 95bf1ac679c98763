"""How much memory a job takes, and how many of its runs train at a time."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from lanes.models.weights import vector_size
from lanes.training.engines.base import Group
from lanes.utils.errors import LanesError

_FLOAT = 4
_HEADROOM = 0.8
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_CACHE_BYTES = 48 * 2**20  # on a CPU, more runs at a time only push each other out of the cache


class MemoryPlan(NamedTuple):
    """`cohort` runs train at a time. The others wait on the device if `resident`, or else on the host."""

    cohort: int
    resident: bool


def free_bytes(device: str) -> int:
    if device == "cuda":
        try:
            free = torch.cuda.mem_get_info()[0]
        except RuntimeError as error:
            raise LanesError(f"The device 'cuda' cannot be used ({error}). Use the device 'cpu'.") from error
        return free + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    host = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # no container, or one without a limit
        host = min(host, int(_CONTAINER_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    if device == "mps":
        return min(host, torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    return host


def evaluation_floats(device: str) -> int:
    """Return the most numbers in one layer's activations during evaluation."""
    return 2**20 if device == "cpu" else 2**23


def state_bytes(group: Group) -> int:
    """Each run keeps its latest and best weights, and two moments."""
    return len(group.runs) * 4 * vector_size(group.network) * _FLOAT


def run_bytes(group: Group) -> int:
    """A run in training has weights, moments, gradients and their copies, activations and a batch order."""
    network = group.network
    activations = group.batch_size * (network.inputs + 8 * sum(layer.width for layer in network.layers))
    return (7 * vector_size(network) + activations + 2 * len(group.data.train.y)) * _FLOAT


def plan_memory(group: Group, device: str) -> MemoryPlan:
    """Raise if not even one run fits."""
    runs, each, free = len(group.runs), run_bytes(group), free_bytes(device)
    if device == "cpu":
        room = min(_CACHE_BYTES, int(free * _HEADROOM) - state_bytes(group))
        return MemoryPlan(_even_share(runs, max(1, room // each)), True)
    each *= 3  # the graphs of the full and of the short batch each keep memory of their own
    data = sum(x.size + (group.labels + 1) * len(x) for x, _ in group.data.splits.values()) * _FLOAT
    fixed = data + 8 * evaluation_floats(device) * _FLOAT
    room = int(free * _HEADROOM) - fixed
    if room < each:
        raise LanesError(
            f"One run and its data need {gigabytes((fixed + each) / _HEADROOM)} on the device {device!r}, "
            f"which has {gigabytes(free)} free. Use the device 'cpu', a smaller network or a smaller batch."
        )
    if state_bytes(group) + runs * each <= room:
        return MemoryPlan(runs, True)
    return MemoryPlan(_even_share(runs, room // each), False)


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.2f} GB"


def _even_share(runs: int, most: int) -> int:
    turns = -(-runs // most)
    return -(-runs // turns)
