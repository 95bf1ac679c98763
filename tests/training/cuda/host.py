"""A GPU made of this machine's threads, behind the calls of NVIDIA's driver.

The product's own code loads the kernel and launches it. `Driver` refuses what a real driver would, and runs
the kernel's source, compiled as C++, on the memory that the arguments point to.
"""

import ctypes
import os
import shutil
import subprocess
import threading
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from cuda.bindings import driver as real

from lanes.training.engines.cuda.gpu import Gpu
from lanes.training.engines.cuda.records import KernelArgs

COMPILER = shutil.which(os.environ.get("CXX", "g++")) or shutil.which("clang++")
HERE = Path(__file__).parent
OK, INVALID, NO_CONTEXT = (
    getattr(real.CUresult, f"CUDA_{name}")
    for name in ("SUCCESS", "ERROR_INVALID_VALUE", "ERROR_INVALID_CONTEXT")
)
# A T4's shared memory. Few threads and processors keep the tests quick, and every loop going round.
SMALL_GPU = {
    "COMPUTE_CAPABILITY_MAJOR": 7,
    "COMPUTE_CAPABILITY_MINOR": 5,
    "MULTIPROCESSOR_COUNT": 2,
    "MAX_THREADS_PER_BLOCK": 3,
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 64 * 1024,
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 64 * 1024,
}


def build(source, folder, *flags):
    """The path of a program that carries out one launch of `source`."""
    text = (HERE / "host.hpp").read_text() + source.decode() + (HERE / "host_main.cpp").read_text()
    program = folder / f"kernel{abs(hash((text, flags)))}"
    if not program.exists():
        command = [COMPILER, "-std=c++17", "-pthread", "-w", *flags, "-x", "c++", "-", "-o", program]
        subprocess.run(command, input=text.encode(), check=True)
    return program


class HostGpu(Gpu):
    def __init__(self, memory):
        super().__init__(0)
        self.device, self._memory = torch.device("cpu"), memory

    def _known(self, tensor):
        self._memory[tensor.data_ptr()] = tensor.untyped_storage()
        return tensor

    def upload(self, values):
        return self._known(super().upload(values))

    def zeros(self, count):
        return self._known(torch.zeros(count))

    def mapped(self, count, dtype):
        return (
            self._known(torch.zeros(count * np.dtype(dtype).itemsize, dtype=torch.uint8)).numpy().view(dtype)
        )


class Driver:
    """`program(image)` gives the host's build of a compiled kernel. `launches` records their shapes."""

    def __init__(self, program, **limits):
        self.program, self.limits = program, SMALL_GPU | limits
        self.memory, self.launches, self.loaded = weakref.WeakValueDictionary(), [], 0
        self.removed_barrier, self._thread = -1, threading.local()

    def __getattr__(self, name):
        if not name.startswith("CU"):  # enumerations are the real ones; a call must be spelt out here
            raise AttributeError(name)
        return getattr(real, name)

    def _in_context(self, *results):
        return (OK if getattr(self._thread, "depth", 0) else NO_CONTEXT, *results)

    def cuInit(self, flags):
        return (OK,)

    def cuDeviceGet(self, index):
        return OK, index

    def cuDeviceGetName(self, length, device):
        return OK, b"Host threads".ljust(length, b"\0")

    def cuDriverGetVersion(self):
        return OK, 13000

    def cuDeviceGetAttribute(self, attribute, device):
        return OK, self.limits[attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_")]

    def cuDevicePrimaryCtxRetain(self, device):
        return OK, "context"

    def cuCtxPushCurrent(self, context):
        self._thread.depth = getattr(self._thread, "depth", 0) + 1
        return (OK,)

    def cuCtxPopCurrent(self):
        self._thread.depth -= 1
        return OK, "context"

    def cuModuleLoadData(self, image):
        self.loaded += 1
        return self._in_context(image)

    def cuModuleUnload(self, module):
        self.loaded -= 1
        return self._in_context()

    def cuModuleGetFunction(self, module, name):
        if b" " + name + b"(const KernelArgs args)" not in module:
            return real.CUresult.CUDA_ERROR_NOT_FOUND, None
        return self._in_context(SimpleNamespace(image=module, shared_bytes=48 * 1024))

    def cuFuncSetAttribute(self, function, attribute, value):
        assert attribute.name == "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"
        if value > self.limits["MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"]:
            return (INVALID,)
        function.shared_bytes = value
        return self._in_context()

    def cuStreamCreate(self, flags):
        return self._in_context([])

    def cuEventCreate(self, flags):
        return self._in_context([])

    def cuLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments, extra):
        if (gy, gz, by, bz, extra) != (1, 1, 1, 1, 0) or gx < 1:
            return (INVALID,)
        if not 1 <= bx <= self.limits["MAX_THREADS_PER_BLOCK"] or shared_bytes > function.shared_bytes:
            return (INVALID,)
        args = KernelArgs.from_buffer_copy(
            ctypes.string_at(ctypes.c_void_p.from_address(arguments).value, ctypes.sizeof(KernelArgs))
        )
        self.launches.append(SimpleNamespace(blocks=gx, threads=bx, shared_bytes=shared_bytes, args=args))
        stream.append((self.program(function.image), gx, bx, shared_bytes, args))
        return self._in_context()

    def cuEventRecord(self, event, stream):
        event[:], stream[:] = stream, []
        return self._in_context()

    def cuEventSynchronize(self, event):
        """Only now does the kernel run, so a caller that did not wait would find nothing."""
        for launch in event:
            self._run(*launch)
        return self._in_context()

    def _run(self, program, blocks, threads, shared_bytes, args):
        members = [
            getattr(KernelArgs, name).offset
            for name, kind in KernelArgs._fields_
            if issubclass(kind, ctypes.c_void_p)
        ]
        addresses = {member: ctypes.c_void_p.from_buffer(args, member).value for member in members}
        # A KeyError here is a pointer to memory that is not the GPU's, or has been freed.
        buffers = {member: (at, self.memory[at].nbytes()) for member, at in addresses.items() if at}
        sent = [
            np.int64([blocks, threads, shared_bytes, len(buffers), ctypes.sizeof(args)]).tobytes(),
            bytes(args),
        ]
        before = {member: ctypes.string_at(*buffer) for member, buffer in buffers.items()}
        for member, content in before.items():
            sent += [np.int64([member, len(content)]).tobytes(), content]
        options = {"TSAN_OPTIONS": "halt_on_error=1 atexit_sleep_ms=0", "ASAN_OPTIONS": "detect_leaks=0"}
        options["REMOVED_BARRIER"] = str(self.removed_barrier)
        done = subprocess.run([program], input=b"".join(sent), capture_output=True, env=options, timeout=300)
        assert done.returncode == 0, done.stderr.decode()
        first = 0
        for member, (address, size) in buffers.items():
            if (after := done.stdout[first : first + size]) != before[member]:
                ctypes.memmove(address, after, size)
            first += size
