"""Runs kept for comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import param

from lanes.explorer.hosting.limits import Limits
from lanes.explorer.state.editing import network_of
from lanes.explorer.state.live import Snapshot, start_training
from lanes.explorer.state.messages import Messages
from lanes.models.layouts import is_hand_built
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, checked_int
from lanes.utils.watching import report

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
        epoch = None if snapshot.at_best else snapshot.epoch
        curve = run["validation_curve"].values[: int(run["epochs"] if epoch is None else epoch) + 1]
        return cls(snapshot.settings, epoch, snapshot.off, snapshot.weights.copy(), curve.copy(), own=True)

    @property
    def title(self) -> str:
        return "Hand-built network" if is_hand_built(self.settings.model) else self.settings.model

    def checked(self, limits: Limits) -> "Pin":
        limits.check(settings := self.settings.resolved())
        if self.epoch is not None:
            checked_int("A pin's epoch", self.epoch, 0, limits.epochs)
        return replace(self, settings=settings, off=network_of(settings).find_lanes(self.off))

    def trained(self, limits: Limits) -> "Pin":
        """A run depends on its settings and seed alone, so training it again gives the weights pinned."""
        training = start_training([self.settings], limits)
        while not training.finished and training.epoch != self.epoch:
            report(None, f"Training {self.title}: epoch {training.epoch}")
            training.step()
        result = training.result(best=self.epoch is None)
        return replace(self, weights=result.weights[0], curve=result.runs["validation_curve"].values[0])


class Pinboard(param.Parameterized):
    pins = param.List([], item_type=Pin)
    shelved = param.List([], item_type=Pin, doc="The visitor's own pins, while a link's take their place")

    def __init__(self, messages: Messages) -> None:
        super().__init__()
        self._messages = messages

    def add(self, shown: Snapshot | None) -> None:
        if shown is None:
            raise LanesError("There is no run to pin yet. Wait for the first epoch.")
        if shown.edits:
            raise LanesError(
                "A pin holds settings, and these weights were changed by hand. Undo the edits first."
            )
        pin = Pin.of(shown)
        if sum(other != pin for other in self.own_pins) >= MAX_PINS:
            raise LanesError(f"{MAX_PINS} runs are pinned, which is the limit. Remove one in the Pins tab.")
        others = [other for other in self.pins if other != pin]
        if len(others) >= MAX_PINS:  # one of a link's makes room
            others.remove(next(other for other in others if not other.own))
        self.param.update(pins=[*others, pin], shelved=[other for other in self.shelved if other != pin])
        self._messages.say(
            f"Pinned {pin.title}. The Pins tab shows {len(self.pins)} side by side."
            if others
            else f"Pinned {pin.title}. Change something, pin again, and compare them in the Pins tab."
        )

    @property
    def own_pins(self) -> list[Pin]:
        return [pin for pin in (*self.shelved, *self.pins) if pin.own]

    def show_pins(self, linked: Sequence[Pin] = (), own: Sequence[Pin] | None = None) -> None:
        """Show a link's pins and shelve the visitor's `own`, or without any show their own again."""
        own = self.own_pins if own is None else own
        known = {pin: pin for pin in (*self.pins, *own)}  # these may need no training
        pins = [known.get(pin, pin) for pin in linked or own]
        self.param.update(pins=pins, shelved=[pin for pin in own if pin not in pins])
