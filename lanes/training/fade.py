"""`lane_loss="fade"`: a training that ends on one lane in each module.

All lanes train together at first. A race between the networks that could be cut from them then finds the
lanes to stay, and weights with which those manage alone. The training goes on within bounds that close in on
these weights, and on zero for the other lanes' outgoing ones. So deleting those lanes then changes nothing.

Bounds on the losers alone are not enough: a network inflates their units to keep using them to the last.
"""

import math

import numpy as np

from lanes.training.cuts import cut_network, outgoing_weights
from lanes.training.engines.base import Engine, Group
from lanes.training.race import Start, race

BEGINS, ENDS, SETTLES = 0.1, 0.25, 0.5
"""As shares of the epochs: when the lanes are chosen, when the others are gone, and when the rate falls."""


class Fade:
    """`start` makes the race's engines. `end` is the first epoch, from 0, that is trained without the losers.

    `strengths` (runs, lanes) is 1 for a lane that is whole, and 0 for one that is gone.
    """

    def __init__(self, group: Group, engine: Engine, start: Start) -> None:
        self._group, self._engine, self._start = group, engine, start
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
        """Gives each weight its goal, or NaN if it has none, and notes how far away that is."""
        weights, network = self._engine.weights(best=False), self._group.network
        self._goal, self._gone = np.full_like(weights, np.nan), np.zeros(weights.shape, bool)
        winners = race(self._group, {run: weights[run] for run in active}, self._start)
        for run, (kept, vector) in winners.items():
            places = cut_network(network, kept)[1]
            self._goal[run, places[places >= 0]] = vector[places >= 0]
            self._losing[run] = ~np.isin(range(len(network.lanes)), kept)
        for lane, places in enumerate(outgoing_weights(network)):
            self._gone[np.ix_(self._losing[:, lane], places)] = True
        self._goal[self._gone] = 0
        self._reach = np.abs(weights - self._goal)

    def rate_factor(self, epoch: int) -> float:
        """One lane has few weights to share a step's noise, so the rate falls along a cosine to the end."""
        progress = max(0.0, (epoch / self._group.epochs - SETTLES) / (1 - SETTLES))
        return (1 + math.cos(math.pi * progress)) / 2

    @property
    def shares(self) -> np.ndarray:
        """(runs, lanes): each lane's part of its module's strength."""
        modules = np.array(self._group.network.lane_modules)
        return self.strengths / (self.strengths @ (modules[:, None] == modules))
