"""A search with a budget in CPU seconds, so that other work does not change its outcome, and its score."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanes.bench.figure import Figure
from lanes.data.dataset import Data
from lanes.discovery.result import Discovery
from lanes.discovery.search import discover

BUDGET = 20.0
LONG_BUDGET = 58.0  # with finishing, under a minute


def timed(data: Data, seed: int = 0, budget: float = BUDGET) -> tuple[Discovery, float]:
    """The result, and the CPU seconds that it took."""
    started, cancel = time.process_time(), threading.Event()

    def watch(_: object) -> None:
        if time.process_time() - started > budget:
            cancel.set()

    found = discover(data, seconds=100 * budget, seed=seed, observer=watch, cancel=cancel)
    return found, time.process_time() - started


class Outcome(NamedTuple):
    """A formula is `right` if it is the true function, and `recovered` if it is also about as short."""

    found: Discovery
    seconds: float
    right: bool
    recovered: bool

    @property
    def misleading(self) -> bool:
        return self.found.exact and not self.right

    def logged(self, name: str, log: Callable[[str], None]) -> "Outcome":
        judged = "recovered" if self.recovered else "long" if self.right else "missed"
        log(f"{name}: {judged}, {self.found.verdict}, {self.seconds:.1f} s: {self.found.formula[:200]}")
        return self


def tally(name: str, outcomes: Sequence[Outcome], share: float | None = None) -> list[Figure]:
    """`share` of them should be recovered."""
    least = share and int(share * len(outcomes))
    return [
        Figure(f"{name}: recovered", sum(o.recovered for o in outcomes), "formulas", at_least=least),
        Figure(f"{name}: right and exact", sum(o.right and o.found.exact for o in outcomes), "formulas"),
        Figure(f"{name}: wrong but exact", sum(o.misleading for o in outcomes), "formulas", at_most=0),
    ]
