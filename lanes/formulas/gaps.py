"""This module finds the removable gaps of a function of z, such as that of sin(z)/z at 0, and fills them.

Beside a gap, float32 divides one rounding error by another. Within a short window the expression is therefore
replaced by the polynomial through six of its own values outside. A pole or a jump fits no such polynomial.
"""

from collections.abc import Callable, Mapping

import numpy as np

from lanes.formulas.parser import parse_expression
from lanes.formulas.tree import Node, evaluate, names_in, substitute, subtrees

NEAR, FAR = 10, 100
"""The grid is even within the first of these distances from 0, and thins out up to the second."""
_OUTER = np.geomspace(NEAR, FAR, 500)[1:]
GRID = np.concatenate([-_OUTER[::-1], np.arange(-200 * NEAR, 200 * NEAR + 1) / 200, _OUTER])

_MOST_DIPS = 64
_MOST_GAPS = 8
_KNOTS = (-3, -2, -1, 1, 2, 3)  # in half-widths of the window
_PROBES = np.array([-0.6, -0.3, -0.05, 0.05, 0.3, 0.6])


def _lagrange_term(knot: int) -> str:
    others = [other for other in _KNOTS if other != knot]
    factors = "*".join(f"(t - {other})" for other in others)
    return f"f{knot + 3}/{np.prod([knot - other for other in others])}*{factors}"


_POLYNOMIAL = parse_expression(" + ".join(map(_lagrange_term, _KNOTS)))


def zeros(function: Callable[[np.ndarray], np.ndarray], on_grid: np.ndarray | None = None) -> np.ndarray:
    """Find where a function is 0 on the grid's range, by closing in on each dip of its size.

    At a zero the size keeps falling, whereas that of z^2 + 1e-9 levels off. `on_grid` has the function's
    values on the grid, if they are known.
    """

    def size(z: np.ndarray) -> np.ndarray:
        return np.abs(np.broadcast_to(function(z), z.shape))

    with np.errstate(all="ignore"):
        sizes = size(GRID) if on_grid is None else np.abs(on_grid)
        low, high = np.minimum(sizes[:-2], sizes[2:]), np.maximum(sizes[:-2], sizes[2:])
        dips = 1 + np.flatnonzero((sizes[1:-1] <= low) & (sizes[1:-1] < 0.99 * high) & (low > 0))
        if not len(dips):
            return GRID[dips]
        dips = dips[np.argsort(np.abs(GRID[dips]))[:_MOST_DIPS]]
        centres, reach = GRID[dips], (GRID[dips + 1] - GRID[dips - 1])
        for _ in range(10):
            tried = centres[:, None] + reach[:, None] * np.linspace(-1, 1, 65)
            centres, reach = tried[np.arange(len(dips)), size(tried).argmin(1)], reach / 32
        step = 1e-13 * np.maximum(np.abs(centres), 1)
        falling = size(centres) <= 0.5 * np.minimum(size(centres - step), size(centres + step))
    return np.where(sizes[dips] == 0, GRID[dips], centres)[falling]


def fill_gaps(tree: Node, parameters: Mapping[str, float]) -> Node:
    """Fill each gap that the tree has at these parameters, in the smallest part that has a limit there."""
    filled: list[float] = []

    def at(node: Node, z: np.ndarray) -> np.ndarray:
        return evaluate(node, {**parameters, "z": z}) + 0 * z

    def visit(node: Node) -> tuple[Node, dict[float, Node]]:
        """Return the node with its gaps filled, and the divisor that vanishes at each place still open."""
        visited = [visit(part) for part in node.parts]
        result = node._replace(parts=tuple(part for part, _ in visited))
        if node.value == "where":  # its pieces are not meant to hold everywhere
            return result, {}
        places = {place: divisor for _, found in visited for place, divisor in found.items()}
        for divisor in (part for part in _divisors(node) if "z" in names_in(part)):
            places |= {round(z, 12): divisor for z in zeros(lambda z, part=divisor: at(part, z)).tolist()}  # type: ignore[misc]
        for place in sorted(places, key=abs)[: _MOST_GAPS - len(filled)]:
            if width := _half_width(lambda t, place=place: at(node, place + t)):  # type: ignore[misc]
                centre = _moving_centre(places.pop(place), place, at)
                width /= 2 if set(names_in(node)) - {"z"} else 1  # learnt parameters may quicken the function
                result = _with_window(node, result, centre, width)
                filled.append(place)
        return result, places

    return visit(tree)[0]


