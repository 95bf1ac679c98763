"""The one error for bad input, and the checks that raise it."""

import difflib
import math
import numbers
import os
from collections.abc import Iterable
from typing import Any


class LanesError(ValueError):
    """Bad input. The message names the value, the limit and the remedy."""


def quote(value: object, limit: int = 60) -> str:
    """A value as it appears in a message, cut short if it would drown the rest."""
    value = plain(value)
    return shortened(repr(str(value)) if isinstance(value, str) else str(value), limit)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shortened_apart(texts: Iterable[str], limit: int) -> list[str]:
    """Each `shortened`. Those that would then be alike keep a part in which they differ."""
    texts = list(texts)
    short = {text: shortened(text, limit) for text in texts}
    for _ in range(3):  # a group may fall into smaller ones
        groups: dict[str, list[str]] = {}
        for text, label in short.items():
            groups.setdefault(label, []).append(text)
        for alike in (group for group in groups.values() if len(group) > 1):
            shared, head = len(os.path.commonprefix(alike)), limit // 4  # noqa: RUF071  no paths
            start = min(shared, max(map(len, alike)) - (limit - head - 1))
            short |= {text: f"{text[:head]}…{shortened(text[start:], limit - head - 1)}" for text in alike}
    labels = list(short.values())
    for number, (text, label) in enumerate(short.items(), 1):
        if labels.count(label) > 1:
            short[text] = f"{label[: limit - len(str(number)) - 2]} #{number}"
    return [short[text] for text in texts]


def plain(value: Any) -> Any:
    """A NumPy number, or a label picked from an xarray result, as the Python value."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def as_list(value: object) -> list[Any]:
    """One value or an iterable of them, as a list of plain values. Text is one value."""
    value = plain(value)
    return list(map(plain, value)) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def listed_if_given(value: object) -> list[Any]:
    return [] if value is None else as_list(value)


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
