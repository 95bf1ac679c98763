"""Changes of model that keep the settings valid. Each returns the fields to change."""

import re
from typing import Any

from lanes.models.activations import Definitions, activation
from lanes.models.layouts import LAYOUTS, MAX_MIXED, ModelName, build_network, is_hand_built
from lanes.models.network import MAX_WIDTH, Network
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, checked_int, choose

# What fills the lanes of a larger layout, in this order.
_SPARE = ("ReLU", "Sine", "Tanh", "Identity", "Sigmoid", "GELU", "Power", "Softplus")


def network_of(settings: Settings, run: int = 0) -> Network:
    """With two inputs and one output, so that no data need be loaded."""
    size = settings.width, settings.depth, settings.seed + run
    return build_network(settings.model, *size, definitions=settings.definitions)


def name_of(settings: Settings) -> ModelName:
    return ModelName.parse(settings.model, settings.definitions)


def layout_of(settings: Settings) -> str | None:
    """The layout's code, or None for a hand-built network."""
    return None if is_hand_built(settings.model) else name_of(settings).code


def activations_of(settings: Settings) -> list[str]:
    """Those in the model's name, or each that a hand-built network uses."""
    if layout_of(settings):
        return list(name_of(settings).activations)
    return list(dict.fromkeys(name for lane in network_of(settings).lanes for name in lane.activations))


def with_layout(settings: Settings, code: str, widest: int) -> dict[str, Any]:
    layout = LAYOUTS[code := choose("layout", code, LAYOUTS)]
    names = activations_of(settings)[: layout.takes[-1]]
    names += [name for name in _SPARE if name not in names][: max(0, layout.takes[0] - len(names))]
    depth = None if settings.depth is None else max(settings.depth, layout.least_depth)
    name = ModelName(tuple(names), code, settings.definitions)
    return _fitted(name, settings.width, widest) | {"depth": depth}


def with_activation(
    settings: Settings, place: int, name: str | None, widest: int, known: Definitions = ()
) -> dict[str, Any]:
    """Replace the activation at a place. One past the last adds one, and None removes it."""
    names, code, known = activations_of(settings), layout_of(settings), known or settings.definitions
    place = checked_int("An activation's place", place, 0, min(len(names) - (code is None), MAX_MIXED - 1))
    if code is None:
        if name is None:
            raise LanesError("This network is hand-built. Remove its lanes under Edit lanes.")
        return {"model": re.sub(rf"\b{names[place]}:", f"{activation(name, known).name}:", settings.model)}
    names[place : place + 1] = [] if name is None else [name]
    return _fitted(ModelName(tuple(names), code, known), settings.width, widest)


def spare_activation(settings: Settings) -> str:
    return next((name for name in _SPARE if name not in activations_of(settings)), _SPARE[0])


def with_width(settings: Settings, width: int, widest: int) -> dict[str, Any]:
    if layout_of(settings) is None:
        raise LanesError("This network is hand-built. Resize its lanes under Edit lanes.")
    width = checked_int("The width", width, 1, MAX_WIDTH)
    # A width beyond the host's limit is refused with a message, rather than cut down in silence.
    return _fitted(name_of(settings), width, widest if width <= widest else MAX_WIDTH)


def _fitted(name: ModelName, width: int, widest: int) -> dict[str, Any]:
    """The nearest width that the lanes can share."""
    step = name.width_step
    return {"model": str(name), "width": max(1, min((width + step // 2) // step, widest // step)) * step}
