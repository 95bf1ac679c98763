"""The network diagram, in which lanes are switched and activations picked."""

from functools import partial
from typing import Any

import param

from lanes.explorer import editing
from lanes.explorer.components import Component, script, sheets
from lanes.explorer.definitions import YOUR_OWN, activation_table
from lanes.explorer.picture import Picture
from lanes.explorer.state import State
from lanes.models.layouts import LAYOUTS


class Diagram(Component):
    """The picture, under a strip that picks the activations and the two inputs to slice through."""

    plan = param.Dict({})
    paint = param.Dict({})
    lanes_off = param.List([])
    strip = param.Dict({})

    _esm = script("form.js", "painter.js", "diagram.js")
    _stylesheets = sheets("diagram.css")

    def __init__(self, state: State) -> None:
        super().__init__(sizing_mode="stretch_both")
        self._state = state
        self._edits = 0
        self._list_activations()
        state.param.watch(self._list_activations, "definitions")

    def _list_activations(self, *_: Any) -> None:
        self._activations = activation_table(self._state.definitions)

    def _choose(self, place: int, name: str | None) -> None:
        state = self._state
        state.change(
            **editing.with_activation(state.settings, place, name, state.limits.width, state.definitions)
        )

    def draw(self, drawn: Picture) -> None:
        self.param.update(plan=drawn.plan, paint=drawn.paint)

    def draw_controls(self) -> None:
        state = self._state
        code, names = editing.layout_of(state.settings), editing.activations_of(state.settings)
        takes = LAYOUTS[code].takes if code else ()
        inputs = state.snapshot.data.schema.inputs if state.snapshot is not None and state.current else ()
        strip = {
            "names": names,
            "grows": len(names) + 1 in takes,
            "shrinks": len(names) - 1 in takes,
            "inputs": list(inputs) if len(inputs) > 2 else [],
            "sliced": state.inputs,
            "activations": self._activations,
            "edits": self._edits,
        }
        self.param.update(strip=strip, lanes_off=state.off)

    def _handle_msg(self, data: Any) -> None:
        state = self._state
        with state.reporting():
            state.say("")
            match data:
                case ["toggle", int(lane)]:
                    state.toggle(lane)
                case ["activation", int(place), name] if name == YOUR_OWN:
                    before = "".join(editing.activations_of(state.settings)[place : place + 1])
                    state.ask_activation(before, partial(self._choose, place))
                case ["activation", int(place), str() | None as name]:
                    self._choose(place, name)
                case ["add", int(place)]:
                    self._choose(place, editing.spare_activation(state.settings))
                case ["slice", list(names)]:
                    state.inputs = list(dict.fromkeys(map(str, names)))[:2]
        self._edits += data[0] != "toggle"
        self.draw_controls()
        state.wake()
