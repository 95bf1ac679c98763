"""The one error for bad input, and the checks that raise it."""

import difflib
import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from lanes.utils.text import shortened
from lanes.utils.values import plain


class LanesError(ValueError):
    """Bad input. The message names the value, the limit and the remedy."""


class DamagedShardWarning(UserWarning):
    """A file of the store could not be read, so its runs count as missing."""


def quote(value: object, limit: int = 60) -> str:
    """A value as it appears in a message, cut short if it would drown the rest."""
    value = plain(value)
    return shortened(repr(str(value)) if isinstance(value, str) else str(value), limit)


def keywords_of(function: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Pick those values that the function takes as keywords of the same name, to pass them on."""
    return {name: values[name] for name in function.__kwdefaults__ if name in values}


def check_callback(what: str, value: object) -> None:
    if value is not None and not callable(value):
        raise LanesError(f"{what} is {quote(value)}. Give a function, or leave it out.")


def choose(what: str, value: object, choices: Iterable[str]) -> str:
    """The choice that `value` spells, in any letter case."""
    by_spelling = {choice.lower(): choice for choice in choices}
    spelling = str(plain(value)).strip().lower()
    if spelling in by_spelling:
        return by_spelling[spelling]
    close = difflib.get_close_matches(spelling[:100], by_spelling, n=1)
    hint = f" Did you mean {by_spelling[close[0]]!r}?" if close else ""
    raise LanesError(f"Unknown {what} {quote(value)}.{hint} Choose from: {', '.join(by_spelling.values())}.")


def choose_place(what: str, value: object, names: Sequence[str]) -> int:
    """Return the place among the names of one that is given by its name or its number."""
    if isinstance(value, str):
        return names.index(value if value in names else choose(what, value, names))
    return checked_int(f"The {what}'s number", value, 0, len(names) - 1)


def checked_int(what: str, value: object, low: int, high: int) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if type(value) is int and low <= value <= high:  # the general test below is slow
        return value
    value = plain(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise LanesError(f"{what} is {quote(value)}. Give a whole number from {low} to {high}.")


def checked_float(what: str, value: object, low: float, high: float) -> float:
    """`value` as a float, if it is a number from `low` to `high`."""
    if type(value) is float and low <= value <= high:
        return value
    value = plain(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            number = math.inf
        if low <= number <= high:
            return number
    raise LanesError(f"{what} is {quote(value)}. Give a number from {low:g} to {high:g}.")
