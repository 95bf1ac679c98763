"""How long a new process takes to answer, and to have the kernel."""

import os
import subprocess
import sys
import tempfile

from lanes.bench.figure import Figure, seconds_of

_LOAD = """
import time
from lanes.training.engines.fused.engine import load
started = time.perf_counter()
load()
print(time.perf_counter() - started)
"""


def measure(quick: bool) -> list[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        first, later = (_load_seconds(cache) for _ in range(2))
    return [
        Figure("lanes --help", min(_help_seconds() for _ in range(1 if quick else 5)), "s", at_most=0.5),
        Figure("kernel, first compilation", first, "s", at_most=20),
        Figure("kernel, from the cache", later, "s"),
    ]


def _help_seconds() -> float:
    command = [sys.executable, "-m", "lanes", "--help"]
    return seconds_of(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)


def _load_seconds(cache: str) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return float(
        subprocess.run([sys.executable, "-c", _LOAD], env=environment, capture_output=True, check=True).stdout
    )
