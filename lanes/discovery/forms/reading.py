"""A typed form, such as `a*x/(b + x)`: which names are inputs, which are constants, and its graph."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from lanes.data.schema import Schema
from lanes.discovery.graph import Graph, Unit
from lanes.discovery.graph.operators import EXP, KINDS, LINEAR, LOG, POWER
from lanes.formulas.parser import parse_expression, parse_formula
from lanes.formulas.tree import Node, evaluate, names_in, subtrees
from lanes.tables.table import listed
from lanes.utils.errors import LanesError, quote

MAX_CONSTANTS = 20

_MAX_PARTS = 400
_MAX_EXPONENT = 100
_SPELLINGS = {
    **{"cos": "sin(u + pi/2)", "tan": "sin(u)/cos(u)", "acos": "pi/2 - asin(u)", "sinc": "sin(u)/u"},
    **{"log2": "log(u)/log(2)", "log10": "log(u)/log(10)", "log1p": "log(1 + u)", "expm1": "exp(u) - 1"},
    **{"sqrt": "u^0.5", "cbrt": "sign(u)*u^(1/3)", "softplus": "log(1 + exp(u))", "sech": "1/cosh(u)"},
    **{"pow": "u^v", "max": "v + relu(u - v)", "min": "v - relu(v - u)"},
}
"""The parser's functions that are no operators of discovery, in terms of those that are."""

Part = Any
"""A number is a `float`, an input's node an `int`, and anything else a `Unit`."""


class Form(NamedTuple):
    """`columns` has the place of each input that the tree names. The `constants` come in the order typed."""

    text: str
    tree: Node
    columns: dict[str, int]
    constants: tuple[str, ...]

    def values(self, constants: Sequence[Any] | np.ndarray, x: np.ndarray) -> np.ndarray:
        """Evaluate it at (inputs, rows). The constants may be arrays that broadcast with a row."""
        inputs = {name: x[place] for name, place in self.columns.items()}
        return evaluate(self.tree, inputs | dict(zip(self.constants, constants, strict=True)))

    def linear(self) -> np.ndarray:
        """Mark constants in which, taken together, the form is linear."""
        chosen: set[str] = set()
        for name in self.constants:
            chosen |= {name} if _degree(self.tree, chosen | {name}) <= 1 else set()
        return np.array([name in chosen for name in self.constants], bool)

    def graph(self, constants: np.ndarray, inputs: int) -> Graph:
        """Lay it out as a graph of so many inputs, with these values for its constants."""
        names: dict[str, Part] = {name: place + 1 for name, place in self.columns.items()}
        part = _part(self.tree, names | dict(zip(self.constants, constants.tolist(), strict=True)))
        graph = Graph.constant(inputs).with_output(_sum([(part, 1.0)])).tidy()
        graph.free[graph.weights == 0] = False
        if np.abs(np.where(graph.free, 0, graph.weights)[graph.kinds == POWER, 1:]).sum() > 1000:
            raise LanesError(f"The whole exponents of {quote(self.text)} pass 1,000 in all. Use lower ones.")
        return graph


def read_form(text: str, schema: Schema) -> Form:
    """Parse a form. A column may be named without its unit, and by `x`, or `x1`, `x2`, … if none is named."""
    if not isinstance(text, str):
        raise LanesError(f"form is {quote(text)}. Give a formula as text, such as 'a*x/(b + x)'.")
    formula, plain = parse_formula(text), list(map(_plain, schema.inputs))
    places = {name: k for k, name in enumerate(plain) if plain.count(name) == 1}
    places |= {name: k for k, name in enumerate(schema.inputs)}
    tree = _with_e(formula.tree, "e" in places)
    names = list(dict.fromkeys(names_in(tree)))
    if not places.keys() & names:
        places = {f"x{k + 1}": k for k in range(len(plain))} | ({"x": 0} if len(plain) == 1 else {})
    constants = tuple(name for name in names if name not in places)
    calls = {node.value for node in subtrees(tree) if node.kind == "call"}
    if unknown := sorted(calls - {*KINDS, *_SPELLINGS, "sign"}):
        problem = f"calls {unknown[0]}, which discovery's networks lack. Write it with other functions"
    elif any(node.kind == "comparison" for node in subtrees(tree)):
        problem = "has a comparison, which discovery's networks lack. Write x > 1 as (1 + sign(x - 1))/2"
    elif len(constants) == len(names):
        problem = f"names no input. Use some of {listed(plain)}; any other name is a constant"
    elif own := {schema.target, _plain(schema.target)} & {*constants}:
        problem = f"has the target {quote(min(own))} on its right side. Solve for it, or use another name"
    elif "=" in text and formula.target in places:
        problem = f"is for {quote(formula.target)}, which is an input. Make that the target (--target)"
    elif len(constants) > MAX_CONSTANTS or _parts(tree) > _MAX_PARTS:
        problem = f"is too long. Use at most {MAX_CONSTANTS} constants, and {_MAX_PARTS} parts in all"
    else:
        return Form(text, tree, {name: places[name] for name in names if name in places}, constants)
    raise LanesError(f"The form {quote(text)} {problem}.")


