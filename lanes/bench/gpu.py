"""The CUDA kernel beside a plain PyTorch loop on the same GPU, the torch engine, and one CPU core."""

import math
import time
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from lanes.bench import peers
from lanes.bench.figure import Figure, seconds_of
from lanes.bench.timing import DQL, RUNS, bench_runs, engine_epoch, time_in_turns
from lanes.sweeps.running.runner import sweep
from lanes.training.engines import hardware
from lanes.training.engines.choice import prepare_gpu
from lanes.training.engines.cuda.gpu import Gpu
from lanes.training.loop import Training, train
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError
from lanes.utils.threads import cpu_threads

MANY = 1000
_SWEPT = ["ReLU(B)", "Sine(B)", "Tanh(B)", "GELU(B)", *(f"ReLU-Sine({c})" for c in ("D", "E", "S", "MM"))]


def measure(quick: bool) -> Iterator[Figure]:
    if reason := hardware.unavailable_reason("cuda"):
        raise LanesError(f"The section gpu needs a CUDA GPU, but {reason}.")
    prepare_gpu()
    with cpu_threads(1):
        for part in _headline, _shapes, _whole_jobs:
            yield from part(quick)


def _epoch_seconds(runs: int, engine: str, quick: bool, epochs: int = 48, **settings: Any) -> float:
    """Of all runs together, in the product's own loop. Whole trainings are timed, as a launch may hold
    several epochs. The torch engine's first epoch, which captures its graphs, is left out."""
    group, best = Settings(lr=1e-3, patience=0, epochs=epochs, **settings).runs(runs), math.inf
    for _ in range(1 if quick or engine == "torch" else 3):
        training = Training(group, engine=engine, device="cuda")
        if training.engine != engine:
            raise LanesError(training.note)
        if engine == "torch":
            training.step()
        skipped, before = training.epoch, training.seconds
        best = min(best, (training.run().seconds - before) / (epochs - skipped))
    return best


def _headline(quick: bool) -> Iterator[Figure]:
    runs = bench_runs()
    seconds = time_in_turns({"plain": peers.plain_loop(runs[:1], "cuda"), "core": engine_epoch(runs)}, quick)
    plain, core = seconds["plain"], seconds["core"] / RUNS
    kernel = _epoch_seconds(MANY, "fused", quick) / MANY
    batched = _epoch_seconds(100, "torch", quick, 4) / 100
    steps = math.ceil(len(runs[0].load_data().train.y) / peers.BATCH)
    yield Figure("width 32: a step of the plain GPU loop", plain / steps * 1e6, "µs")
    yield Figure("width 32: a step on one CPU core", core / steps * 1e6, "µs")
    yield Figure(f"width 32: a step of {MANY:,} runs", kernel * MANY / steps * 1e6, "µs")
    yield Figure(f"width 32, {MANY:,} runs: against the plain GPU loop", plain / kernel, "×", at_least=20_000)
    yield Figure(f"width 32, {MANY:,} runs: against one CPU core", core / kernel, "×", at_least=100)
    yield Figure(
        "width 32, 100 runs: torch engine against the plain GPU loop", plain / batched, "×", at_least=100
    )


def _shapes(quick: bool) -> Iterator[Figure]:
    shapes: dict[str, dict[str, Any]] = {f"width {width}": {"width": width} for width in (8, 32, 128, 512)}
    shapes["DQL at 32 with Lane-Loss"] = {"model": DQL, "lane_loss": "contribution"}
    shapes["ReLU-Snake(D) at 32"] = {"model": "ReLU-Snake(D)"}
    for name, shape in list(shapes.items())[: 2 if quick else None]:
        core = time_in_turns({name: engine_epoch(bench_runs(**shape))}, quick, turns=2)[name] / RUNS
        for runs in (RUNS, MANY if shape.get("width", 0) < 512 else 100):
            try:
                kernel = _epoch_seconds(runs, "fused", quick, 16 if core < 5e-3 else 2, **shape)
            except LanesError:  # too wide for this GPU's blocks
                break
            batched = _epoch_seconds(runs, "torch", quick, 2, **shape)
            yield Figure(f"{name}, {runs:,} runs: an epoch", kernel * 1e3, "ms")
            yield Figure(f"{name}, {runs:,} runs: against one CPU core", core * runs / kernel, "×")
            yield Figure(f"{name}, {runs:,} runs: against the torch engine", batched / kernel, "×")


def _whole_jobs(quick: bool) -> Iterator[Figure]:
    """With all that Python does around the kernel."""
    shared: dict[str, Any] = {"patience": 0, "epochs": 20 if quick else 200}
    on_card: dict[str, Any] = {"engine": "fused", "device": "cuda"}
    grid = shared | {"model": _SWEPT, "width": [16, 32, 48, 64], "store": False, "progress": False}
    launches: list[tuple[float, float, int]] = []

    def timed_launch(device: Gpu, function: Any, blocks: int, *rest: Any) -> None:
        started = time.perf_counter()
        launch(device, function, blocks, *rest)
        launches.append((started, time.perf_counter(), blocks))

    launch = Gpu.launch
    with patch.object(Gpu, "launch", timed_launch):
        whole = seconds_of(train, seeds=MANY, lr=1e-3, **shared, **on_card)
        longest = max(ended - started for started, ended, _ in launches)
        launches.clear()
        swept = seconds_of(sweep, **grid, **on_card)
    runs = len(_SWEPT) * 4 * 20
    yield Figure(f"lanes.train, {MANY:,} runs of {shared['epochs']} epochs", whole, "s")
    yield Figure("its longest launch", longest * 1e3, "ms", at_most=100)
    yield Figure(f"a sweep of {runs} runs, twenty to a configuration", swept, "s")
    yield Figure("its runs in flight, on average", sum((b - a) * n for a, b, n in launches) / swept, "")
    yield Figure("it against all CPU cores", seconds_of(sweep, **grid, device="cpu") / swept, "×")
