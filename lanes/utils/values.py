"""Plain Python values and lists from what users pass."""

from collections.abc import Iterable
from typing import Any


def plain(value: Any) -> Any:
    """A NumPy number, or a label picked from an xarray result, as the Python value."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def as_list(value: object) -> list[Any]:
    """One value or an iterable of them, as a list of plain values. Text is one value."""
    value = plain(value)
    return list(map(plain, value)) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def listed_if_given(value: object) -> list[Any]:
    return [] if value is None else as_list(value)
