"""The mean of several models as one network, with all their lanes side by side."""

from collections.abc import Sequence

import numpy as np
import torch

from lanes.models.module import LaneNet, span
from lanes.models.network import Lane, Network
from lanes.models.weights import vector_size


@torch.no_grad()
def mean_model(models: Sequence[LaneNet]) -> LaneNet:
    """Its output is the mean of theirs, which for classes are logits.

    They share a schema, and have one module and no batch norm. A shallow one's lanes go on with Identity
    units, which carry what they add to the output.
    """
    first = models[0].network
    depth, outputs = max(model.network.depth for model in models), first.outputs
    carrying = (("Identity", outputs),)
    lanes = [
        Lane(lane.layers + (carrying,) * (depth - len(lane.layers)), lane.definitions)
        for model in models
        for lane in model.network.lanes
    ]
    network = Network((tuple(lanes),), first.inputs, outputs)
    mean = LaneNet(network, models[0].schema, weights=np.zeros(vector_size(network), np.float32))
    sources = [(model, own) for model in models for own in range(len(model.network.lanes))]
    for lane, (model, own) in enumerate(sources):
        _copy_lane(mean, lane, model, own)
    mean.block(-1).weight /= len(models)
    mean.block(-1).bias.copy_(torch.stack([model.block(-1).bias for model in models]).mean(0))
    return mean


def _copy_lane(mean: LaneNet, lane: int, model: LaneNet, own: int) -> None:
    ours, theirs = mean.network.hidden, model.network.hidden
    for name in ("weight", "bias"):
        opening = getattr(model.block(0), name)[span(theirs[0].lanes[own])]
        getattr(mean.block(0), name)[span(ours[0].lanes[lane])] = opening
    for number in range(1, len(theirs)):
        mean.block(number, lane).load_state_dict(model.block(number, own).state_dict())
    for number, (our, their) in enumerate(zip(ours, theirs, strict=False)):
        places = [
            [f"{number}_{place}" for place, segment in enumerate(layer.segments) if segment.lane == wanted]
            for layer, wanted in ((our, lane), (their, own))
        ]
        for target, source in zip(*places, strict=True):
            if source in model.shapes:
                mean.shapes[target].copy_(model.shapes[source])
    outgoing = model.block(-1).weight[:, span(theirs[-1].lanes[own])]
    for number in range(len(theirs), len(ours)):
        mean.block(number, lane).weight.copy_(outgoing)
        outgoing = torch.eye(len(outgoing))
    mean.block(-1).weight[:, span(ours[-1].lanes[lane])] = outgoing
