"""A few numbers for each lane, cheap enough to record for every run of a sweep."""

from collections.abc import Sequence

import numpy as np
import torch

from lanes.analysis.probe import array, quiet
from lanes.data.tasks import Task
from lanes.models.module import LaneNet
from lanes.models.network import Network
from lanes.training.engines.batched.forward import Forward

_NAMES = "gradient", "gradient_activation", "contribution"
_CELLS_AT_ONCE = 2**19


@quiet
def lane_statistics(
    model: LaneNet, x: np.ndarray, y: np.ndarray, runs: tuple[Sequence[Network], np.ndarray]
) -> dict[str, np.ndarray]:
    """Return (runs, lanes) arrays for each lane's last layer, from samples in the user's units.

    `gradient` and `gradient_activation` are those of `activation_gradients`. `contribution` is the standard
    deviation over samples of what the lane sends on, as a root mean square over the units that receive it.
    `runs` has the networks and weights of runs like the model's, since a GPU trains a run in less time than
    building its model would take.
    """
    networks, weights = runs
    size = max(1, _CELLS_AT_ONCE // (len(y) * sum(layer.width for layer in model.network.layers)))
    parts = [
        _measure(model, networks[first : first + size], weights[first : first + size], x, y)
        for first in range(0, len(networks), size)
    ]
    return dict(zip(_NAMES, np.concatenate(parts, 1), strict=True))


def _measure(
    model: LaneNet, networks: Sequence[Network], weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Return an array of shape (3, runs, lanes)."""
    schema, task, forward = model.schema, Task.of(model.schema, model.settings), Forward(networks)
    layers = forward.views(torch.tensor(weights, device="cpu"))
    fed = schema.feed(schema.scale_inputs(x.astype(np.float64)))
    inputs = torch.tensor(fed.T, dtype=layers[0].mean.dtype, device="cpu").expand(len(weights), -1, -1)
    targets = torch.tensor(schema.scale_target(y), dtype=torch.float64)
    with torch.enable_grad():
        record = forward(layers, torch.from_numpy(forward.masks), inputs, training=False)
        loss = task.losses(record.output.double(), targets.expand(len(weights), *y.shape)).sum()
        sent = [lane for module in record.lanes for lane in module]
        gradients = iter(torch.autograd.grad(loss * task.loss_scale, sent))
    readers = [layers[number + 1] for number, layer in enumerate(model.network.hidden) if layer.last]
    columns = []
    for reader, module in zip(readers, record.lanes, strict=True):
        scale = schema.target_scale if reader is layers[-1] else 1
        by_lane = reader.matrices[0].split([a.shape[1] for a in module], 2)
        for a, outgoing in zip(module, by_lane, strict=True):
            gradient = next(gradients)
            means = [part.abs().mean((1, 2), dtype=torch.float64) for part in (gradient, gradient * a)]
            spread = (outgoing.double() @ (a.double() - a[..., :1])).var(2, correction=0).mean(1).sqrt()
            columns.append(torch.stack([*means, scale * spread]))
    return array(torch.stack(columns, 2))
