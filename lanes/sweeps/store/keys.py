"""The key under which a run is stored: a hash of all that decides its result."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from lanes.declarations.settings import SAMPLING, SETTINGS
from lanes.training.settings import numerics_version

KEY = np.dtype("S32")
DATA_SETTINGS = {"data", *SAMPLING}

# The data counts by its content, however it was asked for. The other two are added run by run.
_LEFT_OUT = DATA_SETTINGS | {"lr", "seed"}

# Every other setting counts only where it differs from its default, so that a release can add settings
# without changing a key. These count always, since their defaults are a matter of taste and may move.
_ALWAYS = {"model", "width", "optimiser", "momentum", "lane_alpha", "lane_alpha_growth"}


def configuration_key(settings: Mapping[str, Any], data_digest: str, activations: Mapping[str, str]) -> str:
    """What the runs of one configuration share. `settings` is `Settings.resolved().to_dict()`, and
    `activations` has the fingerprint of each registered activation in the model."""
    counted = {
        name: value
        for name, value in settings.items()
        if name not in _LEFT_OUT
        and not SETTINGS[name].is_idle(settings)
        and (name in _ALWAYS or value != SETTINGS[name].default)
    }
    text = json.dumps([numerics_version(settings), data_digest, activations, counted], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def run_key(configuration: str, lr: float, seed: int) -> str:
    return hashlib.sha256(f"{configuration} {lr!r} {seed}".encode()).hexdigest()[:32]
