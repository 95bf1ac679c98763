"""Training a model further. It keeps its scaling, its order of inputs and its classes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from lanes.data.adoption import as_seen_by
from lanes.declarations.settings import DERIVED, SAMPLING, VARIANTS
from lanes.errors import LanesError
from lanes.models.module import LaneNet
from lanes.models.weights import schema_of
from lanes.schema import Schema
from lanes.training.engines.base import Group
from lanes.training.settings import Settings

_THE_MODELS_OWN = ("model", "define", "width", "depth", "batch_norm", "init", "parameters", *DERIVED)


def further_settings(start: LaneNet, given: Mapping[str, Any]) -> Settings:
    """The `given` settings, for the network of `start`. Its kind of loss stays, unless one is given."""
    for name in _THE_MODELS_OWN:
        if given.get(name) is not None:
            raise LanesError(
                f"Both start and {name} are given, but the model brings its own. Leave {name} out."
            )
    network = start.network
    if network.outputs != start.schema.outputs:
        raise LanesError(
            f"The model has {network.outputs} outputs, but training fits {start.schema.outputs}. "
            "Train it in a loop of your own, as any torch module."
        )
    kept = {"double_softmax": start.settings.get("double_softmax", False)}
    own = {"model": network, "batch_norm": network.batch_norm}
    return Settings.from_dict(kept | {k: v for k, v in given.items() if k not in _THE_MODELS_OWN} | own)


def in_terms_of(group: Group, weights: Any) -> Group:
    """The group in the scaling that the weights remember. Those of another table are only numbers."""
    schema, own = schema_of(weights), group.data.schema
    if schema is not None and schema != own and not set(schema.inputs).isdisjoint(own.inputs):
        with suppress(LanesError):
            return Group.of(with_schema(group.runs, schema)) if schema.target == own.target else group
    return group


def with_schema(runs: Sequence[Settings], schema: Schema) -> list[Settings]:
    """The runs, on their data as a model with this schema sees it."""
    data = runs[0].load_data()
    seen = as_seen_by(data, schema)
    return list(runs) if seen is data else [replace(run, data=seen, **SAMPLING, **VARIANTS) for run in runs]
