"""Compiling, self-testing and launching the kernel, and what takes over when one of those fails."""

import functools
import logging
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import lanes
from lanes import Settings, Training
from lanes.models.activations import parse_definitions
from lanes.training.engines import cache
from lanes.training.engines.base import Group, Unusable
from lanes.training.engines.cuda import bindings, compiler, kernels, launch_config, source
from lanes.training.engines.cuda.engine import CudaEngine
from lanes.training.engines.cuda.gpu import current_gpu
from lanes.training.engines.cuda.records import MOST_THREADS
from lanes.training.engines.cuda.source import Variant, kernel_source
from lanes.training.engines.self_test import PLAIN
from tests.training.test_engines import SMALL

pytestmark = pytest.mark.cuda_on_host

ON_GPU = {"engine": "fused", "device": "cuda"}
BARRIERS = kernel_source(Variant()).count("__syncthreads()")
# All that can be typed is made of these calls to CUDA's library, and the constants that are not finite.
EVERY_CALL = (
    "Own = a*atan(z) + sqrt(abs(z)) + floor(z) + log(1 + z^2) + softplus(z) + erf(z)*tanh(sin(z)), a = 1"
)


def runs(count=1, **values):
    return Settings(**SMALL | {"epochs": 1} | values).runs(count)


@pytest.mark.parametrize(
    ("architecture", "variant"),
    [(75, Variant()), (90, Variant(64, 0, PLAIN + parse_definitions(EVERY_CALL)))],
    ids=["plain", "typed"],
)
def test_nvrtc_compiles_the_kernel(toolchain, architecture, variant):
    image = compiler.kernel_image(kernel_source(variant), architecture)
    assert image.startswith(b"\x7fELF") and b".text.work\0" in image
    assert f"sm_{architecture}".encode() in image


def test_a_gpu_newer_than_nvrtc_gets_portable_code_and_one_too_old_a_reason(toolchain):
    tiny = 'extern "C" __global__ void work() {}'
    assert b".target sm_" in compiler.kernel_image(tiny, 990)
    with pytest.raises(Unusable, match="as old as sm_20"):
        compiler.kernel_image(tiny, 20)


