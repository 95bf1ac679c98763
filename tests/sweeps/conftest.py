import os
import subprocess
import sys
from functools import partial

import pytest
import xarray as xr

import lanes


@pytest.fixture
def store(tmp_path):
    return lanes.Store(tmp_path / "store")


@pytest.fixture
def sweep(store):
    """`lanes.sweep` with tiny runs and a store of the test's own."""
    return partial(lanes.sweep, width=4, seeds=2, lr=0.01, epochs=2, store=store, progress=False, threads=2)


@pytest.fixture
def assert_same():
    """All that two sweeps found is equal to the last bit, but for the time they took."""
    return lambda one, other: xr.testing.assert_equal(one.drop_vars("seconds"), other.drop_vars("seconds"))


@pytest.fixture
def python():
    """Start `python -c CODE`. Whatever is left running at the test's end is killed."""
    started = []

    def start(code, **environment):
        variables = os.environ | {"OMP_NUM_THREADS": "1"} | environment
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, "-c", code], env=variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
