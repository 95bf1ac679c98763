"""What a model's inputs and output mean: their names, and the scaling between user and network."""

from dataclasses import dataclass

import numpy as np

from lanes.tasks import Task


@dataclass(frozen=True)
class Schema:
    """Shared by a data set and the models trained on it.

    The network sees `(x - input_shift) / input_scale`, and its output times `target_scale`, plus
    `target_shift`, is the prediction. Empty input tuples mean no scaling. `classes` is empty for regression.
    """

    inputs: tuple[str, ...]
    target: str = "y"
    classes: tuple[str, ...] = ()
    input_shift: tuple[float, ...] = ()
    input_scale: tuple[float, ...] = ()
    target_shift: float = 0.0
    target_scale: float = 1.0

    def __post_init__(self) -> None:
        numbers = (*self.input_shift, *self.input_scale, self.target_shift, self.target_scale)
        if not all(isinstance(number, int | float) for number in numbers):
            raise TypeError("shifts and scales must be numbers")
        if not len(self.input_shift) == len(self.input_scale) in (0, len(self.inputs)):
            raise TypeError("every input needs a shift and a scale, or none may have one")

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

    def scale_inputs(self, x: np.ndarray) -> np.ndarray:
        """(samples, inputs) in the user's units, as the network sees them."""
        if not self.input_scale:
            return x
        return (x - np.asarray(self.input_shift, x.dtype)) / np.asarray(self.input_scale, x.dtype)

    def scale_target(self, y: np.ndarray) -> np.ndarray:
        """(samples,) in the user's units, as the network should give them. Class numbers stay as they are."""
        return self.task.scale_target(y)
