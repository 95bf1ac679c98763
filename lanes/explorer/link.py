"""The whole state as a URL's query, and back. One table drives both directions."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import fields, replace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import param

from lanes.data.dataset import Data
from lanes.errors import LanesError, checked_int, choose, quote
from lanes.explorer.pins import MAX_PINS, Pin
from lanes.explorer.state import SEEDS, State
from lanes.explorer.view import View
from lanes.formulas.parser import parse_constant
from lanes.models.activations import MAX_DEFINITIONS, Definitions, definitions_text, parse_definitions
from lanes.training.settings import Settings

VERSION = 1
MAX_LENGTH = 8000

Reader = Callable[[str], Any]


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _flag(text: str) -> bool:
    return bool(("false", "true").index(text.lower()))


def _many(read: Reader) -> Reader:
    return lambda text: [read(part) for part in text.split(",")] if text else []


def _interval(text: str) -> tuple[float, float]:
    try:
        low, high = map(parse_constant, text.split(","))
    except LanesError:
        raise ValueError(text) from None
    if not -1e30 <= low < high <= 1e30:
        raise ValueError(text)
    return low, high


def _name(text: str) -> str:
    """An item of a list, in which `write_value` has hidden the commas."""
    return text.replace("%2C", ",").replace("%25", "%")


_BY_TYPE: dict[str, Reader] = {"int": int, "float": _number, "bool": _flag, "Interval": _interval}


_REMEDIES: dict[Reader, str] = {
    int: " Give a whole number.",
    _number: " Give a number.",
    _interval: " Give two numbers with a comma between, the lower one first, as in -1, 2*pi.",
}


def _setting_reader(annotation: Any) -> Reader:
    words = str(annotation).replace("tuple[float, float]", "Interval")
    return next((read for name, read in reversed(_BY_TYPE.items()) if name in words), str)


SETTINGS: dict[str, Reader] = {field.name: _setting_reader(field.type) for field in fields(Settings)}
TRAINING: dict[str, Reader] = {"seeds": int, "engine": str, "device": str}
SHOWN: dict[str, Reader] = {
    "run": int,
    "epoch": int,
    "off": _many(int),
    "view_range": _interval,
    "inputs": _many(_name),
    "pace": int,
}
# Links are kept for years, so the defaults of the fields most likely to change are always written.
_ALWAYS = ("data", "model", "width")


class Link:
    """Writes and reads one visitor's link. What the query leaves out is as the page opens."""

    def __init__(self, state: State, views: Mapping[str, View]) -> None:
        self._state, self._tabs = state, list(views)
        self._table = {name: _Entry(state, name, read, getattr(state, name)) for name, read in SHOWN.items()}
        self._table["tab"] = _Entry(state, "tab", lambda text: choose("tab", text, self._tabs), state.tab)
        for key, view in views.items():
            for name in view.link:
                self._table[f"{key}.{name}"] = _Entry(view, name, None, getattr(view, name))

    def write(self) -> str:
        """The query, without its `?`. An upload stays with its visitor: a link only names it."""
        state = self._state
        values = {"v": VERSION} | settings_values(state.settings) | {"seeds": state.seeds}
        if state.definitions:  # the menus and other tabs have those too that the model does not
            values["define"] = definitions_text(
                tuple(dict.fromkeys(state.definitions + state.settings.definitions))
            )
        values |= {
            name: getattr(state, name) for name in ("engine", "device") if getattr(state, name) != "auto"
        }
        for key, entry in self._table.items():
            value = state.held_epoch if key == "epoch" else getattr(entry.holder, entry.name)
            if value != entry.usual:
                values[key] = value
        return encode(values | _pin_values(state.pins))

    def write_own_pins(self) -> str:
        return encode(_pin_values(self._state.own_pins))

    def read_own_pins(self, query: str) -> None:
        """After a reload: the pins that the visitor had made. Those on an upload are gone with it."""
        own = [replace(pin, own=True) for pin in self._read_pins(_split(query), _Problems())]
        self._state.show_pins(self._state.pins, own)

    def read(self, query: str) -> None:
        """Make the state what the query says. What cannot be used is left out, and named in a message."""
        state, problems = self._state, _Problems()
        given: dict[str, str] = {}
        with problems.noted():
            given = _split(query)
        if given.keys() & {*SETTINGS, *TRAINING}:
            self._read_training(given, problems)
        for key, entry in self._table.items():
            with problems.noted():
                entry.assign(key, given.pop(key, None))
        state.run = min(state.run, state.seeds - 1)
        state.seek(state.epoch)
        state.show_pins(self._read_pins(given, problems))
        if "upload" in given:
            problems.append(
                f"Its data is the file {quote(given.pop('upload'))}, and a link or a reload keeps no upload. "
                "Choose the file again in the Data tab."
            )
        if given:
            problems.append(f"There is no setting called {quote(next(iter(given)))}.")
        if problems:
            state.say(f"Part of this link could not be used. {' '.join(problems[:3])}", "error")

    def _read_training(self, given: dict[str, str], problems: "_Problems") -> None:
        state, values = self._state, {}
        for name, read in (SETTINGS | TRAINING).items():
            if name in given:
                with problems.noted():
                    values[name] = read_value(name, given.pop(name), read)
        define = self._read_definitions(values.pop("define", ""), problems)
        if held := [data for data in state.uploads if data.name == given.get("upload")]:
            values["data"] = held[0]
            del given["upload"]
        usual: dict[str, Any] = {"seeds": min(SEEDS, state.limits.seeds), "engine": "auto", "device": "auto"}

        def adopt(values: dict[str, Any]) -> None:
            own = {name: values.get(name, usual[name]) for name in TRAINING}
            settings = {name: values[name] for name in values.keys() & SETTINGS}
            state.adopt(Settings(define=define, **settings), **own)

        try:
            adopt(values)
        except LanesError:
            # Keep what can be kept. A model and its size stand or fall together.
            kept: dict[str, Any] = {"model": state.settings.model, "width": state.settings.width, "seeds": 1}
            size: dict[str, Any] = {n: values.pop(n) for n in ("model", "width", "depth") if n in values}
            parts: list[dict[str, Any]] = [{name: value} for name, value in (usual | values).items()]
            for part in [size, *parts]:
                with problems.noted():
                    adopt(kept | part)
                    kept |= part

    def _read_definitions(self, text: str, problems: "_Problems") -> str:
        """The sound ones join the visitor's own. Returns them all."""
        sound: Definitions = ()
        for part in text.split(";")[:MAX_DEFINITIONS]:
            with problems.noted():
                sound += parse_definitions(part)
        self._state.learn(sound)
        return self._state.define

    def _read_pins(self, given: dict[str, str], problems: "_Problems") -> list[Pin]:
        state, pins = self._state, []
        readers = SETTINGS | {"epoch": int, "off": SHOWN["off"]}
        known = *state.shelved, *state.pins
        uploads: dict[str, Any] = {data.name: data for data in state.uploads}
        uploads |= {pin.settings.data_name: pin.settings.data for pin in known if pin.uses_upload}
        for prefix in (f"pin{number + 1}." for number in range(MAX_PINS)):
            texts = {
                name: given.pop(prefix + name) for name in (*readers, "upload") if prefix + name in given
            }
            with problems.noted():
                upload = texts.pop("upload", None)
                if upload is not None and upload not in uploads:
                    raise LanesError(f"A pin used the upload {quote(upload)}, which is not here.")
                if texts:
                    values = {name: read_value(prefix + name, texts[name], readers[name]) for name in texts}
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


