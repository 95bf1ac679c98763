"""A run's bits depend on its settings alone, and the kernel is right on other processors."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lanes

SETTINGS = {"samples": 3000, "width": 24, "epochs": 3}


@pytest.mark.parametrize(
    "extra",
    [
        {"model": "ReLU-Sine-LogExp(R)"},
        {"model": "ReLU-Sine-Tanh(T)", "batch_size": 40},
        {"model": "Tanh-Identity-ReLU-Sine(DQL)", "lane_loss": "contribution"},
    ],
)
def test_identical_bits_alone_among_others_and_on_any_thread_count(extra):
    alone = lanes.train(seeds=[3], lr=1e-3, threads=1, **SETTINGS, **extra)
    for threads in (1, 2, 5):
        # The neighbours diverge, and so leave NaN in the memory that runs share.
        among = lanes.train(seeds=4, lr=[1e25, 1e-3], threads=threads, **SETTINGS, **extra)
        assert among.runs.status[3] == "diverged"
        assert among.weights[7].tobytes() == alone.weights[0].tobytes()
        assert among.runs.drop_vars("seconds").isel(run=7).equals(alone.runs.drop_vars("seconds").isel(run=0))


def test_the_callers_handling_of_denormal_numbers_is_restored():
    lanes.train(seeds=1, threads=1, **SETTINGS)
    assert (np.float32(1e-30) * np.float32(1e-10)).view(np.int32) != 0


def test_the_kernel_passes_its_tests_on_a_generic_processor(tmp_path):
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [
        Path(__file__).with_name(name) for name in ("test_engines.py", "test_fused_maths.py", "test_packs.py")
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not torch", *files]
    done = subprocess.run(command, env=os.environ | generic, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert list(tmp_path.rglob("*work_*.nbc"))  # it was compiled afresh
