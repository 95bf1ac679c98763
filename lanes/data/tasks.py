"""What a target means: its loss and score, and how a network's outputs become predictions.

Outputs lie along dimension 1 of a tensor, whatever comes before and after. Tensors' own methods do all the
work, so that this module needs no import of torch.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from lanes.utils.errors import LanesError

if TYPE_CHECKING:
    from torch import Tensor

KernelLoss = IntEnum("KernelLoss", "SQUARED_ERROR CROSS_ENTROPY DOUBLE_SOFTMAX", start=0)
"""The losses whose gradients the CPU's and the GPU's kernel spell out."""


class Targets:
    """The part of a `Schema` that a task reads."""

    target: str
    classes: tuple[str, ...]
    target_shift: float
    target_scale: float
    targets: tuple[str, ...]
    target_shifts: tuple[float, ...]
    target_scales: tuple[float, ...]


class Task:
    """Values, fitted by least squares. Another task is a subclass that says when it `applies`."""

    loss_name: ClassVar[str] = "mean squared error"
    kernel_loss: ClassVar[KernelLoss | None] = KernelLoss.SQUARED_ERROR
    """None leaves the task to the torch engine, where autograd finds the gradient of `losses`."""
    classifies: ClassVar[bool] = False
    """Whether there is an accuracy, and figures show decisions rather than errors."""

    def __init__(self, schema: Targets) -> None:
        self.schema = schema

    def __init_subclass__(cls) -> None:
        if "losses" in vars(cls) and "kernel_loss" not in vars(cls):
            cls.kernel_loss = None  # or a kernel would train by the parent's loss

    @classmethod
    def applies(cls, schema: Targets, settings: Mapping[str, object]) -> bool:
        """Asked only once the parent class applies."""
        return True

    @classmethod
    def of(cls, schema: Targets, settings: Mapping[str, object]) -> Task:
        """The most special task that applies. `settings` are those of a run or a model, as far as known."""
        special = (each for each in cls.__subclasses__() if each.applies(schema, settings))
        return found.of(schema, settings) if (found := next(special, None)) else cls(schema)

    @property
    def least_squares(self) -> bool:
        """Whether linear solves and Levenberg–Marquardt minimise the loss."""
        return self.kernel_loss is KernelLoss.SQUARED_ERROR

    @property
    def loss_scale(self) -> float:
        """A loss in the network's units, times this, is in the user's."""
        return self.schema.target_scale**2

    @property
    def output_names(self) -> tuple[str, ...]:
        return (self.schema.target,)

    @property
    def target_columns(self) -> int:
        """How many numbers of a sample say what is right."""
        return 1

    @property
    def output_scales(self) -> tuple[float, ...]:
        """One for each output, or one for all."""
        return (self.schema.target_scale,)

    def in_units(self, output: Tensor) -> Tensor:
        """(..., outputs) as the network gives them, in the user's units."""
        return output * self.schema.target_scale + self.schema.target_shift

    def losses_in_units(self, output: Tensor, y: Tensor) -> Tensor:
        """`losses` times `loss_scale`, from (samples, outputs) and targets in the user's units."""
        return self.losses(output, y)

    def scale_target(self, y: np.ndarray) -> np.ndarray:
        """(samples,) in the user's units, as the network should give them."""
        return (y - self.schema.target_shift) / self.schema.target_scale

    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        """(samples, outputs): what `predictions` should be for these targets."""
        return y[:, None]

    def typical_output(self, y: np.ndarray) -> float:
        """Where an untrained output does best to start."""
        return float(y.mean())

    def constant_output(self, y: np.ndarray) -> np.ndarray:
        """(outputs,): the best that can be said of these targets without their inputs."""
        return self.ideal_outputs(y).mean(0, dtype=float)

    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        """Each sample's loss. `y` is shaped as `output` without its dimension 1."""
        return (output.squeeze(1) - y.to(output.dtype)) ** 2

    def hits(self, output: Tensor, y: Tensor) -> Tensor:
        """1 for each sample that is right, and NaN if that has no meaning. Its mean is the accuracy."""
        return output.new_full(output[:, 0].shape, np.nan)

    def predictions(self, output: Tensor) -> Tensor:
        """From outputs in the user's units."""
        return output

    def columns(self, predictions: np.ndarray, probabilities: bool) -> dict[str, np.ndarray]:
        """A table's columns, from (samples, outputs)."""
        if probabilities:
            raise LanesError("probabilities needs a classifier, but this model gives values. Leave it out.")
        if predictions.shape[1] == len(self.output_names):
            return dict(zip(self.output_names, predictions.T, strict=True))
        return {f"{self.schema.target}{i}": column for i, column in enumerate(predictions.T, 1)}


