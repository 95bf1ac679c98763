"""The extra training that cut networks and their uncut controls all get."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lanes.data.dataset import Data, thin
from lanes.elimination.least_squares import evaluate, fit_least_squares
from lanes.models.module import LaneNet
from lanes.models.network import Network
from lanes.training.loop import Training
from lanes.training.settings import Settings
from lanes.utils.watching import stage

POLISH_PARAMETERS = 2_000
_POLISH_SAMPLES = 4_000
_INHERITED = ("batch_size", "l1", "l2", "double_softmax")


class Phase(NamedTuple):
    """A phase trains for a `share` of the epochs at several multiples of the base rate. The best goes on."""

    name: str
    share: float
    rates: tuple[float, ...]


# A lane alone starts far from a minimum, so the rate starts high. Most of the final gain comes as it falls.
PHASES = (
    Phase("Trying lanes", 0.05, (10, 1)),
    Phase("Fine-tuning", 0.55, (3, 1)),
    Phase("Fine-tuning more slowly", 0.25, (0.25,)),
    Phase("Settling", 0.15, (0.04,)),
)


@dataclass(eq=False)
class Attempt:
    """An attempt holds the lanes `kept` of one run's model, with their best weights so far.

    `losses` has the validation loss after each phase.
    """

    run: int
    kept: tuple[int, ...]
    network: Network
    weights: np.ndarray
    losses: list[float] = field(default_factory=list)


class Tuner:
    """The tuner runs Adam on the plain loss, and keeps the best weights. `running` goes to `Training`."""

    def __init__(self, models: Sequence[LaneNet], data: Data, epochs: int, running: dict[str, Any]) -> None:
        first, patience = models[0], max(10, epochs // 10)
        inherited = {name: first.settings[name] for name in _INHERITED if name in first.settings}
        self._settings = Settings(data, batch_norm=first.network.batch_norm, patience=patience, **inherited)
        self._seeds = [model.settings.get("seed", 0) for model in models]
        self._data, self._epochs, self._running = data, epochs, running
        # Adam moves every weight by about the rate, and so a unit's input by the rate times its fan-in.
        fan_in = max(len(block.source) for layer in first.network.layers for block in layer.blocks)
        self._rate = min(1e-3, 0.1 / fan_in)

    def train(self, attempts: Sequence[Attempt], phase: Phase) -> None:
        """Attempts with the same network train side by side, whichever run they come from."""
        groups: dict[Network, list[Attempt]] = defaultdict(list)
        for attempt in attempts:
            groups[attempt.network].append(attempt)
        for number, (network, group) in enumerate(groups.items()):
            changes: dict[str, Any] = {"model": network, "epochs": math.ceil(self._epochs * phase.share)}
            settings = replace(self._settings, **changes)
            runs = [
                replace(settings, seed=self._seeds[attempt.run], lr=self._rate * rate)
                for attempt in group
                for rate in phase.rates
            ]
            weights = np.repeat([attempt.weights for attempt in group], len(phase.rates), 0)
            with stage(number, len(groups)):
                result = Training(runs, weights=weights, **self._running).run()
            losses = result.runs["validation_loss"].values.reshape(len(group), -1)
            for attempt, loss, tuned in zip(group, losses, np.split(result.weights, len(group)), strict=True):
                attempt.weights = tuned[loss.argmin()]
                attempt.losses.append(loss.min())

    def polish(self, attempt: Attempt, steps: int) -> None:
        """Take Levenberg–Marquardt steps, and keep them if they help on validation data in float32."""
        scaled, network = self._data.scaled, attempt.network
        train, (x, y) = thin(scaled["train"], _POLISH_SAMPLES), scaled["validation"]
        fitted = fit_least_squares(network, attempt.weights, train, (x, y), steps)
        with np.errstate(all="ignore"):
            weights = fitted.astype(np.float32)
            loss = np.mean((evaluate(network, weights, x) - y) ** 2) * self._data.schema.target_scale**2
        if loss < attempt.losses[-1]:
            attempt.weights = weights
