"""The choice of the backend that trains a group, and of those that take over if it cannot."""

import logging
import math
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import numpy as np

from lanes.training.engines import hardware
from lanes.training.engines.backend import Backend, unsupported_reason
from lanes.training.engines.base import Engine, Group
from lanes.training.engines.batched import memory
from lanes.training.engines.batched.backend import TorchBackend, TorchOnCuda, TorchOnMps
from lanes.training.engines.cuda.backend import FusedOnCuda
from lanes.training.engines.fused.backend import FusedOnCpu
from lanes.training.engines.gpu_backend import GpuBackend
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, checked_int, choose
from lanes.utils.watching import idle

ENGINES = "auto", "fused", "torch"
DEVICES = "auto", "cpu", "cuda", "mps"
FUSED_CPU, TORCH_CPU, FUSED_CUDA, TORCH_CUDA = FusedOnCpu(), TorchBackend(), FusedOnCuda(), TorchOnCuda()
BACKENDS = {(b.engine, b.device): b for b in (FUSED_CPU, TORCH_CPU, FUSED_CUDA, TORCH_CUDA, TorchOnMps())}

SHORT_JOB_SECONDS = 3.0
"""A job that the CPU ends sooner than this is not worth starting a GPU or compiling a kernel for."""

_MOST_TOGETHER = 32
_gpu_prepared = threading.Event()
Started = TypeVar("Started")


def cpu_backend(group: Group, engine: str) -> Backend:
    """Prefer the fused engine. Estimates have no say, or the number of threads would decide a run's bits."""
    reason = unsupported_reason(group)
    if reason and engine == "fused":
        raise LanesError(f"The fused engine cannot train {reason}. Use the engine 'torch' or 'auto'.")
    return TORCH_CPU if reason or engine == "torch" else FUSED_CPU


def choose_backend(
    group: Group, engine: str = "auto", device: str = "auto", threads: int | None = None, repeats: float = 1
) -> Backend:
    """Return the backend for `repeats` such groups, which together may repay preparing a GPU."""
    return _first_that_starts(lambda backend: None, group, engine, device, threads, repeats)[1]


def start_engine(
    group: Group, weights: Callable[[], np.ndarray], engine: str, device: str, threads: int | None
) -> tuple[Engine, Backend, str]:
    """Return an engine, its backend, and a note on any better backend that was passed over.

    `weights` is called only once the job is known to fit in memory.
    """
    threads = checked_threads(threads)
    assert (engine, device) == ("fused", "cpu") or len(set(group.datasets)) == 1
    return _first_that_starts(
        lambda each: each.start(group, weights(), threads), group, engine, device, threads, 1
    )


def prepare_gpu() -> None:
    """Start, self-test and time the CUDA GPU, if there is one, so that short jobs may use it too."""
    if hardware.is_present("cuda"):
        choose_backend(Group.of([Settings()]), repeats=math.inf)
        _gpu_prepared.set()


def checked_threads(threads: int | None) -> int | None:
    return None if threads is None else checked_int("threads", threads, 1, 4096)


def _first_that_starts(
    start: Callable[[Backend], Started],
    group: Group,
    engine: str,
    device: str,
    threads: int | None,
    repeats: float,
) -> tuple[Started, Backend, str]:
    engine, device = choose("engine", engine, ENGINES), choose("device", device, DEVICES)
    threads, reasons = checked_threads(threads) or hardware.available_cores(), list[str]()
    backends = _best_first(group, engine, device, threads, repeats, reasons)
    for backend in backends:
        try:
            _check_host_memory(group, backend.runs_on_host(group, threads))
            backend.check(group)
            started = start(backend)
            break
        except LanesError as error:
            if backend is backends[-1]:
                raise
            reasons.append(_passed_over(backend, error))
    if reasons:
        reasons.append(f"The {backend.engine} engine trains on {backend.device} instead.")
        _warn_once(" ".join(reasons))
    return started, backend, " ".join(reasons)


def _best_first(
    group: Group, engine: str, device: str, threads: int, repeats: float, reasons: list[str]
) -> list[Backend]:
    """Return the backends to try. Why others are left out is added to `reasons`."""

    def seconds(backend: Backend) -> float:
        together = int(min(repeats, _MOST_TOGETHER)) if backend.releases_gil else 1
        return backend.seconds(group.times(together), threads) / together

    def gpu_seconds(backend: GpuBackend, may_wait: bool = True) -> float:
        try:
            with idle("Checking the GPU for this network…"):
                if backend.suits(group) and (may_wait or backend.is_ready(group)):
                    return seconds(backend)
        except (LanesError, RuntimeError) as error:  # the second is PyTorch's own, such as a full GPU
            reasons.append(_passed_over(backend, error))
        return math.inf

    if device == "cpu":
        return [cpu_backend(group, engine)]
    if device != "auto":
        _check_device(engine, device)
        if device == "mps" or engine == "torch":
            return [BACKENDS["torch", device]]
        if engine == "fused" or (
            (fused := gpu_seconds(FUSED_CUDA)) < math.inf and fused < gpu_seconds(TORCH_CUDA)
        ):
            return [FUSED_CUDA, TORCH_CUDA]
        return [TORCH_CUDA]

    on_cpu = cpu_backend(group, engine)
    limit = seconds(on_cpu)
    long_job = limit * repeats > SHORT_JOB_SECONDS
    if not (long_job or _gpu_prepared.is_set()):
        return [on_cpu]
    if hardware.unavailable_reason("cuda"):
        reasons += filter(None, [hardware.unused_gpu_note()])
        return [on_cpu]
    estimates = {
        b: gpu_seconds(b, long_job) for b in (FUSED_CUDA, TORCH_CUDA) if engine in ("auto", b.engine)
    }
    return [*sorted((b for b in estimates if estimates[b] < limit), key=estimates.__getitem__), on_cpu]


def _check_device(engine: str, device: str) -> None:
    if (engine, device) == ("fused", "mps"):
        raise LanesError(
            "The fused engine runs on cpu and cuda, not on 'mps'. "
            "Use the engine 'torch' or 'auto', or the device 'cpu'."
        )
    if reason := hardware.unavailable_reason(device):
        raise LanesError(
            f"The device {device!r} is not available: {reason}. Or use the device 'cpu' or 'auto'."
        )


def _check_host_memory(group: Group, runs_on_host: int) -> None:
    # Initial weights and results are on the host whatever the device, and take as much as the state.
    needed = 2 * memory.state_bytes(group) + runs_on_host * memory.run_bytes(group)
    if needed > (free := memory.free_bytes("cpu")):
        raise LanesError(
            f"{len(group.runs):,} run(s) of {group.network.parameters:,} parameters at batch size "
            f"{group.batch_size:,} need about {memory.gigabytes(needed)} of memory, but "
            f"{memory.gigabytes(free)} is free. Use fewer seeds, a smaller network or a smaller batch."
        )


def _passed_over(backend: Backend, error: Exception) -> str:
    clause = str(error).partition("\n")[0] if isinstance(error, RuntimeError) else str(error)
    return f"The {backend.engine} engine is not used on {backend.device}: {clause.rstrip('.')}."


@lru_cache(maxsize=64)
def _warn_once(note: str) -> None:
    """Log a note only once, since a sweep would repeat it for every job."""
    logging.getLogger("lanes").warning(note)
