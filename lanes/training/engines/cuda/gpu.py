"""One CUDA GPU: its limits, its memory and launches. Torch allocates, and the driver does the rest."""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lanes.training.engines.base import Unusable
from lanes.training.engines.cuda.bindings import driver
from lanes.training.engines.cuda.records import KernelArgs


class Function:
    """A kernel stays loaded on its GPU for as long as this object lives."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle


class Gpu:
    """`processors` is its number of multiprocessors. Of shared memory, one block may have `block_bytes`, and
    all blocks on a processor `processor_bytes` together."""

    def __init__(self, index: int) -> None:
        driver("cuInit", 0)
        handle, names = driver("cuDeviceGet", index), driver.module.CUdevice_attribute

        def ask(attribute: str) -> int:
            return driver("cuDeviceGetAttribute", getattr(names, f"CU_DEVICE_ATTRIBUTE_{attribute}"), handle)

        self.device = torch.device("cuda", index)
        self.name = driver("cuDeviceGetName", 128, handle).split(b"\0")[0].decode()
        self.driver_version = driver("cuDriverGetVersion")
        self.architecture = 10 * ask("COMPUTE_CAPABILITY_MAJOR") + ask("COMPUTE_CAPABILITY_MINOR")
        self.processors = ask("MULTIPROCESSOR_COUNT")
        self.block_threads = ask("MAX_THREADS_PER_BLOCK")
        self.block_bytes = ask("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self.processor_bytes = ask("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR")
        self._context = driver("cuDevicePrimaryCtxRetain", handle)  # the one that torch uses
        self._idle: list[tuple[Any, Any]] = []

    def __str__(self) -> str:
        return (
            f"{self.name}, sm_{self.architecture}, {self.processors} processors, driver {self.driver_version}"
        )

    @contextmanager
    def _current(self) -> Iterator[None]:
        driver("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            driver("cuCtxPopCurrent")

    def load(self, image: bytes) -> Function:
        with self._current():
            module = driver("cuModuleLoadData", image)
            function = Function(driver("cuModuleGetFunction", module, b"work"))
            weakref.finalize(function, self._unload, module).atexit = False
            limit = driver.module.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            driver("cuFuncSetAttribute", function.handle, limit, self.block_bytes)
        return function

    def _unload(self, module: Any) -> None:
        with self._current():
            driver("cuModuleUnload", module)

    def launch(
        self, function: Function, blocks: int, threads: int, shared_bytes: int, args: KernelArgs
    ) -> None:
        """Return once the kernel has ended. Launches from several threads run side by side, a stream each."""
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(args))
        with self._current():
            try:
                stream, done = self._idle.pop()
            except IndexError:
                stream = driver("cuStreamCreate", driver.module.CUstream_flags.CU_STREAM_NON_BLOCKING)
                flags = driver.module.CUevent_flags  # blocking: a waiting thread sleeps instead of spinning
                done = driver("cuEventCreate", flags.CU_EVENT_BLOCKING_SYNC | flags.CU_EVENT_DISABLE_TIMING)
            shape = blocks, 1, 1, threads, 1, 1
            try:
                driver(
                    "cuLaunchKernel",
                    function.handle,
                    *shape,
                    shared_bytes,
                    stream,
                    ctypes.addressof(arguments),
                    0,
                )
            finally:  # even after Ctrl-C, the kernel must end before its memory can be freed
                driver("cuEventRecord", done, stream)
                driver("cuEventSynchronize", done)
                self._idle.append((stream, done))

    def upload(self, values: np.ndarray) -> Tensor:
        """Copy any array's bytes to the GPU. They have arrived on return."""
        return torch.tensor(np.ascontiguousarray(values).reshape(-1).view(np.uint8), device=self.device)

    def zeros(self, count: int) -> Tensor:
        """Allocate that many words of four bytes, which are zero on return."""
        zeros = torch.zeros(count, dtype=torch.float32, device=self.device)
        torch.cuda.current_stream(self.device).synchronize()
        return zeros

    def mapped(self, count: int, dtype: Any) -> np.ndarray:
        """Allocate an array on the host that kernels use directly, which saves a launch two copies."""
        size = count * np.dtype(dtype).itemsize
        return torch.zeros(size, dtype=torch.uint8, device="cpu", pin_memory=True).numpy().view(dtype)


@cache
def _gpu(index: int) -> Gpu:
    return Gpu(index)


def current_gpu() -> Gpu:
    if torch.version.hip:  # PyTorch calls AMD's GPUs CUDA too
        raise Unusable("its kernel is for NVIDIA's GPUs")
    return _gpu(torch.cuda.current_device())
