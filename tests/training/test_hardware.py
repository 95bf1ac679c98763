"""Why a GPU goes unused. A script stands in for nvidia-smi."""

import os
import subprocess
import sys

import pytest
import torch

from lanes import Settings, Training
from lanes.training.engines import hardware

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """PyTorch finds no GPU. It was built for `cuda`, and nvidia-smi gives this answer, or is absent."""

    def pretend(answer, cuda="13.0"):
        if answer is not None:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(hardware, "_working", {"cpu"})
        hardware._installed_gpu.cache_clear()

    yield pretend
    hardware._installed_gpu.cache_clear()


@pytest.mark.parametrize(
    ("answer", "cuda", "said"),
    [
        ("Tesla T4, 550.90.07, 7.5", "13.0", ["needs driver 580, but this is 550", "--torch cu126"]),
        ("Tesla T4, 580.65.06, 7.5", None, ["built without CUDA", "--torch cu130"]),
        ("Tesla V100, 580.65.06, 7.0", None, ["--torch cu126"]),
        ("Tesla T4, 510.47, 7.5", "12.6", ["needs driver 525", "update NVIDIA's driver to 525"]),
        ("GeForce RTX 5090, 570.86, 12.0", "13.0", ["update NVIDIA's driver to 580"]),
        ("Tesla K80, 470.82, 3.7", "13.0", ["no build of PyTorch supports the Tesla K80"]),
        ("Failed to initialize NVML: Driver/library version mismatch", "13.0", ["mismatch", "restart"]),
    ],
)
def test_the_note_has_the_cause_and_the_remedy(machine, answer, cuda, said):
    machine(answer, cuda)
    assert [words for words in said if words not in hardware.unused_gpu_note()] == []


@pytest.mark.parametrize("answer", [None, "No devices were found"])
def test_a_machine_without_a_gpu_has_no_note(machine, answer):
    machine(answer)
    assert hardware.unused_gpu_note() == ""


def test_a_hidden_gpu_is_said_to_be_hidden(machine, monkeypatch):
    machine("Tesla T4, 580.65.06, 7.5")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES is ''" in hardware.unused_gpu_note()


def test_a_long_training_says_why_it_is_on_the_cpu_unless_that_was_asked_for(machine):
    machine("Tesla T4, 550.90.07, 7.5")
    runs = Settings(epochs=100_000).runs(1)
    assert "needs driver 580" in Training(runs).note
    assert Training(runs, device="cpu").note == ""


def test_each_stream_of_a_sweep_has_a_connection_unless_the_user_says_otherwise():
    from lanes.training.engines.choice import FUSED_CUDA

    code = (
        "import os, runpy, sys; sys.modules['torch'] = os;"  # torch takes seconds to import
        f"runpy.run_path({hardware.__file__!r}); print(os.environ['CUDA_DEVICE_MAX_CONNECTIONS'])"
    )
    plain = {name: value for name, value in os.environ.items() if name != "CUDA_DEVICE_MAX_CONNECTIONS"}
    for given, expected in ({}, FUSED_CUDA.jobs_at_once(1)), ({"CUDA_DEVICE_MAX_CONNECTIONS": "4"}, 4):
        assert int(subprocess.check_output([sys.executable, "-c", code], env=plain | given)) == expected
