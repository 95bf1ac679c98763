"""The controls of a sweep's grid: a row of chips for each setting that is varied."""

from typing import Any

import param

from lanes.declarations.kinds import Choice, Switch
from lanes.declarations.settings import SETTINGS
from lanes.explorer.state.values import write_value
from lanes.explorer.tabs.compare.sweep_form import SWEPT
from lanes.explorer.widgets.component import Component
from lanes.models.layouts import LAYOUTS

_USUAL: dict[str, tuple[object, ...]] = {
    "width": (4, 8, 12, 16, 24, 32, 48, 64, 128, 256),
    "parameters": (100, 200, 500, 1000, 2000, 5000, 20000),
    "depth": (1, 2, 3, 4, 6),
    "lr": (0.03, 0.01, 0.003, 0.001, 0.0003, 0.0001),
    "epochs": (20, 50, 100, 200, 500),
    "batch_size": (8, 16, 32, 64, 256),
    "samples": (100, 300, 1000, 3000, 10000),
    "noise": (0, 0.01, 0.1, 0.3),
}


def _axis(name: str, label: str) -> dict[str, Any]:
    """A `typed` axis takes other values than those offered."""
    kind = SETTINGS[name].kind if name in SETTINGS else None
    closed = tuple(kind.titles) if isinstance(kind, Choice) else (False, True) * isinstance(kind, Switch)
    offered = [write_value(value) or "none" for value in closed or _USUAL.get(name, ())]
    return {"label": label, "offered": offered, "typed": not closed}


class GridForm(Component):
    """`value` has the texts of each axis by name: `model`, `width` or `parameters`, and any others.

    It sends a message when the visitor wants to type an activation.
    """

    value = param.Dict({})
    activations = param.List([], item_type=str)
    shown = param.String(doc="The model of the Train tab")
    layouts = param.List([[code, each.title, each.takes[0]] for code, each in LAYOUTS.items()])
    axes = param.Dict(
        {"width": _axis("width", "Widths"), "parameters": _axis("parameters", "Parameters")}
        | {name: _axis(name, SETTINGS[name].label) for name in SWEPT}
    )

    assets = ("form.js", "grid_form.js", "grid_form.css")
