"""What a training step costs with each activation, on this machine."""

import math
import time
from collections.abc import Sequence

import numpy as np

from lanes.training.loop import Training
from lanes.training.settings import Settings

RUNS, ROUNDS = 16, 8


def step_microseconds(networks: Sequence[Settings], engine: str) -> np.ndarray:
    """Time an epoch of each in turn, several times, in this thread's CPU time. The quickest counts.

    The times that the store has would not do: they come from other days, machines and loads.
    """
    trainings = [Training(each.runs(RUNS, 1e-4), engine=engine, device="cpu", threads=1) for each in networks]
    least = np.full(len(networks), np.inf)
    for _ in range(ROUNDS):
        for number, training in enumerate(trainings):
            active, started = len(training.active), time.thread_time()
            training.step()
            if active:
                least[number] = min(least[number], (time.thread_time() - started) / active)
    first = networks[0]
    return 1e6 * least / math.ceil(len(first.load_data().train.y) / (first.batch_size or 1))
