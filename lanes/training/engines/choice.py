"""Which way trains a group, and which take over if it cannot. Nothing here knows a particular engine."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from lanes.errors import LanesError, checked_int, choose
from lanes.training.engines import hardware
from lanes.training.engines.base import Engine, Group, Unusable
from lanes.training.engines.batched import memory
from lanes.training.engines.way import Way, all_ways
from lanes.training.settings import Settings

ENGINES = ("auto", *dict.fromkeys(way.engine for way in all_ways()))
DEVICES = ("auto", *dict.fromkeys(way.device for way in all_ways()))

PATIENCE_SECONDS = 3.0
"""A job that the CPU ends sooner than this is not worth starting a card or compiling a kernel for."""

_MOST_TOGETHER = 32
_prepared = threading.Event()


def find_way(engine: str, device: str) -> Way:
    return next(way for way in all_ways() if (way.engine, way.device) == (engine, device))


def cpu_way(group: Group, engine: str) -> Way:
    """The first that can train the group. Estimates have no say, or the threads would decide a run's bits."""
    named = [way for way in all_ways() if way.device == "cpu" and engine in ("auto", way.engine)]
    if able := [way for way in named if not way.obstacle(group)]:
        return able[0]
    raise LanesError(
        f"The {engine} engine cannot train {named[0].obstacle(group)}. Use the engine 'torch' or 'auto'."
    )


def choose_way(
    group: Group, engine: str = "auto", device: str = "auto", threads: int | None = None, repeats: float = 1
) -> Way:
    """The way that will train, after checking that it can.

    With `repeats`, that many such groups are to come. They may repay preparing a card, and share it.
    """
    choice = _Choice(group, engine, device, threads, repeats)
    way = next(choice.ways())
    choice.announce(way)
    return way


def choose_engine(
    group: Group, engine: str = "auto", device: str = "auto", threads: int | None = None, repeats: float = 1
) -> tuple[str, str]:
    """The names of `choose_way`'s engine and device."""
    way = choose_way(group, engine, device, threads, repeats)
    return way.engine, way.device


def start_engine(
    group: Group, weights: Callable[[], np.ndarray], engine: str, device: str, threads: int | None
) -> tuple[Engine, Way, str]:
    """Also says why, if the way is not the one that should have trained. `weights` is called only once the
    job is known to fit."""
    choice = _Choice(group, engine, device, threads, 1)
    for way in choice.ways():
        try:
            return way.start(group, weights(), checked_threads(threads)), way, choice.announce(way)
        except Unusable as error:
            choice.give_up(way, error)
    raise AssertionError("the last way starts or raises")


def prepare_card() -> None:
    """Start, prove and time the CUDA card, if there is one, so that short jobs may use it too."""
    if hardware.is_present("cuda"):
        choose_way(Group.of([Settings()]), repeats=float("inf"))
        _prepared.set()


def checked_threads(threads: int | None) -> int | None:
    return None if threads is None else checked_int("threads", threads, 1, 4096)


class _Choice:
    def __init__(self, group: Group, engine: str, device: str, threads: int | None, repeats: float) -> None:
        self._engine, self._device = choose("engine", engine, ENGINES), choose("device", device, DEVICES)
        self._threads = checked_threads(threads) or hardware.available_cores()
        self._group, self._repeats, self._reasons = group, repeats, list[str]()
        self._named = [way for way in all_ways() if self._engine in ("auto", way.engine)]

    def give_up(self, way: Way, reason: object) -> None:
        clause = str(reason).partition("\n")[0] if isinstance(reason, RuntimeError) else str(reason)
        self._reasons.append(f"The {way.engine} engine is not used on {way.device}: {clause.rstrip('.')}.")

    def announce(self, way: Way) -> str:
        if not self._reasons:
            return ""
        note = " ".join([*self._reasons, f"The {way.engine} engine trains on {way.device} instead."])
        _warn_once(note)
        return note

    def ways(self) -> Iterator[Way]:
        """Best first. The last one is sure to start, and is checked only once the others have failed."""
        *hopes, last = self._fastest_first() if self._device in ("auto", "cpu") else self._on_device()
        for way in hopes:
            try:
                self._check(way)
            except LanesError as error:
                self.give_up(way, error)
            else:
                yield way
        self._check(last)
        yield last

    def _on_device(self) -> list[Way]:
        *special, general = (way for way in all_ways() if way.device == self._device)
        if not any(way.device == self._device for way in self._named):
            own = " and ".join(way.device for way in self._named)
            raise LanesError(
                f"The {self._engine} engine runs on {own}, not on {self._device!r}. "
                f"Use the engine {general.engine!r} or 'auto', or the device 'cpu'."
            )
        if reason := hardware.device_obstacle(self._device):
            raise LanesError(
                f"The device {self._device!r} is not available: {reason}. Or use the device 'cpu' or 'auto'."
            )
        if self._engine != "auto":
            return [*(way for way in special if way in self._named), general]
        special = self._suited(special)
        seconds = self._estimates([*special, general] if special else [])
        return [*_faster(seconds, seconds.pop(general, np.inf)), general]

    def _fastest_first(self) -> list[Way]:
        on_cpu = cpu_way(self._group, self._engine)
        cpu_seconds = self._seconds(on_cpu)
        patient = cpu_seconds * self._repeats > PATIENCE_SECONDS
        if self._device == "cpu" or not (patient or _prepared.is_set()):
            return [on_cpu]
        others = [way for way in self._named if way.device != "cpu" and way.automatic]
        for device in dict.fromkeys(way.device for way in others):
            present = hardware.is_present(device)
            if reason := present and hardware.device_obstacle(device):
                self._reasons.append(f"The GPU is not used: {reason}.")
            others = [way for way in others if way.device != device or (present and not reason)]
        ready = [way for way in self._suited(others) if patient or way.is_ready(self._group)]
        return [*_faster(self._estimates(ready), cpu_seconds), on_cpu]

    def _suited(self, ways: Sequence[Way]) -> list[Way]:
        suited = []
        for way in ways:
            try:
                suited += [way] * way.suits(self._group)
            except Unusable as error:
                self.give_up(way, error)
        return suited

    def _seconds(self, way: Way) -> float:
        together = int(min(self._repeats, _MOST_TOGETHER)) if way.releases_lock else 1
        return way.seconds(self._group.times(together), self._threads) / together

    def _estimates(self, ways: Sequence[Way]) -> dict[Way, float]:
        seconds = {}
        for way in ways:
            try:
                seconds[way] = self._seconds(way)
            except (LanesError, RuntimeError) as error:  # PyTorch's own, such as a full card
                self.give_up(way, error)
        return seconds

    def _check(self, way: Way) -> None:
        group = self._group
        # Starting weights and results are on the host whatever the device, and take as much as the state.
        needed = 2 * memory.state_bytes(group) + way.runs_on_host(group, self._threads) * memory.run_bytes(
            group
        )
        if needed > (free := memory.free_bytes("cpu")):
            raise LanesError(
                f"{len(group.runs):,} run(s) of {group.network.parameters:,} parameters at batch size "
                f"{group.batch_size:,} need about {memory.gigabytes(needed)} of memory, but "
                f"{memory.gigabytes(free)} is free. Use fewer seeds, a smaller network or a smaller batch."
            )
        way.check(group)


def _faster(seconds: dict[Way, float], limit: float) -> list[Way]:
    return sorted((way for way in seconds if seconds[way] < limit), key=seconds.__getitem__)


@lru_cache(maxsize=64)
def _warn_once(note: str) -> None:
    """A sweep would say it for every job."""
    logging.getLogger("lanes").warning(note)
