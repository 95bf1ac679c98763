"""The bar above the views: play and scrub, the settings, and the lane editor."""

from functools import lru_cache
from typing import Any

import param
import torch

from lanes.explorer.components import Component, script, sheets
from lanes.explorer.fields import main_fields, more_fields, set_field
from lanes.explorer.state import State
from lanes.models.activations import Activation, Pair, activation, activation_names
from lanes.models.layouts import build_network


def activation_table() -> dict[str, dict[str, Any]]:
    """For each activation its colour, and for each of its stages the SVG paths of curve and derivative."""
    return {name: _describe(activation(name)) for name in activation_names()}


@lru_cache(maxsize=64)
def _describe(entry: Activation | Pair) -> dict[str, Any]:
    stages = [entry.at(0), entry.at(1)] if isinstance(entry, Pair) else [entry]
    return {"colour": entry.colour, "stages": [_paths(stage) for stage in stages]}


def _paths(stage: Activation) -> list[str]:
    """In a box from −3 to 3 across. Up and down, the curve and its derivative share the scale that fits."""
    z = torch.linspace(-3, 3, 40, requires_grad=True)
    with torch.enable_grad():
        value = stage.function(z)
        (slope,) = torch.autograd.grad(value.sum(), z)
    lines = torch.stack([value.detach(), slope]).nan_to_num().clamp(-4, 4)
    low, high = max(lines.min().item(), -2.0), min(lines.max().item(), 3.0)
    heights = 18 - 16 * (lines - low) / max(high - low, 1e-9)
    return ["M" + " ".join(f"{x},{y:.1f}" for x, y in enumerate(line.tolist())) for line in heights]


class Controls(Component):
    """The state is the only truth: a control sends what was typed, and shows what the state then holds."""

    form = param.Dict({})
    clock = param.Dict({})

    _esm = script("form.js", "editor.js", "controls.js")
    _stylesheets = sheets("controls.css")

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._edit, self._refused = 0, False
        self._drawn_for: object = None
        self.draw()

    def draw(self) -> None:
        state, shown = self._state, self._state.snapshot if self._state.current else None
        drawn_for = (
            *(getattr(state, name) for name in ("settings", "seeds", "engine", "device", "run", "pace")),
            *(state.view_range, state.uploads, state.current, self._edit),
        )
        if drawn_for != self._drawn_for:
            self._drawn_for, run = drawn_for, state.settings
            network = build_network(run.model, run.width, run.depth, run.seed + state.run)
            self.form = {
                "main": main_fields(state),
                "more": list(more_fields(state).items()),
                "modules": [[lane.layers for lane in module] for module in network.modules],
                "activations": activation_table(),
                "edit": self._edit,
                "refused": self._refused,
            }
        self.clock = {
            "playing": state.playing,
            "finished": state.status == "Finished",
            "epoch": shown.epoch if shown else 0,
            "last": shown.frame.epoch if shown else 0,
            "remark": self._remark(),
            "scrubbed": state.epoch is not None,
        }

    def _remark(self) -> str:
        shown = self._state.snapshot
        if shown is None or not self._state.current or self._state.epoch is not None:
            return ""
        status = shown.result.runs.variables["status"].values[shown.run]
        return {"done": "this seed's best", "diverged": "best before diverging"}.get(status, "")

    def _handle_msg(self, data: Any) -> None:
        state = self._state
        with state.reporting():
            name, text = map(str, data[:2])
            if name != "epoch":
                self._edit, self._refused = int(data[2]), True
                state.say("")
            if name == "press" and text in ("play", "pause", "step", "reset", "reseed", "pin"):
                getattr(state, text)()
            else:
                set_field(state, name, text)
            self._refused = False
        if not state.closed:
            self.draw()
            state.wake()
