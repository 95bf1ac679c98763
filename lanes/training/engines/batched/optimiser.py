"""The optimisers on (runs, parameters), with a learning rate for each run and no number read by the host."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from lanes.models.weights import slots
from lanes.training.engines.base import ADAM_BETAS, ADAM_EPSILON, Group
from lanes.training.settings import Settings

_MANY_PARAMETERS = 8_192
_PLAIN_ADAM: dict[str, Any] = {
    "beta1": ADAM_BETAS[0],
    "beta2": ADAM_BETAS[1],
    "eps": ADAM_EPSILON,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}


def moment_count(settings: Settings) -> int:
    return 1 if settings.optimiser == "sgd" else 2


class Optimiser:
    """The caller fills in `lr` (runs, 1), `moments` (moments, runs, parameters) and `steps` taken so far."""

    def __init__(self, group: Group, weights: Tensor) -> None:
        settings, network = group.settings, group.network
        self._settings, self._weights, self._decay = settings, weights, group.weight_decay
        self.lr = weights.new_zeros(len(weights), 1)
        self.moments = weights.new_zeros(moment_count(settings), *weights.shape)
        self.steps = weights.new_zeros(())
        self._log_betas = torch.stack([weights.new_full((), math.log(beta)) for beta in ADAM_BETAS])
        if settings.l1 or settings.l2 or self._decay:
            self._regularised = weights.new_zeros(weights.shape[1])
            for place in slots(network):
                for matrix in place.weights:
                    self._regularised[matrix].fill_(1)

    def step(self, gradient: Tensor) -> None:
        """`gradient` is used up as scratch space."""
        settings, weights = self._settings, self._weights
        if settings.l1:
            gradient.addcmul_(weights.sign(), self._regularised, value=settings.l1)
        if settings.l2:
            gradient.addcmul_(weights, self._regularised, value=settings.l2)
        if self._decay:
            weights.addcmul_(weights * self._regularised, self.lr, value=-self._decay)
        if settings.optimiser == "sgd":
            velocity = self.moments[0]
            torch.add(gradient, velocity, alpha=settings.momentum, out=velocity)
            weights.addcmul_(velocity, self.lr, value=-1)
        elif weights.is_cpu and weights.shape[1] >= _MANY_PARAMETERS:
            self._adam_by_run(gradient)
        else:
            self._adam_together(gradient)

    def _adam_by_run(self, gradient: Tensor) -> None:
        """torch's fused Adam passes through memory once, but takes a single learning rate a call."""
        rates = self.lr.flatten().tolist()
        for rate in set(rates):
            runs = [run for run, own in enumerate(rates) if own == rate]
            weights, slopes, means, squares = (
                [tensor[run] for run in runs] for tensor in (self._weights, gradient, *self.moments)
            )
            steps = [self.steps.clone() for _ in runs]
            adam(weights, slopes, means, squares, [], steps, fused=True, lr=rate, **_PLAIN_ADAM)
        self.steps += 1

    def _adam_together(self, gradient: Tensor) -> None:
        mean, square = self.moments
        mean.lerp_(gradient, 1 - ADAM_BETAS[0])
        square.lerp_(gradient.square_(), 1 - ADAM_BETAS[1])
        # Bias corrections and learning rate all go into the divisor, which saves passes over the weights.
        first, second = (self.steps.add_(1) * self._log_betas).expm1_().neg_()
        factor = first / self.lr
        divisor = (
            torch.sqrt(square, out=gradient).mul_(factor * second.rsqrt()).add_(factor, alpha=ADAM_EPSILON)
        )
        self._weights.addcdiv_(mean, divisor, value=-1)
