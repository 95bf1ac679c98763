"""This parser of typed formulas knows only the operators, functions and constants that `tree.py` lists.

It is our own because the text may be a visitor's: SymPy's parser evaluates it as Python, and Python's own
can be crashed by deep nesting. All arithmetic is in float64, so `9^9^9^9` costs nothing.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lanes.formulas.tree import COMPARISONS, FUNCTIONS, RESERVED_FUNCTIONS, Node, evaluate, names_in, write
from lanes.utils.errors import LanesError, quote

MAX_LENGTH = 2000
MAX_DEPTH = 40
MAX_INPUTS = 100
MAX_DEFINITION_SYMBOLS = 250
MAX_PARAMETERS = 16


_ALIASES = {"ln": "log"} | {
    f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "tanh")
}
# These names stand for functions only before a bracket, as formulas may use them for inputs.
_CALLED = {"sgn": "sign", "σ": "sigmoid", "clamp": "clip", "maximum": "max", "minimum": "min"}
_TYPOGRAPHY = str.maketrans("−–×·⋅÷₀₁₂₃₄₅₆₇₈₉", "--***/0123456789") | str.maketrans(
    {"π": " pi ", "≤": "<=", "≥": ">=", "≠": "!="}
)
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NAME = r"[A-Za-zΑ-Ρα-ωΣ-Ω][A-Za-zΑ-Ρα-ωΣ-Ω0-9_]*"
_TOKEN = re.compile(rf"{_NUMBER}|{_NAME}|\*\*|[<>=!]=|\S")
# `sinx` and `x1x2` would pass as names of inputs, but nobody means them so.
_RUN_TOGETHER = re.compile(r"(?:sin|cos|tan|exp|log|ln|sqrt|abs|x[0-9]+)x[0-9]*")


class FormulaError(LanesError):
    """`position` is the index in the text of what is wrong, and `z` the input where an activation fails."""

    def __init__(self, message: str, position: int | None = None, z: float | None = None) -> None:
        super().__init__(message)
        self.position, self.z = position, z


@dataclass(frozen=True)
class Formula:
    """A formula is called with one array for each of `inputs`. Its `str` is the canonical form."""

    target: str
    inputs: tuple[str, ...]
    tree: Node
    typed: str = field(default="", compare=False)

    def __str__(self) -> str:
        return _readable_again(f"{self.target} = {self.expression}", self.typed)

    @property
    def expression(self) -> str:
        return write(self.tree)

    def __call__(self, *columns: np.ndarray) -> np.ndarray:
        return evaluate(self.tree, dict(zip(self.inputs, columns, strict=True)))


def parse_formula(text: str) -> Formula:
    """Parse `sin(x1)*x2^2`, with or without `y =`. Names other than functions and constants are inputs."""
    parser = _Parser(text)
    target = parser.target()
    tree = parser.to_the_end()
    inputs = tuple(sorted(set(names_in(tree)), key=_natural_order))
    if not 1 <= len(inputs) <= MAX_INPUTS:
        raise parser.error(f"has {len(inputs)} inputs. Use 1 to {MAX_INPUTS}, as in sin(x1)*x2^2")
    if target is None or target in inputs:  # "y = x*y" needs another name on the left
        target = next(
            name for name in ("y", *("f" + "_" * n for n in range(MAX_INPUTS))) if name not in inputs
        )
    return Formula(target, inputs, tree, text)


def _readable_again(canonical: str, typed: str) -> str:
    """The canonical form is parsed again, so where its spaces pass the limit the text stays as typed."""
    return typed if typed and len(canonical) > MAX_LENGTH else canonical


class Definition(NamedTuple):
    """A definition is a function of z. `parameters` has the other names with their initial values."""

    name: str
    tree: Node
    parameters: tuple[tuple[str, float], ...]
    text: str


def read_definition(text: str) -> Definition:
    """Parse `Snake = z + sin(a*z)^2/a, a = 1`. The left side may also be `Snake(z)`."""
    parser, example = _Parser(text, "definition"), "as in Snake = z + sin(a*z)^2/a, a = 1"
    if (symbols := len(parser.tokens) - 1) > MAX_DEFINITION_SYMBOLS:
        raise parser.error(f"has {symbols} numbers, names and signs. Use at most {MAX_DEFINITION_SYMBOLS}")
    if parser.tokens[-5:-1] == ["=", ")", "z", "("]:
        del parser.tokens[-4:-1], parser.places[-4:-1]
    if (name := parser.target()) is None:
        raise parser.error(f"has no name. Begin with one, {example}", parser.places[-1])
    tree, starts = parser.expression(), dict[str, float]()
    used = dict(parser.first_places)
    while parser.take(","):
        place = parser.places[-1]
        if (parameter := parser.target()) is None:
            remedy = "After the formula give starting values, and write decimals with a point"
            raise parser.error(f"has no parameter after a comma. {remedy}, {example}", place)
        if parameter in starts:
            raise parser.error(f"starts {quote(parameter)} twice. Give it one value", place)
        if parameter == "z" or parameter not in used:
            what = "is no parameter of it (z is the input, and e and pi are constants)"
            raise parser.error(f"starts {quote(parameter)}, which {what}. Use that name, or drop it", place)
        start = parser.sum()
        if any(names_in(start)) or not abs(value := float(evaluate(start, {}))) < 1e30:
            raise parser.error(
                f"starts {quote(parameter)} at no number within ±1e30. Give one such as 1", place
            )
        starts[parameter] = value + 0.0
    parser.expect("")
    if "z" not in used:
        what = "is constant" if used.keys() <= starts.keys() else "has no input"
        raise parser.error(f"{what}: it has no z. Call the unit's input z, {example}")
    if lacking := [each for each in used if each != "z" and each not in starts]:
        remedy = f"Add it after a comma, as in ', {lacking[0]} = 1'"
        raise parser.error(f"has no starting value for {quote(lacking[0])}. {remedy}", used[lacking[0]])
    if len(starts) > MAX_PARAMETERS:
        raise parser.error(f"has {len(starts)} parameters. Use at most {MAX_PARAMETERS}")
    parameters = tuple((each, starts[each]) for each in sorted(starts, key=_natural_order))
    equations = [(name, tree), *((each, Node("number", start)) for each, start in parameters)]
    canonical = ", ".join(f"{left} = {write(right)}" for left, right in equations)
    return Definition(name, tree, parameters, _readable_again(canonical, text))


def parse_expression(text: str) -> Node:
    """Parse the right side of a formula into its tree."""
    return _Parser(text).to_the_end()


def parse_constant(text: str) -> float:
    """Parse a number such as `-1e3` or `4*pi`."""
    parser = _Parser(text)
    tree = parser.to_the_end()
    if names := list(names_in(tree)):
        raise parser.error(f"is no number, because of {quote(names[0])}. Give one such as -3, 1e3 or 4*pi")
    return float(evaluate(tree, {}))


class _Parser:
    """This parser works by recursive descent: each method reads one kind of node.

    `tokens` is a stack, and `places` has their indices in the text. `place` is that of the last one taken.
    """

    def __init__(self, text: str, what: str = "formula") -> None:
        self.text, self.what, self.depth, self.place = text, what, 0, 0
        self.example = "x1" if what == "formula" else "z"
        self.first_places: dict[str, int] = {}
        if len(text) > MAX_LENGTH:
            raise self.error(f"has {len(text)} characters. Shorten it to at most {MAX_LENGTH}")
        plain, origins = "", list[int]()
        for sign in re.finditer("(⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)|.", text, re.DOTALL):
            plain += "^" + sign[1].translate(_SUPERSCRIPTS) if sign[1] else sign[0].translate(_TYPOGRAPHY)
            origins += [sign.start()] * (len(plain) - len(origins))
        found = list(_TOKEN.finditer(plain))[::-1]
        self.tokens = ["", *("^" if token[0] == "**" else token[0] for token in found)]
        self.places = [len(text), *(origins[token.start()] for token in found)]

    def error(self, what: str, position: int | None = None) -> FormulaError:
        where = (
            f" (At character {position + 1}.)" if position is not None and position < len(self.text) else ""
        )
        return FormulaError(f"The {self.what} {quote(self.text)} {what}.{where}", position)

    def next(self) -> str:
        self.place = self.places.pop()
        return self.tokens.pop()

    def take(self, *wanted: str) -> str:
        return self.next() if self.tokens[-1] in wanted else ""

    def target(self) -> str | None:
        if self.tokens[-2:-1] != ["="] or not re.fullmatch(_NAME, self.tokens[-1]):
            return None
        name, _ = self.next(), self.next()
        return name

    def to_the_end(self) -> Node:
        tree = self.expression()
        self.expect("")
        return tree

    def expect(self, wanted: str) -> None:
        token = self.next()
        if token == wanted:
            return
        if not token and wanted != "else":
            raise self.error(f"has a bracket that is not closed. Add {wanted!r}", self.place)
        if wanted == "else" and token in ("", ",", ")"):
            raise self.error("has an 'if' without 'else'. Give the other piece too", self.place)
        if token == "(" or re.fullmatch(f"{_NUMBER}|{_NAME}", token):
            remedy = f"Write products with *, as in 2*{self.example}"
            raise self.error(f"has no operator before {quote(token)}. {remedy}", self.place)
        raise self.unexpected(token)

    def unexpected(self, token: str) -> LanesError:
        found = f"has an unexpected {quote(token)}" if token else "ends where a value should follow"
        return self.error(
            f"{found}. Use numbers with a decimal point, names, + - * / ^, round brackets and functions, "
            f"as in 0.5*sin({self.example})^2",
            self.place,
        )

    def expression(self) -> Node:
        """Read `a if condition else b`, which stands for `where(condition, a, b)`, or anything simpler."""
        node = self.either()
        if not self.take("if"):
            return node
        condition = self.either()
        self.expect("else")
        with self.nested():
            return Node("call", "where", (condition, node, self.expression()))

    def either(self) -> Node:
        """Read conditions that are joined by `or` and `and`, as the largest and smallest of them."""
        return self.joined("or", "max", lambda: self.joined("and", "min", self.comparison))

    def joined(self, word: str, function: str, part: Callable[[], Node]) -> Node:
        parts = [part()]
        while self.take(word):
            parts.append(part())
        if len(parts) == 1:
            return parts[0]
        zero = Node("number", 0.0)
        truths = (p if p.kind == "comparison" else Node("comparison", ("!=",), (p, zero)) for p in parts)
        return Node("call", function, tuple(truths))

    def comparison(self) -> Node:
        operators, parts = [], [self.sum()]
        while operator := self.take(*COMPARISONS):
            operators.append(operator)
            parts.append(self.sum())
        return Node("comparison", tuple(operators), tuple(parts)) if operators else parts[0]

    def sum(self) -> Node:
        return self.chain("sum", "+-", self.product)

    def product(self) -> Node:
        return self.chain("product", "*/", self.signed)

    def chain(self, kind: str, operators: str, part: Callable[[], Node]) -> Node:
        first = part()
        between, parts = (first.value, [*first.parts]) if first.kind == kind else ("", [first])
        while operator := self.take(*operators):
            between += operator
            parts.append(part())
        return Node(kind, between, tuple(parts)) if between else first

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(
                f"is nested more than {MAX_DEPTH} deep. Use fewer brackets, signs and powers", self.place
            )
        yield
        self.depth -= 1

    def signed(self) -> Node:
        with self.nested():  # brackets, signs and powers all pass through here
            if sign := self.take("+", "-"):
                return Node("minus", parts=(self.signed(),)) if sign == "-" else self.signed()
            node = self.atom()
            return Node("power", parts=(node, self.signed())) if self.take("^") else node

    def atom(self) -> Node:
        token, place = self.next(), self.place
        if token in ("(", "|"):
            node = self.expression()
            self.expect(")" if token == "(" else "|")
            return node if token == "(" else Node("call", "abs", (node,))
        if re.fullmatch(_NUMBER, token):
            if math.isinf(float(token)):
                raise self.error(f"has the number {quote(token)}. Keep numbers below 1e308", place)
            return Node("number", float(token))
        if not re.fullmatch(_NAME, token):
            raise self.unexpected(token)
        name = _ALIASES.get(token.lower(), token.lower())
        if self.take("("):
            return self.call(token, _CALLED.get(name, name), place)
        if token == "e" or name == "pi":
            return Node("constant", name)
        if name in RESERVED_FUNCTIONS or name in ("nan", "inf") or _RUN_TOGETHER.fullmatch(name):
            raise self.error(
                f"uses {quote(token)} as an input. Put a function's argument in brackets and write products "
                f"with *, as in 2*sin({self.example}), or choose another name",
                place,
            )
        self.first_places.setdefault(token, place)
        return Node("input", token)

    def call(self, token: str, name: str, place: int) -> Node:
        if name not in FUNCTIONS:
            raise self.error(
                f"calls the unknown function {quote(token)}. Write products with *, or choose from: "
                + ", ".join(sorted(FUNCTIONS)),
                place,
            )
        parts = [self.expression()]
        while self.take(","):
            parts.append(self.expression())
        self.expect(")")
        count = FUNCTIONS[name][1]
        if len(parts) != (count or max(len(parts), 2)):
            raise self.error(
                f"gives {name} {len(parts)} argument(s). Give it {count or 'two or more'}", place
            )
        return Node("call", name, tuple(parts))


def _natural_order(name: str) -> tuple[str, int, str]:
    """Give a sort key by which x2 comes before x10."""
    stem = name.rstrip("0123456789")
    return stem.lower(), int(name[len(stem) :] or -1), name
