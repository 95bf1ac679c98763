"""The numbers that steer the search, in one value."""

from dataclasses import dataclass
from typing import NamedTuple

from lanes.discovery.moves.context import OperatorSet


class Round(NamedTuple):
    """One round, on its own draw of rows.

    With `steps`, it grows a population so many times, from a constant or, to `resume`, from the hall of fame.
    Without, it surveys whole formulas. It may count each row's `relative` error, so that small values matter
    as much as large ones. While more than noise is left, it may search on a `transformed` target: what
    stands under a root, in a divisor or in an exponent is often a plain sum.
    """

    allowed: OperatorSet
    steps: int = 0
    resume: bool = False
    relative: bool = False
    transformed: bool = False


@dataclass(frozen=True)
class Options:
    """Sizes count units, connections and constants. A price is what a step in size must take off the
    logarithm of the loss."""

    rounds: tuple[Round, ...] = (
        Round(OperatorSet.FUNCTIONS, 2, relative=True),
        Round(OperatorSet.WAVES | OperatorSet.KINKS | OperatorSet.POWERS, 3),
        Round(OperatorSet.TEMPLATES),
        Round(OperatorSet.FUNCTIONS, 4, resume=True, relative=True),
        Round(OperatorSet.VARIANTS),
        Round(OperatorSet.KINKS | OperatorSet.NESTING, 3),
        Round(OperatorSet.COMPOSITIONS),
        Round(OperatorSet.FUNCTIONS | OperatorSet.POWERS, 4, relative=True, transformed=True),
        Round(OperatorSet.TERMS, 8),
        Round(OperatorSet.FUNCTIONS, 6),
        Round(OperatorSet.GROWTH, 4, resume=True),
    )
    """One pass. Later passes repeat it with chance variations."""
    closing: tuple[Round, ...] = (Round(OperatorSet.GROWTH, 2, resume=True), Round(OperatorSet.VARIANTS))
    """Before the search gives up, these look for faint terms and for rivals, on more rows."""
    without: frozenset[str] = frozenset()
    """The names of moves to switch off, to measure what they gain."""

    rows: int = 200
    """The rows of a round."""
    noisy_rows: int = 600
    """The same, once only noise is left."""
    closing_rows: int = 2000
    """The same, in the closing rounds."""
    cells: int = 50_000
    """No round has more rows times inputs, which bounds its memory."""

    max_size: int = 80
    """No approximation grows larger."""
    headroom: int = 7
    """Once a small table leaves only noise, no formula grows by more than this beyond the best."""
    long: int = 26
    """An exact formula that is larger may well have a shorter form."""
    prices: tuple[float, ...] = (0.0, 0.1, 0.2, 0.4, 0.8)
    """Later steps of a round draw one of these, so that the search goes back to small formulas at times."""
    children: int = 5
    """So many children of a step are fitted to the end and pruned."""
    loosened: int = 8
    """So many children get weights that follow the inputs."""
    regrow_every: int = 4
    """After so many steps, the leader loses a part and grows it again."""
    promoted: int = 8
    """About so many formulas of a round go to the hall of fame."""
    varied: int = 3
    """The variants of so many leading formulas are tried."""

    near: float = 3.0
    """A whole formula whose log loss is so near the best of its kind is fitted to the end."""
    contending: float = 8.0
    """In noise, a formula within so many steps in size of the leader may have a shorter description."""
    close: float = 0.03
    """A fit that leaves more of the variance says little about which inputs enter together."""
    passes: int = 6
    """While more than noise is left, so many passes may bring nothing. A small table gets a third of that."""
