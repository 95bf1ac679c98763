"""The torch engine beside one plain PyTorch loop for each run."""

import time

from lanes.bench.figure import Figure
from lanes.bench.peers import plain_loop
from lanes.bench.timing import RUNS, engine_epoch, like_mnist, time_in_turns
from lanes.training.settings import Settings
from lanes.utils.threads import cpu_threads


def measure(quick: bool) -> list[Figure]:
    """Time an epoch, validation included, in CPU time."""
    samples = 2_560 if quick else 9_600
    runs = Settings(like_mnist(samples), "ReLU(B)", width=128, patience=0).runs(RUNS)
    with cpu_threads(1):
        contenders = {"plain": plain_loop(runs[:1]), "batched": engine_epoch(runs, "torch")}
        seconds = time_in_turns(contenders, quick, turns=4, clock=time.process_time)
    plain, batched, steps = seconds["plain"], seconds["batched"] / RUNS, samples / runs[0].protocol.batch_size
    name = "MNIST's shape, ReLU(B) 128, batch norm, one core"
    return [
        Figure(f"{name}: plain loop", plain / steps * 1e6, "µs per run-step"),
        Figure(f"{name}: ten batched runs", batched / steps * 1e6, "µs per run-step"),
        Figure(f"{name}: batched over plain", batched / plain, "×", at_most=2 / 3),
    ]
