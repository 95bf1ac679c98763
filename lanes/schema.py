"""What a model's inputs and output mean: their names, and the scaling between user and network."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lanes.declarations.settings import DERIVED
from lanes.errors import checked_int, choose
from lanes.tasks import Task

_LATER = ("targets", "target_shifts", "target_scales", "input_low", "input_high", "derived")


@dataclass(frozen=True)
class Schema:
    """Shared by a data set and the models trained on it.

    The network sees `(x - input_shift) / input_scale`, and its output times `target_scale`, plus
    `target_shift`, is the prediction. Empty input tuples mean no scaling. `classes` is empty for regression.
    Several `targets` each have a shift and a scale, and `target` then lists them. The training rows lay
    between `input_low` and `input_high`, if those are known. After its scaled inputs the network is fed those
    `derived` from them, of the kinds in `DERIVED`.
    """

    inputs: tuple[str, ...]
    target: str = "y"
    classes: tuple[str, ...] = ()
    input_shift: tuple[float, ...] = ()
    input_scale: tuple[float, ...] = ()
    target_shift: float = 0.0
    target_scale: float = 1.0
    targets: tuple[str, ...] = ()
    target_shifts: tuple[float, ...] = ()
    target_scales: tuple[float, ...] = ()
    input_low: tuple[float, ...] = field(default=(), compare=False, repr=False)
    input_high: tuple[float, ...] = field(default=(), compare=False, repr=False)
    derived: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        numbers = (*self.input_shift, *self.input_scale, self.target_shift, self.target_scale)
        numbers += (*self.target_shifts, *self.target_scales, *self.input_low, *self.input_high)
        if not all(isinstance(number, int | float) for number in numbers):
            raise TypeError("shifts and scales must be numbers")
        if not len(self.input_shift) == len(self.input_scale) in (0, len(self.inputs)):
            raise TypeError("every input needs a shift and a scale, or none may have one")
        if not len(self.input_low) == len(self.input_high) in (0, len(self.inputs)):
            object.__setattr__(self, "input_low", ())  # the inputs were replaced, so the range is unknown
            object.__setattr__(self, "input_high", ())
        if not len(self.targets) == len(self.target_shifts) == len(self.target_scales) != 1:
            raise TypeError("each of several targets needs a shift and a scale")
        if not set(self.derived) <= set(DERIVED):
            raise TypeError(f"derived inputs are of {DERIVED}")

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Schema":
        fields: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
        return cls(**fields)

    def to_dict(self) -> dict[str, Any]:
        """For JSON. What format 1 lacks is left out while it is empty."""
        return {name: value for name, value in vars(self).items() if value or name not in _LATER}

    @classmethod
    def numbered(cls, inputs: int) -> "Schema":
        return cls(tuple(f"x{i + 1}" for i in range(inputs)))

    @property
    def task(self) -> Task:
        """With no regard to a run's settings, which may change the loss; see `Task.of`."""
        return Task.of(self, {})

    @property
    def outputs(self) -> int:
        return len(self.task.output_names)

    @property
    def names(self) -> tuple[object, ...]:
        """All but the scaling."""
        return self.inputs, self.target, self.classes

    def target_number(self, target: str | int) -> int:
        """The place of a target given by name or number."""
        names = self.targets or (self.target,)
        if isinstance(target, str):
            return names.index(target if target in names else choose("target", target, names))
        return checked_int("A target's number", target, 0, len(names) - 1)

    def for_target(self, number: int) -> "Schema":
        """With that one of several targets alone."""
        one = self.targets[number], (), self.input_shift, self.input_scale
        scaling = self.target_shifts[number], self.target_scales[number]
        return replace(
            Schema(self.inputs, *one, *scaling, derived=self.derived),
            input_low=self.input_low,
            input_high=self.input_high,
        )

    def trained_on(self, x: np.ndarray) -> "Schema":
        """With a range that holds these rows too."""
        ends = np.array([x.min(0), x.max(0), *filter(None, (self.input_low, self.input_high))], float)
        return replace(self, input_low=tuple(ends.min(0).tolist()), input_high=tuple(ends.max(0).tolist()))

    def scale_inputs(self, x: np.ndarray) -> np.ndarray:
        """(samples, inputs) in the user's units, as the network sees them."""
        if not self.input_scale:
            return x
        return (x - np.asarray(self.input_shift, x.dtype)) / np.asarray(self.input_scale, x.dtype)

    @property
    def fed(self) -> tuple[str, ...]:
        """The names of all that the network's first layer reads."""
        if not self.derived:
            return self.inputs
        names = {
            "squares": [f"{name}²" for name in self.inputs],
            "products": [f"{a}·{b}" for a, b in itertools.combinations(self.inputs, 2)],
            "sines": [f"sin {name}" for name in self.inputs],
        }
        return self.inputs + tuple(name for kind in self.derived for name in names[kind])

    def feed(self, z: Any, library: Any = np) -> Any:
        """Scaled inputs (..., inputs), with the derived ones after them. `library` is NumPy or torch."""
        if not self.derived:
            return z
        first, second = (each.tolist() for each in np.triu_indices(len(self.inputs), 1))
        parts = {
            "squares": lambda: z * z,
            "products": lambda: z[..., first] * z[..., second],
            "sines": lambda: library.sin(z),
        }
        return library.concatenate([z, *(parts[kind]() for kind in self.derived)], -1)

    def scale_target(self, y: np.ndarray) -> np.ndarray:
        """Targets in the user's units, as the network should give them. Class numbers stay as they are."""
        return self.task.scale_target(y)
