"""Successive halving (Jamieson and Talwalkar 2016): train every entrant a little, and drop the worse half."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Entrant = TypeVar("Entrant")
Step = TypeVar("Step")


def successive_halving(
    contests: Sequence[Sequence[Entrant]],
    steps: Iterable[Step],
    train: Callable[[list[Entrant], Step], object],
    loss: Callable[[Entrant], float],
    most: int | None = None,
) -> list[Entrant]:
    """Return the winner of each contest.

    For each step, `train` gets the remaining entrants of all contests, so that it can train them side by
    side. In each contest the better half by `loss` then goes on, but no more than `most`.
    """
    for step in steps:
        train([entrant for contest in contests for entrant in contest], step)
        contests = [sorted(contest, key=loss)[: math.ceil(len(contest) / 2)][:most] for contest in contests]
    return [contest[0] for contest in contests]
