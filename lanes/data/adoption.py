"""New rows in the terms of a model that was trained on others."""

from dataclasses import replace

import numpy as np

from lanes.data.dataset import Data, Split
from lanes.errors import LanesError, quote
from lanes.schema import Schema


def as_seen_by(data: Data, schema: Schema) -> Data:
    """The same samples, with the schema's scaling, its order of inputs and targets, and its class numbers."""
    if schema == data.schema:
        return data
    columns, classes, targets = _columns(data, schema), _classes(data, schema), _targets(data, schema)
    in_order = columns == list(range(len(data.schema.inputs)))

    def adopted(split: Split) -> Split:
        x = split.x if in_order else np.pad(split.x, ((0, 0), (0, 1)))[:, columns]
        if schema.task.classifies:
            return Split(x, classes[split.y.astype(int)].astype(split.y.dtype))
        return Split(x, split.y if targets is None else split.y[:, targets])

    train, validation, test = map(adopted, (data.train, data.validation, data.test))
    ood, truth = None if data.ood is None else adopted(data.ood), data.truth if in_order else None
    return replace(
        data, schema=schema, train=train, validation=validation, test=test, ood=ood, truth=truth, order=None
    )


def _columns(data: Data, schema: Schema) -> list[int]:
    """Where each of the model's inputs is in the data, or -1 for a category that no row has."""
    own, given = schema.inputs, data.schema.inputs
    numbered = Schema.numbered(len(own)).inputs
    if len(own) == len(given) and numbered in (own, given) and set(own) != set(given):
        return list(range(len(own)))
    places = {name: number for number, name in enumerate(given)}
    categorical = {name.partition("=")[0] for name in given if "=" in name}
    lacking = [name for name in own if name not in places and name.partition("=")[0] not in categorical]
    if lacking or not places.keys() <= set(own):
        raise LanesError(
            f"The model's inputs are {quote(', '.join(own), 200)}, but those of {quote(data.name)} are "
            f"{quote(', '.join(given), 200)}. Choose or rename the columns to match."
        )
    return [places.get(name, -1) for name in own]


def _targets(data: Data, schema: Schema) -> list[int] | int | None:
    """Where the model's targets are among several."""
    own, given = schema.targets or (schema.target,), data.schema.targets
    if not schema.targets and not given:
        return None
    if not set(own) <= set(given):
        raise LanesError(
            f"The model predicts {quote(schema.target, 200)}, but {quote(data.name)} has "
            f"{quote(data.schema.target, 200)}. Choose or rename the targets to match."
        )
    return list(map(given.index, own)) if schema.targets else given.index(schema.target)


def _classes(data: Data, schema: Schema) -> np.ndarray:
    own, given = schema.classes, data.schema.classes
    if bool(own) != bool(given) or not set(given) <= set(own):
        model, rows = (
            f"the classes {quote(', '.join(names))}" if names else "values" for names in (own, given)
        )
        raise LanesError(
            f"The model predicts {model}, but {quote(data.name)} has {rows}. Give data of the kind that it "
            "was trained on, or train a new model."
        )
    return np.array([own.index(name) for name in given], int)
