import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from lanes import LanesError, Settings, Training
from lanes.training import loop
from lanes.training.engines import choice, hardware
from lanes.training.engines.base import Group
from lanes.training.engines.batched import memory
from lanes.training.engines.batched.backend import TorchOnCuda
from lanes.training.engines.cuda import gpu as cuda_gpu
from lanes.training.engines.cuda import kernels
from lanes.training.engines.gpu_backend import GpuBackend


def group(seeds=10, **settings):
    return Group.of(Settings(**settings).runs(seeds, 1e-3))


def choose_engine(*arguments, **options):
    backend = choice.choose_backend(*arguments, **options)
    return backend.engine, backend.device


@pytest.fixture
def machine(monkeypatch):
    """A GPU whose kernel is self-tested and timed. With `cuda`, its free memory, there is one."""

    def pretend(host=16e9, cuda=None, slowness=1):
        gpu = SimpleNamespace(processors=40, block_threads=1024, block_bytes=2**16, processor_bytes=2**16)
        constants = {"fused": [3e-7, 3e-10], "torch": [1e-5, 2e-10, 1e-12]}
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda is not None)
        monkeypatch.setattr(choice, "_gpu_prepared", threading.Event())
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(hardware, "_working", {"cpu"})
        monkeypatch.setattr(hardware, "_add_on", lambda device: None)
        monkeypatch.setattr(hardware, "_installed_gpu", lambda: None)
        monkeypatch.setattr(memory, "free_bytes", {"cpu": host, "cuda": cuda}.get)
        monkeypatch.setattr(cuda_gpu, "_gpu", lambda index: gpu)
        monkeypatch.setattr(kernels, "ready_kernel", lambda GPU, variant: None)
        monkeypatch.setattr(kernels, "has_passed", lambda GPU, variant: variant.parameters == 0)
        monkeypatch.setattr(GpuBackend, "is_timed", lambda backend: True)
        monkeypatch.setattr(
            GpuBackend, "constants", lambda backend: np.multiply(constants[backend.engine], slowness)
        )

    return pretend


def test_without_a_gpu_auto_is_fused_wherever_it_can_be(machine):
    machine()
    assert choose_engine(group(width=2048)) == ("fused", "cpu")
    assert choose_engine(group(batch_norm=True)) == ("fused", "cpu")
    assert choose_engine(group(), "Torch") == ("torch", "cpu")


def test_with_a_gpu_auto_takes_it_for_large_jobs_only(machine):
    machine(cuda=8e9)
    assert choose_engine(group(), threads=2) == ("fused", "cpu")
    assert choose_engine(group(300), threads=8) == ("fused", "cuda")
    assert choose_engine(group(), threads=8, repeats=100) == ("fused", "cuda")
    assert choose_engine(group(width=1024), threads=8) == ("torch", "cuda")
    assert choose_engine(group(batch_norm=True, width=1024), threads=8) == ("torch", "cuda")
    assert choose_engine(group(300, batch_norm=True), "fused", threads=8) == ("fused", "cpu")


def test_a_gpu_that_is_prepared_takes_short_jobs_too_unless_they_need_a_compilation(machine):
    machine(cuda=8e9)
    choice.prepare_gpu()
    assert choose_engine(group(), threads=2) == ("fused", "cuda")
    assert choose_engine(group(model="Snake"), threads=2) == ("fused", "cpu")
    assert choose_engine(group(1), threads=2) == ("fused", "cpu")


def test_a_gpu_that_was_timed_as_slow_is_passed_over(machine):
    machine(cuda=8e9, slowness=100)
    assert choose_engine(group(300), threads=8) == ("fused", "cpu")


def test_the_user_overrides_auto(machine):
    machine(cuda=8e9)
    assert choose_engine(group(1), device="cuda") == ("fused", "cuda")
    assert choose_engine(group(), "torch", "cuda") == ("torch", "cuda")
    assert choose_engine(group(width=1024), device="cuda") == ("torch", "cuda")
    assert choose_engine(group(width=1024), "fused") == ("fused", "cpu")
    assert choose_engine(group(width=1024), device="cpu") == ("fused", "cpu")


def test_a_full_gpu_is_passed_over_by_auto_and_refused_by_name(machine):
    machine(cuda=1e8)
    assert choose_engine(group(width=1024), threads=1) == ("fused", "cpu")
    with pytest.raises(LanesError, match=r"0\.10 GB free\. Use the device 'cpu'"):
        choose_engine(group(width=1024), device="cuda")
    machine(cuda=1e6)
    assert "free memory holds" in Training(Settings().runs(100), threads=1).note


def test_a_gpu_that_this_torch_cannot_use_is_passed_over_by_auto_and_refused_by_name(machine, monkeypatch):
    def fail(device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nand more")

    machine(cuda=8e9)
    monkeypatch.setattr(hardware, "_add_on", fail)
    training = Training(Settings().runs(100), threads=1)
    assert training.device == "cpu"
    assert "no kernel image" in training.note
    with pytest.raises(
        LanesError, match=r"no kernel image.*install a build of PyTorch that supports this GPU"
    ):
        choose_engine(group(), device="cuda")


def test_timing_a_gpu_recovers_its_constants_and_is_done_once(machine, monkeypatch, tmp_path):
    constants, timed = GpuBackend.constants, []
    machine(cuda=8e9)
    monkeypatch.setenv("LANES_CACHE", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "A GPU")

    def measure(backend, group):
        timed.append(group)
        return np.dot(backend.terms(group), [1e-5, 2e-10, 1e-12])

    monkeypatch.setattr(GpuBackend, "_step_seconds", measure)
    for _ in range(2):
        np.testing.assert_allclose(constants(TorchOnCuda()), [1e-5, 2e-10, 1e-12])
    assert len(timed) == 3
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Another GPU")
    constants(TorchOnCuda())
    assert len(timed) == 6


def test_a_group_too_large_for_the_gpu_is_split(machine):
    large = group(100, width=2048)
    machine(cuda=80e9)
    assert memory.plan_memory(large, "cuda") == (100, True)
    machine(cuda=4e9)
    cohort, resident = memory.plan_memory(large, "cuda")
    assert not resident
    assert 1e9 < cohort * memory.run_bytes(large) * 3 < 4e9


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"device": "cuda"}, "'cuda' is not available.*use the device 'cpu'"),
        ({}, {"device": "mps"}, "Apple silicon"),
        ({}, {"device": "gpu"}, "Unknown device 'gpu'.*cuda"),
        ({}, {"engine": "fused", "device": "mps"}, "not on 'mps'.*engine 'torch'"),
        ({}, {"threads": 0}, "threads is 0"),
    ],
)
def test_refusals_give_the_remedy(machine, settings, options, message):
    machine()
    with pytest.raises(LanesError, match=message):
        choose_engine(group(**settings), **options)


@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize(
    "settings", [{"width": 16_384}, {"width": 16_384, "depth": 1, "samples": 200_000, "batch_size": 200_000}]
)
def test_a_job_too_large_for_memory_is_refused_before_any_weight_is_drawn(
    machine, monkeypatch, engine, settings
):
    machine()
    monkeypatch.setattr(loop, "_starting_weights", lambda *given: pytest.fail("weights were drawn"))
    with pytest.raises(LanesError, match=r"16\.00 GB is free\. Use fewer seeds"):
        Training(Settings(**settings).runs(10), engine=engine)
