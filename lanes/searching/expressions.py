"""Short expressions in z: how to vary them, tell them apart by their values, and simplify them."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from lanes.formulas.parser import Formula, Node, evaluate, names_in, parse_expression, read_definition

MOST_NODES = 12

_UNARY = (
    *(f"{name}(u)" for name in ("sin", "cos", "tanh", "sigmoid", "relu", "abs", "softplus", "exp")),
    *("u^2", "u^3", "-u", "2*u", "u/2", "exp(-u^2)", "log(1 + abs(u))", "sqrt(1 + u^2)"),
)
_BINARY = ("u + v", "u + v", "u - v", "u*v", "u*v", "u + p*v", "u/(1 + abs(v))", "max(u, v)", "min(u, v)")
_NUMBERS = ("0.5", "1", "2", "3")
_STARTS = (0.1, 0.5, 1.0)
_LETTERS = [*"abcd", *(f"p{number}" for number in range(100))]
# The operator, its inverse, the neutral number, and how a repeated term is written.
_CHAINS = {
    "sum": ("+", "-", Node("number", 0.0), "{:g}*u"),
    "product": ("*", "/", Node("number", 1.0), "u^{:g}"),
}

_GRID = 6 * np.linspace(-1, 1, 64) ** 3 + np.linspace(-2, 2, 64)  # symmetric, and densest around 0
_TALLEST = 1e4
_MOST_LEVEL = 0.7  # of the grid; ReLU is level on half

_parsed = lru_cache(maxsize=256)(parse_expression)


class Expression(NamedTuple):
    """`starts` has the initial values of parameters, also of some that `tree` no longer uses."""

    tree: Node
    starts: tuple[tuple[str, float], ...] = ()

    @classmethod
    def parse(cls, definition: str) -> "Expression":
        return cls(*read_definition(definition)[1:3])

    @property
    def size(self) -> int:
        return _size(self.tree)

    @property
    def parameters(self) -> dict[str, float]:
        starts = dict(self.starts)
        return {name: starts[name] for name in names_in(self.tree) if name != "z"}

    def definition(self, name: str) -> str:
        starts = "".join(f", {each} = {start:g}" for each, start in self.parameters.items())
        return read_definition(f"{name} = {_text(self.tree)}{starts}").text

    @np.errstate(all="ignore")
    def shape(self) -> np.ndarray | None:
        """Return its values on a grid, at two settings of its parameters, or None if it is a dead end.

        Offset and scale are taken out, since the next layer's weights can undo them.
        """
        given = {name: np.array([[start], [1.3 * start + 0.2]]) for name, start in self.parameters.items()}
        values = np.broadcast_to(evaluate(self.tree, given | {"z": _GRID}), (2, len(_GRID)))
        if not np.abs(values).max() < _TALLEST or np.mean(np.abs(np.diff(values[0])) < 1e-7) > _MOST_LEVEL:
            return None
        centred = values - values.mean(1, keepdims=True)
        return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def is_among(shape: np.ndarray, known: list[np.ndarray]) -> bool:
    """Tell whether a known shape is the same, or its mirror image, which negated weights would undo."""
    likeness = np.einsum("ksg,msg->kms", np.reshape(known, (-1, *shape.shape)), [shape, shape[:, ::-1]])
    return bool((np.abs(likeness).min(2) > 1 - 1e-10).any())


def mutated(parent: Expression, mate: Expression, draw: random.Random) -> Expression:
    """Wrap, extend, prune or replace one part of the parent, perhaps with a part of the mate."""
    starts = dict(mate.starts) | dict(parent.starts)
    parameter = draw.choice(_LETTERS[:2])
    if parameter not in parent.parameters or draw.random() < 0.3:
        starts[parameter] = draw.choice(_STARTS)
    part, put = draw.choice(list(_subtrees(parent.tree)))
    leaf = _fill(draw.choice(["z", "z", "z", parameter, draw.choice(_NUMBERS)]))
    other = draw.choice([leaf, _fill(draw.choice(_UNARY)), draw.choice(list(_subtrees(mate.tree)))[0]])
    child = draw.choice([*part.parts, *_without_a_term(part)] or [part])
    binary = re.sub(r"\bp\b", parameter, draw.choice(_BINARY))
    extended = _fill(binary, part, other)
    changes = [_fill(draw.choice(_UNARY), each) for each in (part, child)]
    changes += [extended, extended, _fill(binary, other, part), child, other]
    return tidied(Expression(put(draw.choice(changes)), tuple(starts.items())))


def tidied(expression: Expression) -> Expression:
    """Gather like terms, work out constants, and name parameters in order."""
    starts, letters = dict(expression.starts), dict[str, str]()

    def tidy(node: Node) -> Node:
        names = set(names_in(node))
        if node.parts and "z" not in names:
            value = float(f"{evaluate(node, starts):.2g}")
            starts[fresh := f"_{len(starts)}"] = value
            number = Node("number", abs(value))
            return Node("input", fresh) if names else Node("minus", None, (number,)) if value < 0 else number
        node = node._replace(parts=tuple(map(tidy, node.parts)))
        if node.kind not in _CHAINS:
            return node
        plus, minus, neutral, repeated = _CHAINS[node.kind]
        constant = [term for term in _terms(node) if "z" not in names_in(term[1])]
        if len(constant) > 1:
            constant = _terms(Node(node.kind, "", (tidy(_chain(node.kind, constant)),)))
        counts, terms = defaultdict[Node, float](float), []
        for sign, term in _terms(node):
            if "z" in names_in(term):
                times, u = _repeats(node.kind, term)
                counts[u] += times if sign == plus else -times
        for u, n in counts.items():
            if n:
                term = u if abs(n) == 1 else _fill(repeated.format(abs(n)), u)
                terms.append((plus if n > 0 else minus, term))
        constant = [term for term in constant if term[1] != neutral]
        return _chain(node.kind, terms + constant if node.kind == "sum" else constant + terms)

    def renamed(node: Node) -> Node:
        if node.kind == "input" and node.value != "z":
            return Node("input", letters.setdefault(node.value, _LETTERS[len(letters)]))
        return node._replace(parts=tuple(map(renamed, node.parts)))

    tree = renamed(tidy(expression.tree))
    return Expression(tree, tuple((new, starts[old]) for old, new in letters.items()))


def _terms(node: Node) -> list[tuple[str, Node]]:
    """List a sum's or a product's parts, each with the operator before it, and with brackets opened."""
    plus, minus, *_ = _CHAINS[node.kind]
    terms = []
    for sign, part in zip(plus + node.value, node.parts, strict=True):
        inner = _terms(part) if part.kind == node.kind else [(plus, part)]
        if (node.kind, part.kind) == ("sum", "minus"):
            inner = [(minus, part.parts[0])]
        terms += [(plus if own == sign else minus, term) for own, term in inner]
    return terms


def _repeats(kind: str, term: Node) -> tuple[float, Node]:
    """Read 2*u in a sum, and u^2 in a product, as u twice."""
    match kind, term:
        case "sum", Node("product", "*", (Node("number", n), u)):
            return n, u
        case "product", Node("power", _, (u, Node("number", n))):
            return n, u
    return 1, term


def _chain(kind: str, terms: list[tuple[str, Node]]) -> Node:
    plus, _, neutral, _ = _CHAINS[kind]
    terms = sorted(terms, key=lambda term: term[0] != plus)
    if terms and terms[0][0] == "-":
        terms[0] = plus, Node("minus", None, (terms[0][1],))
    signs, parts = zip(*(terms if terms and terms[0][0] == plus else [(plus, neutral), *terms]), strict=True)
    return Node(kind, "".join(signs[1:]), parts) if parts[1:] else parts[0]


def _without_a_term(node: Node) -> list[Node]:
    terms = _terms(node) if node.kind in _CHAINS else []
    return [_chain(node.kind, terms[:place] + terms[place + 1 :]) for place in range(len(terms))]


@lru_cache(maxsize=64)
def simplified(expression: Expression) -> Expression:
    """Rewrite one part at a time, for as long as that gives the same function in a shorter spelling."""
    gathered = tidied(expression._replace(tree=_as_multiples(expression.tree)))
    if gathered.size < expression.size and gathered.shape() is not None:
        return simplified(gathered)
    known = [shape for shape in [expression.shape()] if shape is not None]
    smaller = (tree for tree in _rewritten(expression.tree) if _size(tree) < expression.size)
    for tree in sorted(smaller, key=_size):
        shorter = expression._replace(tree=tree)
        if (shape := shorter.shape()) is not None and is_among(shape, known):
            shorter = tidied(shorter)
            if shorter.size < expression.size and shorter.shape() is not None:
                return simplified(shorter)
    return expression


def _as_multiples(node: Node) -> Node:
    """Write u/4 as 0.25*u and -u/4 as -(0.25*u), so that multiples of u are gathered, and (u^2)^3 as u^6."""
    match node := node._replace(parts=tuple(map(_as_multiples, node.parts))):
        case Node("product", "/", (u, Node("number", n))) if n:
            return _fill(f"-({1 / n:.3g}*u)", *u.parts) if u.kind == "minus" else _fill(f"{1 / n:.3g}*u", u)
        case Node("power", _, (Node("power", _, (u, Node("number", m))), Node("number", n))) if n % 1 == 0:
            return _fill(f"u^{m * n:g}", u)
    return node


def _rewritten(tree: Node) -> Iterator[Node]:
    for part, put in _subtrees(tree):
        inner = [node for node, _ in _subtrees(part)][1:] + _without_a_term(part)
        wrapped = [_fill(form, node) for form in _UNARY for node in dict.fromkeys(inner)]
        yield from map(put, [*inner, *wrapped, *map(_fill, _NUMBERS)])


def _subtrees(node: Node) -> Iterator[tuple[Node, Callable[[Node], Node]]]:
    """Yield each subtree, with a function that builds the whole tree with another in its place."""

    def replaced(place: int, put: Callable[[Node], Node], new: Node) -> Node:
        return node._replace(parts=(*node.parts[:place], put(new), *node.parts[place + 1 :]))

    yield node, lambda new: new
    for place, part in enumerate(node.parts):
        for inner, put in _subtrees(part):
            yield inner, partial(replaced, place, put)


def _fill(form: str, u: Node = Node("input", "z"), v: Node = Node("input", "z")) -> Node:  # noqa: B008
    def filled(node: Node) -> Node:
        given = {"u": u, "v": v}.get(node.value) if node.kind == "input" else None
        return given or node._replace(parts=tuple(map(filled, node.parts)))

    return filled(_parsed(form))


def _text(tree: Node) -> str:
    return Formula("", (), tree).expression


def _size(node: Node) -> int:
    """Count names, numbers and operators."""
    return max(1, len(node.parts) - 1) + sum(map(_size, node.parts))
