"""How far a sweep has come."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import xarray as xr
from tqdm import tqdm


@dataclass(frozen=True)
class Progress:
    """Counts of runs, and the seconds spent and left. `seconds_left` is None until there is a basis for it.

    `results()` gives the Dataset of what has finished so far. `under_way` adds up the shares of their
    epochs that unfinished runs have trained on this machine.
    """

    total: int
    cached: int
    trained: int
    seconds: float
    seconds_left: float | None
    results: Callable[[], xr.Dataset]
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


class Bar:
    """Shows progress on standard error, once a sweep has lasted a second."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __call__(self, progress: Progress) -> None:
        if self._bar is None:
            live = sys.stderr.isatty() or "ipykernel" in sys.modules
            self._bar = tqdm(
                total=progress.total,
                bar_format="{percentage:5.1f}%|{bar:20}| {desc}",
                delay=1,
                mininterval=0.2 if live else 10,
                maxinterval=60,
                miniters=0,
            )
        self._bar.set_description_str(str(progress), refresh=False)
        self._bar.update(max(0, min(progress.finished + progress.under_way, progress.total) - self._bar.n))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
