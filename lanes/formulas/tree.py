"""A formula's tree: the functions that it may call, its value, and its canonical text."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np


def _special() -> Any:
    return import_module("scipy.special")  # slow to import, and rarely needed


# Name: (function, number of arguments). 0 stands for two or more.
RESERVED_FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{
        name: (getattr(np, name), 1)
        for name in [
            *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
            *("exp", "log", "log2", "log10", "sqrt", "cbrt", "abs", "sign", "floor", "ceil"),
        ]
    },
    "erf": (lambda x: _special().erf(x), 1),
    "relu": (lambda x: np.maximum(x, 0), 1),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 1),
    "softplus": (lambda x: np.logaddexp(x, 0), 1),
    "atan2": (np.atan2, 2),
    "mod": (np.mod, 2),
    "pow": (np.pow, 2),
    "max": (lambda *xs: reduce(np.maximum, xs), 0),
    "min": (lambda *xs: reduce(np.minimum, xs), 0),
}
# Stored formulas may use the other functions' names for inputs, so a new function belongs here.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = RESERVED_FUNCTIONS | {
    **{name: (getattr(np, name), 1) for name in ("log1p", "expm1", "asinh", "atanh")},
    "sech": (lambda x: 1 / np.cosh(x), 1),
    "coth": (lambda x: 1 / np.tanh(x), 1),
    "erfc": (lambda x: _special().erfc(x), 1),
    "sinc": (lambda x: np.sinc(x / np.pi), 1),
    "gelu": (lambda x: x * (1 + _special().erf(x / math.sqrt(2))) / 2, 1),
    "silu": (lambda x: x / (1 + np.exp(-x)), 1),
    "elu": (lambda x: np.where(x > 0, x, np.expm1(x)), 1),
    "clip": (np.clip, 3),
    "where": (np.where, 3),
}
CONSTANTS = {"pi": math.pi, "e": math.e}

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
COMPARISONS |= {"==": np.equal, "!=": np.not_equal}
_TIGHTNESS = {"comparison": -1, "sum": 0, "product": 1, "minus": 2, "power": 3}


class Node(NamedTuple):
    """This is one node of a formula's tree.

    Comparisons, sums and products are flat, so only real nesting adds depth. Their `value` has the operators.
    """

    kind: str  # comparison, sum, product, minus, power, call, number, constant or input
    value: Any = None
    parts: tuple["Node", ...] = ()


def subtrees(node: Node) -> Iterator[Node]:
    yield node
    for part in node.parts:
        yield from subtrees(part)


def names_in(node: Node) -> Iterator[str]:
    """Yield the name of each input or parameter, as often as it occurs."""
    return (each.value for each in subtrees(node) if each.kind == "input")


def substitute(node: Node, names: Mapping[str, Node]) -> Node:
    """Put these trees in place of the inputs of those names."""
    if node.kind == "input":
        return names.get(node.value, node)
    return node._replace(parts=tuple(substitute(part, names) for part in node.parts))


@np.errstate(all="ignore")
def evaluate(node: Node, inputs: Mapping[str, Any]) -> Any:
    """Compute the node in float64. NaN and inf mark where it is undefined."""
    parts = (evaluate(part, inputs) for part in node.parts)  # one at a time: a long sum holds two arrays
    match node.kind:
        case "sum" | "product":
            total = next(parts)
            for operator, part in zip(node.value, parts, strict=True):
                total = _OPERATORS[operator](total, part)
            return total
        case "comparison":
            pairs = zip(node.value, pairwise(parts), strict=True)
            return reduce(np.multiply, (COMPARISONS[operator](*pair) for operator, pair in pairs), 1.0)
        case "minus":
            return np.negative(*parts)
        case "power":
            return np.pow(*parts)
        case "call":
            return FUNCTIONS[node.value][0](*parts)
        case "input":
            return inputs[node.value]
    return np.float64(CONSTANTS.get(node.value, node.value))


def write(node: Node, needed: int = -1) -> str:
    """Write the node as text, in brackets if it binds less tightly than its place needs."""
    tightness = _TIGHTNESS.get(node.kind, 4)
    match node.kind:
        case "comparison" | "sum" | "product":
            first, *others = (write(part, tightness + 1) for part in node.parts)
            gap = "" if node.kind == "product" else " "
            text = first + "".join(gap + o + gap + part for o, part in zip(node.value, others, strict=True))
        case "minus":
            text = "-" + write(node.parts[0], 2)
        case "power":
            text = f"{write(node.parts[0], 4)}^{write(node.parts[1], 2)}"
        case "call":
            text = f"{node.value}({', '.join(map(write, node.parts))})"
        case "number":
            text = repr(node.value).removesuffix(".0")
        case _:
            text = node.value
    return f"({text})" if tightness < needed else text
