"""What this machine has to train on, and why a device cannot be used."""

import os
import re
import subprocess
from functools import cache
from subprocess import PIPE, STDOUT
from typing import NamedTuple

import psutil
import torch

# A sweep launches on 32 streams, which would queue behind each other on the default of 8 connections.
# The driver reads this when CUDA starts.
os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")

CUDA_BUILDS = {"cu130": (580, 7.5, float("inf")), "cu126": (525, 5.0, 9.0)}
"""PyTorch's builds, as in run.py: the oldest driver, and the lowest and highest compute capability."""

_working: set[str] = {"cpu"}


class NvidiaGpu(NamedTuple):
    name: str
    driver: int
    capability: float


def available_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def is_present(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_available()
    return device == "cpu" or torch.backends.mps.is_available()


def gpu_name() -> str | None:
    """Return the name of the CUDA GPU, if there is one that works."""
    return None if unavailable_reason("cuda") else torch.cuda.get_device_name()


def unused_gpu_note() -> str:
    """Return a sentence on why this machine's NVIDIA GPU cannot train, or "" if it can or there is none."""
    reason = (is_present("cuda") or _installed_gpu()) and unavailable_reason("cuda")
    return f"The GPU is not used: {reason}." if reason else ""


def unavailable_reason(device: str) -> str | None:
    """Return why PyTorch cannot compute on this device, and the remedy. The first call starts the device."""
    if device in _working:
        return None
    if not is_present(device):
        return "it needs a Mac with Apple silicon" if device == "mps" else _why_cuda_is_absent()
    try:  # PyTorch also finds GPUs that it has no code for
        _add_on(device)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        remedy = "free some of its memory" if "out of memory" in cause else _remedy(_installed_gpu())
        return f"PyTorch {torch.__version__} cannot compute on it ({cause}); {remedy}"
    _working.add(device)
    return None


def _add_on(device: str) -> None:
    (torch.ones(2, device=device) + 1).cpu()


def _why_cuda_is_absent() -> str:
    gpu, cuda = _installed_gpu(), torch.version.cuda
    if gpu is None:
        return "CUDA needs an NVIDIA GPU and its driver, and nvidia-smi finds none"
    if not gpu.driver:
        return f"nvidia-smi says {gpu.name!r}; reinstall or update NVIDIA's driver, and restart the machine"
    if not cuda:
        return f"this PyTorch ({torch.__version__}) was built without CUDA; {_remedy(gpu)}"
    if gpu.driver < (needed := CUDA_BUILDS["cu126" if cuda.startswith("12") else "cu130"][0]):
        return f"PyTorch for CUDA {cuda} needs driver {needed}, but this is {gpu.driver}; {_remedy(gpu)}"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"CUDA_VISIBLE_DEVICES is {visible!r}, which hides the {gpu.name}; unset it"
    return f"PyTorch cannot start CUDA on the {gpu.name}; restart the machine, or reinstall NVIDIA's driver"


def _remedy(gpu: NvidiaGpu | None) -> str:
    if not (gpu and gpu.driver):
        return "install a build of PyTorch that supports this GPU"
    builds = {
        name: driver for name, (driver, low, high) in CUDA_BUILDS.items() if low <= gpu.capability <= high
    }
    if not builds:
        return f"no build of PyTorch supports the {gpu.name}, whose compute capability is {gpu.capability}"
    if build := next((name for name, driver in builds.items() if gpu.driver >= driver), None):
        return f"install PyTorch's build {build} for the {gpu.name}, as `run.py app --torch {build}` does"
    return f"update NVIDIA's driver to {min(builds.values())} or later, then run `run.py app --torch cuda`"


@cache
def _installed_gpu() -> NvidiaGpu | None:
    """Ask the driver, which knows GPUs that PyTorch misses. If it fails, its message is the name."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, stdout=PIPE, stderr=STDOUT, errors="replace", timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    if gpus := re.findall(r"^(.+), (\d+)[\d.]*, (\d+\.\d+)", answer, re.MULTILINE):
        name, driver, capability = max(gpus, key=lambda gpu: float(gpu[2]))
        return NvidiaGpu(name, int(driver), float(capability))
    # A cluster hides the GPUs from a job that asked for none.
    return None if "No devices" in answer else NvidiaGpu(answer.strip().partition("\n")[0], 0, 0)
