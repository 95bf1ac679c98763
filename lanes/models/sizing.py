"""This module finds the width at which a model has a wanted number of parameters."""

import bisect
import math

from lanes.models.layouts import ModelName
from lanes.models.network import MAX_PARAMETERS, MAX_WIDTH, Network
from lanes.utils.errors import LanesError, checked_int

_MOST_MISS = 2


def nearest_width(name: ModelName, like: Network, parameters: int, gated: bool = False) -> int:
    """Find the width whose size is nearest to `parameters`.

    `like` gives the depth, inputs, outputs and batch norm. An R layout counts with its mean over the draws,
    so that all seeds have one width.
    """
    parameters = checked_int("parameters", parameters, 1, MAX_PARAMETERS)
    learnt = [len(entry.at(0).parameters) for entry in name.entries]

    def size(width: int) -> float:
        try:
            network = name.network(width, like.depth, 0, like.inputs, like.outputs, like.batch_norm)
        except LanesError:  # past the limit
            return math.inf
        gates = gated * sum(
            (len(b.source) + 1) * len(b.target) for each in network.hidden for b in each.blocks
        )
        shapes = (
            width * like.depth * sum(learnt) / len(learnt) if name.code == "R" else network.shape_parameters
        )
        return network.parameters - network.shape_parameters + shapes + gates

    widths = range(name.width_step, MAX_WIDTH + 1, name.width_step)
    above = bisect.bisect_left(widths, float(parameters), key=size)
    width = min(widths[max(above - 1, 0) : above + 1], key=lambda width: abs(size(width) - parameters))
    if not parameters / _MOST_MISS <= size(width) <= parameters * _MOST_MISS:
        raise LanesError(
            f"parameters is {parameters:,}, but the nearest that {name} comes on this data is "
            f"{size(width):,.0f}, at width {width}. Give a number nearer to that, or another depth."
        )
    return width
