"""How long a run takes on one CPU core.

The time is estimated from fixed constants, those of one AVX2 core, and never measured. Work that is planned
by it is therefore the same on every machine and under any load.
"""

import math

from lanes.models.network import Network

RUN_SECONDS = 0.01
"""What a run costs before its first step and after its last."""

_EPOCH_SECONDS = 1e-4
_PARAMETER_SECONDS = 8.5e-11  # for each sample
_UNIT_SECONDS = 9e-10
_TORCH_STEP_SECONDS = 5e-4
_VALIDATION = 1.1


def epoch_seconds(network: Network, rows: int, batch_size: int, on_torch: bool = False) -> float:
    """Estimate the time for one run to train on `rows` once, and to validate."""
    units = network.inputs + sum(layer.width for layer in network.layers)
    sample = network.parameters * _PARAMETER_SECONDS + units * _UNIT_SECONDS
    steps = math.ceil(rows / batch_size)
    return _EPOCH_SECONDS + _VALIDATION * steps * (batch_size * sample + on_torch * _TORCH_STEP_SECONDS)
