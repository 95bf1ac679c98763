"""The fused engine beside its peers, and beside the core's matrix-product rate. All on one core."""

import contextlib
import importlib.util
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import astuple

import psutil

from lanes.bench.figure import Figure

# For each width, the least speed-up over the plain loop and over JAX.
TARGETS = {8: (800, 8), 32: (280, 6), 128: (35, 2.5), 512: (4, 2.5)}
_PRODUCT_SIZE = 1024


def measure(quick: bool) -> list[Figure]:
    """Measure in a process of its own: only before they load can torch and JAX be held to one core."""
    one_thread = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    jax = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
    command = [sys.executable, "-m", __name__, *(["quick"] if quick else [])]
    done = subprocess.run(command, env=os.environ | one_thread | jax, stdout=subprocess.PIPE, check=True)
    return [Figure(*values) for values in json.loads(done.stdout)]


def _measure_width(width: int, quick: bool) -> list[Figure]:
    import numpy as np
    import torch

    from lanes.bench import peers
    from lanes.bench.timing import RUNS, bench_runs, engine_epoch, time_in_turns
    from lanes.training.engines.fused.vector import WIDE_REGISTERS

    runs = bench_runs(width=width)
    square = np.ones((_PRODUCT_SIZE, _PRODUCT_SIZE), np.float32)
    contenders: dict[str, Callable[[int], object]] = {
        "fused": engine_epoch(runs),
        "plain loop": peers.plain_loop(runs[:1]),  # ten runs, one after another, cost ten times one
        "torch.func.vmap": peers.torch_vmap(runs),
        "torch engine": engine_epoch(runs, "torch"),
        "numpy product": lambda _: square @ square,
        "torch product": lambda _: torch.from_numpy(square) @ torch.from_numpy(square),
    }
    if importlib.util.find_spec("jax"):
        contenders["JAX"] = peers.jax_scan(runs)
    seconds = time_in_turns(contenders, quick, clock=time.process_time)
    seconds["plain loop"] *= RUNS
    limit = 2 * _PRODUCT_SIZE**3 / min(seconds.pop("numpy product"), seconds.pop("torch product"))
    fused, data, network = seconds.pop("fused"), runs[0].load_data(), runs[0].network()

    # Two operations a weight for each of three products, though no deltas go back to the inputs.
    weights = [sum(len(b.source) * len(b.target) for b in layer.blocks) for layer in network.layers]
    training, validation = 6 * sum(weights) - 2 * weights[0], 2 * sum(weights)
    rate = RUNS * (training * len(data.train.y) + validation * len(data.validation.y)) / fused
    steps = RUNS * math.ceil(len(data.train.y) / peers.BATCH)
    least_share = 0.5 if WIDE_REGISTERS else 0.65
    targets = dict(zip(("plain loop", "JAX"), TARGETS[width], strict=True))
    return [
        Figure(f"width {width}: fused step", fused / steps * 1e6, "µs"),
        *(Figure(f"width {width}: against {n}", s / fused, "×", targets.get(n)) for n, s in seconds.items()),
        Figure(f"width {width}: matrix-product rate", limit / 1e9, "GFLOP/s"),
        Figure(f"width {width}: share of that rate", rate / limit, "", least_share if width >= 128 else None),
    ]


if __name__ == "__main__":
    with contextlib.suppress(AttributeError):  # macOS cannot pin a process
        psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[-1:])
    hurried = "quick" in sys.argv
    widths = list(TARGETS)[: 2 if hurried else None]
    print(json.dumps([astuple(figure) for width in widths for figure in _measure_width(width, hurried)]))
