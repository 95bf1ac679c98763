"""A run kept for comparison."""

from dataclasses import dataclass, field, replace

import numpy as np

from lanes.data.dataset import Data
from lanes.errors import checked_int
from lanes.explorer.editing import network_of
from lanes.explorer.jobs import Job
from lanes.explorer.limits import Limits
from lanes.explorer.live import Snapshot, watched_training
from lanes.models.layouts import is_hand_built
from lanes.training.settings import Settings

MAX_PINS = 4


@dataclass(frozen=True)
class Pin:
    """One seed at an epoch, or with None at its best. A link holds no weights, so `trained` finds them."""

    settings: Settings
    epoch: int | None = None
    off: tuple[int, ...] = ()
    weights: np.ndarray | None = field(default=None, compare=False)
    curve: np.ndarray | None = field(default=None, compare=False)
    own: bool = field(default=False, compare=False)  # the visitor made it, and no link brought it

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Pin":
        run = snapshot.result.runs.isel(run=snapshot.run)
        at_best = run["status"] != "running" and snapshot.epoch == run["best_epoch"]
        curve = run["validation_curve"].values[: int(run["epochs"] if at_best else snapshot.epoch) + 1]
        epoch = None if at_best else snapshot.epoch
        return cls(snapshot.settings, epoch, snapshot.off, snapshot.weights.copy(), curve.copy(), own=True)

    @property
    def title(self) -> str:
        return "Hand-built network" if is_hand_built(self.settings.model) else self.settings.model

    @property
    def uses_upload(self) -> bool:
        return isinstance(self.settings.data, Data)

    def checked(self, limits: Limits) -> "Pin":
        limits.check(settings := self.settings.resolved())
        if self.epoch is not None:
            checked_int("A pin's epoch", self.epoch, 0, limits.epochs)
        return replace(self, settings=settings, off=network_of(settings).find_lanes(self.off))

    def trained(self, job: Job, limits: Limits) -> "Pin":
        """A run depends on its settings and seed alone, so training it again gives the weights pinned."""
        training = watched_training([self.settings], job, job.checkpoint, limits)
        while not training.finished and training.epoch != self.epoch:
            job.report(None, f"Training {self.title}: epoch {training.epoch}")
            training.step()
        result = training.result(best=self.epoch is None)
        return replace(self, weights=result.weights[0], curve=result.runs["validation_curve"].values[0])
