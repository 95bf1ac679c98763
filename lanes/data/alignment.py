"""A data set in the terms of a model that may have been trained on other rows, or another split of them."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lanes.data.categories import match_categories
from lanes.data.dataset import Data, Split, remembered
from lanes.data.encoder import encode_all, encoding_notes, implied_columns
from lanes.data.preparation import split_by
from lanes.data.record import recorded, recorded_places
from lanes.data.schema import InputColumn, Schema
from lanes.tables.table import log_notes
from lanes.utils.errors import LanesError, quote


def aligned(data: Data, schema: Schema) -> Data:
    """Give the same rows with the schema's inputs, targets, classes and scaling.

    Rows that the schema's model has met go to the split that they were in then. So a split may be left empty.
    """
    if schema == data.schema and schema.split_record in (None, data.schema.split_record):
        return data
    key = schema, schema.split_record, schema.split_seed
    return remembered(data, "aligned", key, lambda: _with_schema(data, schema))


def aligned_for_training(data: Data, schema: Schema) -> Data:
    """Like `aligned`, but every split has rows, and the record takes in the new ones."""
    if (seen := aligned(data, schema)) is data or not seen.columns:
        return seen
    places = {name: seen.places(name) for name in seen.splits}
    held = np.concatenate([places["validation"], places["test"]])
    if not (len(places["validation"]) and len(places["test"])):  # a search trains on its validation rows too
        if len(held) < 2 or seen.splitter_of("validation", "test").group_count < 2:
            raise LanesError(
                f"The model was trained on nearly all rows of {quote(data.name)}, which leaves none to "
                "validate and test further training on. Add new rows, or train a new model."
            )
        halves = seen.splitter_of("validation", "test").folds(2, np.random.default_rng(0))[0]
        seen = seen.with_rows(places | {"validation": held[halves[0]], "test": held[halves[1]]})
    return recorded(seen)


def _with_schema(data: Data, schema: Schema) -> Data:
    if schema.split_record is None and schema.input_scale and data.order is not None:
        # A sweep's store keeps only the seed of a split, and the scaling shows whether the table is the same.
        with suppress(LanesError):
            if (again := split_by(data, schema.split_seed)).schema.input_shift == schema.input_shift:
                data, schema = again, replace(schema, split_record=again.schema.split_record)
        if schema.split_record is None:
            logging.getLogger("lanes").warning(
                "The model does not record its training rows, and had another split or table than %s. If "
                "it was trained on any of these rows, the errors are too low.",
                quote(data.name),
            )
    x, columns = _inputs(data, schema)
    splits = Split(x, _targets(data, schema)).dealt({name: data.places(name) for name in data.splits})
    truth = data.truth if schema.inputs == data.schema.inputs else None
    seen = replace(data, schema=replace(schema, columns=columns), truth=truth, **splits)
    if not (columns and data.columns):
        return replace(seen, schema=schema, columns=(), order=None)
    places = recorded_places(seen)
    if not len(places["train"]):  # figures and baselines take their ranges from there
        places["train"] = data.places("train")
    return replace(seen, schema=replace(schema, columns=columns)).with_rows(places)


def _inputs(data: Data, schema: Schema) -> tuple[np.ndarray, tuple[InputColumn, ...]]:
    """Give the model's inputs for the rows of all splits, and the encoder, if that gave them."""
    own, given = schema.inputs, data.schema.inputs
    read = {column.name: column for column in data.columns}
    fitted = schema.columns or implied_columns(schema, read)
    extra = {c.name for c in data.schema.columns if c.kind != "date"} - {c.name for c in fitted}
    if not extra and all(
        c.name in read and (read[c.name].kind == "category") == bool(c.categories) for c in fitted
    ):
        log_notes(data.name, encoding_notes(fitted, [read[column.name] for column in fitted]))
        return encode_all(fitted, data.columns), fitted
    x = data.joined("x")
    if set(own) == set(given):
        return x[:, [given.index(name) for name in own]], ()
    if len(own) == len(given) and Schema.numbered(len(own)).inputs in (own, given):
        return x, ()
    wanted, found = (", ".join([c.name for c in s.columns] or s.inputs) for s in (schema, data.schema))
    raise LanesError(
        f"The model's inputs are {quote(wanted, 200)}, but those of {quote(data.name)} are "
        f"{quote(found, 200)}. Choose or rename the columns to match."
    )


def _targets(data: Data, schema: Schema) -> np.ndarray:
    """Give the model's targets, or its numbers of the classes, for the rows of all splits."""
    y = data.joined("y")
    if schema.classes or data.schema.classes:
        numbers = match_categories(data.schema.classes, schema.classes)
        if not len(numbers) or numbers.min() < 0:
            model, rows = (
                f"the classes {quote(', '.join(names))}" if names else "values"
                for names in (schema.classes, data.schema.classes)
            )
            raise LanesError(
                f"The model predicts {model}, but {quote(data.name)} has {rows}. Give data of the kind that "
                "it was trained on, or train a new model."
            )
        return numbers[y.astype(int)].astype(y.dtype)
    own, given = schema.targets or (schema.target,), data.schema.targets
    if not schema.targets and not given:
        return y
    if not set(own) <= set(given):
        raise LanesError(
            f"The model predicts {quote(schema.target, 200)}, but {quote(data.name)} has "
            f"{quote(data.schema.target, 200)}. Choose or rename the targets to match."
        )
    return y[:, list(map(given.index, own)) if schema.targets else given.index(schema.target)]
