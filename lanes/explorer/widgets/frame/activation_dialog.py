"""The dialog behind "Your own…", in which an activation is typed."""

from collections.abc import Callable

import numpy as np
import param

from lanes.explorer.state.definitions import on_offer, with_definitions
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.widgets.component import Component
from lanes.formulas.parser import FUNCTIONS
from lanes.models.activations import ActivationSpec, activation_warnings, definitions_text, parse_definition
from lanes.utils.errors import LanesError, checked_int

EXAMPLE = "Ripple = z + sin(a*z)/2, a = 2"
MAX_TEXT = 1000
_Z = np.linspace(-5, 5, 201)


class ActivationDialog(Component):
    """The browser sends each text as it is typed, and `outcome` is its curve or its mistake."""

    opened = param.Dict({}, doc="Its number, and the text to begin with; empty while it is closed")
    outcome = param.Dict({})
    functions = param.String(", ".join(FUNCTIONS))

    assets = ("marked.js", "activation_dialog.js", "activation_dialog.css")

    def __init__(self, state: VisitorState) -> None:
        super().__init__()
        self._state, self._openings = state, 0
        self._use: Callable[[str], None] = lambda name: None

    def open(self, in_place_of: str, use: Callable[[str], None]) -> None:
        """A typed activation is offered for editing. `use(name)` puts the new one where it was asked for."""
        entry = on_offer(self._state.setup.definitions).get(in_place_of)
        self._use, self._openings = use, self._openings + 1
        self.opened = {"number": self._openings, "text": (entry and entry.at(0).definition) or EXAMPLE}

    def receive(self, data: object) -> None:
        with self._state.messages.reporting():
            match data:
                case [("preview" | "use" | "assess") as action, str(text), int(number)]:
                    self.outcome = {"number": number, "text": text[:MAX_TEXT]} | self._try(action, text)
        self._state.wake()

    def _try(self, action: str, text: str) -> dict[str, object]:
        state, setup = self._state, self._state.setup
        try:
            checked_int("The length of the definition", len(text), 0, MAX_TEXT)
            entry = parse_definition(text)
            if action != "preview" and self.opened:
                state.messages.say("")
                setup.learn((entry,))
                # The network may have had an earlier meaning of the name.
                meant = with_definitions(setup.network_definitions, (entry,), setup.settings.definitions)
                setup.change(define=definitions_text(meant))
                (self._use if action == "use" else state.assess)(entry.name)
                self.opened = {}
        except LanesError as error:
            where = {name: getattr(error, name, None) for name in ("position", "z")}
            return {"mistake": str(error)} | where
        return _curves(entry) | {"remark": " ".join([*activation_warnings(entry), self._remark(entry)])}

    def _remark(self, entry: ActivationSpec) -> str:
        names = [name for name, _ in entry.parameters]
        learnt = f"Each unit learns its own {', '.join(names)}." if names else "It has nothing to learn."
        taken = {name.lower(): other for name, other in on_offer(self._state.setup.definitions).items()}
        earlier = taken.get(entry.name.lower(), entry)
        return learnt + ("" if earlier == entry else f" It takes the place of {earlier.name}, for you alone.")


def _curves(entry: ActivationSpec) -> dict[str, object]:
    value, slope = (np.nan_to_num(line).clip(-1e30, 1e30).tolist() for line in entry.curve(_Z))
    return {"colour": entry.colour, "inputs": _Z.tolist(), "value": value, "slope": slope}
