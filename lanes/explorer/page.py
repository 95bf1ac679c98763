"""One visitor's page: the state, the tabs and the frame loop."""

from collections.abc import Callable
from functools import partial

from lanes.explorer.hosting.host import Host
from lanes.explorer.link import Link
from lanes.explorer.state.snippet import python_snippet
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import ModelOffer
from lanes.explorer.tabs.catalogue import GROUPS, TABS
from lanes.explorer.widgets.frame.activation_dialog import ActivationDialog
from lanes.explorer.widgets.frame.controls import Controls
from lanes.explorer.widgets.frame.shell import Shell
from lanes.explorer.widgets.style import stack, style_widgets
from lanes.models.files import model_bytes
from lanes.utils.errors import LanesError

_TAB_GROUPS = [[name, [[tab.key, tab.title, tab.summary] for tab in group]] for name, group in GROUPS.items()]


class Page:
    def __init__(self, host: Host, query: str = "", *, owns_page: bool = True) -> None:
        self.state = state = VisitorState(host)
        self.on_goodbye: Callable[[], None] = lambda: None
        self.tabs = {tab.key: tab(state) for tab in TABS}
        self.link = Link(state, self.tabs)
        with state.messages.reporting():
            self.link.read(query)
        state.player.dormant = True
        self.controls, self.dialog = Controls(state), ActivationDialog(state)
        self._slots = {key: stack(visible=False) for key in self.tabs}
        self._ticking, self._asked = False, True
        self.shell = Shell(
            self._handle,
            tabs=_TAB_GROUPS,
            owns_page=owns_page,
            controls=self.controls,
            dialog=self.dialog,
            body=stack(*self._slots.values(), gap=0),
        )
        self._draw_shell()
        state.wake, state.open_link, state.ask_activation = self._wake, self.link.read, self.dialog.open
        state.watch(self._wake)

    def tick(self) -> bool:
        """Draw one frame. Returns whether there is more to come."""
        state = self.state
        self._ticking = True
        try:
            busy = state.poll()
            self._open_tab()
            with state.messages.reporting():
                self.tabs[state.tab].tick()
            self._draw_shell()
            busy = busy or state.working
        finally:
            self._ticking = False
        self._answer(busy)
        return busy

    def close(self, *_: object) -> None:
        if not self.state.closed:
            self.state.close()
            for tab in self.tabs.values():
                tab.close()

    def leave(self) -> None:
        """The visitor has closed the tab."""
        self.close()
        self.on_goodbye()

    def _open_tab(self) -> None:
        if "snapshot" in self.tabs[self.state.tab].follows:
            self.state.player.dormant = False
        for key, slot in self._slots.items():
            if key == self.state.tab and not slot.objects:
                with self.state.messages.reporting():
                    slot.objects = [style_widgets(self.tabs[key].build())]
            slot.visible = key == self.state.tab

    def _draw_shell(self) -> None:
        state, tab = self.state, self.tabs[self.state.tab]
        self._open_tab()
        self.controls.draw()
        self.shell.param.update(
            tab=state.tab,
            summary=tab.summary,
            has_controls="snapshot" in tab.follows,
            outdated=tab.outdated,
            message=list(state.messages.line),
            query=self.link.write(),
            own_pins=self.link.write_own_pins(),
            downloads=self._downloads(),
            status=self._status(),
            note=self._note(),
        )

    def _note(self) -> str:
        """Say why another engine took over, or why the GPU is unused, unless the CPU was asked for."""
        shown = self.state.player.fresh
        return (shown and shown.result.note) or self.state.host.gpu_note * (self.state.setup.device != "cpu")

    def _status(self) -> str:
        player = self.state.player
        if (shown := player.fresh) is None:
            return player.status
        result = shown.result
        done = f" in {result.seconds:.2g} s" if shown.finished and result.seconds < 99 else ""
        done = ", slowed down to watch" if player.playing and player.slowed else done
        return f"{player.status}{done} · {result.engine} engine on {shown.frame.device}"

    def _offers(self) -> dict[str, ModelOffer]:
        tabs = self.tabs.items()
        return {f"{key}{n or ''}": offer for key, tab in tabs for n, offer in enumerate(tab.offers())}

    def _downloads(self) -> list[list[str]]:
        """What tabs have made comes first. The run's own entries say what they leave out."""
        offers = self._offers()
        entries = [[key, f"{offer.label} (safetensors)"] for key, offer in offers.items()]
        if self.state.player.snapshot is None:
            return entries
        model, python = "Model shown", "Python that repeats the run"
        if "eliminate" in offers:
            model, python = "Uncut model", f"{python}, uncut"
        elif "discover" in offers:
            model = "Network trained"
        lanes = ", with all lanes on" if self.state.player.off else ""
        return [*entries, ["model", f"{model}{lanes} (safetensors)"], ["python", python]]

    def _download(self, what: str) -> None:
        shown, offer = self.state.player.snapshot, self._offers().get(what)
        name = f"lanes-{shown.settings.data_name[:40]}-seed-{shown.settings.seed}" if shown else "lanes"
        if offer:
            of_run = what in self.tabs and "snapshot" in self.tabs[what].follows
            file = f"{name if of_run else 'lanes'}-{offer.file}.safetensors"
            self.shell.send_file(file, model_bytes(offer.model))
        elif shown is None:
            raise LanesError("There is no run to download yet. Wait for the first epoch.")
        elif what == "model":
            send = partial(self.shell.send_file, f"{name}.safetensors")
            self.state.work.submit(lambda: model_bytes(shown.calibrated_model()), send)
        elif what == "python":
            self.shell.send_file(f"{name}.py", python_snippet(shown).encode())

    def _answer(self, busy: bool) -> None:
        self._asked = busy
        self.shell.frame = [self.shell.frame[0] + 1, busy]

    def _wake(self, *_: object) -> None:
        """Something changed between frames: have the browser ask for one, unless it is about to."""
        if not (self._ticking or self._asked or self.state.closed):
            self._answer(True)

    def _handle(self, message: object) -> None:
        state = self.state
        if state.closed:
            return
        with state.messages.reporting():
            match message:
                case ["frame", _]:
                    self.tick()
                case ["tab", str(key)] if key in self.tabs:
                    left, state.tab = self.tabs[state.tab], key
                    state.messages.say("")
                    if self.tabs[key] is not left:
                        left.leave()
                case ["pins", str(query)]:
                    self.link.read_own_pins(query)
                case ["link", str(query)]:
                    self.link.read(query)
                case ["download", str(what)]:
                    self._download(what)
                case ["dismiss", _]:
                    state.messages.say("")
                case ["close", _]:
                    self.leave()