def test_a_damaged_or_unwritable_cache_only_costs_a_compilation(toolchain, tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_CACHE", str(tmp_path))
    tiny, compilations, compile_it = 'extern "C" __global__ void work() {}', [], compiler._compile
    monkeypatch.setattr(compiler, "_compile", lambda *given: compilations.append(1) or compile_it(*given))
    image = compiler.kernel_image(tiny, 90)
    assert (compiler.kernel_image(tiny, 90), len(compilations)) == (image, 1)
    file = max((tmp_path / "gpu").iterdir(), key=lambda path: path.stat().st_size)
    file.write_bytes(file.read_bytes()[:-9])
    assert (compiler.kernel_image(tiny, 90), len(compilations)) == (image, 2)
    monkeypatch.setenv("LANES_CACHE", str(file))  # a file, where a folder should be
    assert compiler.kernel_image(tiny, 90) == image


def test_the_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("LANES_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_FILES", 3)
    for number in range(20):
        cache.file_cache().set(str(number), "kept")
    assert len(list((tmp_path / "gpu").iterdir())) <= 5  # with the newest, and cachelib's count


def take_every_path(driver, toolchain, *flags):
    """The self-test's cases for two epochs in one launch, in blocks of 32 threads, built with these flags."""
    driver.program = functools.partial(toolchain.program, flags=("-O1", *flags))
    driver.limits["MAX_THREADS_PER_BLOCK"] = 32
    gpu = current_gpu()
    function = kernels._load(gpu, Variant())
    for case, tile in zip(launch_config.variant_test_cases(Variant()), (1, 2, 4, 2, 4, 1), strict=True):
        group = Group.of(case.runs(1))
        engine = CudaEngine(
            group,
            case.build_model().vector()[None],
            gpu,
            launch_config.LaunchConfig.of(group, Variant())._replace(tile=tile),
            function,
        )
        assert np.isfinite(engine.advance(0, np.arange(1), np.array([1e-3])).validation_loss).all()
    assert (driver.launches[-1].threads, driver.launches[-1].args.epochs) == (32, 2)


def test_thread_sanitizer_finds_no_race(on_host, toolchain):
    take_every_path(on_host, toolchain, "-fsanitize=thread")


@pytest.mark.parametrize("barrier", range(BARRIERS))
def test_thread_sanitizer_finds_a_race_without_any_one_barrier(on_host, toolchain, barrier):
    on_host.removed_barrier = barrier
    with pytest.raises(AssertionError, match="ThreadSanitizer: data race"):
        take_every_path(on_host, toolchain, "-fsanitize=thread")


def test_address_sanitizer_finds_no_access_outside_the_memory_given(on_host, toolchain, monkeypatch):
    take_every_path(on_host, toolchain, "-fsanitize=address", "-O0")
    launch = type(current_gpu()).launch
    monkeypatch.setattr(
        type(current_gpu()), "launch", lambda *given: launch(*given[:4], given[4] - 16, given[5])
    )
    with pytest.raises(AssertionError, match="heap-buffer-overflow"):
        take_every_path(on_host, toolchain, "-fsanitize=address", "-O0")


def test_the_shuffle_is_the_cpus_own(on_host):
    from lanes.training.batches import batch_key, batch_order

    on_host.limits["MAX_THREADS_PER_BLOCK"] = 64

    @settings(max_examples=6)
    @given(samples=st.integers(10, 500), seed=st.integers(0, 2**31 - 1))
    def check(samples, seed):
        run = Settings(model="[Sine:1]", samples=samples, epochs=2, seed=seed, ood_range=None)
        training = Training([run], **ON_GPU)
        training.step()
        order = training._engine._memory._held["order"].numpy().view(np.int32)
        np.testing.assert_array_equal(order, batch_order(batch_key(seed), 1, len(order)))

    check()


def test_a_block_may_have_more_shared_memory_than_cudas_default_but_not_than_the_gpus(on_host):
    assert Training(runs(width=72), **ON_GPU).run().engine == "fused"
    assert 48 * 1024 < on_host.launches[-1].shared_bytes <= 64 * 1024


def test_all_runs_share_a_launch_unless_it_would_last_too_long(on_host, monkeypatch):
    def blocks():
        training = Training(runs(7, width=2), **ON_GPU)
        on_host.launches.clear()
        training.step()
        return [launch.blocks for launch in on_host.launches if launch.args.stop]

    assert blocks() == [7]
    monkeypatch.setattr(launch_config, "WORK_PER_PROCESSOR", 1)
    monkeypatch.setattr(current_gpu(), "processor_bytes", 2 * on_host.launches[-1].shared_bytes + 2048)
    assert blocks() == [4, 3]  # two processors with room for two each


T4 = SimpleNamespace(processors=40, block_threads=1024, block_bytes=2**16, processor_bytes=2**16)
H100 = SimpleNamespace(processors=132, block_threads=1024, block_bytes=227 * 1024, processor_bytes=228 * 1024)


@pytest.mark.parametrize("batch_size", [128, 1000, 20_000])
@pytest.mark.parametrize("lane_loss", [None, "variance"])
def test_the_default_network_fits_a_t4_at_any_usual_batch_size(batch_size, lane_loss):
    config = launch_config.configure(
        Group.of([Settings(batch_size=batch_size, samples=30_000, lane_loss=lane_loss)]), T4
    )
    assert config.variant.resident == 2 and config.shared_bytes <= T4.block_bytes
    assert config.micro_batches * config.variant.samples >= batch_size


def test_the_self_test_does_not_refuse_a_network_that_is_smaller_than_its_own(on_host):
    on_host.limits["MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"] = 20 * 1024
    small = runs(model="[Sine:2]", samples=200, batch_size=64)
    group = Group.of(small)
    assert launch_config.LaunchConfig.of(group, Variant(64)).shared_bytes < 20 * 1024
    assert launch_config.configure(group, current_gpu()).variant.samples < 64
    assert Training(small, **ON_GPU).engine == "fused"


@pytest.mark.parametrize("width", [8, 32, 64])
def test_long_epochs_still_fill_every_processor_of_an_h100(width):
    config = launch_config.configure(Group.of([Settings(width=width)]), H100)
    threads = config.threads(H100, 5000)
    blocks = config.blocks_per_launch(H100, threads, 2 * launch_config.WORK_PER_BLOCK) // H100.processors
    one_more = blocks + 1
    assert one_more * threads > MOST_THREADS or one_more * (config.shared_bytes + 1024) > H100.processor_bytes
    assert blocks * threads <= MOST_THREADS  # and no second wave lengthens the launch


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"batch_norm": True}, "cannot train batch norm"),
        ({"width": 256}, r"need 8\d KB of shared memory, and a block on this GPU has 64 KB"),
        ({"model": "ReLU(B)", "width": 600}, "weights with padding"),
        (
            {"model": "ReLU(B)", "width": 180, "samples": 30_000, "batch_size": 30_000},
            "takes one block too long",
        ),
    ],
)
def test_what_does_not_fit_goes_to_the_torch_engine(on_host, values, reason, caplog):
    result = Training(runs(**values), **ON_GPU).run()
    assert (result.engine, result.runs.status.item()) == ("torch", "done")
    with pytest.raises(Unusable, match=reason):
        raise Unusable(result.note)
    assert caplog.record_tuples == [("lanes", logging.WARNING, result.note)]


