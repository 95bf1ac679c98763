"""This module describes the units of a committee, which are the same in student and teacher."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lanes.models.activations import ActivationSpec, Pair, activation, parse_definitions
from lanes.models.layouts import split_names
from lanes.theory.hermite import NoTheory
from lanes.theory.kernels import Kernel, kernel_of
from lanes.theory.labels import labelled
from lanes.utils.arrays import float_array
from lanes.utils.errors import LanesError, checked_int, quote
from lanes.utils.values import as_list, plain

MOST_UNITS = 100
MOST_MIXED_UNITS = 8
ALPHA_RANGE = (1e-9, 1e9)
MOST_ALPHAS = 10_000

Units = int | float | str | Sequence[int | str]


@dataclass(frozen=True)
class Committee:
    """In lane i, `sizes[i]` hidden units apply `activations[i]`. A lone lane's size may be infinite."""

    activations: tuple[ActivationSpec | Pair, ...]
    sizes: tuple[float, ...]

    @classmethod
    def parse(cls, names: str, units: Units, define: str | Iterable[str] = "") -> "Committee":
        """Read a name such as `ReLU` or `ReLU-Erf`, and the number of units in all or in each lane."""
        definitions = parse_definitions(define)
        activations = tuple(activation(name, definitions) for name in split_names(str(plain(names))))
        if len(set(activations)) < len(activations):
            raise LanesError(f"{quote(names)} repeats an activation. Name each lane's activation once.")
        return cls(activations, _sizes(units, len(activations)))

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.activations]

    @property
    def units(self) -> float:
        return sum(self.sizes)

    @property
    def mixed(self) -> bool:
        return len(self.sizes) > 1

    @property
    def slices(self) -> list[slice]:
        """Each lane's units."""
        edges = itertools.accumulate(map(int, self.sizes), initial=0)
        return [slice(*pair) for pair in itertools.pairwise(edges)]

    @cached_property
    def kernels(self) -> list[Kernel]:
        """Each lane's kernel with itself."""
        return [self.kernel(lane, lane) for lane in range(len(self.sizes))]

    def function(self, lane: int) -> ActivationSpec:
        entry = self.activations[lane]
        if isinstance(entry, Pair):
            raise NoTheory(
                f"{entry.name} is a pair of functions over two layers, and a committee machine has one "
                "hidden layer, so the theory does not apply. "
                f"It does to each stage: try {' or '.join(entry.stages)}."
            )
        return entry

    def kernel(self, first: int, second: int) -> Kernel:
        """Return the kernel between two lanes. Raise `NoTheory` if there is none."""
        return kernel_of(*map(self.function, sorted((first, second))))

    def result(self, data: xr.Dataset, **attrs: object) -> xr.Dataset:
        """Label a result, and name the committee in it. Only mixed lanes keep the dimension `lane`."""
        if not self.mixed:
            data = data.isel(lane=0, drop=True, missing_dims="ignore")
        return labelled(data.assign_attrs(activation="-".join(self.names), K=self.units, **attrs))


def _sizes(units: Units, lanes: int) -> tuple[float, ...]:
    # The coordinate K of a phase diagram holds floats, for the sake of inf.
    given = [int(size) if isinstance(size, float) and size.is_integer() else size for size in as_list(units)]
    if lanes == 1 and len(given) == 1:
        if str(given[0]).strip().lower() in ("inf", "infinity", "∞"):
            return (math.inf,)
        try:
            return (checked_int("The number of units", given[0], 1, MOST_UNITS),)
        except LanesError as error:
            raise LanesError(f"{str(error)[:-1]}, or inf.") from None
    if lanes > MOST_MIXED_UNITS:
        raise LanesError(f"There are {lanes} lanes. Name at most {MOST_MIXED_UNITS} activations.")
    if len(given) == 1:
        share, spare = divmod(
            checked_int("The number of units in mixed lanes", given[0], lanes, MOST_MIXED_UNITS), lanes
        )
        return tuple(share + (lane < spare) for lane in range(lanes))
    if len(given) != lanes:
        raise LanesError(
            f"There are {len(given)} numbers of units for {lanes} activation{'s' * (lanes > 1)}. "
            "Give one number for all lanes together, or one for each lane."
        )
    sizes = tuple(checked_int("A lane's number of units", size, 1, MOST_MIXED_UNITS) for size in given)
    checked_int("The number of units in mixed lanes", sum(sizes), lanes, MOST_MIXED_UNITS)
    return sizes


def alphas(alpha: ArrayLike) -> np.ndarray:
    """Check the user's values of α, and return them as a flat array."""
    found, (low, high) = np.atleast_1d(float_array(alpha)), ALPHA_RANGE
    remedy = f"Give 1 to {MOST_ALPHAS} numbers from {low:g} to {high:g}."
    if found.ndim != 1 or not 1 <= len(found) <= MOST_ALPHAS:
        raise LanesError(f"alpha has shape {found.shape}. {remedy}")
    if len(outside := found[~((found >= low) & (found <= high))]):
        raise LanesError(f"alpha is {quote(outside[0] if len(found) > 1 else alpha)}. {remedy}")
    return found
