"""What switching lanes off does to the loss."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from lanes.analysis.probe import Probe, named, quiet
from lanes.data.dataset import Data
from lanes.models.module import LaneNet, Lanes
from lanes.utils.values import as_list

NONE_OFF = "nothing"


@quiet
def lane_ablation(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    sets: Iterable[Lanes] | None = None,
    split: str = "test",
    samples: int | None = None,
) -> xr.Dataset:
    """Score the model with lanes off. Such a lane outputs zero, and nothing is retrained.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    off
        One more set of lanes to score without, by number or by name. `attrs["off"]` is its label.
    sets
        The sets of lanes to switch off in turn. By default each lane alone.
    split
        "test", "validation", "train" or "ood". Use "validation" to choose a model or a lane by the result.
    samples
        At most so many samples of the split are used, the same ones every time. None takes all.

    Returns
    -------
    xr.Dataset
        The `loss` and its `increase`, and a classifier's `accuracy` and `accuracy_lost` from 0 to 1, along
        `without`. That starts with "nothing", the whole model; then come `sets`, and `off` unless it is among
        them.
    """
    probe = Probe(model, data, off)
    names = probe.network.lane_names
    chosen = range(len(names)) if sets is None else as_list(sets)
    cases = list(dict.fromkeys([(), *map(probe.network.find_lanes, chosen), probe.off]))
    x, y = probe.samples(split, samples)
    loss, accuracy = np.transpose([probe.scores(x, y, case) for case in cases])
    variables = {
        "loss": named("without", loss, probe.task.loss_name),
        "increase": named("without", loss - loss[0], f"increase in {probe.task.loss_name}"),
    }
    if probe.task.classifies:
        variables["accuracy"] = named("without", accuracy, "accuracy")
        variables["accuracy_lost"] = named("without", accuracy[0] - accuracy, "accuracy lost")
    labels = [", ".join(names[lane] for lane in case) or NONE_OFF for case in cases]
    attrs = probe.attrs("accuracy_lost" if probe.task.classifies else "ablation", split=split.lower())
    return xr.Dataset(variables, {"without": labels}, attrs)