class SeveralTargets(Task):
    """Values side by side, which lie along the last dimension of `y`.

    Their units differ, so each error counts in its target's standard deviations, and the loss is their mean.
    """

    loss_name = "mean squared standardised error"
    kernel_loss = KernelLoss.SQUARED_ERROR

    @classmethod
    def applies(cls, schema: Targets, settings: Mapping[str, object]) -> bool:
        return bool(schema.targets)

    @property
    def least_squares(self) -> bool:
        return False  # the solvers fit one output

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.schema.targets

    @property
    def target_columns(self) -> int:
        return len(self.schema.targets)

    @property
    def output_scales(self) -> tuple[float, ...]:
        return self.schema.target_scales

    def in_units(self, output: Tensor) -> Tensor:
        return output * output.new_tensor(self.output_scales) + output.new_tensor(self.schema.target_shifts)

    def losses_in_units(self, output: Tensor, y: Tensor) -> Tensor:
        return ((output - y) / output.new_tensor(self.output_scales)).square().mean(1)

    def scale_target(self, y: np.ndarray) -> np.ndarray:
        return (y - np.array(self.schema.target_shifts)) / np.array(self.output_scales)

    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        return y

    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        return (output - y.movedim(-1, 1).to(output.dtype)).square().mean(1)


class Colours(SeveralTargets):
    """A picture's red, green and blue share one unit, and so are not standardised."""

    loss_name = Task.loss_name

    @classmethod
    def applies(cls, schema: Targets, settings: Mapping[str, object]) -> bool:
        return set(schema.target_scales) == {1}


class Classification(Task):
    """One of several classes. Targets are the classes' numbers, and outputs their logits."""

    loss_name = "cross-entropy"
    kernel_loss = KernelLoss.CROSS_ENTROPY
    classifies = True

    @classmethod
    def applies(cls, schema: Targets, settings: Mapping[str, object]) -> bool:
        return bool(schema.classes)

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.schema.classes

    def scale_target(self, y: np.ndarray) -> np.ndarray:
        return y

    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        return np.eye(len(self.output_names))[y.astype(int)]

    def typical_output(self, y: np.ndarray) -> float:
        return 0.0

    def constant_output(self, y: np.ndarray) -> np.ndarray:
        counts = np.bincount(y.astype(int), minlength=len(self.output_names)) + 0.5  # no class is impossible
        return np.log(counts / counts.sum())

    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        return -output.log_softmax(1).gather(1, y.long().unsqueeze(1)).squeeze(1)

    def hits(self, output: Tensor, y: Tensor) -> Tensor:
        return ((output.max(1).indices == y) & output.isfinite().all(1)).to(output.dtype)

    def predictions(self, output: Tensor) -> Tensor:
        return output.softmax(1)

    def columns(self, predictions: np.ndarray, probabilities: bool) -> dict[str, np.ndarray]:
        chosen = np.array([*self.output_names, None], object)[decisions(predictions)]
        shares = {f"p({name})": p for name, p in zip(self.output_names, predictions.T, strict=True)}
        return {self.schema.target: chosen} | (shares if probabilities else {})


class DoubleSoftmax(Classification):
    """Brändle (2023) fed probabilities to a loss that expects logits."""

    kernel_loss = KernelLoss.DOUBLE_SOFTMAX

    @classmethod
    def applies(cls, schema: Targets, settings: Mapping[str, object]) -> bool:
        return bool(settings.get("double_softmax"))

    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        return super().losses(output.softmax(1), y)


def decisions(scores: np.ndarray) -> np.ndarray:
    """The class chosen for each row of logits or probabilities, or -1 where they are not finite."""
    return np.where(np.isfinite(scores).all(1), scores.argmax(1), -1)
