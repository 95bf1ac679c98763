"""Elementary functions that vectorise, as library calls do not, to a few units in float32's last place.

Each reduces its argument to a short interval, then evaluates a polynomial that is fitted at compile time.
This module is the `m` that an activation's `fused` form receives.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from lanes.training.engines.fused.vector import Vector, if_any, where

# Adding this leaves no fraction bits, so the sum is rounded to an integer, which its lowest bits then hold.
_ROUNDER = 1.5 * 2**23
_FRACTION_BITS = 23
_ONE_BITS = 127 << _FRACTION_BITS
_SINE_LIMIT = 1e5


def at_least(x: Vector, floor: float) -> Vector:
    return where(x < floor, floor, x)


def at_most(x: Vector, ceiling: float) -> Vector:
    return where(x > ceiling, ceiling, x)


def _fitted(x: Vector, function: Callable[[float], float], low: float, high: float, degree: int) -> Vector:
    """Evaluate the polynomial that meets `function` at the Chebyshev points from `low` to `high`."""
    series = Chebyshev.interpolate(np.vectorize(function), degree, (low, high))
    *lower, leading = series.convert(kind=Polynomial).coef.astype(float)
    result = x.like(leading)
    for coefficient in reversed(lower):
        result = result.fma(x, coefficient)
    return result


def _reduce(x: Vector, period: float, pieces: int) -> tuple[Vector, Vector]:
    """Find r and k with x = k·period + r. The second result holds k in its lowest bits.

    The period is taken off in pieces of nine bits (Cody and Waite), so that their products with k < 2¹⁵ are
    exact even where multiply-add rounds twice.
    """
    rounded = x.fma(1 / period, _ROUNDER)
    count = rounded - _ROUNDER
    for _ in range(pieces - 1):
        fraction, exponent = math.frexp(period)
        piece = math.ldexp(round(fraction * 512), exponent - 9)
        x, period = count.fma(-piece, x), period - piece
    return count.fma(-period, x), rounded


def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """Find s and p with exp(x) = s·(1 + p), for x from -87 to 88."""
    r, rounded = _reduce(x, math.log(2), 2)
    tail = _fitted(r, lambda t: sum(t**n / math.factorial(n + 2) for n in range(12)), -0.35, 0.35, 4)
    return rounded.bitwise("shl", _FRACTION_BITS).bitwise("add", _ONE_BITS), (r * r).fma(tail, r)


def exp(x: Vector) -> Vector:
    """The result saturates at e⁻⁸⁷ and e⁸⁸, the ends of float32's range."""
    scale, excess = _exp_parts(at_most(at_least(x, -87), 88))
    return scale.fma(excess, scale)


def tanh(x: Vector) -> Vector:
    scale, excess = _exp_parts(at_most(abs(x), 10) * 2)
    expm1 = scale.fma(excess, scale - 1)
    return (expm1 / (expm1 + 2)).call("copysign", x)


def log(x: Vector) -> Vector:
    """The argument must be positive."""
    # Split x into 2ᵏ·m with m from √½ to √2, and use log m = 2·atanh((m - 1) / (m + 1)).
    shifted = x.bitwise("sub", x.like(math.sqrt(0.5)))
    k = shifted.bitwise("ashr", _FRACTION_BITS).bitwise("add", x.like(_ROUNDER)) - _ROUNDER
    m = shifted.bitwise("and_", 2**_FRACTION_BITS - 1).bitwise("add", x.like(math.sqrt(0.5)))
    s = (m - 1) / (m + 1)
    series = _fitted(s * s, lambda t: 2 * math.atanh(t**0.5) / t**0.5, 0, 0.0295, 3)
    return where(x < math.inf, k.fma(math.log(2), s * series), x)


def log1p(x: Vector) -> Vector:
    """The argument must not be negative. The second term restores what rounding 1 + x lost."""
    rounded = x + 1
    return log(rounded) + (x - (rounded - 1)) / rounded


def _near_sin_and_cos(x: Vector) -> tuple[Vector, Vector]:
    r, rounded = _reduce(x, math.pi, 3)
    sign, square = rounded.bitwise("shl", 31), r * r
    odd = _fitted(square, lambda t: (math.sin(t**0.5) / t**0.5 - 1) / t, 0, 2.52, 3)
    even = _fitted(square, lambda t: (math.cos(t**0.5) - 1) / t, 0, 2.52, 4)
    return (r * square).fma(odd, r).bitwise("xor", sign), square.fma(even, 1).bitwise("xor", sign)


def sin_and_cos(x: Vector) -> tuple[Vector, Vector]:
    """Beyond `_SINE_LIMIT` the reduction is no longer exact, so those elements come from the C library.

    The others keep the polynomial's bits, since they may be other runs'. Each branch has its own polynomial:
    results that had to outlive the library's call would never be kept in registers.
    """
    far = abs(x) > _SINE_LIMIT

    def mended() -> list[Vector]:
        near_sin, near_cos = _near_sin_and_cos(x)
        return [where(far, x.call("sin"), near_sin), where(far, x.call("cos"), near_cos)]

    sin, cos = if_any(far, mended, lambda: _near_sin_and_cos(x))
    return sin, cos


def sqrt(x: Vector) -> Vector:
    return x.call("sqrt")


def floor(x: Vector) -> Vector:
    return x.call("floor")


def atan(x: Vector) -> Vector:
    beyond = abs(x) > 1
    t = where(beyond, 1 / abs(x), abs(x))
    angle = t * _fitted(t * t, lambda s: math.atan(s**0.5) / s**0.5, 0, 1, 9)
    return where(beyond, math.pi / 2 - angle, angle).call("copysign", x)


def erf_and_slope(x: Vector) -> tuple[Vector, Vector]:
    square = x * x
    bell = exp(-square)
    near = x * _fitted(square, lambda t: math.erf(t**0.5) / t**0.5, 0, 0.5, 4)
    # Further out, erfc(x)·exp(x²) is nearly linear in 1 / (x + 2).
    t = 1 / (at_most(abs(x), 4) + 2)
    tail = _fitted(t, lambda t: math.erfc(1 / t - 2) * math.exp((1 / t - 2) ** 2), 1 / 6, 1 / 2.7, 5)
    far = (-bell).fma(tail, 1).call("copysign", x)
    return where(square < 0.5, near, far), bell * (2 / math.sqrt(math.pi))
