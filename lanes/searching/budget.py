"""How long a candidate may train in a given time.

Time is estimated and not measured, so that the same search makes the same runs, which a store then has.
The constants are those of one AVX2 core.
"""

import math
from typing import NamedTuple

from lanes.models.network import Network

RUN_SECONDS = 0.02
"""What a run costs before its first step and after its last."""
SHORTEST_RUN = 2 * RUN_SECONDS

_EPOCH_SECONDS = 1e-4
_PARAMETER_SECONDS = 8.5e-11  # for each sample
_UNIT_SECONDS = 9e-10
_TORCH_STEP_SECONDS = 5e-4
_SCORING = 1.1
_FEWEST_EPOCHS, _MOST_EPOCHS = 5, 1000
_FEWEST_ROWS = 500


class Length(NamedTuple):
    epochs: int
    rows: int


def epoch_seconds(network: Network, rows: int, batch_size: int, on_torch: bool) -> float:
    units = network.inputs + sum(layer.width for layer in network.layers)
    sample = network.parameters * _PARAMETER_SECONDS + units * _UNIT_SECONDS
    steps = math.ceil(rows / batch_size)
    return _EPOCH_SECONDS + _SCORING * steps * (batch_size * sample + on_torch * _TORCH_STEP_SECONDS)


def affordable(seconds: float, epoch: float, rows: int) -> Length:
    """With `epoch` seconds for all rows. Too many rows for a few epochs are halved until they fit."""
    epochs = max(seconds - RUN_SECONDS, seconds / 3) / epoch
    while epochs < _FEWEST_EPOCHS and rows >= 2 * _FEWEST_ROWS:
        epochs, rows = 2 * epochs, rows // 2
    return Length(min(max(int(float(f"{epochs:.2g}")), _FEWEST_EPOCHS), _MOST_EPOCHS), rows)
