"""Weights changed by hand. They are kept as a list, so that a link can train the same run again."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lanes.models.network import Network
from lanes.models.weights import slots
from lanes.utils.errors import LanesError, checked_float, checked_int, quote

MAX_EDITS = 100


class Edit(NamedTuple):
    """After `epoch` epochs, entry `place` of that run's flat weights becomes `value`."""

    run: int
    epoch: int
    place: int
    value: float

    def __str__(self) -> str:
        return ":".join(map(repr, self))


def read_edits(texts: list[str]) -> tuple[Edit, ...]:
    checked_int("The number of weights changed by hand", len(texts), 0, MAX_EDITS)
    edits = []
    for text in texts:
        try:
            run, epoch, place, value = text.split(":")
            edit = Edit(int(run), int(epoch), int(place), float(value))
        except ValueError:
            raise LanesError(f"Cannot read the edit {quote(text)}. Write run:epoch:place:value.") from None
        checked_float("A weight", edit.value, -1e30, 1e30)
        edits.append(edit)
    return tuple(edits)


def edited(weights: np.ndarray, edits: Iterable[Edit], epoch: int) -> np.ndarray:
    """(runs, vector size) with that epoch's edits: a copy, or without any the array itself."""
    runs, size = weights.shape
    due = [edit for edit in edits if edit.epoch == epoch and 0 <= edit.run < runs and 0 <= edit.place < size]
    weights = weights.copy() if due else weights
    for edit in due:
        weights[edit.run, edit.place] = edit.value
    return weights


def place_of(network: Network, layer: int, target: int, source: int) -> int:
    """Where the weight from unit `source` to unit `target` of that layer is in the flat vector."""
    layer = checked_int("The layer", layer, 0, network.depth)
    for block, matrix in zip(network.layers[layer].blocks, slots(network)[layer].weights, strict=True):
        if target in block.target and source in block.source:
            return matrix.start + block.target.index(target) * len(block.source) + block.source.index(source)
    raise LanesError("Those two units are not connected. Choose an edge of the network.")