def test_a_sweep_finds_the_runs_that_another_engine_took_over(on_host, tmp_path):
    grid = {"samples": 75, "epochs": 1, "seeds": 1, "lr": 1e-3, "batch_norm": True, "store": tmp_path}
    assert lanes.sweep(**grid, **ON_GPU, progress=False).runs_trained == 1
    assert lanes.sweep(**grid, **ON_GPU, progress=False).runs_trained == 0


def edit_kernel(monkeypatch, old, new):
    read = source.read
    assert old in kernel_source(Variant())
    monkeypatch.setattr(source, "read", lambda name: read(name).replace(old, new))


def assert_takes_over(reason):
    result = Training(runs(), **ON_GPU).run()
    assert (result.engine, result.runs.status.item()) == ("torch", "done")
    assert reason in result.note


def test_a_kernel_that_does_not_compile_is_passed_over(on_host, monkeypatch):
    monkeypatch.setattr(kernels, "kernel_image", compiler.kernel_image)
    edit_kernel(monkeypatch, "fmaf(a.w", "fused(a.w")
    assert_takes_over('identifier "fused" is undefined')


@pytest.mark.parametrize(
    ("sound", "faulty"),
    [
        ("= 2 * scale * share", "= 1.99f * scale * share"),
        ("multiply<4>(block", "multiply<2>(block"),
        ("update<2>(args", "update<1>(args"),
        ("add_scaled(gradient, 1,", "add_scaled(gradient, 0.99f,"),
    ],
    ids=["any step", "tile 4", "tile 2", "a split batch"],
)
def test_a_kernel_that_disagrees_is_passed_over_and_not_remembered(on_host, monkeypatch, sound, faulty):
    edit_kernel(monkeypatch, sound, faulty)
    assert_takes_over("differ from PyTorch's own")
    assert not kernels.has_passed(current_gpu(), Variant())


@pytest.mark.parametrize("passed", [False, True])
def test_a_kernel_that_does_not_launch_is_passed_over(on_host, monkeypatch, passed):
    monkeypatch.setattr(kernels, "has_passed", lambda gpu, variant: passed)
    on_host.cuLaunchKernel = lambda *given: (on_host.CUresult.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,)
    assert_takes_over("cuLaunchKernel failed with CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES")


def test_a_gpu_that_fills_up_at_the_last_moment_is_passed_over(on_host, monkeypatch):
    def full(count):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(current_gpu(), "zeros", full)
    assert_takes_over("memory is full")


def test_without_the_bindings_the_note_names_them(on_host, monkeypatch):
    monkeypatch.setattr(bindings.Library, "module", property(lambda self: bindings.load("missing")))
    assert_takes_over("pip install cuda-bindings")


def test_a_kernel_is_self_tested_once_for_each_gpu(on_host, monkeypatch):
    Training(runs(), **ON_GPU)
    kernels._kernel_or_reason.cache_clear()  # as in a new process
    on_host.launches.clear()
    Training(runs(), **ON_GPU)
    assert len(on_host.launches) == 1
    monkeypatch.setattr(current_gpu(), "driver_version", 14000)
    assert not kernels.has_passed(current_gpu(), Variant())


def test_a_kernel_that_is_no_longer_used_is_unloaded(on_host):
    function = kernels._load(current_gpu(), Variant())
    assert on_host.loaded == 1
    del function
    assert on_host.loaded == 0
