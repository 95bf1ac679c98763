"""How far a sweep has come."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm


@dataclass(frozen=True)
class SweepProgress:
    """Counts of runs, and the seconds spent and left. `seconds_left` is None until there is a basis for it.

    `results()` gives the Dataset of what has finished so far. `under_way` adds up the shares of their
    epochs that unfinished runs have trained on this machine.
    """

    total: int
    cached: int
    trained: int
    seconds: float
    seconds_left: float | None
    results: Callable[[], Any]
    under_way: float = 0.0

    @property
    def finished(self) -> int:
        return self.cached + self.trained

    def __str__(self) -> str:
        text = f"{self.finished:,} of {self.total:,} runs"
        if self.cached:
            text += f" ({self.cached:,} from the store)"
        if self.seconds_left is not None and self.finished < self.total:
            text += f", about {tqdm.format_interval(self.seconds_left + 1)} left"
        return text
