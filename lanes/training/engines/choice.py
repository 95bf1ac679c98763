"""Which engine and device train a group, and which take over if those cannot."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache

import numpy as np

from lanes.errors import LanesError, checked_int, choose
from lanes.threads import default_threads
from lanes.training.engines import estimates, hardware
from lanes.training.engines.base import Engine, Group, Unusable
from lanes.training.engines.batched import memory
from lanes.training.engines.batched.devices import host_bound
from lanes.training.engines.batched.engine import TorchEngine
from lanes.training.engines.cuda import kernels
from lanes.training.engines.cuda.card import current_card
from lanes.training.engines.cuda.fitting import fit
from lanes.training.engines.hardware import available_cores
from lanes.training.engines.proof import prove, trials
from lanes.training.settings import Settings

ENGINES = ("auto", "fused", "torch")
DEVICES = ("auto", "cpu", "cuda", "mps")

PATIENCE_SECONDS = 3.0
"""A job that the CPU ends sooner than this is not worth starting a card or compiling a kernel for."""

SIDE_BY_SIDE = 32
"""How many jobs of a sweep share a card."""

Way = tuple[str, str]
"""An engine and a device."""

_prepared = threading.Event()


def fused_obstacle(group: Group) -> str | None:
    """What keeps the fused engine from training this group on any device, if anything."""
    if group.network.batch_norm:
        return "batch norm"
    return next((f"the registered activation {name!r}" for name in group.network.registered), None)


def choose_engine(
    group: Group, engine: str = "auto", device: str = "auto", threads: int | None = None, repeats: float = 1
) -> Way:
    """The engine and device that will train, after checking that they can.

    With `repeats`, that many such groups are to come. They may repay preparing a card, and the fused engine
    trains them side by side.
    """
    choice = _Choice(group, engine, device, threads, repeats)
    way = next(choice.ways())
    choice.announce(way)
    return way


def start_engine(
    group: Group, weights: Callable[[], np.ndarray], engine: str, device: str, threads: int | None
) -> tuple[Engine, str]:
    """Also says why, if the engine is not the one that should have trained. `weights` is called only once
    the job is known to fit."""
    choice = _Choice(group, engine, device, threads, 1)
    for way in choice.ways():
        try:
            return start(way, group, weights(), threads), choice.announce(way)
        except Unusable as error:
            choice.give_up(way, error)
    raise AssertionError("the last way starts or raises")


def start(way: Way, group: Group, weights: np.ndarray, threads: int | None = None) -> Engine:
    if way == ("fused", "cuda"):
        return kernels.start_on_card(group, weights)
    if way == ("fused", "cpu"):
        from lanes.training.engines.fused.engine import FusedEngine

        return FusedEngine(group, weights, _thread_count(threads))
    # Unless told otherwise, keep to torch's own count, which respects OMP_NUM_THREADS.
    threads = min(available_cores(), default_threads()) if threads is None else int(threads)
    return TorchEngine(group, weights, way[1], threads)


def prepare_card() -> None:
    """Start, prove and time the CUDA card, if there is one, so that short jobs may use it too."""
    if hardware.is_present("cuda"):
        choose_engine(Group.of([Settings()]), repeats=float("inf"))
        _prepared.set()


class _Choice:
    def __init__(self, group: Group, engine: str, device: str, threads: int | None, repeats: float) -> None:
        self._engine, self._device = choose("engine", engine, ENGINES), choose("device", device, DEVICES)
        self._group, self._threads, self._repeats = group, _thread_count(threads), repeats
        self._obstacle, self._reasons = fused_obstacle(group), list[str]()

    def give_up(self, way: Way, reason: object) -> None:
        self._reasons.append(f"The {way[0]} engine is not used on {way[1]}: {reason}.")

    def announce(self, way: Way) -> str:
        if not self._reasons:
            return ""
        note = " ".join([*self._reasons, f"The {way[0]} engine trains on {way[1]} instead."])
        _warn_once(note)
        return note

    def ways(self) -> Iterator[Way]:
        """Best first. The last one is sure to start, and is checked only once the others have failed."""
        *hopes, last = self._on_device() if self._device in ("cuda", "mps") else self._fastest_first()
        for way in hopes:
            try:
                self._check(way)
            except LanesError as error:
                self.give_up(way, str(error).rstrip("."))
            else:
                yield way
        self._check(last)
        yield last

    def _on_device(self) -> list[Way]:
        engine, device = self._engine, self._device
        if engine == "fused" and device == "mps":
            raise LanesError(
                "The fused engine runs on the CPU and on CUDA, not on 'mps'. "
                "Use the engine 'torch' or 'auto', or the device 'cpu'."
            )
        if reason := hardware.device_obstacle(device):
            raise LanesError(
                f"The device {device!r} is not available: {reason}. Or use the device 'cpu' or 'auto'."
            )
        fused, batched = ("fused", device), ("torch", device)
        if engine == "fused":
            return [fused, batched]
        if engine == "torch" or device == "mps" or not self._kernel_fits():
            return [batched]
        seconds = self._time([fused, batched])
        if fused in seconds and seconds[fused] <= seconds.get(batched, np.inf):
            return [fused, batched]
        return [batched]

    def _fastest_first(self) -> list[Way]:
        if self._engine == "fused" and self._obstacle:
            raise LanesError(
                f"The fused engine cannot train {self._obstacle}. Use the engine 'torch' or 'auto'."
            )
        on_cpu = "torch" if self._obstacle or self._engine == "torch" else "fused", "cpu"
        cpu_seconds = self._seconds(on_cpu)
        patient = cpu_seconds * self._repeats > PATIENCE_SECONDS
        if self._device == "cpu" or not (patient or _prepared.is_set()) or not hardware.is_present("cuda"):
            return [on_cpu]
        if reason := hardware.device_obstacle("cuda"):
            self._reasons.append(f"The GPU is not used: {reason}.")
            return [on_cpu]
        engines = ["fused"] if self._engine != "torch" and self._kernel_fits() else []
        if self._engine != "fused" and not host_bound(self._group.network, "cuda"):
            engines.append("torch")
        seconds = self._time([(engine, "cuda") for engine in engines if patient or self._is_ready(engine)])
        faster = [way for way in seconds if seconds[way] < cpu_seconds]
        return [*sorted(faster, key=seconds.__getitem__), on_cpu]

    def _kernel_fits(self) -> bool:
        """A network that is too large is no fault, and so goes unmentioned. A missing package does not."""
        if self._obstacle:
            return False
        try:
            card = current_card()
        except Unusable as error:
            self.give_up(("fused", "cuda"), error)
            return False
        with suppress(Unusable):
            return bool(fit(self._group, card))
        return False

    def _is_ready(self, engine: str) -> bool:
        if engine == "torch" or not estimates.is_timed(engine):  # the torch engine is slow to start
            return False
        with suppress(Unusable):
            return kernels.is_proven(current_card(), fit(self._group, current_card()).variant)
        return False

    def _seconds(self, way: Way) -> float:
        engine, device = way
        together = int(min(self._repeats, SIDE_BY_SIDE)) if engine == "fused" else 1
        groups = estimates.copies(self._group, together)
        if device == "cpu":
            return estimates.cpu_seconds(groups, engine, self._threads) / together
        return estimates.card_seconds(groups, engine) / together

    def _time(self, ways: list[Way]) -> dict[Way, float]:
        seconds = {}
        for way in ways:
            try:
                seconds[way] = self._seconds(way)
            except (LanesError, RuntimeError) as error:  # PyTorch's own, such as a full card
                self.give_up(way, str(error).partition("\n")[0].rstrip("."))
        return seconds

    def _check(self, way: Way) -> None:
        group, (engine, device) = self._group, way
        self._check_host(
            0 if device != "cpu" else min(self._threads, len(group.runs)) if engine == "fused" else 1
        )
        if way == ("fused", "cuda"):
            if self._obstacle:
                raise Unusable(f"it cannot train {self._obstacle}")
            if (room := kernels.most_runs(group)) < len(group.runs):
                raise Unusable(
                    f"the card's free memory holds {max(room, 0):,} of the {len(group.runs):,} runs"
                )
            kernels.ready_kernel(current_card(), fit(group, current_card()).variant)
        elif device != "cpu":
            memory.plan(group, device)
            if device == "mps":
                _prove_mps()

    def _check_host(self, at_once: int) -> None:
        group = self._group
        # Starting weights and results are on the host whatever the device, and take as much as the state.
        needed = 2 * memory.state_bytes(group) + at_once * memory.run_bytes(group)
        if needed > (free := memory.free_bytes("cpu")):
            raise LanesError(
                f"{len(group.runs):,} run(s) of {group.network.parameters:,} parameters at batch size "
                f"{group.batch_size:,} need about {memory.gigabytes(needed)} of memory, but "
                f"{memory.gigabytes(free)} is free. Use fewer seeds, a smaller network or a smaller batch."
            )


@cache
def _prove_mps() -> None:
    """Some releases of macOS and PyTorch compute wrongly there, with no error."""
    try:
        prove(lambda group, weights: start(("torch", "mps"), group, weights), trials(batch_norm=True))
    except Unusable as error:
        raise LanesError(
            f"The device 'mps' cannot be trusted: {error}. Upgrade macOS, or use 'cpu'."
        ) from error


@lru_cache(maxsize=64)
def _warn_once(note: str) -> None:
    """A sweep would say it for every job."""
    logging.getLogger("lanes").warning(note)


def _thread_count(threads: int | None) -> int:
    return available_cores() if threads is None else checked_int("threads", threads, 1, 4096)
