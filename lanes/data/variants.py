"""A data set as one run's settings want it: with derived inputs, or with fewer training samples."""

from dataclasses import replace

import numpy as np

from lanes.data.dataset import Data, remembered
from lanes.utils.errors import LanesError, quote

MOST_INPUTS = 40
"""For derived inputs. So many have 780 products."""
_LEAST_SAMPLES = 2


def variant(data: Data, derived: tuple[str, ...], share: float) -> Data:
    if not derived and share == 1:
        return data
    key = derived, share
    return remembered(data, "variants", key, lambda: _with_share(_with_derived(data, derived), share))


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
    places = {name: rows if name == "train" else data.places(name) for name in data.splits}
    unranged = replace(data.schema, input_low=(), input_high=())  # `Data` finds the ranges anew
    return replace(data.with_rows(places), schema=unranged)
