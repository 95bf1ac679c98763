"""The network diagram, in which lanes are switched and activations picked."""

from functools import partial
from typing import Any

import param

from lanes.declarations.settings import DERIVED, SETTINGS
from lanes.explorer.state import editing
from lanes.explorer.state.definitions import YOUR_OWN, activation_table
from lanes.explorer.state.edits import place_of
from lanes.explorer.state.values import READERS, read_value
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.train.picture import Picture
from lanes.explorer.widgets.component import Component
from lanes.models.layouts import LAYOUTS


class Diagram(Component):
    """The picture, under a strip that picks the activations and the two inputs to slice through."""

    plan = param.Dict({})
    paint = param.Dict({})
    lanes_off = param.List([])
    strip = param.Dict({})

    assets = ("form.js", "painter.js", "weight_editor.js", "diagram.js", "diagram.css")

    def __init__(self, state: VisitorState) -> None:
        super().__init__(sizing_mode="stretch_both")
        self._state = state
        self._edits = 0

    def _choose(self, place: int, name: str | None) -> None:
        setup, widest = self._state.setup, self._state.limits.width
        changes = editing.with_activation(setup.settings, place, name, widest, setup.network_definitions)
        setup.change(**changes)

    def draw(self, drawn: Picture) -> None:
        self.param.update(plan=drawn.plan, paint=drawn.paint)

    def draw_controls(self) -> None:
        state = self._state
        code, names = editing.layout_of(state.setup.settings), editing.activations_of(state.setup.settings)
        takes = LAYOUTS[code].takes if code else ()
        fed = shown.data.schema.inputs if (shown := state.player.fresh) else ()
        inputs = sorted(fed, key=lambda name: "=" in name)  # so that choosing one axis brings no category
        targets = shown.data.schema.targets if shown else ()
        derived = [[kind, SETTINGS[kind].help, getattr(state.setup.settings, kind)] for kind in DERIVED]
        strip = {
            "names": names,
            "grows": len(names) + 1 in takes,
            "shrinks": len(names) - 1 in takes,
            "inputs": inputs if len(inputs) > 2 else [],
            "targets": list(targets),
            "target": state.viewport.target_among(targets) if targets else "",
            "sliced": state.viewport.inputs,
            "activations": activation_table(state.setup.network_definitions),
            "derived": [] if shown and shown.data.image_shape else derived,
            "edits": self._edits,
            "edited": bool(state.player.edits),
        }
        self.param.update(strip=strip, lanes_off=state.player.off)

    def receive(self, data: list[Any]) -> None:
        state, shown = self._state, self._state.player.snapshot
        with state.messages.reporting():
            state.messages.say("")
            match data:
                case ["toggle", int(lane)]:
                    state.player.toggle(lane)
                case ["assess", str(name)]:
                    state.assess(name)
                case ["activation", int(place), name] if name == YOUR_OWN:
                    before = "".join(editing.activations_of(state.setup.settings)[place : place + 1])
                    state.ask_activation(before, partial(self._choose, place))
                case ["activation", int(place), str() | None as name]:
                    self._choose(place, name)
                case ["add", int(place)]:
                    self._choose(place, editing.spare_activation(state.setup.settings))
                case ["derived", str(kind), bool(on)] if kind in DERIVED:
                    state.setup.change(**{kind: on})
                case ["pause"] if state.player.playing:
                    state.player.pause()
                case ["weight", int(layer), int(target), int(source), str(text)] if shown:
                    value = read_value("A weight", text.strip().replace("−", "-"), READERS["lr"])
                    state.player.edit(place_of(shown.model.network, layer, target, source), value)
                case ["unedit"]:
                    state.player.undo_edits()
                case ["target", str(name)]:
                    state.viewport.target = name
                case ["slice", list(names)]:
                    state.viewport.inputs = list(dict.fromkeys(map(str, names)))[:2]
        self._edits += data[0] != "toggle"
        self.draw_controls()
        state.wake()
