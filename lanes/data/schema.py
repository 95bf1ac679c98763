"""What a model's inputs and output mean: their names, and the scaling between user and network."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lanes.data.tasks import Targets, Task
from lanes.declarations.settings import DERIVED
from lanes.utils.errors import choose_place

_ALWAYS_STORED = ("inputs", "target", "classes", "input_shift", "input_scale", "target_shift", "target_scale")


class InputColumn(NamedTuple):
    """How one column of a table becomes inputs.

    `kind` is number, date, duration or category. `fill` stands in for a missing cell, with a value for each
    of the column's inputs. `date_order` says how the training table wrote dates such as 01/02/2024.
    """

    name: str
    kind: str
    fill: tuple[float, ...]
    categories: tuple[str, ...] = ()
    date_order: str | None = None

    @property
    def inputs(self) -> tuple[str, ...]:
        if self.kind != "category":
            return (self.name,)
        return tuple(f"{self.name}={category}" for category in self.categories)


class LogScale(NamedTuple):
    """An input with a long tail is taken linearly within `span` of `centre`, and by its logarithm beyond."""

    name: str
    centre: float
    span: float

    def apply(self, x: Any, library: Any = np) -> Any:
        distance = (x - self.centre) / self.span
        side = library.where(distance < 0, -1, 1)  # unlike sign and abs, this keeps the slope at the centre
        return side * library.log(1 + side * distance)


class SplitRecord(NamedTuple):
    """A 64-bit hash of each row of a table, by the split that the row was in."""

    train: bytes
    validation: bytes
    test: bytes


@dataclass(frozen=True)
class Schema(Targets):
    """The names, units and scaling that a data set shares with the models trained on it.

    The network sees `(x - input_shift) / input_scale`, after any `log_scales`. Its output times
    `target_scale`, plus `target_shift`, is the prediction. Empty input tuples mean no scaling. `classes` is
    empty for regression. Several `targets` each have a shift and a scale, and `target` then lists them. The
    training rows lay between `input_low` and `input_high`, if those are known. After its scaled inputs the
    network is fed those `derived` from them, of the kinds in `DERIVED`.

    For a table, `columns` is the fitted encoder, `units` pairs names with their units, and `missing` has the
    codes that were declared for a missing cell. `split_seed` and `split_record` tell which rows were trained
    on.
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
    log_scales: tuple[LogScale, ...] = ()
    columns: tuple[InputColumn, ...] = field(default=(), repr=False)
    units: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    missing: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    split_seed: int = field(default=0, compare=False, repr=False)
    split_record: SplitRecord | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        numbers = (*self.input_shift, *self.input_scale, self.target_shift, self.target_scale)
        numbers += (*self.target_shifts, *self.target_scales, *self.input_low, *self.input_high)
        numbers += tuple(number for column in self.columns for number in column.fill)
        numbers += tuple(number for scale in self.log_scales for number in scale[1:])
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
        fields = {name: _with_tuples(value) for name, value in values.items()}
        fields["columns"] = tuple(InputColumn(*column) for column in fields.get("columns", ()))
        fields["log_scales"] = tuple(LogScale(*scale) for scale in fields.get("log_scales", ()))
        return cls(**fields)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. The split record grows with the table, so it is left out."""
        defaults = vars(Schema(()))
        return {
            name: value
            for name, value in vars(self).items()
            if name != "split_record" and (name in _ALWAYS_STORED or value != defaults[name])
        }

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

    def target_number(self, target: str | int) -> int:
        """The place of a target given by name or number."""
        return choose_place("target", target, self.targets or (self.target,))

    def for_target(self, number: int) -> "Schema":
        """Keep that one of several targets alone."""
        single = replace(self, target=self.targets[number], targets=(), target_shifts=(), target_scales=())
        shift, scale = self.target_shifts[number], self.target_scales[number]
        return replace(single, target_shift=shift, target_scale=scale)

    def with_inputs(self, places: Sequence[int]) -> "Schema":
        """Keep the inputs at those places alone."""
        fields: dict[str, Any] = {
            name: tuple(values[place] for place in places)
            for name in ("inputs", "input_shift", "input_scale", "input_low", "input_high")
            if (values := getattr(self, name))
        }
        kept = set(fields["inputs"])
        return replace(
            self,
            columns=tuple(column for column in self.columns if not kept.isdisjoint(column.inputs)),
            log_scales=tuple(scale for scale in self.log_scales if scale.name in kept),
            **fields,
        )

    def category_places(self) -> list[list[int]]:
        """Give the places of each category column's inputs, the commonest in training first."""
        shares = (dict(zip(c.inputs, c.fill, strict=True)) for c in self.columns if c.kind == "category")
        ordered = (sorted(each, key=each.__getitem__, reverse=True) for each in shares)
        return [[self.inputs.index(name) for name in names if name in self.inputs] for names in ordered]

    def unscaled(self) -> "Schema":
        """The schema of a network that works in the user's own units, as a formula does."""
        return replace(
            self, input_shift=(), input_scale=(), log_scales=(), target_shift=0.0, target_scale=1.0
        )

    def unit(self, name: str) -> str:
        return dict(self.units).get(name, "")

    def label(self, name: str) -> str:
        """An input's or a target's name for an axis, with its unit if it has one."""
        return f"{name} ({unit})" if (unit := self.unit(name)) else name

    def trained_on(self, x: np.ndarray) -> "Schema":
        """With a range that holds these rows too."""
        ends = np.array([x.min(0), x.max(0), *filter(None, (self.input_low, self.input_high))], float)
        return replace(self, input_low=tuple(ends.min(0).tolist()), input_high=tuple(ends.max(0).tolist()))

    def scale_inputs(self, x: Any, library: Any = np) -> Any:
        """Scale (..., inputs) from the user's units to the network's. `library` is NumPy or torch."""
        if self.log_scales:
            scales = {scale.name: scale for scale in self.log_scales}
            columns = [
                scales[name].apply(x[..., place], library) if name in scales else x[..., place]
                for place, name in enumerate(self.inputs)
            ]
            x = library.stack(columns, -1)
        if not self.input_scale:
            return x
        like = partial(np.asarray, dtype=x.dtype) if library is np else x.new_tensor
        return (x - like(self.input_shift)) / like(self.input_scale)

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


def _with_tuples(value: Any) -> Any:
    """JSON has turned them into lists."""
    return tuple(map(_with_tuples, value)) if isinstance(value, list | tuple) else value
