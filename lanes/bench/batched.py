"""The torch engine beside one plain PyTorch loop for each run."""

import time

import numpy as np

from lanes.bench.figure import Figure
from lanes.bench.peers import plain_loop
from lanes.bench.timing import like_mnist
from lanes.training.loop import Training
from lanes.training.settings import Settings
from lanes.utils.threads import cpu_threads


def measure(quick: bool) -> list[Figure]:
    with cpu_threads(1):
        return _images_on_one_core(2_560 if quick else 9_600)


def _images_on_one_core(samples: int) -> list[Figure]:
    settings = Settings(like_mnist(samples), "ReLU(B)", width=128, patience=0)
    plain, batched = _epoch_seconds(settings, 10)
    steps = samples / settings.protocol.batch_size
    name = "MNIST's shape, ReLU(B) 128, batch norm, one core"
    return [
        Figure(f"{name}: plain loop", plain / steps * 1e6, "µs per run-step"),
        Figure(f"{name}: ten batched runs", batched / steps * 1e6, "µs per run-step"),
        Figure(f"{name}: batched over plain", batched / plain, "×", at_most=2 / 3),
    ]


def _epoch_seconds(settings: Settings, runs: int) -> list[float]:
    """An epoch of one run, validation included: plain and batched, in CPU time."""
    group = settings.runs(runs)
    training = Training(group, engine="torch", device="cpu", threads=1)
    epochs = plain_loop(group[:1]), lambda _: training.step()
    seconds = np.zeros((5, 2))
    for repeat, side in np.ndindex(seconds.shape):
        started = time.process_time()
        epochs[side](repeat)
        seconds[repeat, side] = time.process_time() - started
    return (np.median(seconds[1:], 0) / [1, runs]).tolist()  # the first epoch warms up
