"""One visitor's page: the state, the views and the frame loop."""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

from lanes.errors import LanesError
from lanes.explorer.card import file_message
from lanes.explorer.controls import Controls
from lanes.explorer.definer import Definer
from lanes.explorer.host import Host
from lanes.explorer.link import Link
from lanes.explorer.shell import Shell
from lanes.explorer.snippet import python_snippet
from lanes.explorer.state import State
from lanes.explorer.style import dress, stack
from lanes.explorer.view import View
from lanes.models.files import model_bytes

TABS = (
    "train",
    "inside",
    "landscape",
    "eliminate",
    "discover",
    "pins",
    "compare",
    "theory",
    "own_data",
    "gallery",
)
"""The files of `views/`, in order. A file's name is its tab's name in a link."""


def view_classes() -> dict[str, type[View]]:
    classes = {}
    for key in TABS:
        module = importlib.import_module(f"lanes.explorer.views.{key}")
        (classes[key],) = (
            found
            for found in vars(module).values()
            if inspect.isclass(found) and issubclass(found, View) and found.__module__ == module.__name__
        )
    return classes


class Page:
    def __init__(self, host: Host, query: str = "", *, owns_page: bool = True) -> None:
        self.state = state = State(host)
        self.on_goodbye: Callable[[], None] = lambda: None
        self.views = {key: view(state) for key, view in view_classes().items()}
        self.link = Link(state, self.views)
        with state.reporting():
            self.link.read(query)
        state.dormant = True
        self.controls, self.definer = Controls(state), Definer(state)
        self._slots = {key: stack(visible=False) for key in self.views}
        self._ticking, self._asked = False, True
        self.shell = Shell(
            self._handle,
            tabs=[[key, view.title] for key, view in self.views.items()],
            owns_page=owns_page,
            controls=self.controls,
            definer=self.definer,
            body=stack(*self._slots.values(), styles={"gap": "0"}),
        )
        self._draw_shell()
        state.wake, state.open_link, state.ask_activation = self._wake, self.link.read, self.definer.open
        state.param.watch(self._wake, list(state.param))

    def tick(self) -> bool:
        """Draw one frame. Returns whether there is more to come."""
        state = self.state
        self._ticking = True
        try:
            busy = state.poll()
            self._open_tab()
            with state.reporting():
                self.views[state.tab].tick()
            self._draw_shell()
            busy = busy or state.working
        finally:
            self._ticking = False
        self._answer(busy)
        return busy

    def close(self, *_: Any) -> None:
        if not self.state.closed:
            self.state.close()
            for view in self.views.values():
                view.close()

    def leave(self) -> None:
        """The visitor has closed the tab."""
        self.close()
        self.on_goodbye()

    def _open_tab(self) -> None:
        if "snapshot" in self.views[self.state.tab].follows:
            self.state.dormant = False
        for key, slot in self._slots.items():
            if key == self.state.tab and not slot.objects:
                with self.state.reporting():
                    slot.objects = [dress(self.views[key].build())]
            slot.visible = key == self.state.tab

    def _draw_shell(self) -> None:
        state, view = self.state, self.views[self.state.tab]
        self._open_tab()
        self.controls.draw()
        self.shell.param.update(
            tab=state.tab,
            summary=view.summary,
            has_controls="snapshot" in view.follows,
            outdated=view.outdated,
            message=list(state.message),
            query=self.link.write(),
            own_pins=self.link.write_own_pins(),
            downloads=self._downloads(),
            status=self._status(),
            note=state.snapshot.result.note if state.snapshot is not None and state.current else "",
        )

    def _status(self) -> str:
        state = self.state
        if state.snapshot is None or not state.current:
            return state.status
        result = state.snapshot.result
        done = f" in {result.seconds:.2g} s" if state.snapshot.finished and result.seconds < 99 else ""
        done = ", slowed down to watch" if state.playing and state.slowed else done
        return f"{state.status}{done} · {result.engine} engine on {state.snapshot.frame.device}"

    def _downloads(self) -> list[list[str]]:
        """What views have made of the run comes first. The run's own entries say what they leave out."""
        offers = {key: offer for key, view in self.views.items() if (offer := view.offer())}
        model, python = "Model shown", "Python that repeats the run"
        if "eliminate" in offers:
            model, python = "Uncut model", f"{python}, uncut"
        elif "discover" in offers:
            model = "Network trained"
        lanes = ", with all lanes on" if self.state.off else ""
        models = {key: offer.label for key, offer in offers.items()} | {"model": model + lanes}
        return [*([key, f"{label} (safetensors)"] for key, label in models.items()), ["python", python]]

    def _download(self, what: str) -> None:
        if (shown := self.state.snapshot) is None:
            raise LanesError("There is no run to download yet. Wait for the first epoch.")
        name = f"lanes-{shown.settings.data_name[:40]}-seed-{shown.settings.seed}"
        if what == "model":
            self.shell.send(file_message(f"{name}.safetensors", model_bytes(shown.model)))
        elif what == "python":
            self.shell.send(file_message(f"{name}.py", python_snippet(shown).encode()))
        elif what in list(self.views) and (offer := self.views[what].offer()):
            self.shell.send(file_message(f"{name}-{offer.file}.safetensors", model_bytes(offer.model)))

    def _answer(self, busy: bool) -> None:
        self._asked = busy
        self.shell.frame = [self.shell.frame[0] + 1, busy]

    def _wake(self, *_: Any) -> None:
        """Something changed between frames: have the browser ask for one, unless it is about to."""
        if not (self._ticking or self._asked or self.state.closed):
            self._answer(True)

    def _handle(self, request: str, value: Any) -> None:
        state = self.state
        if state.closed:
            return
        with state.reporting():
            if request == "frame":
                self.tick()
            elif request == "tab" and value in list(self.views):
                left = self.views[state.tab]
                state.param.update(tab=value, message=("", ""))
                if self.views[value] is not left:
                    left.leave()
            elif request == "pins":
                self.link.read_own_pins(str(value))
            elif request == "link":
                self.link.read(str(value))
            elif request == "download":
                self._download(value)
            elif request == "dismiss":
                state.say("")
            elif request == "close":
                self.leave()
