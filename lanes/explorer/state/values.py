"""Values as text and back, for links and controls."""

import math
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlencode

import param

from lanes.data.dataset import Data
from lanes.declarations.kinds import Kind, Number, Span, Switch, WholeNumber
from lanes.declarations.settings import DEFAULTS, SETTINGS
from lanes.formulas.parser import parse_constant
from lanes.training.settings import Settings
from lanes.utils.errors import LanesError, quote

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


def _reader(kind: Kind | param.Parameter) -> Reader:
    """For a declared setting, or for a parameter of the page."""
    match kind:
        case Switch() | param.Boolean():
            return _flag
        case WholeNumber() | param.Integer():
            return int
        case Number() | param.Number():
            return _number
        case Span() | param.Range():
            return _interval
        case param.Selector():
            choices = {write_value(choice): choice for choice in kind.objects}
            return choices.__getitem__
        case param.List():
            return _many(int if kind.item_type is int else _name)
    return str


_REMEDIES: dict[Reader, str] = {
    int: " Give a whole number.",
    _number: " Give a number.",
    _interval: " Give two numbers with a comma between, the lower one first, as in -1, 2*pi.",
}
_SETTING_READERS = {name: _reader(declared.kind) for name, declared in SETTINGS.items()}
READERS = _SETTING_READERS | {"seeds": int, "engine": str, "device": str}
PIN_READERS = _SETTING_READERS | {"epoch": int, "off": _many(int), "upload": str, "rows": str}
# Links are kept for years, so the defaults of the fields most likely to change are always written.
_ALWAYS = ("data", "model", "width")


def stated_values(settings: Settings) -> dict[str, Any]:
    """Those that a link or a script has to state."""
    values = {name: getattr(settings, name) for name in SETTINGS}
    values = {name: value for name, value in values.items() if name in _ALWAYS or value != DEFAULTS[name]}
    if isinstance(settings.data, Data):
        values["upload"] = values.pop("data").name
    return values


def encode(values: Mapping[str, object]) -> str:
    return urlencode({name: write_value(value) for name, value in values.items()}, safe="(),:")


def write_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(write_value(item).replace("%", "%25").replace(",", "%2C") for item in value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def read_value(name: str, text: str, read: Reader | None = None) -> Any:
    """`name` is what a refusal calls it. Without a reader, it is one of `READERS`."""
    read = read or READERS[name]
    try:
        return read(text)
    except LanesError:
        raise
    except (ValueError, LookupError):
        raise LanesError(f"{name} cannot be {quote(text)}.{_REMEDIES.get(read, '')}") from None


def assign(holder: param.Parameterized, name: str, label: str, text: str) -> None:
    """Set a parameter from text. Its type says how that is read, and its bounds may refuse it."""
    parameter = holder.param[name]
    value = None if not text and parameter.allow_None else read_value(label, text, _reader(parameter))
    read_value(label, text, lambda _: setattr(holder, name, value))
