"""Which rows of a table belong together, and whether they follow each other in time.

A random split flatters a model whenever a held-out row has a near twin among the training rows.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lanes.data.clues import Clue
from lanes.data.encoder import ColumnValues, gaps
from lanes.data.splitting import HELD_OUT_SHARE, Splitter
from lanes.utils.errors import LanesError, quote

FEW_SETTINGS = 32
"""A designed experiment has at most so many different settings of its inputs."""
_FEW_DOSES = 12
_FEWEST_GROUPS = 3  # one for each split
_FEWEST_SETTINGS = _FEWEST_TIMES = 5  # with fewer, a guess would hold out too much of what there is to learn


def find_splitter(
    inputs: Sequence[ColumnValues],
    classes: np.ndarray | None,
    identifiers: Sequence[Clue],
    calendar: Clue | None,
) -> Splitter:
    """Choose how to split. Each array has a value for each row, and `inputs` leaves out the calendar."""
    rows = len(calendar.values if calendar else inputs[0].values)
    times = _time_ranks(calendar)
    groups, kept, crossing = np.arange(rows), list[str](), list[str]()
    for clue in sorted(identifiers, key=lambda clue: -clue.values.max()):
        joined = _joined(groups, clue.values)
        if clue.named and _count(joined) < _FEWEST_GROUPS:
            raise LanesError(
                f"Column {quote(clue.name)} makes {_count(joined)} group(s), but training, validation and "
                "test need one each. Choose another group (--group), or set split (--split) to random."
            )
        if _count(joined) == _count(groups):
            continue
        if clue.named or _usable(joined) or (not kept and _count(joined) > _FEWEST_GROUPS):
            groups, kept = joined, [*kept, f"the same {quote(clue.name)}"]
        else:
            crossing.append(quote(clue.name))

    overlap = ""
    if calendar and times is not None and kept and not _follow_each_other(groups, times):
        # Either the groups are whole, or the test rows are the latest. It cannot be both.
        if not calendar.named:
            times = None
            overlap = (
                f". The groups overlap in {quote(calendar.name)}, so the errors hold for new groups in the "
                "same period; to test on the latest rows instead, set split (--split) to time"
            )
        elif not any(clue.named for clue in identifiers):
            groups, kept = np.arange(rows), []
        else:
            overlap = ". The groups overlap in time, so some test rows are earlier than some training rows"

    settings, strata, designed = _settings(inputs, rows), classes, ""
    joined = _joined(groups, settings)
    if _count(joined) < _count(groups):
        if _is_designed(inputs, settings):
            if not kept and times is None:
                strata = settings
                designed = (
                    f". The inputs have only {_count(settings)} settings, each of which is trained on, so "
                    "the errors hold for new readings at those settings"
                )
        elif (not kept or (_usable(joined) and 2 * _count(joined) >= _count(groups))) and (
            times is None or _follow_each_other(joined, times)
        ):
            groups, kept = joined, [*kept, "the same inputs"]
        elif times is None and _count(groups) < _count(settings) <= rows / 2 and not identifiers[0].named:
            # The identifier crosses the inputs, as a reading's number does, so they cannot give it away.
            groups, kept = settings, ["the same inputs"]

    together = f", and rows with {' or '.join(kept)} stay together" if kept else ""
    together += f". Rows with the same {' or '.join(crossing)} cannot be kept together" * bool(crossing)
    if calendar is None or times is None:
        return Splitter(groups, strata, None, f"at random{together}{overlap}{designed}")
    at_once = _joined(groups, times)
    if _count(at_once) >= _FEWEST_GROUPS and (not kept or _usable(at_once)):
        groups = at_once
    order = f"in the order of {quote(calendar.name)}: the test rows are the latest"
    return Splitter(groups, None, times, order + together + overlap)


def _time_ranks(calendar: Clue | None) -> np.ndarray | None:
    """Number the times from 0. A row with no time counts as the earliest, so it is trained on."""
    if calendar is None:
        return None
    ranks = np.unique(np.nan_to_num(calendar.values, nan=-np.inf), return_inverse=True)[1]
    if calendar.named and _count(ranks) < _FEWEST_GROUPS:
        raise LanesError(
            f"Column {quote(calendar.name)} has {_count(ranks)} different time(s), but training, validation "
            "and test need one each. Choose another time (--time), or set split (--split) to random."
        )
    return ranks if calendar.named or _count(ranks) >= _FEWEST_TIMES else None


def _settings(inputs: Sequence[ColumnValues], rows: int) -> np.ndarray:
    """Number the different combinations of the inputs."""
    settings = np.zeros(rows, int) if inputs else np.arange(rows)
    for column in inputs:
        if _count(settings) == rows:
            break
        settings = pd.factorize(settings * rows + pd.factorize(column.values, use_na_sentinel=False)[0])[0]
    # Rows of which nothing is known are no repeats of each other.
    blank = np.all([gaps(column) for column in inputs], 0)
    return pd.factorize(np.where(blank, rows + np.arange(rows), settings))[0]


def _is_designed(inputs: Sequence[ColumnValues], settings: np.ndarray) -> bool:
    """Whether the inputs were set to a few planned values, rather than measured on specimens.

    New rows will have those same settings, and a setting that is held out whole may be impossible to learn.
    """
    count = _count(settings)
    varied = [column for column in inputs if len(pd.unique(column.values)) > 1]
    if count < _FEWEST_SETTINGS or (len(varied) == 1 and varied[0].kind == "category"):
        return True
    if count > FEW_SETTINGS or len(settings) < 2 * count:
        return False
    if len(varied) == 1:
        return count <= _FEW_DOSES
    return all(2 * len(pd.unique(column.values)) <= count + 1 for column in varied)  # the factors are crossed


def _joined(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The smallest groups that keep both kinds of group whole, numbered as they first appear."""
    size = _count(groups) + _count(others)
    links = coo_array((np.ones(len(groups), bool), (groups, _count(groups) + others)), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][groups])[0]


def _usable(groups: np.ndarray) -> bool:
    """Two kinds of group that cross each other join into a few huge ones."""
    return _count(groups) > _FEWEST_GROUPS and np.bincount(groups).max() <= 0.7 * len(groups)


def _follow_each_other(groups: np.ndarray, times: np.ndarray) -> bool:
    """Whether holding out the latest groups holds out nearly the latest rows."""
    if _count(groups) < _FEWEST_GROUPS:
        return False
    mean_times = (np.bincount(groups, times) / np.bincount(groups))[groups]
    late = mean_times >= np.quantile(mean_times, 1 - 2 * HELD_OUT_SHARE, method="higher")
    return not late.all() and np.mean(times[late] >= np.sort(times)[-late.sum()]) >= 0.8


def _count(numbers: np.ndarray) -> int:
    return int(numbers.max()) + 1
