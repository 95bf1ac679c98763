"""`lane_loss="fade"`: a training that ends on one lane in each module.

All lanes train together at first. Every network that could be cut from them is then trained by itself, and
successive halving finds the lanes to stay, and weights with which those manage alone. The training goes on
within bounds that close in on these weights, and on zero for the other lanes' outgoing ones. Deleting those
lanes then changes nothing.

Asking instead which lane is missed least keeps those that carry the most now, such as an Identity lane that
holds a polynomial's size but can never bend.

Bounds on the losers alone are not enough: a network inflates their units to keep using them to the last.
"""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lanes.data.dataset import thin
from lanes.elimination.cuts import Kept, check_choice, cut_network, outgoing_weights, refitted_cuts
from lanes.models.module import LaneNet
from lanes.training.engines.base import Engine, Group
from lanes.training.halving import successive_halving
from lanes.training.loop import Training
from lanes.training.oracle import score_plainly
from lanes.utils.threads import cpu_threads
from lanes.utils.watching import stoppable

BEGINS, ENDS, SETTLES = 0.1, 0.25, 0.5
"""As shares of the epochs: when the lanes are chosen, when the others are gone, and when the rate falls."""
HALVINGS = (0.1, 0.2, 0.4, 0.75)
"""After these shares of the epochs, half of the cuts drop out. Sixteen take all four, and two the last."""

_REFIT_SAMPLES = 2_000
_PLAIN: dict[str, Any] = {"lane_loss": None, "schedule": "constant", "patience": 0, "keep_last": False}


class _Cut(NamedTuple):
    """The lanes `kept` of one run of the fade. It is run number `place` of its own `training`."""

    kept: Kept
    training: Training
    place: int


class Fade:
    """The epoch loop's `WeightBounds` for a fade. `running` has the engine, device and threads for the cuts.

    `strengths` (runs, lanes) is 1 for a lane that is whole, and 0 for one that is gone.
    """

    def __init__(self, group: Group, engine: Engine, running: dict[str, Any]) -> None:
        self._group, self._engine, self._running = group, engine, running
        self._begin, self.end = int(BEGINS * group.epochs), int(ENDS * group.epochs)
        self.strengths = np.ones((len(group.runs), len(group.network.lanes)))
        self._losing = np.zeros(self.strengths.shape, bool)
        self._goal: np.ndarray
        self._reach: np.ndarray
        self._gone: np.ndarray

    def prepare(self, epoch: int, active: np.ndarray) -> None:
        """Set the engine's bounds for this epoch."""
        network = self._group.network
        if len(network.lanes) == len(network.modules):
            return
        if epoch == self._begin:
            self._choose(active)
        if self._begin <= epoch <= self.end:
            left = (self.end - epoch) / (self.end - self._begin + 1)
            self.strengths = np.where(self._losing, left, 1.0)
            reach = self._reach * left
            self._engine.bound(np.fmax(self._goal - reach, -np.inf), np.fmin(self._goal + reach, np.inf))
        elif epoch == self.end + 1:
            self._engine.bound(np.where(self._gone, 0, -np.inf), np.where(self._gone, 0, np.inf))

    def _choose(self, active: np.ndarray) -> None:
        """Give each weight its goal, or NaN if it has none, and note how far away that is."""
        weights, network = self._engine.weights(best=False), self._group.network
        self._goal, self._gone = np.full_like(weights, np.nan), np.zeros(weights.shape, bool)
        for run, cut in zip(active, self._best_cuts(active, weights), strict=True):
            places = cut_network(network, cut.kept)[1]
            self._goal[run, places[places >= 0]] = cut.training.weights()[cut.place][places >= 0]
            self._losing[run] = ~np.isin(range(len(network.lanes)), cut.kept)
        for lane, places in enumerate(outgoing_weights(network)):
            self._gone[np.ix_(self._losing[:, lane], places)] = True
        self._goal[self._gone] = 0
        self._reach = np.abs(weights - self._goal)

    def _best_cuts(self, active: np.ndarray, weights: np.ndarray) -> list[_Cut]:
        """Return, for each active run, the cut that reaches the lowest validation loss by itself."""
        models: dict[Kept, dict[int, LaneNet]] = defaultdict(dict)
        for run in active:
            for kept, model in self._refitted_cuts(run, weights[run]).items():
                models[kept][run] = model
        contests: dict[int, list[_Cut]] = {run: [] for run in active}
        for kept, by_run in stoppable(models.items()):  # runs with the same cut train side by side
            changes: dict[str, Any] = _PLAIN | {"model": next(iter(by_run.values())).network}
            runs = [replace(self._group.runs[run], **changes) for run in by_run]
            vectors = np.stack([model.vector() for model in by_run.values()])
            training = Training(runs, weights=vectors, **self._running)
            for place, run in enumerate(by_run):
                contests[run].append(_Cut(kept, training, place))
        halvings = math.ceil(math.log2(max(map(len, contests.values()))))
        epochs = [math.ceil(share * self._group.epochs) for share in HALVINGS[len(HALVINGS) - halvings :]]
        return successive_halving(
            list(contests.values()), epochs, _train_until, lambda cut: cut.training.best_losses[cut.place]
        )

    def _refitted_cuts(self, run: int, vector: np.ndarray) -> dict[Kept, LaneNet]:
        settings, data = self._group.runs[run], self._group.data
        model = LaneNet(self._group.networks[run], data.schema, weights=vector)
        options, samples = check_choice(model.network, None, None), thin(data.train, _REFIT_SAMPLES)
        with cpu_threads(1):  # so that the choice does not depend on the number of threads
            return refitted_cuts(
                model, samples, options, lambda cut: score_plainly(cut, settings, "validation")[0]
            )

    def rate_factor(self, epoch: int) -> float:
        """One lane has few weights to share a step's noise, so the rate falls along a cosine to the end."""
        progress = max(0.0, (epoch / self._group.epochs - SETTLES) / (1 - SETTLES))
        return (1 + math.cos(math.pi * progress)) / 2

    def shares(self) -> np.ndarray:
        """Return (runs, lanes): each lane's part of its module's strength."""
        modules = np.array(self._group.network.lane_modules)
        return self.strengths / (self.strengths @ (modules[:, None] == modules))


def _train_until(cuts: list[_Cut], epoch: int) -> None:
    for training in dict.fromkeys(cut.training for cut in cuts):
        remaining = {cut.place for cut in cuts if cut.training is training}
        training.stop([place for place in training.active if place not in remaining])
        while training.epoch < epoch and not training.finished:
            training.step()