class _Entry(NamedTuple):
    """A parameter in the link. Without a reader, its type says how it is read."""

    holder: param.Parameterized
    name: str
    read: Reader | None
    usual: Any

    def assign(self, key: str, text: str | None) -> None:
        parameter = self.holder.param[self.name]

        if text is not None:
            empty = not text and parameter.allow_None
            value = None if empty else read_value(key, text, self.read or _reader(parameter))
            read_value(
                key, text, lambda _: setattr(self.holder, self.name, value)
            )  # its bounds may refuse it
        elif getattr(self.holder, self.name) != self.usual:
            setattr(self.holder, self.name, copy(self.usual))


def settings_values(settings: Settings) -> dict[str, Any]:
    values = {
        field.name: getattr(settings, field.name)
        for field in fields(Settings)
        if field.name in _ALWAYS or getattr(settings, field.name) != field.default
    }
    if isinstance(settings.data, Data):
        values["upload"] = values.pop("data").name
    return values


def _pin_values(pins: list[Pin]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for number, pin in enumerate(pins, 1):
        shown = {"epoch": pin.epoch, "off": pin.off or None}
        pinned = settings_values(pin.settings) | {k: v for k, v in shown.items() if v is not None}
        values |= {f"pin{number}.{name}": value for name, value in pinned.items()}
    return values


def encode(values: Mapping[str, Any]) -> str:
    return urlencode({name: write_value(value) for name, value in values.items()}, safe="(),:")


def write_value(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(write_value(item).replace("%", "%25").replace(",", "%2C") for item in value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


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


def read_value(name: str, text: str, read: Reader) -> Any:
    try:
        return read(text)
    except LanesError:
        raise
    except (ValueError, LookupError):
        raise LanesError(f"{name} cannot be {quote(text)}.{_REMEDIES.get(read, '')}") from None


def _reader(parameter: param.Parameter) -> Reader:
    """How a view's parameter is read. Its own bounds then check the value."""
    if isinstance(parameter, param.Selector):
        choices = {write_value(choice): choice for choice in parameter.objects}
        if isinstance(parameter, param.ListSelector):
            return _many(lambda text: choices[_name(text)])
        return choices.__getitem__ if choices else str
    if isinstance(parameter, param.List):
        items: dict[Any, Reader] = {int: int, float: _number}
        return _many(items.get(parameter.item_type, _name))
    kinds: dict[Any, Reader] = {
        param.Boolean: _flag,
        param.Integer: int,
        param.Number: _number,
        param.Range: _interval,
    }
    return next((read for kind, read in kinds.items() if isinstance(parameter, kind)), str)
