"""How each run's learning rate changes from one epoch to the next."""

import math

import numpy as np

from lanes.declarations.settings import MIN_RATE
from lanes.training.engines.base import Group

# The defaults of torch's ReduceLROnPlateau.
PLATEAU_FACTOR = 0.1
PLATEAU_PATIENCE = 10
PLATEAU_THRESHOLD = 1e-4
PLATEAU_LEAST_CHANGE = 1e-8


class Schedule:
    """`rates` holds every run's learning rate for the coming epoch."""

    def __init__(self, group: Group) -> None:
        self._kind, self._epochs = group.settings.schedule, group.epochs
        self._first = np.array([run.lr for run in group.runs], float)
        self.rates = self._first.copy()
        # The rate must fall well before early stopping ends the run.
        self._patience = min(PLATEAU_PATIENCE, group.patience // 2) if group.patience else PLATEAU_PATIENCE
        self._lowest = np.full(len(self.rates), np.inf)
        self._waited = np.zeros(len(self.rates), int)

    def forget(self) -> None:
        """Losses so far are no mark to beat."""
        self._lowest.fill(np.inf)

    def update(self, epochs_done: int, active: np.ndarray, validation: np.ndarray) -> None:
        """`validation` has the loss that each run in `active` has just reached."""
        if self._kind == "cosine":
            factor = (1 + math.cos(math.pi * epochs_done / self._epochs)) / 2
            self.rates = np.maximum(self._first * factor, MIN_RATE)
        elif self._kind == "plateau":
            better = validation < self._lowest[active] * (1 - PLATEAU_THRESHOLD)
            self._lowest[active[better]] = validation[better]
            self._waited[active] = np.where(better, 0, self._waited[active] + 1)
            stalled = self._waited > self._patience
            self._waited[stalled] = 0
            falling = stalled & (self.rates * (1 - PLATEAU_FACTOR) > PLATEAU_LEAST_CHANGE)
            self.rates = np.where(falling, self.rates * PLATEAU_FACTOR, self.rates)