def _plain(column: str) -> str:
    """Spell a column's name as a formula can: `Arm length (m)` is `Arm_length`."""
    return re.sub(r"\W+", "_", re.split(r"[(\[]", column)[0].strip()) or column


def _with_e(node: Node, is_input: bool) -> Node:
    """Make `e` a name like any other, as in a polynomial's fifth constant, except in `e^…`."""
    if node == Node("constant", "e"):
        return Node("input", "e")
    kept = node.kind == "power" and node.parts[0].kind == "constant" and not is_input
    return node._replace(parts=(*node.parts[:kept], *(_with_e(part, is_input) for part in node.parts[kept:])))


def _parts(node: Node) -> int:
    """Count the parts once spelled out, where an argument may stand twice."""
    return 1 + (2 if node.kind == "call" and node.value in _SPELLINGS else 1) * sum(map(_parts, node.parts))


def _degree(node: Node, names: set[str]) -> float:
    """Give the node's degree as a polynomial in these names, which is infinite if it is none."""
    degrees = [_degree(part, names) for part in node.parts]
    if node.kind in ("sum", "minus") or not any(degrees):
        return max(degrees, default=node.kind == "input" and node.value in names)
    linear = node.kind == "product" and not any(compress(degrees[1:], map("/".__eq__, node.value)))
    return sum(degrees) if linear else math.inf


def _part(node: Node, names: Mapping[str, Part]) -> Part:
    if node.kind == "input":
        return names[node.value]
    if all(isinstance(names[name], float) for name in names_in(node)):
        return float(evaluate(node, names))
    parts = [_part(part, names) for part in node.parts]
    if node.kind in ("sum", "minus"):
        signs = "-" if node.kind == "minus" else "+" + node.value
        return _sum([(part, float(f"{sign}1")) for part, sign in zip(parts, signs, strict=True)])
    if node.kind == "product":
        factors = list(zip(parts, (1 if sign == "*" else -1 for sign in "*" + node.value), strict=True))
        number = math.prod(np.float64(part) ** p for part, p in factors if isinstance(part, float))
        product = Unit(POWER, tuple(each for each in factors if not isinstance(each[0], float)))
        return _sum([(product, number)])
    if node.kind == "power":
        base, exponent = parts
        if isinstance(exponent, float):
            whole = exponent % 1 == 0 and abs(exponent) <= _MAX_EXPONENT
            return Unit(POWER, ((base, int(exponent) if whole else exponent),))
        if isinstance(base, float):
            return _sum([(exponent, float(np.log(base)))], EXP)
        return _sum([(Unit(POWER, ((exponent, 1), (_sum([(base, 1.0)], LOG), 1))), 1.0)], EXP)
    if node.value == "sign":
        return _sum([(_sum([(parts[0], 1.0)], KINDS["step"]), 2.0), (-1.0, 1.0)])
    if node.value in KINDS:
        return _sum([(parts[0], 1.0)], KINDS[node.value])
    tree = parse_expression(_SPELLINGS[node.value])
    return reduce(lambda u, v: _part(tree, {"u": u, "v": v}), parts[1:] or parts, parts[0])


def _sum(terms: list[tuple[Part, float]], kind: int = LINEAR) -> Unit:
    """Apply an operator to a weighted sum, whose plain numbers become its bias."""
    bias = sum(part * weight for part, weight in terms if isinstance(part, float))
    sources = tuple((part, float(weight)) for part, weight in terms if not isinstance(part, float))
    return Unit(kind, sources, bias)
