"""What each lane looks for in an image."""

import numpy as np
import torch
import xarray as xr

from lanes.analysis.groups import unit_groups
from lanes.analysis.probe import Probe, array, named, quiet
from lanes.data.dataset import Data
from lanes.models.module import LaneNet, Lanes
from lanes.models.network import MAX_WIDTH
from lanes.utils.errors import LanesError, checked_int, quote
from lanes.utils.watching import stoppable


@quiet
def lane_images(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    by: str = "lane",
    units: int = 6,
    split: str = "test",
    samples: int | None = 256,
) -> xr.Dataset:
    """Show what each lane that reads an image looks for in it.

    A sample's score is the logit of its class less the mean of all logits. A lane's saliency is the mean size
    of that part of the score's gradient which passes through the lane, per unit of the scaled pixel.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set of images, or the name of one.
    off
        Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
    by
        How units are grouped: "lane"; "activation", which divides the one mixed lane of layouts E and R; or
        "auto", by lane if there are several.
    units
        How many units of each lane are shown: those with the largest mean |activation × gradient|.
    split
        "test", "validation", "train" or "ood". Use "validation" to choose a model or a lane by the result.
    samples
        At most so many samples of the split are used, the same ones every time. None takes all.

    Returns
    -------
    xr.Dataset
        `saliency` over (`lane`, `channel`, `row`, `column`), and the first layer's `weights`, by `rank` too.
        `unit` gives those units' numbers in the layer.
    """
    probe = Probe(model, data, off)
    shape = probe.data.image_shape
    if shape is None:
        raise LanesError(f"{quote(probe.data.name)} holds no images. Use a data set such as digits or mnist.")
    groups = unit_groups(probe.network, by)[0]
    units = min(checked_int("units", units, 1, MAX_WIDTH), max(map(len, groups.values())))
    saliency, importance = _sensitivities(probe, *probe.samples(split, samples), groups)
    first = array(probe.model.block(0).weight)
    weights, chosen = np.full((len(groups), units, first.shape[1]), np.nan), np.full((len(groups), units), -1)
    for lane, members in enumerate(groups.values()):
        ranked = members[np.argsort(-importance[members], kind="stable")[:units]]
        weights[lane, : len(ranked)], chosen[lane, : len(ranked)] = first[ranked], ranked
    image = ("channel", "row", "column")
    return xr.Dataset(
        {
            "weights": named(("lane", "rank", *image), weights.reshape(-1, units, *shape), "weight"),
            "saliency": named(("lane", *image), saliency.reshape(-1, *shape), "mean |∂score/∂pixel|"),
        },
        {"lane": list(groups), "unit": (("lane", "rank"), chosen)},
        probe.attrs("lane_images", split=split.lower()),
    )


def _sensitivities(
    probe: Probe, x: np.ndarray, y: np.ndarray, groups: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return saliency (lanes, pixels), and the importance of each unit of the first layer."""
    saliency, importance = np.zeros((len(groups), x.shape[1])), np.zeros(probe.network.layers[0].width)
    for part, labels in probe.pairs(x, y):
        with torch.enable_grad():
            pixels = part.clone().requires_grad_()
            trace = probe.trace(pixels)
            score = probe.in_units(trace.output)
            if probe.task.classifies:
                score = score.gather(1, labels.long()[:, None]) - score.mean(1, keepdim=True)
            z, a, total = trace.preactivations[0], trace.activations[0], score.sum()
        if not a.requires_grad:  # every lane is off
            break
        to_z, to_a = torch.autograd.grad(total, [z, a], retain_graph=True, materialize_grads=True)
        importance += array((to_a * a).abs().sum(0))
        for lane, members in enumerate(stoppable(groups.values())):
            through = torch.zeros_like(to_z)
            through[:, members] = to_z[:, members]
            (to_pixels,) = torch.autograd.grad(z, pixels, through, retain_graph=True)
            saliency[lane] += array(to_pixels.abs().sum(0))
    return saliency / len(y) * (probe.model.schema.input_scale or 1), importance
