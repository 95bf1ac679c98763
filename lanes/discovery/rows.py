"""The rows that a search is given, and the errors of measurement that weigh them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lanes.data.dataset import Data, Split
from lanes.discovery.samples import Samples
from lanes.errors import LanesError, quote
from lanes.schema import Schema
from lanes.tables.table import listed

MAX_INPUTS = 200
MAX_MAGNITUDE = 1e100
MAX_ROWS = 8_000
"""Of a larger split, so many samples are drawn."""
FEW_ROWS = 300
"""Of a data set this small no row is held back."""


class Rows(NamedTuple):
    """Constants are fitted to the first `cut` of the `samples`. The others are drawn from `validation`.

    `sigma` has each row's standard error, where those were given.
    """

    samples: Samples
    cut: int
    validation: Split | None
    schema: Schema
    sigma: np.ndarray | None


def rows_of(data: Data, sigma: str | ArrayLike | None, seed: int) -> Rows:
    """Training and validation rows together, as one split alone may be too short to show the rounding."""
    if data.schema.task.classifies:
        raise LanesError(
            f"{quote(data.name)} has classes, but a formula needs a numeric target. Choose regression data."
        )
    if data.schema.targets:
        raise LanesError(
            f"{quote(data.name)} has {len(data.schema.targets)} targets, but a formula has one. Choose one "
            "with target (--target), or with data.for_target(name)."
        )
    errors = None if sigma is None else _errors(data, sigma)
    data = without_input(data, sigma) if isinstance(sigma, str) else data
    if len(data.schema.inputs) > MAX_INPUTS:
        raise LanesError(
            f"{quote(data.name)} has {len(data.schema.inputs):,} inputs; discovery takes at most "
            f"{MAX_INPUTS}. Choose fewer columns."
        )
    splits, random = list(_splits(data).values()), np.random.default_rng([seed, 1])
    few = sum(len(split.y) for split in splits) <= FEW_ROWS
    splits = splits if few else splits[:2]
    starts = np.cumsum([0, *(len(split.y) for split in splits)])
    drawn = [random.permutation(len(split.y))[:MAX_ROWS] for split in splits]
    x = np.concatenate([split.x[rows] for split, rows in zip(splits, drawn, strict=True)], dtype=np.float64)
    y = np.concatenate([split.y[rows] for split, rows in zip(splits, drawn, strict=True)], dtype=np.float64)
    if not (largest := np.abs(np.column_stack([x, y])).max()) <= MAX_MAGNITUDE:
        raise LanesError(
            f"The data hold a number of size {largest:g}; discovery takes at most {MAX_MAGNITUDE:g}. "
            "Change the units, or narrow the range."
        )
    samples = Samples.of(x, y)
    places = np.concatenate([start + rows for start, rows in zip(starts, drawn, strict=False)])
    if errors is not None:
        samples = samples.weighted(errors := errors[places], "given")
    elif data.row_weights:  # which say how the errors compare, but not how large they are
        weights = np.concatenate([data.row_weights[name] for name in _splits(data)])
        samples = samples.weighted(weights[places] ** -0.5, "given")
    cut, validation = (len(y), None) if few else (len(drawn[0]), data.validation)
    return Rows(samples, cut, validation, data.schema, errors)


def without_input(data: Data, name: str) -> Data:
    """The data set less its column of errors."""
    schema, column = data.schema, _column(data, name)

    def less(values: tuple) -> tuple:
        return values[:column] + values[column + 1 :]

    names = ("inputs", "input_shift", "input_scale", "input_low", "input_high")
    fields = {field: less(getattr(schema, field)) for field in names}
    splits = {key: part and Split(np.delete(part.x, column, 1), part.y) for key, part in data.splits.items()}
    return replace(data, schema=replace(schema, **fields), truth=None, **splits)  # type: ignore[arg-type]


def _splits(data: Data) -> dict[str, Split]:
    """Where no rows were kept for testing, that split only repeats a validation row."""
    splits = {"train": data.train, "validation": data.validation}
    repeats = data.test is None or all(
        np.array_equal(a, b[:1]) for a, b in zip(data.test, data.validation, strict=True)
    )
    return splits if repeats else splits | {"test": data.test}


def _column(data: Data, name: str) -> int:
    inputs = data.schema.inputs
    if name == data.schema.target:
        raise LanesError(
            f"sigma is {quote(name)}, which is the target. Choose the target with target (--target)."
        )
    if name not in inputs:
        raise LanesError(
            f"sigma is {quote(name)}, but the other columns of {quote(data.name)} are {listed(inputs)}. "
            "Give one of those, or name it among the inputs when the table is read."
        )
    if len(inputs) == 1:
        raise LanesError(
            f"sigma is {quote(name)}, which is the only input. Give the errors a column of their own."
        )
    return inputs.index(name)


def _errors(data: Data, sigma: str | ArrayLike) -> np.ndarray:
    """For the training, validation and test rows in turn."""
    x = np.concatenate([split.x for split in _splits(data).values()])
    if isinstance(sigma, str):
        errors = x[:, _column(data, sigma)].astype(float)
    else:
        try:
            errors = np.asarray(sigma, float) if np.ndim(sigma) else np.full(len(x), sigma, float)
        except (TypeError, ValueError):
            raise LanesError(
                f"sigma is {quote(sigma)}. Give a column's name, or a number for each row."
            ) from None
        if errors.shape != (len(x),):
            raise LanesError(
                f"sigma has shape {errors.shape}, but {quote(data.name)} has {len(x):,} rows in its splits. "
                "Give one number for each, or the name of a column, which follows rows that are left out."
            )
        errors = errors if data.order is None else errors[data.order[: len(x)].argsort().argsort()]
    if len(wrong := errors[~((errors >= 1 / MAX_MAGNITUDE) & (errors <= MAX_MAGNITUDE))]):
        raise LanesError(
            f"sigma holds {wrong[0]:g}, but an error of measurement must lie between "
            f"{1 / MAX_MAGNITUDE:g} and {MAX_MAGNITUDE:g}. Correct it, or leave that row out."
        )
    return errors
