"""The kinds of value that a setting can hold. `check` gives the value in its one spelling, or refuses it."""

from collections.abc import Mapping
from typing import NamedTuple

from lanes.utils.errors import LanesError, checked_float, checked_int, choose, quote
from lanes.utils.values import as_list, plain

Interval = tuple[float, float]


class WholeNumber(NamedTuple):
    low: int
    high: int

    def check(self, name: str, value: object) -> int:
        return checked_int(name, value, self.low, self.high)


class Number(NamedTuple):
    low: float
    high: float

    def check(self, name: str, value: object) -> float:
        return checked_float(name, value, self.low, self.high)


class Choice(NamedTuple):
    """`titles` has what a menu calls each value. None may be one, and is spelled "none"."""

    titles: Mapping[str | None, str]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(value or "none" for value in self.titles)

    def check(self, name: str, value: object) -> str | None:
        chosen = choose(name, value, self.names)
        return None if chosen == "none" else chosen


class Switch(NamedTuple):
    def check(self, name: str, value: object) -> bool:
        if isinstance(value := plain(value), bool):
            return value
        raise LanesError(f"{name} is {quote(value)}. Give True or False.")


class Span(NamedTuple):
    """Two numbers, the lower one first."""

    def check(self, name: str, value: object) -> Interval:
        if len(ends := as_list(value)) == 2:
            low, high = (checked_float(f"An end of {name}", end, -1e30, 1e30) for end in ends)
            if low < high:
                return low, high
        raise LanesError(f"{name} is {quote(value)}. Give two numbers, the lower one first.")


class Text(NamedTuple):
    """In a language of its own, whose parser checks it."""

    def check(self, name: str, value: object) -> object:
        return value


Kind = WholeNumber | Number | Choice | Switch | Span | Text
