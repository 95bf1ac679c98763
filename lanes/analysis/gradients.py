"""How much the loss depends on each lane's activations (Brändle 2023, Eq. 5.2)."""

import numpy as np
import torch
import xarray as xr

from lanes.analysis.groups import group_names, unit_groups
from lanes.analysis.probe import SAMPLES, Probe, array, named, quiet
from lanes.data.dataset import Data, Split
from lanes.models.module import LaneNet, Lanes, span


@quiet
def activation_gradients(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    by: str = "lane",
    split: str = "test",
    samples: int | None = SAMPLES,
) -> xr.Dataset:
    """Measure how much the loss depends on each lane.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    off
        Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
    by
        How units are grouped: "lane"; "activation", which divides the one mixed lane of layouts E and R; or
        "auto", by lane if there are several.
    split
        "test", "validation", "train" or "ood". Use "validation" to choose a model or a lane by the result.
    samples
        At most so many samples of the split are used, the same ones every time. None takes all.

    Returns
    -------
    xr.Dataset
        `gradient`, the mean of |∂L/∂a|, and `gradient_x_activation`, that of |a·∂L/∂a|, over
        (`layer`, `lane`). L is one sample's loss, as training measures it, and the mean runs over samples
        and a lane's units. Layers count from 1. A lane is NaN in layers that it does not reach, and 0 if it
        is off.
    """
    probe = Probe(model, data, off)
    layers = unit_groups(probe.network, by)
    names = group_names(layers)
    values = np.full((2, len(layers), len(names)), np.nan)
    by_unit = _unit_gradients(probe, probe.samples(split, samples))
    for layer, (groups, means) in enumerate(zip(layers, by_unit, strict=True)):
        for name, units in groups.items():
            values[:, layer, names.index(name)] = means[:, units].mean(1)
    dims = ("layer", "lane")
    return xr.Dataset(
        {
            "gradient": named(dims, values[0], "mean |∂L/∂a|"),
            "gradient_x_activation": named(dims, values[1], "mean |a·∂L/∂a|"),
        },
        {
            "layer": np.arange(1, len(layers) + 1),
            "lane": names,
            "units": (dims, [[len(groups.get(name, ())) for name in names] for groups in layers]),
        },
        probe.attrs("gradients", split=split.lower()),
    )


def _unit_gradients(probe: Probe, samples: Split) -> list[np.ndarray]:
    """Give each layer's means of |∂L/∂a| and of |a·∂L/∂a|, as an array of shape (2, width)."""
    x, y = samples
    sums = [np.zeros((2, layer.width)) for layer in probe.network.hidden]
    for part, targets in probe.pairs(x, y):
        with torch.enable_grad():
            trace = probe.trace(part)
            loss = probe.task.losses_in_units(probe.in_units(trace.output), targets).sum()
        # A layer whose lanes are all off is a constant, and cuts off the layers before it.
        live = {number: a for number, a in enumerate(trace.activations) if a.requires_grad}
        gradients = torch.autograd.grad(loss, list(live.values()), materialize_grads=True) if live else ()
        for (number, a), gradient in zip(live.items(), gradients, strict=True):
            sums[number] += array(torch.stack([gradient.abs().sum(0), (gradient * a).abs().sum(0)]))
    for layer, total in zip(probe.network.hidden, sums, strict=True):
        for lane in layer.lanes.keys() & set(probe.off):
            total[:, span(layer.lanes[lane])] = 0
    return [total / len(y) for total in sums]
