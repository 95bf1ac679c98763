"""A dry run: what a reproduction would train, what of it the store has, and how long the rest may take."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lanes.data.catalogue import find_source
from lanes.data.dataset import Data, Split
from lanes.data.sets.real import SETS
from lanes.reproduce.rows import Request
from lanes.training.engines.base import Group
from lanes.training.engines.choice import cpu_backend
from lanes.training.settings import Settings
from lanes.utils.watching import watched_by

_FADE_COST, _ENTROPY_COST = 2.4, 1.4  # over a plain training's, as docs/performance.md has them
_TRAINING_SHARE = 0.7


def forecast(settings: Sequence[Settings], request: Request) -> list[dict[str, Any]]:
    """A row for each configuration. `seconds` is one core's, if no run stops early. Downloads nothing."""
    distinct = list(dict.fromkeys(each.resolved() for each in settings))
    at_hand = [each for each in distinct if find_source(each.data_name).at_hand()]
    stored = dict(zip(at_hand, _stored(at_hand, request), strict=True))
    rows = []
    for each in distinct:
        group = Group.of([each if each in stored else replace(each, data=_stand_in(each.data_name))])
        runs, have = len(each.protocol.learning_rates) * request.seeds, stored.get(each, 0)
        cost = _FADE_COST if group.fades else _ENTROPY_COST if group.criterion else 1
        backend = cpu_backend(group, request.running.get("engine", "auto"))
        usual = Settings(each.data, each.model, define=each.define, depth=each.depth, width=each.width)
        defaults = usual.resolved().to_dict()
        others = {name: value for name, value in each.to_dict().items() if value != defaults[name]}
        rows.append(
            {
                "data": each.data_name,
                "model": each.model,
                "width": each.width,
                "settings": " ".join(f"{name}={value}" for name, value in others.items()),
                "runs": runs,
                "stored": have,
                "seconds": cost * backend.seconds(group.times(runs - have), 1) if have < runs else 0.0,
                "download_mb": None if each in stored else find_source(each.data_name).download_mb,
            }
        )
    return rows


def _stored(settings: list[Settings], request: Request) -> list[int]:
    """A sweep that is stopped from the start gives what the store has."""
    if not settings:
        return []
    with watched_by(stop=lambda: True):
        status = replace(request, running={**request.running, "progress": False}).sweep(settings)["status"]
    return (~status.isin(["missing", "skipped"])).sum(["lr", "seed"]).values.tolist()


def _stand_in(name: str) -> Data:
    """Of about a real set's shape, which is all that an estimate looks at. It takes no memory."""
    real = next(each for each in SETS if each.name == name)
    count = round(_TRAINING_SHARE * real.size)
    zeros = Split(np.broadcast_to(np.float32(0), (count, len(real.schema.inputs))), np.zeros(count, int))
    few = Split(zeros.x[:1], zeros.y[:1])
    return Data(name, real.schema, zeros, few, few, protocol=real.protocol)
