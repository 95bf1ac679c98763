"""The CUDA kernel beside a plain PyTorch loop on the same card, the torch engine, and one CPU core."""

import math
import time
from typing import Any
from unittest.mock import patch

from lanes.bench import peers
from lanes.bench.figure import Figure, seconds_of
from lanes.bench.timing import DQL, RUNS, bench_runs, engine_epoch, race
from lanes.errors import LanesError
from lanes.sweeps.runner import sweep
from lanes.threads import cpu_threads
from lanes.training.engines import hardware
from lanes.training.engines.choice import prepare_card
from lanes.training.engines.cuda.card import Card
from lanes.training.loop import Training, train
from lanes.training.settings import Settings

MANY = 1000
_SWEPT = ["ReLU(B)", "Sine(B)", "Tanh(B)", "GELU(B)", *(f"ReLU-Sine({c})" for c in ("D", "E", "S", "MM"))]


def measure(quick: bool) -> list[Figure]:
    if reason := hardware.device_obstacle("cuda"):
        raise LanesError(f"The section gpu needs a CUDA card, but {reason}.")
    prepare_card()
    with cpu_threads(1):
        return [*_headline(quick), *_shapes(quick), *_whole_jobs(quick)]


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


def _headline(quick: bool) -> list[Figure]:
    runs = bench_runs()
    seconds = race({"plain": peers.plain_loop(runs[:1], "cuda"), "core": engine_epoch(runs)}, quick)
    plain, core = seconds["plain"], seconds["core"] / RUNS
    kernel, batched = (
        _epoch_seconds(MANY, "fused", quick) / MANY,
        _epoch_seconds(100, "torch", quick, 4) / 100,
    )
    steps = math.ceil(len(runs[0].load_data().train.y) / peers.BATCH)
    return [
        Figure("width 32: a step of the plain GPU loop", plain / steps * 1e6, "µs"),
        Figure("width 32: a step on one CPU core", core / steps * 1e6, "µs"),
        Figure(f"width 32: a step of {MANY:,} runs", kernel * MANY / steps * 1e6, "µs"),
        Figure(f"width 32, {MANY:,} runs: against the plain GPU loop", plain / kernel, "×", at_least=20_000),
        Figure(f"width 32, {MANY:,} runs: against one CPU core", core / kernel, "×", at_least=100),
        Figure(
            "width 32, 100 runs: torch engine against the plain GPU loop", plain / batched, "×", at_least=100
        ),
    ]


def _shapes(quick: bool) -> list[Figure]:
    shapes: dict[str, dict[str, Any]] = {f"width {width}": {"width": width} for width in (8, 32, 128, 512)}
    shapes["DQL at 32 with Lane-Loss"] = {"model": DQL, "lane_loss": "contribution"}
    shapes["ReLU-Snake(D) at 32"] = {"model": "ReLU-Snake(D)"}
    figures = []
    for name, shape in list(shapes.items())[: 2 if quick else None]:
        core = race({name: engine_epoch(bench_runs(**shape))}, quick, turns=2)[name] / RUNS
        for runs in (RUNS, MANY if shape.get("width", 0) < 512 else 100):
            try:
                kernel = _epoch_seconds(runs, "fused", quick, 16 if core < 5e-3 else 2, **shape)
            except LanesError:  # too wide for this card's blocks
                break
            batched = _epoch_seconds(runs, "torch", quick, 2, **shape)
            figures += [
                Figure(f"{name}, {runs:,} runs: an epoch", kernel * 1e3, "ms"),
                Figure(f"{name}, {runs:,} runs: against one CPU core", core * runs / kernel, "×"),
                Figure(f"{name}, {runs:,} runs: against the torch engine", batched / kernel, "×"),
            ]
    return figures


def _whole_jobs(quick: bool) -> list[Figure]:
    """With all that Python does around the kernel."""
    shared: dict[str, Any] = {"patience": 0, "epochs": 20 if quick else 200}
    on_card: dict[str, Any] = {"engine": "fused", "device": "cuda"}
    grid = shared | {"model": _SWEPT, "width": [16, 32, 48, 64], "store": False, "progress": False}
    launches: list[tuple[float, float, int]] = []

    def timed_launch(card: Card, function: Any, blocks: int, *rest: Any) -> None:
        started = time.perf_counter()
        launch(card, function, blocks, *rest)
        launches.append((started, time.perf_counter(), blocks))

    launch = Card.launch
    with patch.object(Card, "launch", timed_launch):
        whole = seconds_of(train, seeds=MANY, lr=1e-3, **shared, **on_card)
        longest = max(ended - started for started, ended, _ in launches)
        launches.clear()
        swept = seconds_of(sweep, **grid, **on_card)
    runs = len(_SWEPT) * 4 * 20
    return [
        Figure(f"lanes.train, {MANY:,} runs of {shared['epochs']} epochs", whole, "s"),
        Figure("its longest launch", longest * 1e3, "ms", at_most=100),
        Figure(f"a sweep of {runs} runs, twenty to a configuration", swept, "s"),
        Figure("its runs in flight, on average", sum((b - a) * n for a, b, n in launches) / swept, ""),
        Figure("it against all CPU cores", seconds_of(sweep, **grid, device="cpu") / swept, "×"),
    ]
