"""A network's units, grouped by lane or by activation."""

import numpy as np

from lanes.models.network import Network
from lanes.models.weights import slots, unit_shapes, vector_size
from lanes.utils.errors import choose

GROUPINGS = ("lane", "activation", "auto")


def unit_groups(network: Network, by: str) -> list[dict[str, np.ndarray]]:
    """Return, for each hidden layer, the numbers of the units in each group that the layer has.

    `auto` goes by lane, unless there is only one.
    """
    by = choose("grouping", by, GROUPINGS)
    by_lane = by == "lane" or (by == "auto" and len(network.lanes) > 1)
    layers = []
    for layer in network.hidden:
        groups: dict[str, list[int]] = {}
        for segment in layer.segments:
            name = network.lane_names[segment.lane] if by_lane else segment.activation
            groups.setdefault(name, []).extend(segment.units)
        layers.append({name: np.array(units) for name, units in groups.items()})
    return layers


def group_names(layers: list[dict[str, np.ndarray]]) -> list[str]:
    return list(dict.fromkeys(name for groups in layers for name in groups))


def weight_masks(network: Network, by: str) -> dict[str, np.ndarray]:
    """Return which entries of the flat weight vector each group owns.

    A unit owns its incoming weights, bias, batch-norm pair and shapes, and in the last hidden layer its
    weights to the output. So no weight has two owners, and only the output's bias has none.
    """
    layers, places = unit_groups(network, by), slots(network)
    masks = {name: np.zeros(vector_size(network), bool) for name in group_names(layers)}
    for layer, place, groups in zip(network.hidden, places, layers, strict=False):
        for name, units in groups.items():
            mask = masks[name]
            for block, weight, bias in zip(layer.blocks, place.weights, place.biases, strict=True):
                rows = np.isin(block.target, units)
                mask[weight], mask[bias] = rows.repeat(len(block.source)), rows
            if network.batch_norm:
                mask[place.scale][units] = mask[place.shift][units] = True
    for name, mask in masks.items() if network.shape_parameters else ():
        for groups, segments in zip(layers, unit_shapes(network, mask), strict=False):
            for segment, shapes in segments:
                shapes[:] = segment.units.start in groups.get(name, ())
    for name, units in layers[-1].items():
        masks[name][places[-1].weights[0]].reshape(network.outputs, -1)[:, units] = True
    return masks
