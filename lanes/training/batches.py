"""The order of the training samples: a function of the run's seed and the epoch alone, on every engine."""

import numba
import numpy as np
from numba import uint32, uint64

from lanes.models.streams import Stream, generator
from lanes.utils.compiled import compiled


def batch_key(seed: int) -> int:
    return int(generator(seed, Stream.BATCHES).integers(2**62))


def batch_order(key: int, epoch: int, samples: int) -> np.ndarray:
    """The permutation for an epoch counted from 0. Batches are its consecutive stretches."""
    order = np.empty(samples, np.int32)
    shuffle(order, key, epoch)
    return order


@numba.njit(inline="always")
def _mix(state: int) -> int:
    """The output function of Steele, Lea and Flood's SplitMix64."""
    state = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state ^ (state >> uint64(31))


@compiled
def shuffle(order: np.ndarray, key: int, epoch: int) -> None:
    """Fisher–Yates, compiled: NumPy's shuffle would take a third as long as a narrow network's epoch."""
    state = _mix(uint64(key) + _mix(uint64(epoch)))
    for i in range(len(order)):  # the draws have a loop of their own, so that it can be vectorised
        drawn = _mix(state + uint64(i + 1) * uint64(0x9E3779B97F4A7C15))
        order[i] = ((drawn >> uint64(32)) * uint64(uint32(i + 1))) >> uint64(32)
    for i in range(len(order)):
        j = uint32(order[i])
        order[i] = order[j]
        order[j] = i
