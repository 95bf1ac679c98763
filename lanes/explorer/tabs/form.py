"""Parameters, and the controls by which a visitor sets them."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import panel as pn
import param

from lanes.explorer.state.definitions import YOUR_OWN, on_offer
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.widgets.basics import Chips
from lanes.models.activations import ActivationSpec
from lanes.utils.errors import LanesError, checked_int

T = TypeVar("T")


def choice(label: str, objects: dict[str, T] | list[T], default: T | None = None) -> "param.Selector[T]":
    """A tab's parameter with one of these values, by default the first."""
    first = next(iter(objects.values() if isinstance(objects, dict) else objects))
    return param.Selector(objects=objects, default=first if default is None else default, label=label)


class Form(param.Parameterized):
    """Its methods make a control for the parameter that they are given by name."""

    def __init__(self, state: VisitorState) -> None:
        super().__init__()
        self.state, self._putting = state, False

    def guarded(self, action: Callable[..., object]) -> Callable[..., None]:
        """`action` as a widget's callback: its errors go to the message line."""

        def call(*arguments: object) -> None:
            with self.state.messages.reporting(), pn.io.unlocked():
                action(*arguments)
            self.state.wake()

        return call

    def button(self, label: str, action: Callable[[], object], *, primary: bool = False) -> pn.widgets.Button:
        """A button that clears the message line and calls `action()`, guarded."""

        def click(_: object) -> None:
            self.state.messages.say("")
            action()

        button = pn.widgets.Button(label=label, color="primary" if primary else "default", align="end")
        button.on_click(self.guarded(click))
        return button

    def on_edit(self, widget: param.Parameterized, action: Callable[[Any], object]) -> None:
        """Call `action(value)`, guarded, when the visitor changes the widget, but not when `put` does."""
        widget.param.watch(lambda event: self._putting or self.guarded(action)(event.new), "value")

    def put(self, widget: param.Parameterized, **values: object) -> None:
        """Change a widget without that counting as the visitor's edit."""
        self._putting = True
        try:
            widget.param.update(**values)
        finally:
            self._putting = False

    def select(self, name: str, width: int) -> pn.widgets.Select:
        return pn.widgets.Select.from_param(self.param[name], width=width)

    def check(self, name: str) -> pn.widgets.Checkbox:
        return pn.widgets.Checkbox.from_param(self.param[name], align="end")

    def text_input(self, name: str, **options: Any) -> pn.widgets.TextInput:
        return pn.widgets.TextInput.from_param(self.param[name], **options)

    def chips(self, name: str, **look: Any) -> Chips:
        """Several of some options, for a list. Both come later, by `put`."""
        look = look or {"sizing_mode": None, "styles": {"max-width": "100%"}}
        chips = Chips(label=self.param[name].label, **look)
        self.on_edit(chips, partial(setattr, self, name))
        return chips

    def menu(self, name: str, width: int, choose: Callable[[Any], None] | None = None) -> pn.widgets.Select:
        """A select whose options come later, by `put`. A choice sets the parameter, or goes to `choose`."""
        select = pn.widgets.Select(label=self.param[name].label, width=width)
        self.on_edit(select, choose or partial(setattr, self, name))
        return select

    def list_activations(self, name: str, *first: str, pairs: bool = True) -> None:
        """For `__init__`: let a parameter choose among `first` and the visitor's activations, from now on."""

        def update(*_: object) -> None:
            offered = on_offer(self.state.setup.definitions).values()
            names = {e.name.lower(): e.name for e in offered if pairs or isinstance(e, ActivationSpec)}
            self.param[name].objects = [*first, *names.values()]
            setattr(self, name, names.get(getattr(self, name).lower(), self.param[name].default))

        update()
        self.state.watch(update, ["definitions"])

    def activation_menu(self, name: str, width: int) -> pn.widgets.Select:
        """A select for a parameter of `list_activations`, whose last entry lets the visitor type one."""

        def fill(*_: object) -> None:
            self.put(select, options=[*self.param[name].objects, YOUR_OWN], value=getattr(self, name))

        def choose(chosen: str) -> None:
            if chosen == YOUR_OWN:
                fill()  # the menu goes back, until one has been typed
                self.state.ask_activation(getattr(self, name), partial(setattr, self, name))
            else:
                setattr(self, name, chosen)

        select = self.menu(name, width, choose)
        fill()
        self.param.watch(fill, name, onlychanged=False)
        return select

    def number_input(self, name: str, width: int) -> pn.widgets.IntInput:
        """A field for a whole-numbered parameter. Left empty, it goes back to its value with a message."""
        label, (low, high) = str(self.param[name].label), self.param[name].bounds
        field = pn.widgets.IntInput(label=label, value=getattr(self, name), start=low, end=high, width=width)

        def typed(value: int | None) -> None:
            if value is None:
                field.value = getattr(self, name)
                raise LanesError(f"{label} was empty, so it stays {field.value}. Give a whole number.")
            setattr(self, name, checked_int(label, value, low, high))

        self.on_edit(field, typed)
        self.param.watch(lambda event: setattr(field, "value", event.new), name)
        return field
