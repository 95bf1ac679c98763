"""Which engine and device train a group."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import psutil
import torch

from lanes.errors import LanesError, choose, whole
from lanes.threads import default_threads
from lanes.training.engines.base import Engine, Group
from lanes.training.engines.batched import memory

ENGINES = ("auto", "fused", "torch")
DEVICES = ("auto", "cpu", "cuda", "mps")

_CUDA_START_SECONDS = 2.0


def available_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def available_devices() -> list[str]:
    present = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [device for device, found in present.items() if found]


def fused_obstacle(group: Group) -> str | None:
    """What keeps the fused engine from training this group, if anything."""
    if group.network.batch_norm:
        return "batch norm"
    for name in group.network.registered:
        return f"the registered activation {name!r}"
    return None


def estimate_seconds(group: Group, engine: str, device: str, threads: int) -> float:
    """The time for all epochs, roughly: good for telling which way is faster, not for a progress bar.

    The CPU's constants were measured on one AVX2 core. CUDA's are assumptions for a mid-range card.
    """
    runs, network = len(group.runs), group.network
    steps = group.epochs * math.ceil(len(group.data.train.y) / group.batch_size)
    operations = 6 * network.parameters * group.batch_size
    pieces = sum(len(layer.blocks) + len(layer.segments) for layer in network.layers)
    if engine == "fused":
        return steps * math.ceil(runs / threads) * (3e-7 + operations / 45e9)
    if device == "cpu":
        return steps * (3e-4 + 4e-5 * pieces + runs * operations / 45e9 / threads)
    traffic = 80 * network.parameters  # bytes that a step moves, mostly for Adam
    return _CUDA_START_SECONDS + steps * (6e-5 + 1e-5 * pieces + runs * (operations / 5e12 + traffic / 4e11))


def choose_engine(
    group: Group, engine: str = "auto", device: str = "auto", threads: int | None = None
) -> tuple[str, str]:
    """The engine and device that `auto` stands for here, after checking that they can do the job."""
    engine, device = choose("engine", engine, ENGINES), choose("device", device, DEVICES)
    threads, obstacle = _thread_count(threads), fused_obstacle(group)
    if engine == "fused" and obstacle:
        raise LanesError(f"The fused engine cannot train {obstacle}. Use the engine 'torch' or 'auto'.")
    if device in ("cuda", "mps"):
        if engine == "fused":
            raise LanesError(
                f"The fused engine runs on the CPU only, not on {device!r}. "
                "Use the engine 'torch' or 'auto', or the device 'cpu'."
            )
        _check_present(device)
        _check_fits(group, "torch", device, threads)
        return "torch", device
    on_cpu = "torch" if obstacle or engine == "torch" else "fused"
    if (
        device == "auto"
        and engine != "fused"
        and estimate_seconds(group, "torch", "cuda", threads)
        < estimate_seconds(group, on_cpu, "cpu", threads)
        and torch.cuda.is_available()
    ):
        with suppress(LanesError):  # a card that is full or unusable leaves the CPU
            _check_fits(group, "torch", "cuda", threads)
            return "torch", "cuda"
    _check_fits(group, on_cpu, "cpu", threads)
    return on_cpu, "cpu"


def start_engine(
    group: Group, weights: Callable[[], np.ndarray], engine: str, device: str, threads: int | None
) -> Engine:
    """`weights` is called only once the job is known to fit."""
    engine, device = choose_engine(group, engine, device, threads)
    if engine == "fused":
        from lanes.training.engines.fused.engine import FusedEngine

        return FusedEngine(group, weights(), _thread_count(threads))
    from lanes.training.engines.batched.engine import TorchEngine

    # Unless told otherwise, keep to torch's own count, which respects OMP_NUM_THREADS.
    threads = min(available_cores(), default_threads()) if threads is None else int(threads)
    return TorchEngine(group, weights(), device, threads)


def _thread_count(threads: int | None) -> int:
    return available_cores() if threads is None else whole("threads", threads, 1, 4096)


def _check_present(device: str) -> None:
    if device in available_devices():
        return
    if device == "mps":
        reason = "it needs a Mac with Apple silicon"
    elif torch.backends.cuda.is_built():
        reason = "PyTorch finds no GPU; check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES"
    else:
        reason = f"this PyTorch ({torch.__version__}) was built without CUDA; install a CUDA build"
    raise LanesError(f"The device {device!r} is not available: {reason}. Or use the device 'cpu' or 'auto'.")


def _check_fits(group: Group, engine: str, device: str, threads: int) -> None:
    at_once = 0 if device != "cpu" else min(threads, len(group.runs)) if engine == "fused" else 1
    # Starting weights and results are on the host whatever the device, and take as much as the state.
    needed = 2 * memory.state_bytes(group) + at_once * memory.run_bytes(group)
    if needed > (free := memory.free_bytes("cpu")):
        raise LanesError(
            f"{len(group.runs):,} run(s) of {group.network.parameters:,} parameters at batch size "
            f"{group.batch_size:,} need about {memory.gigabytes(needed)} of memory, but "
            f"{memory.gigabytes(free)} is free. Use fewer seeds, a smaller network or a smaller batch."
        )
    if device != "cpu":
        memory.plan(group, device)
