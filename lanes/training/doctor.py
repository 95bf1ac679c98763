"""What this machine can train on, why not on the rest, and what to install."""

import importlib.metadata
import platform
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch

from lanes import __version__
from lanes.training.engines import hardware
from lanes.training.engines.backend import Backend
from lanes.training.engines.choice import BACKENDS, DEVICES
from lanes.training.engines.cuda import compiler
from lanes.training.engines.cuda.gpu import current_gpu
from lanes.utils.errors import LanesError, quote
from lanes.utils.watching import report, with_callback

_PACKAGES = "torch", "numpy", "numba", "xarray", "panel", "bokeh", "cuda-bindings"


def run_doctor(progress: Callable[[str], None] | None = None) -> dict[str, Any]:
    """Try every engine on every device, each for a few steps beside plain PyTorch, and time the GPU anew.

    Parameters
    ----------
    progress
        Called with a text on what is being tried.

    Returns
    -------
    dict
        `versions` by name, the lists `devices` and `engines`, whose entries have `works` and a `detail`, and
        a list of `advice`.
    """
    reasons = {device: hardware.unavailable_reason(device) for device in DEVICES[1:]}
    devices = [
        {"device": device, "works": not reason, "detail": reason or _describe(device)}
        for device, reason in reasons.items()
    ]
    engines: list[dict[str, Any]] = []
    for (engine, device), backend in BACKENDS.items():
        if reasons[device]:
            fault: str | None = "its device is not available"
        else:
            with with_callback("progress", progress, "text"):
                report(text=f"the {engine} engine on {device}")
            fault = _fault(backend)
        detail = fault or "agrees with plain PyTorch"
        engines.append({"engine": engine, "device": device, "works": not fault, "detail": detail})
    versions = _versions()
    advice = _advice(versions, {(e["engine"], e["device"]) for e in engines if e["works"]})
    return {"versions": versions, "devices": devices, "engines": engines, "advice": advice}


def _versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {"lanes": __version__, "Python": platform.python_version()}
    versions |= dict.fromkeys(_PACKAGES) | {"PyTorch's CUDA": torch.version.cuda, "NVRTC": None}
    for package in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    with suppress(LanesError):
        versions["NVRTC"] = compiler.nvrtc_version()
    return versions


def _describe(device: str) -> str:
    if device == "cpu":
        return f"{platform.machine()}, {hardware.available_cores()} cores"
    if device == "mps":
        return "Apple's GPU"
    memory = "{:.1f} of {:.1f} GB free".format(*(count / 1e9 for count in torch.cuda.mem_get_info()))
    try:
        return f"{current_gpu()}, {memory}"
    except LanesError:
        return f"{hardware.gpu_name()}, {memory}"


def _fault(backend: Backend) -> str | None:
    try:
        backend.self_test()
    except LanesError as error:
        return str(error)
    except Exception as error:  # a broken installation may raise anything
        return f"{type(error).__name__}: {quote(error, 300)}"
    return None


def _advice(versions: dict[str, str | None], working: set[tuple[str, str]]) -> list[str]:
    advice = []
    if ("fused", "cpu") not in working:
        advice.append("For the fused engine on the CPU: pip install --upgrade numba")
    if hardware.unavailable_reason("cuda"):
        advice += filter(None, [hardware.unused_gpu_note()])
    elif torch.version.hip:
        advice.append("On AMD's GPUs only the torch engine trains.")
    elif not versions["cuda-bindings"]:
        major = str(torch.version.cuda).partition(".")[0]
        advice.append(f'For the fused engine on the GPU: pip install "cuda-bindings=={major}.*"')
    elif not versions["NVRTC"]:
        major = versions["cuda-bindings"].partition(".")[0]
        advice.append(f'For the fused engine on the GPU: pip install "cuda-toolkit[nvrtc]=={major}.*"')
    elif ("fused", "cuda") not in working:
        advice.append("Update NVIDIA's driver, or match cuda-bindings and PyTorch to its CUDA version.")
    return advice
