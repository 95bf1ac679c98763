"""One measured figure, and a stopwatch."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Figure:
    """`at_least` or `at_most` is the project's target for it, if it has one."""

    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def target(self) -> str | None:
        if self.at_least is not None:
            return f">= {self.at_least:g}"
        return None if self.at_most is None else f"<= {self.at_most:g}"

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return bool(self.value >= self.at_least)
        return None if self.at_most is None else bool(self.value <= self.at_most)


def seconds_of(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    """The wall clock of one call."""
    started = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - started
