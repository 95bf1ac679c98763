"""Lane-Loss for many runs at once, in torch, so that it runs on any device and with any activation.

The fused engine has its own, since a compiled kernel cannot call torch. The tests hold both to the oracle.
"""

import math

import torch
from torch import Tensor

from lanes.training.engines.batched.devices import multiply


def lane_entropy(
    modules: list[list[Tensor]], matrices: list[Tensor], criterion: str
) -> tuple[Tensor, Tensor]:
    """Return the entropy in bits, summed over runs and modules, and the lanes' shares (runs, lanes).

    For each module it takes the lanes' last activations, and the matrix that reads them.
    """
    logs = []
    for lanes, matrix in zip(modules, matrices, strict=True):
        outgoing = matrix.split([a.shape[1] for a in lanes], 2)
        scores = [_score(w, a, criterion) for w, a in zip(outgoing, lanes, strict=True)]
        logs.append(torch.stack(scores, 1).log_softmax(1))
    log_shares = torch.cat(logs, 1)
    shares = log_shares.exp()
    return (shares * log_shares).sum() / -math.log(2), shares.detach()


def _score(w: Tensor, a: Tensor, criterion: str) -> Tensor:
    """Score each run from outgoing weights (runs, outputs, units) and activations (runs, units, samples)."""
    if criterion == "weights":
        return w.square().mean((1, 2))
    if criterion == "contribution":  # the mean of (w·a)² factorises, unit by unit
        return (w.square().mean(1) * a.square().mean(2)).mean(1)
    return multiply(w, a - a.mean(2, keepdim=True)).square().mean((1, 2))
