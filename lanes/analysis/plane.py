"""The grid of inputs that a map is drawn over: a line, a plane, or a slice through more inputs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lanes.analysis.probe import SAMPLES, named
from lanes.data.dataset import Data, thin
from lanes.declarations.kinds import Interval
from lanes.utils.arrays import float_array
from lanes.utils.errors import LanesError, checked_float, checked_int, choose_place, quote
from lanes.utils.values import as_list

View = Interval | Sequence[Interval] | None
Inputs = Sequence[int | str] | int | str | None
Held = Mapping[Any, float] | None

MAX_RESOLUTION = 2048
_MAX_CELLS = 200_000_000


class Plane:
    """A plane is a grid of cell centres across one or two inputs.

    The others are held at `at`, or at their training medians, or at their commonest category.

    Without a `view` it spans the training range, or if `wide` the out-of-distribution range too.
    """

    def __init__(
        self, data: Data, view: View, resolution: int, inputs: Inputs, at: Held, *, wide: bool = False
    ) -> None:
        self.data, count = data, len(data.schema.inputs)
        self.columns = _columns(data, inputs)
        self.dims = ("y", "x")[-len(self.columns) :]
        self.shape = (checked_int("The resolution", resolution, 2, MAX_RESOLUTION),) * len(self.columns)
        self.check_size(count)
        self.trained = [_extent(data, column, wide=False) for column in self.columns]
        view = [_extent(data, column, wide) for column in self.columns] if view is None else view
        self.view = _intervals(view, len(self.columns))
        centres = (np.arange(resolution) + 0.5) / resolution
        self.axes = [low + (high - low) * centres for low, high in self.view]
        self.is_slice = count > len(self.columns)
        self.points = self._points(at)

    def check_size(self, per_point: int) -> None:
        """Refuse a grid that would exhaust memory if this many numbers were kept for each point."""
        if math.prod(self.shape) * per_point > _MAX_CELLS:
            most = int((_MAX_CELLS / per_point) ** (1 / len(self.shape)))
            raise LanesError(f"A resolution of {self.shape[0]} needs too much memory. Use at most {most}.")

    def _points(self, at: Held) -> np.ndarray:
        points, given = np.zeros((math.prod(self.shape), len(self.data.schema.inputs))), set(self.columns)
        if self.is_slice:
            points[:] = np.median(thin(self.data.train, SAMPLES // 4).x, 0)
        if not isinstance(at, Mapping | None):
            raise LanesError(f"at is {quote(at)}. Give inputs and their values, as in {{'x3': 0.5}}.")
        for name, value in (at or {}).items():
            column = _column(self.data, name)
            if column in self.columns:
                raise LanesError(f"Input {quote(name)} is an axis of the map, so `at` cannot hold it still.")
            points[:, column] = checked_float(f"The value of {quote(name)}", value, -1e300, 1e300)
            given.add(column)
        for column, values in zip(self.columns, np.meshgrid(*self.axes), strict=True):
            points[:, column] = values.ravel()
        # A row is of exactly one category: the one that is given, or else the commonest of the others.
        for places in self.data.schema.category_places():
            free = [place for place in places if place not in given]
            points[:, places], points[:, free] = points[:, places] > 0.5, 0
            if free:
                points[:, free[0]] = ~points[:, places].any(1)
        return points

    def fold(self, values: np.ndarray) -> np.ndarray:
        """Return (…, points) as (…, y, x)."""
        return values.reshape(*values.shape[:-1], *self.shape)

    def truth(self) -> np.ndarray | None:
        known = self.data.truth
        return None if known is None else self.fold(np.asarray(known(self.points), float).T)

    def coords(self) -> dict[str, Any]:
        """Return `x` and `y`, each with its input's name, the view's bounds and the training range."""
        names = list(map(self.data.schema.label, self.data.schema.inputs))
        return {
            dim: (dim, axis, {"long_name": names[column], "view": list(view), "trained": list(trained)})
            for dim, axis, column, view, trained in zip(
                "xy", self.axes, self.columns, self.view, self.trained, strict=False
            )
        }

    def sample_variables(self, x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
        """Return where samples lie in this plane, and their targets."""
        schema = self.data.schema
        places = {
            f"sample_{dim}": named("sample", x[:, column].astype(float), schema.label(schema.inputs[column]))
            for dim, column in zip("xy", self.columns, strict=False)
        }
        targets = y.astype(int if schema.task.classifies else float)
        return places | {"sample_target": named("sample", targets, schema.label(schema.target))}


def _column(data: Data, name: object) -> int:
    names = data.schema.inputs
    if isinstance(name, str) and name not in names and len(names) > 30:
        raise LanesError(f"Unknown input {quote(name)}. The inputs are {names[0]!r} to {names[-1]!r}.")
    return choose_place("input", name, names)


def _columns(data: Data, inputs: Inputs) -> list[int]:
    if inputs is None:
        every, categories = range(len(data.schema.inputs)), set().union(*data.schema.category_places())
        return ([place for place in every if place not in categories] or list(every))[:2]
    columns = [_column(data, name) for name in as_list(inputs)]
    if len(columns) not in (1, 2) or len(set(columns)) < len(columns):
        raise LanesError(f"inputs is {quote(inputs)}. Name one input, or two different ones.")
    return columns


def _extent(data: Data, column: int, wide: bool) -> Interval:
    if data.picture_size is not None:
        ends = [0.0, data.picture_size[column]]
    elif data.range is not None:
        ends = [*data.range, *(data.ood_range or () if wide else ())]
    else:
        splits = data.splits.values() if wide else [data.train]
        ends = [end(split.x[:, column]) for split in splits if len(split.y) for end in (np.min, np.max)]
    low, high = float(min(ends)), float(max(ends))
    margin = 0.0 if low < high else max(abs(low), 1) / 2
    return low - margin, high + margin


def _intervals(view: object, count: int) -> list[Interval]:
    ends = float_array(view)
    if ends.shape not in ((2,), (1, 2), (count, 2)) or not all(0 < w < np.inf for w in np.diff(ends).flat):
        raise LanesError(f"The view is {quote(view)}. Give (low, high), or one such pair for each axis.")
    return [(low, high) for low, high in np.broadcast_to(ends, (count, 2)).tolist()]
