"""Training a model further. It keeps its scaling, its order of inputs and its classes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lanes.data.alignment import aligned_for_training
from lanes.declarations.settings import DERIVED, SAMPLING, VARIANTS
from lanes.models.module import LaneNet, check_model
from lanes.training.engines.base import Group
from lanes.training.result import Result
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError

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


def continued(group: Group, start: LaneNet | Result) -> tuple[Group, np.ndarray]:
    """Give the runs on their data as `start` sees it, and the weights with which each begins."""
    if isinstance(start, Result):
        schema, weights = start.settings[0].load_data().schema, start.weights
    else:
        schema, weights = check_model(start).schema, start.vector()[None].repeat(len(group.runs), 0)
    if (seen := aligned_for_training(group.data, schema)) is not group.data:
        group = Group.of([replace(run, data=seen, **SAMPLING, **VARIANTS) for run in group.runs])
    return group, weights
