"""A network's units, grouped by lane or by activation."""

import numpy as np

from lanes.analysis.wiring import wiring
from lanes.models.network import Network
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
    layers, (units, target, source) = unit_groups(network, by), wiring(network)
    owner = np.where(target < units[-1][0], target, source)
    owner[network.parameters :] = -1  # running statistics are no weights
    members = {name: list[int]() for name in group_names(layers)}
    for numbers, groups in zip(units, layers, strict=False):
        for name, group in groups.items():
            members[name].extend(numbers[group])
    return {name: np.isin(owner, own) for name, own in members.items()}