@np.errstate(all="ignore")
def step_off_zero(tree: Node, parameters: Mapping[str, float]) -> Node:
    """Shift z by a hair if the function is smooth at 0 but its parts are not, as in sign(z)*log(1 + abs(z)).

    At exactly 0 each part would take its slope from a side of its own, and the whole would get a wrong one.
    """
    if not any(node.value in ("abs", "sign") for node in subtrees(tree)):
        return tree
    z = np.array([0, -1e-7, 1e-7, 1e-6])
    values = evaluate(tree, {**parameters, "z": z}) + 0 * z
    slopes = (values[1:] - values[0]) / z[1:]
    smooth = np.ptp(slopes) < 1e-3 * abs(slopes[0])
    return substitute(tree, {"z": parse_expression("z - 1e-30")}) if smooth else tree


def _divisors(node: Node) -> list[Node]:
    """List the parts at whose zeros the node has no value."""
    if node.kind == "product":
        return [part for operator, part in zip(node.value, node.parts[1:], strict=True) if operator == "/"]
    negative_power = (node.kind == "power" or node.value == "pow") and node.parts[1].kind == "minus"
    return [node.parts[0]] if negative_power or node.value in ("log", "log2", "log10", "coth") else []


@np.errstate(all="ignore")
def _half_width(around: Callable[[np.ndarray], np.ndarray]) -> float | None:
    """Find the widest window in which the polynomial is as good as float32. Kinks need a very narrow one."""
    widths = 2.0 ** -np.arange(-4, 21)
    knots, truth = around(np.outer(_KNOTS, widths)), around(np.outer(_PROBES, widths))
    values = {f"f{knot + 3}": row for knot, row in zip(_KNOTS, knots, strict=True)}
    error = np.abs(evaluate(_POLYNOMIAL, values | {"t": _PROBES[:, None]}) - truth).max(0)
    size = np.abs(knots[2:4]).max(0)
    fitting = widths[np.isfinite(size) & (error <= np.minimum(2e-7 * size + 1e-11 / widths, size))]
    return float(fitting[0]) if len(fitting) else None


def _moving_centre(divisor: Node, place: float, at: Callable[[Node, np.ndarray], np.ndarray]) -> Node:
    """Express the gap's place by the parameters if it is the zero of a straight line, as in z - a."""
    for part in subtrees(divisor):
        here, next_one, far = at(part, place + np.array([0, 1, 7.3]))
        if abs(here) < 1e-9 * abs(next_one) and abs(far - 7.3 * next_one) < 1e-6 * abs(far):
            ends = {f"at{z}": substitute(part, {"z": Node("number", float(z))}) for z in (0, 1)}
            return substitute(parse_expression("at0/(at0 - at1)"), ends)
    return Node("number", place)


def _with_window(node: Node, outside: Node, centre: Node, width: float) -> Node:
    def shifted(text: str) -> Node:
        return substitute(parse_expression(text), {"centre": centre})

    values = {f"f{knot + 3}": substitute(node, {"z": shifted(f"centre + {knot * width}")}) for knot in _KNOTS}
    inside = substitute(_POLYNOMIAL, values | {"t": shifted(f"(z - centre)/{width}")})
    return Node("call", "where", (shifted(f"abs(z - centre) < {width}"), inside, outside))
