"""The search's budget. It counts work and reads no clock, so the machine's load changes no result."""

from collections.abc import Callable
from typing import NamedTuple

from lanes.utils.watching import checkpoint, report, stop_requested

_SEARCH_SHARE = 0.93  # the rest is for finishing the result
_GRACE = 1.0  # seconds for finishing, once the budget is spent or the caller has asked to stop
_REPORT_EVERY = 0.02


class Progress(NamedTuple):
    """The share of the budget spent, the fits made, and the lowest loss as a share of the variance."""

    fraction: float
    networks: int
    unexplained: float

    def __str__(self) -> str:
        return f"{self.networks:,} networks fitted; the best leaves {self.unexplained:.2g} of the variance"


class Exhausted(Exception):
    """The budget is spent, or the caller has asked to stop."""


class Budget:
    """It holds `seconds` of work. While a search lends it `unexplained`, it reports on it and may end it."""

    def __init__(self, seconds: float) -> None:
        self.unexplained: Callable[[], float] | None = None
        self._seconds, self._spent, self._fits = seconds, 0.0, 0
        self._reported, self._ended = -_REPORT_EVERY, 0.0

    def spend(self, seconds: float) -> None:
        """Count one fit."""
        self._spent, self._fits = self._spent + seconds, self._fits + 1
        checkpoint()
        if self.unexplained is None:
            return
        self._ended = self._spent
        if self._spent - self._reported >= _REPORT_EVERY:
            self._reported = self._spent
            progress = Progress(min(self._spent / self._seconds, 1), self._fits, self.unexplained())
            report(progress.fraction, str(progress), progress)
        if self._spent > _SEARCH_SHARE * self._seconds or stop_requested():
            raise Exhausted

    def overdrawn(self) -> bool:
        """Say whether finishing should leave out what it can."""
        return self._spent > self._ended + _GRACE and (self._spent > self._seconds or stop_requested())
