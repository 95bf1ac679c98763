"""Every function of one argument, each in enough placings that one of them is a good start for a fit."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from lanes.discovery.graph import FUNCTIONS, Unit
from lanes.discovery.kernel import (
    ASIN,
    ATAN,
    COSH,
    EXP,
    GAUSS,
    LINEAR,
    LOG,
    POWER,
    SIGMOID,
    SINE,
    SINH,
    STEP,
    TANH,
)

_POWERS = np.array([-2.0, -1.0, -0.5, 0.5, 1.5, 2.0, 3.0])


class Shape(NamedTuple):
    """`values` is (placings, samples), and `unit` builds one placing."""

    name: str
    values: np.ndarray
    unit: Callable[[int], int | Unit]


def shapes(source: int | Unit, u: np.ndarray, stretch: float, only: Collection[str] = ()) -> list[Shape]:
    """Of an argument with the values `u`. Another `stretch`, from 0.7 to 1.4, places them all anew."""
    if not 0 < np.ptp(u) < 1e100:
        return []
    makers = _makers(source, u, stretch)
    found = (_sound(makers[name](), name) for name in makers if name in only or not only)
    return [shape for shape in found if len(shape.values)]


def joined(parts: list[Shape]) -> Shape:
    """As one shape with all their placings."""
    places = [(part, k) for part in parts for k in range(len(part.values))]
    values = np.vstack([part.values for part in parts])
    return Shape(parts[0].name, values, lambda k: places[k][0].unit(places[k][1]))


def _makers(source: int | Unit, u: np.ndarray, stretch: float) -> dict[str, Callable[[], Shape]]:
    ordered, sizes = np.sort(u), np.sort(np.abs(u))
    low, high, width, rows = ordered[0], ordered[-1], ordered[-1] - ordered[0], len(u)

    def placed(kind: int, *placings: tuple[np.ndarray | float, np.ndarray | float]) -> Shape:
        """On slope × (u − centre)."""
        slopes = np.concatenate([slope + 0 * centre for slope, centre in placings], axis=None)
        centres = np.concatenate([centre + 0 * slope for slope, centre in placings], axis=None)
        values = FUNCTIONS[kind](slopes[:, None] * (u - centres[:, None]))
        return Shape("", values, lambda k: Unit(kind, ((source, float(slopes[k])),), -slopes[k] * centres[k]))

    def raised(base: Shape, exponent: float) -> Shape:
        return Shape("", base.values**exponent, lambda k: Unit(POWER, ((base.unit(k), exponent),)))

    def shifted(base: Shape, by: float) -> Shape:
        return Shape("", base.values + by, lambda k: Unit(LINEAR, ((base.unit(k), 1.0),), by))

    def across(count: int) -> np.ndarray:
        return np.asarray(low + width * (np.arange(count) + stretch - 1) / (count - 1))

    # Placings follow the range, and also the sizes of an argument that is measured from zero.
    least = max(sizes[rows // 5], sizes[-1] * 1e-12)
    from_zero = stretch / (2 * sizes[-1]) * (4 * sizes[-1] / least) ** (np.arange(6) / 5)
    rates = np.array([0.7, 2, 5, 12, 30]) * stretch / width
    # A pole lies just outside the range, by a gap that follows how densely the samples come up to that end.
    near = [1, rows // 25, rows // 6, rows // 2]
    below, above = (
        np.append(gaps[near], 1.5 * width) * stretch for gaps in (ordered - low, high - ordered[::-1])
    )
    poles = (1 / width, low - below), (-1 / width, high + above)
    rises = (2 / width, across(5)), (7 / width, across(7)), (20 / width, across(11))
    falls = [(sign * 2 * slope, centres) for slope, centres in rises[:2] for sign in (1, -1)]
    peaks = (3 / width, across(5)), (8 / width, across(11)), (24 / width, across(27))
    waves = [(slope / width, low + np.arange(6) * np.pi / 6 * width / slope) for slope in (2, 3.2, 4.5)]
    makers = {
        "exp": lambda: placed(EXP, (rates, high), (-rates, low), (-from_zero[3:], low)),
        "line": lambda: placed(LINEAR, *poles),
        "log": lambda: placed(LOG, *poles, *[(np.sign(high) * from_zero, 0.0)] * int(low * high > 0)),
        "reciprocal": lambda: raised(placed(LINEAR, *poles), -1),
        "root": lambda: joined([raised(placed(LINEAR, *poles), p) for p in (0.5, -0.5)]),
        "square": lambda: raised(placed(LINEAR, (1 / width, across(7))), 2),
        "tanh": lambda: placed(TANH, (from_zero, 0.0), *rises),
        "atan": lambda: placed(ATAN, (from_zero, 0.0), *rises[1:]),
        "logistic": lambda: placed(SIGMOID, (-from_zero, 0.0), *falls),
        "bell": lambda: placed(GAUSS, (from_zero, 0.0), *peaks),
        "peak": lambda: raised(shifted(raised(placed(LINEAR, *peaks[:2]), 2), 1.0), -1),
        "cosh": lambda: placed(COSH, (from_zero, 0.0), (4 / width, across(5))),
        "sinh": lambda: placed(SINH, (from_zero, 0.0), (4 / width, across(5))),
        "asin": lambda: placed(
            ASIN, (np.array([0.6, 0.85, 0.98]) / sizes[-1], 0.0), (1.9 / width, low + width / 2)
        ),
        "wave": lambda: placed(SINE, *waves),
        "step": lambda: placed(STEP, (1.0, ordered[np.arange(1, 12) * rows // 12] + 1e-9 * width)),
    }
    if low * high >= 0:
        makers["power"] = lambda: Shape(
            "", np.abs(u) ** _POWERS[:, None], lambda k: Unit(POWER, ((source, float(_POWERS[k])),))
        )
        makers["expm1"] = lambda: shifted(placed(EXP, (from_zero, 0.0), (-from_zero, 0.0)), -1.0)
    return makers


def _sound(shape: Shape, name: str) -> Shape:
    highest, lowest = shape.values.max(1), shape.values.min(1)
    kept = np.flatnonzero((highest < 1e60) & (lowest > -1e60) & (highest > lowest))
    return Shape(name, shape.values[kept], lambda k: shape.unit(kept[k]))
