"""Which classes a classifier takes for which."""

import numpy as np
import xarray as xr

from lanes.analysis.error_intervals import accuracy_interval
from lanes.analysis.probe import Probe, array, named, quiet
from lanes.data.dataset import Data, Split, thin
from lanes.data.tasks import decisions
from lanes.models.module import LaneNet, Lanes
from lanes.utils.errors import LanesError, choose, quote


@quiet
def confusion_matrix(
    model: LaneNet, data: Data | str, *, off: Lanes = (), split: str = "test", samples: int | None = None
) -> xr.Dataset:
    """Count which classes a classifier confuses.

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
        `count` and `share` of each `actual` class by `predicted` class, and the `accuracy`, from 0 to 1, with
        its 95 % interval in `accuracy_low` and `accuracy_high`. A sample whose logits are not finite is
        wrong, and counts under no predicted class.
    """
    probe = Probe(model, data, off)
    if not probe.task.classifies:
        raise LanesError(f"{quote(probe.data.name)} has no classes to confuse. Use error_map for regression.")
    every = probe.samples(split := choose("split", split, probe.data.splits), None)
    rows, y = thin(Split(np.arange(len(every.y)), every.y), samples)
    actual, predicted = y.astype(int), decisions(array(probe.output(every.x[rows])))
    classes = list(probe.task.output_names)
    count = np.zeros((len(classes), len(classes)), int)
    np.add.at(count, (actual[predicted >= 0], predicted[predicted >= 0]), 1)
    share = count / np.bincount(actual, minlength=len(classes))[:, None]
    clusters = probe.data.splitter_of(split).take(rows).clusters()
    low, high = accuracy_interval((actual == predicted) * 1.0, clusters)
    dims = ("actual", "predicted")
    return xr.Dataset(
        {
            "count": named(dims, count, "samples"),
            "share": named(dims, share, "share of the actual class"),
            "accuracy": named((), count.trace() / len(y), "accuracy"),
            "accuracy_low": named((), low, "accuracy, lower end of the 95 % interval"),
            "accuracy_high": named((), high, "accuracy, upper end of the 95 % interval"),
        },
        {dim: named(dim, classes, f"{dim} class") for dim in dims},
        probe.attrs("confusion", split=split, rows=len(y)),
    )
