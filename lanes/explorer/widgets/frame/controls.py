"""The bar above the tabs: play and scrub, the settings, and the lane editor."""

from functools import partial
from typing import Any

import param

from lanes.explorer.state.definitions import YOUR_OWN, activation_table
from lanes.explorer.state.editing import network_of
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.widgets.component import Component
from lanes.explorer.widgets.frame.fields import main_fields, more_fields, set_field
from lanes.explorer.widgets.frame.thumbnails import thumbnails


class Controls(Component):
    """The state is the only truth: a control sends what was typed, and shows what the state then holds."""

    form = param.Dict({})
    clock = param.Dict({})
    thumbnails = param.List([], doc="Drawn once their drawer is opened")

    assets = ("form.js", "editor.js", "controls.js", "controls.css")

    def __init__(self, state: VisitorState) -> None:
        super().__init__()
        self._state = state
        self._edit, self._refused = 0, False
        self._drawn_for: object = None
        self.draw()

    def draw(self) -> None:
        state, setup, player = self._state, self._state.setup, self._state.player
        shown = player.fresh
        moment = player.run, player.pace, shown is None
        drawn_for = setup.param.values(), moment, state.viewport.view_range, self._edit
        if drawn_for != self._drawn_for:
            self._drawn_for, network = drawn_for, network_of(setup.settings, player.run)
            self.form = {
                "main": main_fields(state),
                "more": list(more_fields(state).items()),
                "modules": [[lane.layers for lane in module] for module in network.modules],
                "activations": activation_table(setup.network_definitions),
                "edit": self._edit,
                "refused": self._refused,
            }
        self.clock = {
            "playing": player.playing,
            "finished": player.status == "Finished",
            "epoch": shown.epoch if shown else 0,
            "last": shown.last_epoch if shown else 0,
            "remark": self._remark(),
            "scrubbed": player.epoch is not None,
        }

    def _remark(self) -> str:
        shown = self._state.player.fresh
        if shown is None or self._state.player.epoch is not None:
            return ""
        if not shown.at_best:
            return "" if shown.status == "running" else "the last, as edited"
        return "best before diverging" if shown.status == "diverged" else "this seed's best"

    def _use_own(self, model: str, activation: str) -> None:
        self._state.setup.change(model=model.replace(YOUR_OWN, activation))

    def receive(self, data: list[Any]) -> None:
        state = self._state
        with state.messages.reporting():
            name, text = map(str, data[:2])
            if name != "epoch":
                self._edit, self._refused = int(data[2]), True
                state.messages.say("")
            if name == "press" and text in ("play", "pause", "step", "reset"):
                getattr(state.player, text)()
            elif (name, text) == ("press", "reseed"):
                state.setup.reseed()
            elif (name, text) == ("press", "thumbnails"):
                state.work.submit(thumbnails, partial(setattr, self, "thumbnails"))
            elif (name, text) == ("press", "pin"):
                state.pinboard.add(state.player.fresh)
            elif (name, text) == ("press", "find"):
                state.find_mix()
            elif name.startswith(YOUR_OWN):  # then the name that was there; it marks its place in the text
                state.ask_activation(name.removeprefix(YOUR_OWN), partial(self._use_own, text))
            else:
                set_field(state, name, text)
            self._refused = False
        if not state.closed:
            self.draw()
            state.wake()
