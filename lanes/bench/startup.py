"""How long a new process takes to answer, and to have the kernel."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from lanes.bench.figure import Figure, seconds_of

_LOAD = """
import time
from lanes.training.engines.fused.engine import load
started = time.perf_counter()
load()
print(time.perf_counter() - started)
"""
_SMALLEST = ("--data", "sine", "--samples", "20", "--epochs", "1", "--seeds", "1", "--lr", "0.01")


def measure(quick: bool) -> list[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        first, later = (_load_seconds(cache) for _ in range(2))
    return [
        Figure("lanes --help", _seconds(quick, "-m", "lanes", "--help"), "s", at_most=0.5),
        Figure("the smallest lanes train", _seconds(quick, "-m", "lanes", "train", *_SMALLEST), "s"),
        Figure("importing torch", _seconds(quick, "-c", "import torch"), "s"),
        Figure("kernel, first compilation", first, "s", at_most=20),
        Figure("kernel, from the cache", later, "s"),
    ]


def _seconds(quick: bool, *arguments: str) -> float:
    """Time the fastest of a few Python processes."""
    run = partial(subprocess.run, [sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
    return min(seconds_of(run) for _ in range(1 if quick else 5))


def _load_seconds(cache: str) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return float(
        subprocess.run([sys.executable, "-c", _LOAD], env=environment, capture_output=True, check=True).stdout
    )
