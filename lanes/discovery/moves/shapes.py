"""Every function of one argument, each in enough placings that one of them is a good start for a fit."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from lanes.discovery.graph import Unit
from lanes.discovery.graph.operators import EXP, KINDS, LINEAR, OPERATORS, RARE
from lanes.discovery.moves.features import Family, joined

COMMON_OPERATORS = tuple(operator.name for operator in OPERATORS if operator.starts and operator.cost <= RARE)
COMMON = (*COMMON_OPERATORS, "step", "reciprocal", "root", "square", "peak", "power", "expm1")
"""The shapes that growth tries everywhere. The others are tried only where one function is all that lacks."""

_POWERS = np.array([-2.0, -1.0, -0.5, 0.5, 1.5, 2.0, 3.0])


def shapes(source: int | Unit, u: np.ndarray, stretch: float, only: Collection[str] = ()) -> list[Family]:
    """Place the shapes of an argument with the values `u`. Each `stretch`, from 0.7 to 1.4, does so anew."""
    if not 0 < np.ptp(u) < 1e100:
        return []
    makers = _makers(source, u, stretch)
    found = (makers[name]().varying(name) for name in makers if name in only or not only)
    return [shape for shape in found if len(shape.values)]


def _makers(source: int | Unit, u: np.ndarray, stretch: float) -> dict[str, Callable[[], Family]]:
    ordered, sizes = np.sort(u), np.sort(np.abs(u))
    low, high, width, rows = ordered[0], ordered[-1], ordered[-1] - ordered[0], len(u)

    def placed(kind: int, *placings: tuple[np.ndarray | float, np.ndarray | float]) -> Family:
        """Apply an operator to slope × (u − centre), for each placing of those two."""
        slopes = np.concatenate([slope + 0 * centre for slope, centre in placings], axis=None)
        centres = np.concatenate([centre + 0 * slope for slope, centre in placings], axis=None)
        values = OPERATORS[kind].value(slopes[:, None] * (u - centres[:, None]))
        return Family(values, lambda k: Unit(kind, ((source, float(slopes[k])),), -slopes[k] * centres[k]))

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
    starts: dict[str, list] = {
        "origin": [(from_zero, 0.0)],
        "tails": [(-from_zero, 0.0)],
        "scales": [(np.sign(high) * from_zero, 0.0)] * int(low * high > 0),
        "rates": [(rates, high), (-rates, low), (-from_zero[3:], low)],
        "poles": [(1 / width, low - below), (-1 / width, high + above)],
        "beyond": [(1 / below, low - 1.05 * below), (-1 / above, high + 1.05 * above)],
        "inside": [(np.array([0.6, 0.85, 0.98]) / sizes[-1], 0.0), (1.9 / width, low + width / 2)],
        "rises": [(slope / width, across(count)) for slope, count in ((2, 5), (7, 7), (20, 11))],
        "slopes": [(slope / width, across(count)) for slope, count in ((4, 5), (-4, 5), (14, 7), (-14, 7))],
        "peaks": [(slope / width, across(count)) for slope, count in ((3, 5), (8, 11), (24, 27))],
        "valleys": [(4 / width, across(5))],
        "waves": [(slope / width, low + np.arange(6) * np.pi / 6 * width / slope) for slope in (2, 3.2, 4.5)],
        "rows": [(1.0, ordered[np.arange(1, 12) * rows // 12] + 1e-9 * width)],
    }
    makers: dict[str, Callable[[], Family]] = {
        name: partial(placed, kind, *(placing for start in names for placing in starts[start]))
        for name, kind in KINDS.items()
        if (names := OPERATORS[kind].starts.split())
    }
    makers |= {
        "reciprocal": lambda: makers["line"]().raised(-1),
        "root": lambda: joined([makers["line"]().raised(p) for p in (0.5, -0.5)]),
        "square": lambda: placed(LINEAR, (1 / width, across(7))).raised(2),
        "peak": lambda: placed(LINEAR, *starts["peaks"][:2]).raised(2).shifted(1.0).raised(-1),
    }
    if low * high >= 0:
        makers["power"] = lambda: Family(abs(u) ** _POWERS[:, None], lambda k: Unit.power(source, _POWERS[k]))
        makers["expm1"] = lambda: placed(EXP, (from_zero, 0.0), (-from_zero, 0.0)).shifted(-1.0)
    return makers
