"""This module translates the tree of a typed activation into primitive steps."""

import math
from collections.abc import Mapping
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

from lanes.formulas.parser import parse_expression
from lanes.formulas.tree import Node, evaluate, names_in
from lanes.models.exponentials import Exponentials, Ratio, scaled
from lanes.models.steps import Operand, Steps, reads_z

_LARGEST_WHOLE_POWER = 2**20
_LARGEST_SAFE_POWER = 8  # of a number up to 60,000

# These functions are defined by others. Their arguments are x, y and w.
_SIDE = "(2*(x > 0) - 1)"
_DERIVED = {
    name: parse_expression(text)
    for name, text in {
        "sinh": "(exp(x) - exp(-x))/2",
        "cosh": "(exp(x) + exp(-x))/2",
        "sech": "1/cosh(x)",
        "coth": "1/tanh(x)",
        "erfc": "1 - erf(x)",
        "atanh": "(log1p(x) - log1p(-x))/2",
        "asinh": f"{_SIDE}*log1p({_SIDE}*x + x*(x/(1 + sqrt(1 + x^2))))",
        "asin": "atan2(x, sqrt((1 - x)*(1 + x)))",
        "acos": "atan2(sqrt((1 - x)*(1 + x)), x)",
        "sinc": "1 - x^2/6*(1 - x^2/20*(1 - x^2/42)) if abs(x) < 0.25 else sin(x)/x",
        "expm1": "exp(x) - 1",
        "log1p": "log(1 + x)",
        "log2": "log(x)/log(2)",
        "log10": "log(x)/log(10)",
        "cbrt": "sign(x)*abs(x)^(1/3)",
        "ceil": "-floor(-x)",
        "mod": "x - floor(x/y)*y",
        "clip": "min(max(x, y), w)",
        "silu": "x*sigmoid(x)",
        "gelu": "x*(0.5 + 0.5*erf(x*sqrt(0.5)))",
        "elu": "relu(x) + expm1(min(x, 0))",
    }.items()
}
# This is log((1 + y)/(1 - y)) for y = erf(x). In the tails, 1 - |y| comes from Laplace's continued fraction.
_FRACTION = reduce(lambda tail, n: f"abs(x) + {n / 2}/({tail})", range(16, 0, -1), "abs(x) + 1.5")
_ERF_LOG_ODDS = parse_expression(
    f"log1p(2*y/(1 - y)) if abs(x) < 1.5 else sign(x)*(x^2 + log(sqrt(pi)*(1 + abs(y))*({_FRACTION})))"
)


class Value(NamedTuple):
    """A part of a formula is a `plain` number and, if it is built from exponentials, a `ratio` of them too.

    Steps are written for both, and those that nothing uses are dropped. `grows` says that it may overflow.
    """

    plain: Operand
    ratio: Ratio | None = None
    grows: bool = False

    @property
    def as_ratio(self) -> Ratio:
        return self.ratio or Ratio({(): self.plain})


