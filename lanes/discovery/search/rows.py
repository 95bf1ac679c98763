"""The rows that a search is given, and the errors of measurement that weigh them."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lanes.data.dataset import Data, Split
from lanes.data.encoder import gaps
from lanes.data.record import recorded
from lanes.data.schema import Schema
from lanes.discovery.graph import Samples
from lanes.tables.table import listed
from lanes.utils.errors import LanesError, quote

MAX_INPUTS = 200
MAX_MAGNITUDE = 1e100
MAX_ROWS = 8_000
"""Of a larger split, so many samples are drawn."""
MAX_CELLS = 400_000
"""Of a wide one they are fewer, since every fit holds all inputs of all rows."""
FEW_ROWS = 300
"""Of a data set this small no row is held back."""


class Rows(NamedTuple):
    """Constants are fitted to the first `cut` of the `samples`. Any others were held back.

    `sigma` has each row's standard error, where those were given.
    """

    samples: Samples
    cut: int
    schema: Schema
    sigma: np.ndarray | None

    @property
    def held_back(self) -> bool:
        return self.cut < len(self.samples)


def rows_of(data: Data, sigma: str | ArrayLike | None, seed: int, every_row: bool = False) -> Rows:
    """Draw training and validation rows. For `every_row`, or if they are few, all are used for fitting."""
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
    names, random = _split_names(data), np.random.default_rng([seed, 1])
    complete = _complete(data)
    drawn = [random.permutation(places[complete[places]]) for places in map(data.places, names)]
    if few := every_row or sum(map(len, drawn)) <= FEW_ROWS or not len(drawn[1]):
        drawn = [random.permutation(np.concatenate(drawn))]
    most = min(MAX_ROWS, MAX_CELLS // len(data.schema.inputs))
    places = np.concatenate([rows[:most] for rows in drawn[:2]])
    table = data.with_rows({"train": places, "validation": places[:0], "test": places[:0]})
    x, y = (np.asarray(part, np.float64) for part in table.train)
    if not (largest := np.abs(np.column_stack([x, y])).max()) <= MAX_MAGNITUDE:
        raise LanesError(
            f"The data hold a number of size {largest:g}; discovery takes at most {MAX_MAGNITUDE:g}. "
            "Change the units, or narrow the range."
        )
    samples = Samples.of(x, y, table.splitter_of("train").clusters())
    if errors is not None:
        samples = samples.weighted(errors := errors[places], "given")
    elif data.row_weights:  # which say how the errors compare, but not how large they are
        samples = samples.weighted(table.row_weights["train"] ** -0.5, "given")
    # The model must know which rows it was fitted to, so that they are never taken for test rows.
    schema = recorded(table).schema if few and data.columns else data.schema
    return Rows(samples, min(len(drawn[0]), most), schema, errors)


def _complete(data: Data) -> np.ndarray:
    """Mark the rows to use. A gap that was filled is no measurement, and would spoil an exact law."""
    complete = np.ones(sum(len(split.y) for split in data.splits.values()), bool)
    for column in data.columns:
        complete &= column.kind == "category" or ~gaps(column)
    if 2 * complete.sum() < len(complete):
        return complete | True
    if missing := np.count_nonzero(~complete):
        logging.getLogger("lanes").warning("Discovery leaves out %d row(s) with a missing input.", missing)
    return complete


def without_input(data: Data, name: str) -> Data:
    """The data set less its column of errors."""
    schema, column = data.schema, _column(data, name)
    kept = [place for place in range(len(schema.inputs)) if place != column]
    splits = {key: Split(np.delete(part.x, column, 1), part.y) for key, part in data.splits.items()}
    return replace(data, schema=schema.with_inputs(kept), truth=None, **splits)  # type: ignore[arg-type]


def _split_names(data: Data) -> list[str]:
    """Name the table's splits. Where no rows were kept for testing, that one repeats a validation row."""
    repeats = all(np.array_equal(a, b[:1]) for a, b in zip(data.test, data.validation, strict=True))
    return ["train", "validation"] if repeats else ["train", "validation", "test"]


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
    x = np.concatenate([data.splits[name].x for name in _split_names(data)])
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
