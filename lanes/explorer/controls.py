"""The bar above the views: play and scrub, the settings, and the lane editor."""

from typing import Any

import param

from lanes.explorer.components import Component, script, sheets
from lanes.explorer.definitions import YOUR_OWN, activation_table
from lanes.explorer.editing import network_of
from lanes.explorer.fields import main_fields, more_fields, set_field
from lanes.explorer.state import State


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
            *(state.view_range, state.uploads, state.definitions, state.current, self._edit),
        )
        if drawn_for != self._drawn_for:
            self._drawn_for, network = drawn_for, network_of(state.settings, state.run)
            self.form = {
                "main": main_fields(state),
                "more": list(more_fields(state).items()),
                "modules": [[lane.layers for lane in module] for module in network.modules],
                "activations": activation_table(state.definitions),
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
            elif name.startswith(
                YOUR_OWN
            ):  # then the name that was there; it marks its place in the text too
                state.ask_activation(
                    name.removeprefix(YOUR_OWN), lambda own: state.change(model=text.replace(YOUR_OWN, own))
                )
            else:
                set_field(state, name, text)
            self._refused = False
        if not state.closed:
            self.draw()
            state.wake()