class Translator:
    def __init__(self, step: Steps) -> None:
        self._step, self._exponentials = step, Exponentials(step)

    def translate(self, node: Node, names: Mapping[str, Value]) -> Value:
        """Write the node's steps. What holds no name is computed at once, and stays a plain number."""
        if node.kind == "input":
            return names[node.value]
        if not any(names_in(node)):
            return Value(float(evaluate(node, {})))
        if node.value == "where":
            return self._pieces(names, *node.parts)
        first, *others = parts = [self.translate(part, names) for part in node.parts]
        match node.kind:
            case "sum" | "product":
                for operator, part in zip(node.value, others, strict=True):
                    first = self._arithmetic(operator, first, part)
                return first
            case "comparison":
                holds = map(self._compare, node.value, pairwise(parts))
                return Value(reduce(partial(self._step, "*"), holds))
            case "minus":
                return self._negative(first)
        return self._call("pow" if node.kind == "power" else node.value, first, *others)

    def _from_ratio(self, ratio: Ratio, grows: bool) -> Value:
        return Value(self._exponentials.value(ratio), ratio, grows)

    def _mantissa(self, x: Value) -> Operand:
        return self._exponentials.split(x.as_ratio)[0]

    def _negative(self, x: Value) -> Value:
        return self._arithmetic("*", x, Value(-1.0))._replace(plain=self._step("*", x.plain, -1.0))

    def _arithmetic(self, operator: str, a: Value, b: Value) -> Value:
        plain = self._step(operator, a.plain, b.plain)
        if not (a.ratio or b.ratio):
            return Value(plain)
        ratio = self._exponentials.combine(operator, a.as_ratio, b.as_ratio)
        grows = a.grows or b.grows or (operator == "/" and b.ratio is not None)
        unsafe = a.grows and b.grows if operator in "+-" else grows
        grows = grows and not ratio.is_bounded
        return self._from_ratio(ratio, grows) if unsafe else Value(plain, ratio, grows)

    def _compare(self, operator: str, pair: tuple[Value, Value]) -> Operand:
        a, b = pair if operator in (">", "<=") else pair[::-1]
        excess = self._mantissa(self._arithmetic("-", a, b))
        excess = self._step("abs", excess) if operator in ("==", "!=") else excess
        return self._step("where", excess, *((1.0, 0.0) if operator in ("<", ">", "!=") else (0.0, 1.0)))

    def _pieces(self, names: Mapping[str, Value], condition: Node, *pieces: Node) -> Value:
        step, holds = self._step, self._mantissa(self.translate(condition, names))
        holds = holds if condition.kind == "comparison" else step("sign", step("abs", holds))
        if isinstance(holds, float):
            return self.translate(pieces[not holds], names)
        a, b = (
            self.translate(piece, {name: Value(step("restrict", used, x.plain)) for name, x in names.items()})
            for piece, used in zip(pieces, (holds, step("-", 1.0, holds)), strict=True)
        )
        return self._either(step("where", holds, a.plain, b.plain), holds, a, b)

    def _either(self, plain: Operand, condition: Operand, a: Value, b: Value) -> Value:
        ratio = self._exponentials.select(condition, a.as_ratio, b.as_ratio) if a.ratio or b.ratio else None
        return Value(plain, ratio, a.grows or b.grows)

    def _extreme(self, name: str, a: Value, b: Value) -> Value:
        above, plain = self._mantissa(self._arithmetic("-", a, b)), self._step(name, a.plain, b.plain)
        return self._either(plain, above, a, b) if name == "max" else self._either(plain, above, b, a)

    def _call(self, name: str, x: Value, *others: Value) -> Value:
        step, exponentials = self._step, self._exponentials
        if name in _DERIVED:
            return self.translate(_DERIVED[name], dict(zip("xyw", (x, *others), strict=False)))
        match name:
            case "pow" | "sqrt":
                return self._power(x, others[0].plain if others else 0.5)
            case "max" | "min":  # the first operand is the one whose NaN is passed on
                ordered = sorted(
                    (x, *others), key=lambda v: (not reads_z(v.plain), isinstance(v.plain, float))
                )
                return reduce(partial(self._extreme, name), ordered)
            case "atan2":
                return Value(step(name, step.slot(x.plain), step.slot(others[0].plain)))
            case "sign":
                return Value(step(name, self._mantissa(x)))
        plain, power = step(name, x.plain), exponentials.exponent(x.plain)
        match "softplus" if step.source(plain).name == "softplus" else name:
            case "exp":
                return Value(plain, Ratio({power: 1.0}), grows=True)
            case "sigmoid" if power:
                return Value(plain, Ratio({power: 1.0}, {power: 1.0, (): 1.0}))
            case "tanh" | "erf" if power:  # both are (odds - 1)/(odds + 1)
                odds = scaled(power, 2)
                if name == "erf":
                    log_odds = self.translate(_ERF_LOG_ODDS, {"x": Value(x.plain), "y": Value(plain)})
                    odds = exponentials.exponent(log_odds.plain)
                return Value(plain, Ratio({odds: 1.0, (): -1.0}, {odds: 1.0, (): 1.0}))
            case "softplus":  # below -16 it is exp, as far as float32 can tell
                (argument,) = step.source(plain).operands or (x.plain,)
                tail = step("min", argument, 0.0)
                inverse = step("exp", step("*", step("max", tail, -16.0), -1.0))
                mantissa = step("*", step("softplus", step("max", argument, -16.0)), inverse)
                return Value(plain, Ratio({exponentials.exponent(tail): mantissa}))
            case "log" if x.ratio:
                mantissa, power = exponentials.split(x.ratio)
                return Value(step("+", step("log", mantissa), exponentials.number(power)))
            case "abs" | "relu" if x.ratio:
                mantissa, power = exponentials.split(x.ratio)
                return Value(plain, Ratio({power: step(name, mantissa)}), x.grows)
        return Value(plain)

    def _power(self, base: Value, y: Operand) -> Value:
        step, exponentials, x = self._step, self._exponentials, base.plain
        if isinstance(x, float) and x > 0:
            return self._call("exp", Value(step("*", y, math.log(x))))
        if isinstance(y, float) and y.is_integer() and abs(y) <= _LARGEST_WHOLE_POWER:
            if base.ratio or abs(y) <= _LARGEST_SAFE_POWER:
                return self._whole_power(base, int(y))
            plain, sign = (self._whole_power(Value(each), int(y)).plain for each in (x, step("sign", x)))
            x = step("abs", x)
        elif base.ratio:
            mantissa, power = exponentials.split(base.ratio)
            power = exponentials.exponent(step("*", exponentials.number(power), y))
            ratio = Ratio({power: self._power(Value(mantissa), y).plain})
            return self._from_ratio(ratio, base.grows or not (isinstance(y, float) and y > 0))
        elif y == 0.5:
            return Value(step("sqrt", x))
        else:
            plain, sign = (step("pow", step.slot(each), step.slot(y)) for each in (x, step("sign", x)))
        power = exponentials.exponent(step("*", step("log of a base", step("where", x, x, 1.0)), y))
        return Value(plain, Ratio({power: sign}), grows=True)

    def _whole_power(self, base: Value, exponent: int) -> Value:
        if exponent < 0:
            return self._arithmetic("/", Value(1.0), self._whole_power(base, -exponent))
        if exponent < 2:
            return base if exponent else Value(1.0)
        root = self._whole_power(base, exponent // 2)
        square = self._arithmetic("*", root, root)
        return self._arithmetic("*", square, base) if exponent % 2 else square
