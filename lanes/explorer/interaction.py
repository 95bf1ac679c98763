"""Controls for a function in a notebook, which also runs where no browser is attached."""

from collections.abc import Callable
from typing import TypeVar

import ipywidgets
from IPython.core.getipython import get_ipython
from IPython.display import display
from IPython.utils.capture import capture_output

Function = TypeVar("Function", bound=Callable[..., object])


def interact(*, manual: bool = False, **controls: object) -> Callable[[Function], Function]:
    """A decorator like `ipywidgets.interact` that is safe under nbclient and `nbconvert --execute`.

    Parameters
    ----------
    manual
        Run the function by a button, and not on every change.
    **controls
        The control for each argument of that name, as for ipywidgets.

    Returns
    -------
    callable
        The decorator. It displays the controls, and gives the function back with them as `widget`.
    """

    def decorate(function: Function) -> Function:
        widget = _Interactive(function, {"auto_display": True, "manual": manual}, **controls)
        function.widget = widget  # type: ignore[attr-defined]
        display(widget)
        return function

    return decorate


class _Interactive(ipywidgets.interactive):
    """An output widget has the client collect its content and send it back. When nbclient does so while a
    cell runs, it can miss the cell's end and wait for ever. So while one runs, the kernel collects it."""

    def update(self, *change: object) -> None:
        if not _cell_is_running():
            super().update(*change)
            return
        self.kwargs = {widget._kwarg: widget.get_interact_value() for widget in self.kwargs_widgets}
        with capture_output(stderr=False) as captured:
            self.result = self.f(**self.kwargs)
            if self.result is not None:
                display(self.result)
        printed = [{"output_type": "stream", "name": "stdout", "text": captured.stdout}]
        shown = [
            {"output_type": "display_data", "data": each.data, "metadata": each.metadata}
            for each in captured.outputs
        ]
        self.out.outputs = (*printed * bool(captured.stdout), *shown)


def _cell_is_running() -> bool:
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel is not None and kernel.get_parent().get("msg_type") == "execute_request"
