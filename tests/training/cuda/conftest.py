import functools
import importlib.util
import os
from types import SimpleNamespace

import pytest
import torch

from lanes.training.engines import choice, hardware
from lanes.training.engines.base import Unusable
from lanes.training.engines.batched import backend as batched_backend
from lanes.training.engines.batched import memory
from lanes.training.engines.batched.engine import TorchEngine
from lanes.training.engines.cuda import bindings, compiler, gpu, kernels


@pytest.fixture(scope="session")
def toolchain(tmp_path_factory):
    """The module `host`, and the host's build of a kernel's source."""
    lacking = pytest.fail if os.environ.get("CI") else pytest.skip
    if not importlib.util.find_spec("cuda"):
        lacking("needs cuda-bindings")
    from tests.training.cuda import host

    if not host.COMPILER:
        lacking("needs a C++ compiler")
    try:
        compiler.nvrtc_version()
    except Unusable as error:
        lacking(str(error))
    folder = tmp_path_factory.mktemp("kernels")
    return SimpleNamespace(
        host=host, program=lambda source, flags=("-O0",): host.build(source, folder, *flags)
    )


@pytest.fixture
def on_host(toolchain, monkeypatch):
    """A machine whose device 'cuda' is this one's threads. The torch engine takes the CPU for it."""
    driver = toolchain.host.Driver(toolchain.program)
    modules = {"driver": driver, "nvrtc": bindings.nvrtc.module}
    monkeypatch.setattr(bindings.Library, "module", property(lambda self: modules[self._name]))
    # NVRTC takes seconds for each variant, and has tests of its own.
    monkeypatch.setattr(kernels, "kernel_image", lambda source, architecture: source.encode())
    monkeypatch.setattr(gpu, "_gpu", functools.cache(lambda index: toolchain.host.HostGpu(driver.memory)))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Host threads")
    monkeypatch.setattr(hardware, "_working", {"cpu", "cuda"})
    monkeypatch.setattr(hardware, "is_present", lambda device: device != "mps")
    monkeypatch.setattr(memory, "free_bytes", lambda device: 8e9)
    monkeypatch.setattr(
        batched_backend,
        "TorchEngine",
        lambda group, weights, _, threads: TorchEngine(group, weights, "cpu", 1),
    )
    unload = gpu.Gpu._unload  # a kernel may be collected in a later test, when this driver has gone
    monkeypatch.setattr(
        gpu.Gpu, "_unload", lambda *given: bindings.driver.module is driver and unload(*given)
    )
    choice._warn_once.cache_clear()
    yield driver
    kernels._kernel_or_reason.cache_clear()


@pytest.fixture(
    params=[pytest.param("host", marks=pytest.mark.cuda_on_host), pytest.param("gpu", marks=pytest.mark.gpu)]
)
def on_either(request):
    """A test runs on this machine's threads, and again on a real GPU if there is one."""
    if request.param == "host":
        request.getfixturevalue("on_host")
