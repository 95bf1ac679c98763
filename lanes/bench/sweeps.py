"""What a sweep costs beyond its training: opening the store, many runs, and a long queue."""

import gc
import tempfile
import threading
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lanes.bench.figure import Figure, seconds_of
from lanes.data.own import make_data
from lanes.sweeps.running.execution import SweepProgress
from lanes.sweeps.running.runner import sweep

_MODELS = ["ReLU(B)", "Sine(B)", "Tanh(B)", "ReLU-Sine(D)", "ReLU-Sine(E)"]
_WATCHED_RUNS = 200


def measure(quick: bool) -> list[Figure]:
    """Runs are 200 epochs of one batch, so that the sweep's own work shows and curves have full length."""
    runs, epochs = (1000, 2) if quick else (10_000, 200)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sweep(samples=20, seeds=1, epochs=1, store=False, progress=False)  # loads the kernel
        few = _seconds(_grid(runs // 10, epochs), folder / "few")
        many = _seconds(_grid(runs, epochs), folder / "many")
        cached = min(_seconds(_grid(runs, epochs), folder / "many") for _ in range(3))
        short, long = (
            _memory_while_training(count, folder / str(count), quick) for count in (runs // 10, runs)
        )
    return [
        Figure(f"open a cached sweep of {runs:,} runs", cached, "s", at_most=2),
        Figure(f"time for {runs:,} runs over that for {runs // 10:,}", many / few, "×", at_most=11),
        Figure("time for a tiny run, statistics and storing included", 1000 * many / runs, "ms", at_most=2),
        Figure(f"memory while training with {runs // 10:,} runs queued", short, "MB"),
        Figure(f"more with {runs:,} queued", long - short, "MB", at_most=5),
        Figure("a table's sweep with a split for each seed, over one split", _splits_cost(quick), "×"),
    ]


def _splits_cost(quick: bool) -> float:
    x = np.random.default_rng(0).normal(size=(1500, 5))
    grid = {"seeds": 16, "epochs": 2 if quick else 200, "patience": 0, "threads": 1, "store": False}
    run = partial(seconds_of, sweep, make_data(x, np.sin(x[:, 0]) * x[:, 1]), **grid, progress=False)
    apart, shared = np.min([[run(resplit=True), run(resplit=False)] for _ in range(1 if quick else 5)], 0)
    return apart / shared


def _grid(runs: int, epochs: int) -> dict[str, Any]:
    """Give a configuration twenty runs, as in the thesis. Larger grids repeat the work on other samples."""
    shared = {"seeds": 10, "width": 16, "samples": 20, "epochs": epochs, "patience": 0, "threads": 1}
    return shared | {"model": _MODELS, "data_seed": range(runs // 20 // len(_MODELS))}


def _seconds(grid: dict[str, Any], store: Path) -> float:
    return seconds_of(sweep, **grid, store=store, progress=False)


def _memory_while_training(runs: int, store: Path, quick: bool) -> float:
    """Measure the most that Python and NumPy hold, until its first runs have finished."""
    cancel, peaks = threading.Event(), []

    def watch(progress: SweepProgress) -> None:
        if not cancel.is_set():
            peaks.append(tracemalloc.get_traced_memory()[1])
        if progress.trained >= (1 if quick else _WATCHED_RUNS):
            cancel.set()

    gc.collect()
    tracemalloc.start()
    try:
        sweep(**_grid(runs, 2), store=store, progress=watch, cancel=cancel)
    finally:
        tracemalloc.stop()
    return peaks[-1] / 1e6
