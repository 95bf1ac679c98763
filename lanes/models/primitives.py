"""A typed activation is made of these primitives. Each is given in torch and in the kernels' maths `m`.

Where a function is finite but its slope is not, as for sqrt at 0, the slope counts as 0, as at ReLU's kink.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

EXP_LIMIT = 88.72
"""Beyond this, exp leaves float32. It stays level there, since autograd makes NaN of 0 times infinity."""
_TINY = 1.2e-38  # the smallest normal float32


class Primitive(NamedTuple):
    """`fused(m, *operands)` gives the value, then its derivative by each operand."""

    function: Callable[..., Tensor]
    fused: Callable[..., tuple[Any, ...]]


def _divide(m: Any, a: Any, b: Any) -> tuple[Any, ...]:
    inverse = 1 / b
    value = a * inverse
    return value, inverse, -value * inverse


def sigmoid(m: Any, x: Any) -> tuple[Any, Any]:
    value = 1 / (1 + m.exp(-x))
    return value, value * (1 - value)


def _tanh(m: Any, x: Any) -> tuple[Any, Any]:
    value = m.tanh(x)
    return value, 1 - value * value


def _softplus(m: Any, x: Any) -> tuple[Any, Any]:
    tail = m.exp(-abs(x))
    return m.at_least(x, 0) + m.log1p(tail), m.where(x > 0, 1, tail) / (1 + tail)


def _tanh_of_softplus(m: Any, x: Any) -> tuple[Any, Any]:
    grown = m.exp(m.at_most(x, 20))
    excess = grown * (grown + 2)
    inverse = 1 / (excess + 2)
    return excess * inverse, m.where(x > 20, 0, 4 * (grown * inverse) * ((grown + 1) * inverse))


def _exp(m: Any, x: Any) -> tuple[Any, Any]:
    root = m.exp(m.at_most(x, EXP_LIMIT) * 0.5)  # the kernels' own exp stops short of both ends of float32
    value = m.where(x < -EXP_LIMIT, 0, root * root)
    return value, m.where(x > EXP_LIMIT, 0, value)


def _expm1(m: Any, x: Any) -> tuple[Any, Any]:
    value, slope = _exp(m, x)
    return m.tanh(x * 0.5) * (value + 1), slope


def _cos(m: Any, x: Any) -> tuple[Any, Any]:
    sin, cos = m.sin_and_cos(x)
    return cos, -sin


def _tan(m: Any, x: Any) -> tuple[Any, Any]:
    sin, cos = m.sin_and_cos(x)
    value = sin / cos
    return value, 1 + value * value


def _log(m: Any, x: Any) -> tuple[Any, Any]:
    return m.where(x < 0, math.nan, m.where(x < _TINY, -math.inf, m.log(x))), 1 / x


def _log1p(m: Any, x: Any) -> tuple[Any, Any]:
    rough, slope = _log(m, x + 1)
    return m.where(abs(x) < 0.5, rough + (x - (x + 1 - 1)) * slope, rough), slope  # restores what 1 + x lost


def _sqrt(m: Any, x: Any) -> tuple[Any, Any]:
    value = m.sqrt(x)
    return value, m.where(x > 0, 0.5 / value, 0)


def _torch_sqrt(x: Tensor) -> Tensor:
    # The inner `where` keeps an infinite slope out of the gradient.
    return torch.where(x == 0, 0.0, torch.where(x == 0, 1.0, x).sqrt())


def _pow(m: Any, x: Any, y: Any) -> tuple[Any, ...]:
    zero = abs(x) < _TINY
    base = m.where(zero, 1, x)
    log = _log(m, base)[0]
    value, slope = _exp(m, y * log)
    at_zero = m.where(y > 0, 0, m.where(y < 0, math.inf, 1))
    return m.where(zero, at_zero, value), m.where(zero, 0, slope * y / base), slope * log


def _torch_pow(x: Tensor, y: Tensor) -> Tensor:
    value = torch.exp((y * torch.where(x == 0, 1.0, x).log()).clamp(max=EXP_LIMIT))
    return torch.where(x == 0, 0 ** y.detach(), value)


def _atan2(m: Any, y: Any, x: Any) -> tuple[Any, ...]:
    square = x * x + y * y
    angle = m.atan(abs(y) / m.at_least(abs(x), _TINY))
    angle = m.where(x < 0, math.pi - angle, angle)
    inverse = m.where(square > 0, 1 / square, 0)
    return m.where(y < 0, -angle, angle), x * inverse, -y * inverse


def _sign(m: Any, x: Any) -> Any:
    return m.where(x > 0, 1, m.where(x < 0, -1, x))


def _max(m: Any, a: Any, b: Any) -> tuple[Any, ...]:
    first = m.where(a > b, 1, 0)
    return m.where(a < b, b, a), first, 1 - first


def _min(m: Any, a: Any, b: Any) -> tuple[Any, ...]:
    second = m.where(a > b, 1, 0)
    return m.where(a > b, b, a), 1 - second, second


def _where(m: Any, condition: Any, a: Any, b: Any) -> tuple[Any, ...]:
    first = m.where(condition > 0, 1, 0)
    return m.where(condition > 0, a, b), 0, first, 1 - first


# One operand of + - * /, one piece of where, and the second of max and min, may be a plain number.
PRIMITIVES: dict[str, Primitive] = {
    "+": Primitive(operator.add, lambda m, a, b: (a + b, 1, 1)),
    "-": Primitive(operator.sub, lambda m, a, b: (a - b, 1, -1)),
    "*": Primitive(operator.mul, lambda m, a, b: (a * b, b, a)),
    "/": Primitive(operator.truediv, _divide),
    "square": Primitive(torch.square, lambda m, x: (x * x, x + x)),
    "constant": Primitive(lambda like, x: like.new_full((), x), lambda m, like, x: (like * 0 + x, 0, 0)),
    "sin": Primitive(torch.sin, lambda m, x: m.sin_and_cos(x)),
    "cos": Primitive(torch.cos, _cos),
    "tan": Primitive(torch.tan, _tan),
    "atan": Primitive(torch.atan, lambda m, x: (m.atan(x), 1 / (1 + x * x))),
    "atan2": Primitive(torch.atan2, _atan2),
    "tanh": Primitive(torch.tanh, _tanh),
    "exp": Primitive(lambda x: torch.exp(x.clamp(max=EXP_LIMIT)), _exp),
    "expm1": Primitive(lambda x: torch.expm1(x.clamp(max=EXP_LIMIT)), _expm1),
    "log": Primitive(torch.log, _log),
    "log of a base": Primitive(torch.log, _log),  # within a power, where its argument may come near 0
    "log1p": Primitive(torch.log1p, _log1p),
    "sqrt": Primitive(_torch_sqrt, _sqrt),
    "pow": Primitive(_torch_pow, _pow),
    "abs": Primitive(torch.abs, lambda m, x: (abs(x), _sign(m, x))),
    "sign": Primitive(lambda x: torch.where(x.isnan(), x, x.sign()), lambda m, x: (_sign(m, x), 0)),
    "floor": Primitive(torch.floor, lambda m, x: (m.floor(x), 0)),
    "erf": Primitive(torch.erf, lambda m, x: m.erf_and_slope(x)),
    "relu": Primitive(torch.relu, lambda m, x: (m.at_least(x, 0), m.where(x > 0, 1, 0))),
    "sigmoid": Primitive(torch.sigmoid, sigmoid),
    "softplus": Primitive(functional.softplus, _softplus),
    "tanh of softplus": Primitive(lambda x: functional.softplus(x).tanh(), _tanh_of_softplus),
    # Both take the slope from the left at a tie, so that max(z, 0) + a*min(z, 0) has no third slope at 0.
    "max": Primitive(lambda a, b: torch.where(a <= b, b, a), _max),
    "min": Primitive(lambda a, b: torch.where(a > b, b, a), _min),
    # A condition holds where it is positive.
    "where": Primitive(lambda condition, a, b: torch.where(condition > 0, a, b), _where),
    # A piece reads its inputs through this, so that no NaN from where it is unused reaches their gradients.
    "restrict": Primitive(
        lambda condition, x: torch.where(condition > 0, x, math.nan), lambda m, condition, x: (x, 0, 1)
    ),
}
