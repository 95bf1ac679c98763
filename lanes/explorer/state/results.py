"""The results that a visitor has made, each kept under the data, target and settings that made it."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr
from cachetools import cached

from lanes.data.dataset import Data
from lanes.explorer.state.messages import Messages
from lanes.explorer.state.values import write_value
from lanes.models.module import LaneNet
from lanes.training.settings import Settings
from lanes.utils.text import shortened

MAX_RESULTS = 100
MAX_BYTES = 256_000_000


@cached(WeakKeyDictionary(), key=lambda data: data)
def fingerprint(data: Data) -> str:
    """Two uploads have the same fingerprint if their names, rows, columns and splits are the same."""
    return hashlib.sha256(repr((data.name, data.digest, data.schema.to_dict())).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Origin:
    """What a result belongs to: the tab that made it, the settings of its data or run, and other options.

    Origins are compared by content, so a table that is read again finds its results.
    """

    tab: str
    identity: str
    settings: Settings | None = field(compare=False)
    options: Mapping[str, Any] = field(compare=False)

    @classmethod
    def of(cls, tab: str, settings: Settings | None = None, **options: Any) -> "Origin":
        values = {} if settings is None else settings.to_dict()
        if settings is not None and isinstance(settings.data, Data):
            values["data"] = fingerprint(settings.data)
        return cls(tab, repr((values, options)), settings, options)

    def describe(self, beside: "Origin | None" = None) -> str:
        """Name the data, and the values in which this origin differs from the other."""
        own, other = self._values(), (beside or self)._values()
        differing = [
            f"{name.replace('_', ' ')} {shortened(write_value(value), 40) or 'none'}"
            for name, value in own.items()
            if name != "data" and value != other.get(name)
        ]
        data = [own["data"]] if self.settings else []
        return ", ".join([*data, *differing[:4]]) or "these settings"

    def _values(self) -> dict[str, Any]:
        values = {} if self.settings is None else self.settings.to_dict()
        if self.settings is not None and isinstance(data := self.settings.data, Data):
            values |= {"target": data.schema.target, "inputs": data.schema.inputs, **data.reading}
        return values | {name: value for name, value in self.options.items() if value or name not in values}


class Entry(NamedTuple):
    """A result is not `complete` while its job runs, nor if that was stopped early."""

    number: int
    origin: Origin
    value: Any
    complete: bool
    sizes: dict[int, int]  # the bytes of each array, by its id, so that a shared one counts once


class Results:
    """Nothing but the bound on memory removes a result. The one unused for longest goes, with a message."""

    def __init__(self, messages: Messages) -> None:
        self._messages, self._numbers = messages, itertools.count(1)
        self._entries: dict[Origin, Entry] = {}  # the one used longest ago first

    def __contains__(self, origin: object) -> bool:
        return origin in self._entries

    def get(self, origin: Origin | None) -> Any:
        """Return the result of that origin, or None."""
        if origin is None or origin not in self._entries:
            return None
        self._entries[origin] = self._entries.pop(origin)
        return self._entries[origin].value

    def put(self, origin: Origin, value: object, complete: bool = True) -> None:
        """Keep a result. One that is incomplete never takes the place of one that is complete."""
        earlier = self._entries.get(origin)
        if earlier and earlier.complete and not complete:
            return
        self.remove(origin)
        number = earlier.number if earlier else next(self._numbers)
        self._entries[origin] = Entry(number, origin, value, complete, dict(_sizes((origin, value))))
        while len(self._entries) > MAX_RESULTS or (len(self._entries) > 1 and self._bytes() > MAX_BYTES):
            self.remove(oldest := next(iter(self._entries)))
            self._messages.say(f"To make room, the result for {oldest.describe(origin)} was dropped.")

    def remove(self, origin: Origin) -> None:
        self._entries.pop(origin, None)

    def of_tab(self, tab: str) -> list[Entry]:
        """List a tab's results in the order in which they were made."""
        return sorted(entry for entry in self._entries.values() if entry.origin.tab == tab)

    def clear(self) -> None:
        self._entries = {}

    def _bytes(self) -> int:
        return sum({key: n for entry in self._entries.values() for key, n in entry.sizes.items()}.values())


def _sizes(value: Any) -> Iterator[tuple[int, int]]:
    """Yield the id and the bytes of each array within a value."""
    if isinstance(value, np.ndarray | xr.Dataset):
        yield id(value), value.nbytes
    elif isinstance(value, LaneNet):
        yield id(value), sum(tensor.nbytes for tensor in value.parameters())
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _sizes(vars(value))
    elif isinstance(value, tuple | list | dict):
        for part in list(value.values()) if isinstance(value, dict) else value:
            yield from _sizes(part)
