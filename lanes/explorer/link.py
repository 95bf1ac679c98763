"""The whole state as a URL's query, and back. One table drives both directions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from lanes.data.dataset import Data
from lanes.explorer.state.definitions import latest_of
from lanes.explorer.state.pins import MAX_PINS, Pin
from lanes.explorer.state.results import fingerprint
from lanes.explorer.state.setup import SEEDS
from lanes.explorer.state.values import PIN_READERS, READERS, assign, encode, read_value, stated_values
from lanes.explorer.state.visitor import VisitorState
from lanes.explorer.tabs.base import Tab
from lanes.models.activations import MAX_DEFINITIONS, Definitions, definitions_text, parse_definitions
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, checked_int, choose, quote

VERSION = 1
MAX_LENGTH = 8000

# They are read in this order. Other edits restart the training, so they come before the epoch.
SHOWN = ("run", "edits", "epoch", "off", "view_range", "inputs", "target", "pace", "tab")


class Link:
    """Writes and reads one visitor's link. What the query leaves out is as the page opens."""

    def __init__(self, state: VisitorState, tabs: Mapping[str, Tab]) -> None:
        self._state, self._tabs = state, list(tabs)
        self.parameters = {name: (state.holder(name), name) for name in SHOWN}
        for key, tab in tabs.items():
            for section in tab, *tab.sections:
                self.parameters |= {f"{key}.{name}": (section, name) for name in section.link}
        self._usual = self._values()

    def _values(self) -> dict[str, object]:
        return {key: getattr(holder, name) for key, (holder, name) in self.parameters.items()}

    def write(self) -> str:
        """The query, without its `?`. An upload stays with its visitor: a link only names it."""
        state, setup = self._state, self._state.setup
        values = {"v": VERSION} | stated_values(setup.settings) | {"seeds": setup.seeds}
        if known := setup.definitions:  # the menus and other tabs have those too that the model does not
            values["define"] = definitions_text(tuple(dict.fromkeys(known + setup.settings.definitions)))
        values |= {name: value for name, value in setup.computing.items() if value != "auto"}
        shown = self._values() | {"epoch": state.player.held_epoch}
        values |= {key: value for key, value in shown.items() if value != self._usual[key]}
        return encode(values | _pin_values(state.pinboard.pins))

    def write_own_pins(self) -> str:
        return encode(_pin_values(self._state.pinboard.own_pins))

    def read_own_pins(self, query: str) -> None:
        """After a reload: the pins that the visitor had made. Those on an upload are gone with it."""
        own = [replace(pin, own=True) for pin in self._read_pins(_split(query), _Problems())]
        self._state.pinboard.show_pins(self._state.pinboard.pins, own)

    def read(self, query: str) -> None:
        """Make the state what the query says. What cannot be used is left out, and named in a message."""
        state, problems = self._state, _Problems()
        given: dict[str, str] = {}
        with problems.noted():
            given = _split(query)
        if given.keys() & READERS.keys():
            self._read_training(given, problems)
        for key, (holder, name) in self.parameters.items():
            with problems.noted():
                if (text := given.pop(key, None)) is not None:
                    assign(holder, name, key, choose("tab", text, self._tabs) if key == "tab" else text)
                elif getattr(holder, name) != self._usual[key]:
                    setattr(holder, name, copy(self._usual[key]))
        state.player.run = min(state.player.run, state.setup.seeds - 1)
        state.player.seek(state.player.epoch)
        state.pinboard.show_pins(self._read_pins(given, problems))
        if "upload" in given:
            problems.append(
                f"Its data is the file {quote(given.pop('upload'))}, and a link or a reload keeps no upload. "
                "Choose the file again in the Data tab."
            )
        if given:
            problems.append(f"There is no setting called {quote(next(iter(given)))}.")
        if problems:
            state.messages.say(f"Part of this link could not be used. {' '.join(problems[:3])}", "error")

    def _read_training(self, given: dict[str, str], problems: "_Problems") -> None:
        state, values = self._state, {}
        for name in [name for name in READERS if name in given]:
            with problems.noted():
                values[name] = read_value(name, given.pop(name))
        define = self._read_definitions(values.pop("define", ""), problems)
        if held := [data for data in state.setup.uploads if data.name == given.get("upload")]:
            values["data"] = held[0]
            del given["upload"]
        usual: dict[str, Any] = {"seeds": min(SEEDS, state.limits.seeds), "engine": "auto", "device": "auto"}

        def adopt(values: dict[str, Any]) -> None:
            settings = {name: values[name] for name in values if name not in usual}
            own = {name: values.get(name, usual[name]) for name in usual}
            state.setup.adopt(Settings(define=define, **settings), **own)

        try:
            adopt(values)
        except LanesError:
            # Keep what can be kept. A model and its size stand or fall together.
            now = state.setup.settings
            kept: dict[str, Any] = {"model": now.model, "width": now.width, "seeds": 1}
            size: dict[str, Any] = {n: values.pop(n) for n in ("model", "width", "depth") if n in values}
            parts: list[dict[str, Any]] = [{name: value} for name, value in (usual | values).items()]
            for part in [size, *parts]:
                with problems.noted():
                    adopt(kept | part)
                    kept |= part

    def _read_definitions(self, text: str, problems: "_Problems") -> str:
        """The sound ones join the visitor's own. Returns all that the network may use.

        Of a name that comes twice, the first formula is the visitor's and the last is the network's.
        """
        sound: Definitions = ()
        for part in text.split(";")[:MAX_DEFINITIONS]:
            with problems.noted():
                sound += parse_definitions(part)
        setup, names = self._state.setup, [entry.name.lower() for entry in sound]
        setup.learn(tuple(sound[names.index(name)] for name in dict.fromkeys(names)))
        return definitions_text(latest_of(setup.definitions + sound))

    def _read_pins(self, given: dict[str, str], problems: "_Problems") -> list[Pin]:
        state, pins = self._state, []
        known = *state.pinboard.shelved, *state.pinboard.pins
        uploads: dict[str, str | Data] = {data.name: data for data in state.setup.uploads}
        for data in (pin.settings.data for pin in known):
            if isinstance(data, Data):  # one file may have been read in several ways
                uploads |= {data.name: data, fingerprint(data): data}
        for prefix in (f"pin{number + 1}." for number in range(MAX_PINS)):
            texts = {key: given.pop(prefix + key) for key in PIN_READERS if prefix + key in given}
            with problems.noted():
                upload, rows = texts.pop("upload", None), texts.pop("rows", None)
                upload = rows if rows in uploads else upload
                if upload is not None and upload not in uploads:
                    raise LanesError(f"A pin used the upload {quote(upload)}, which is not here.")
                if texts:
                    values = {key: read_value(prefix + key, texts[key], PIN_READERS[key]) for key in texts}
                    values |= {} if upload is None else {"data": uploads[upload]}
                    epoch, off = values.pop("epoch", None), tuple(values.pop("off", ()))
                    pins.append(Pin(Settings(**values), epoch, off).checked(state.limits))
        return list(dict.fromkeys(pins))


class _Problems(list[str]):
    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except LanesError as error:
            self.append(str(error))


def _pin_values(pins: list[Pin]) -> dict[str, object]:
    values: dict[str, object] = {}
    for number, pin in enumerate(pins, 1):
        shown: dict[str, object] = {"epoch": pin.epoch, "off": pin.off or None}
        shown["rows"] = fingerprint(pin.settings.data) if isinstance(pin.settings.data, Data) else None
        pinned = stated_values(pin.settings) | {k: v for k, v in shown.items() if v is not None}
        values |= {f"pin{number}.{name}": value for name, value in pinned.items()}
    return values


def _split(query: str) -> dict[str, str]:
    checked_int("The length of the link", len(query), 0, MAX_LENGTH)
    pairs = parse_qsl(query.removeprefix("?"), keep_blank_values=True, errors="replace")
    # Jupyter, Bokeh and mail programs add their own.
    given = {k: v for k, v in pairs if not k.startswith(("bokeh-", "voila-", "utm_", "token", "_", "fbclid"))}
    version = given.pop("v", str(VERSION))
    if version != str(VERSION):
        raise LanesError(
            f"Its format is {quote(version)}, but this version of lanes reads format {VERSION}. Update lanes."
        )
    return given
