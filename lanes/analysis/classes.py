"""Which classes a classifier takes for which."""

import numpy as np
import xarray as xr

from lanes.analysis.probe import Probe, array, named, quiet
from lanes.data.dataset import Data
from lanes.errors import LanesError, quote
from lanes.models.module import LaneNet, Lanes
from lanes.tasks import decisions


@quiet
def confusion_matrix(
    model: LaneNet, data: Data | str, *, off: Lanes = (), split: str = "test", samples: int | None = None
) -> xr.Dataset:
    """Which classes a classifier confuses.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    off
        Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
    split
        "test", "validation", "train" or "ood". Use "validation" to choose a model or a lane by the result.
    samples
        At most so many samples of the split are used, the same ones every time. None takes all.

    Returns
    -------
    xr.Dataset
        `count` and `share` of each `actual` class by `predicted` class, and the `accuracy`, from 0 to 1. A
        sample whose logits are not finite is wrong, and counts under no predicted class.
    """
    probe = Probe(model, data, off)
    if not probe.task.classifies:
        raise LanesError(f"{quote(probe.data.name)} has no classes to confuse. Use error_map for regression.")
    x, y = probe.samples(split, samples)
    actual, predicted, classes = (
        y.astype(int),
        decisions(array(probe.output(x))),
        list(probe.task.output_names),
    )
    count = np.zeros((len(classes), len(classes)), int)
    np.add.at(count, (actual[predicted >= 0], predicted[predicted >= 0]), 1)
    share = count / np.bincount(actual, minlength=len(classes))[:, None]
    dims = ("actual", "predicted")
    return xr.Dataset(
        {
            "count": named(dims, count, "samples"),
            "share": named(dims, share, "share of the actual class"),
            "accuracy": named((), count.trace() / len(y), "accuracy"),
        },
        {dim: named(dim, classes, f"{dim} class") for dim in dims},
        probe.attrs("confusion", split=split.lower()),
    )
