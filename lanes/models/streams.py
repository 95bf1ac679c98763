"""One run's seed gives several separate random streams."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """The numbers are part of every result. Add streams, but never renumber them."""

    WEIGHTS = 1
    ACTIVATIONS = 2
    BATCHES = 3
    BLOCK = 4  # the gates of a LaneBlock, and the rows on which it is measured


def generator(seed: int, stream: Stream) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(int(stream),))))
