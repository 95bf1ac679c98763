"""A data set as one run's settings want it: with derived inputs, or with fewer training samples."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from lanes.data.dataset import Data, Split
from lanes.errors import LanesError, quote

MOST_INPUTS = 40
"""For derived inputs. So many have 780 products."""
_LEAST_SAMPLES = 2

# Runs must share one `Data`, which remembers its scaled arrays and its digest.
_made: WeakKeyDictionary[Data, LRUCache] = WeakKeyDictionary()


def variant(data: Data, derived: tuple[str, ...], share: float) -> Data:
    if not derived and share == 1:
        return data
    made = _made.setdefault(data, LRUCache(4))
    if (found := made.get((derived, share))) is None:
        found = made[derived, share] = _with_share(_with_derived(data, derived), share)
    return found


def _with_derived(data: Data, derived: tuple[str, ...]) -> Data:
    if derived and (data.image_shape or len(data.schema.inputs) > MOST_INPUTS):
        raise LanesError(
            f"{quote(data.name)} has {len(data.schema.inputs):,} inputs, but derived inputs take at most "
            f"{MOST_INPUTS}, and no images. Switch {' and '.join(derived)} off."
        )
    return replace(data, schema=replace(data.schema, derived=derived or data.schema.derived))


def _with_share(data: Data, share: float) -> Data:
    """The other splits stay, and a smaller share's rows are among a larger one's, so shares compare."""
    if share == 1:
        return data
    count = len(data.train.y)
    if round(share * count) < _LEAST_SAMPLES:
        raise LanesError(
            f"training_share is {share:g}, which leaves fewer than {_LEAST_SAMPLES} of the {count:,} "
            "training samples. Raise it."
        )
    rows = np.sort(np.random.default_rng(0).permutation(count)[: round(share * count)])
    weights = {**data.row_weights, "train": data.row_weights["train"][rows]} if data.row_weights else {}
    order = None if data.order is None else np.r_[data.order[rows], data.order[count:]]
    schema = replace(data.schema, input_low=(), input_high=())  # which `Data` finds anew
    train = Split(data.train.x[rows], data.train.y[rows])
    return replace(data, schema=schema, train=train, row_weights=weights, order=order)
