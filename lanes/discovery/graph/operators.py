"""The one table of the functions that a formula can be made of.

A unit's `kind` is the place of its operator in `OPERATORS`. The kernel, the moves, the description length,
the printed formula and the lane network all read the table, so a new function is one new entry at its end.
Only the operators whose algebra some move knows have a constant of their own.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sympy
from numba.extending import overload
from scipy.special import erf

TINY = 1e-300
EVEN, ODD = 1, -1
RARE = 3.0
"""The cost of a function that few laws have."""

overload(erf)(lambda z: lambda z: math.erf(z))


class Operator(NamedTuple):
    """A function of one weighted sum z.

    `value(z)` must suit both arrays and Numba, which also compiles `slope(z, value)`. `symbolic(z)` is the
    SymPy form. `symmetry` is `EVEN`, `ODD` or 0. `cost` is what it adds to a description, in nats. `starts`
    names the placings of `moves.shapes` from which a fit should begin. Where z spans less than `least_span`,
    the function is only a polynomial in disguise. It is defined for z within `domain`.

    In the lane network it is the activation `name(z)`, unless `activation` spells that otherwise.
    """

    name: str
    value: Callable[[Any], Any]
    slope: Callable[[float, float], float]
    symbolic: Any = None
    symmetry: int = 0
    cost: float = 0.0
    starts: str = ""
    least_span: float = 0.0
    domain: tuple[float, float] = (-math.inf, math.inf)
    activation: str = ""


# Where there is no SymPy form, `output.formula` writes the unit together with its surroundings.
# fmt: off
OPERATORS = (
    Operator("input", lambda z: z, lambda z, v: 1.0),
    Operator("line", lambda z: z, lambda z, v: 1.0, lambda z: z, ODD, starts="poles"),
    Operator("power", np.exp, lambda z, v: v),
    Operator("exp", np.exp, lambda z, v: v, starts="rates", least_span=0.2),
    Operator("log", lambda z: np.log(np.abs(z)), lambda z, v: 1 / z, symmetry=EVEN, starts="poles scales"),
    Operator("sin", np.sin, lambda z, v: np.cos(z), sympy.sin, ODD, starts="waves", least_span=1.0),
    Operator("relu", lambda z: np.maximum(z, 0.0), lambda z, v: 1.0 * (z > 0), cost=3.0),
    Operator("abs", np.abs, lambda z, v: math.copysign(1.0, z), symmetry=EVEN, cost=3.0),
    Operator("step", lambda z: (np.sign(z) + 1) / 2, lambda z, v: 0.0,
             lambda z: sympy.Heaviside(z, evaluate=False), cost=3.0, starts="rows"),
    Operator("sigmoid", lambda z: 1 / (1 + np.exp(-z)), lambda z, v: v * (1 - v),
             cost=1.0, starts="tails slopes", least_span=1.0),
    Operator("bell", lambda z: np.exp(-z * z / 2), lambda z, v: -z * v,
             symmetry=EVEN, cost=0.5, starts="origin peaks", least_span=0.5, activation="exp(-z^2/2)"),
    Operator("tanh", np.tanh, lambda z, v: 1 - v * v, sympy.tanh, ODD, RARE, "origin rises", 0.5),
    Operator("atan", np.arctan, lambda z, v: 1 / (1 + z * z), sympy.atan, ODD, RARE, "origin rises", 0.5),
    Operator("cosh", np.cosh, lambda z, v: np.sinh(z), sympy.cosh, EVEN, RARE, "origin valleys", 0.5),
    Operator("sinh", np.sinh, lambda z, v: np.cosh(z), sympy.sinh, ODD, RARE, "origin valleys", 0.5),
    Operator("asin", np.arcsin, lambda z, v: 1 / np.sqrt(1 - z * z), sympy.asin, ODD, RARE, "inside", 0.3,
             domain=(-1.0, 1.0)),
    Operator("erf", erf, lambda z, v: 2 / np.sqrt(np.pi) * np.exp(-z * z), sympy.erf, ODD, RARE + 2,
             "origin rises", 0.5),
    Operator("asinh", np.arcsinh, lambda z, v: 1 / np.sqrt(z * z + 1), sympy.asinh, ODD, RARE + 2,
             "origin rises", 0.5, activation="sign(z)*log(abs(z) + sqrt(z^2 + 1))"),
    Operator("acosh", np.arccosh, lambda z, v: 1 / np.sqrt(z * z - 1), sympy.acosh, 0, RARE + 2,
             "beyond", 0.3, domain=(1.0, math.inf), activation="log(z + sqrt(z^2 - 1))"),
    Operator("atanh", np.arctanh, lambda z, v: 1 / (1 - z * z), sympy.atanh, ODD, RARE + 2,
             "inside", 0.3, domain=(-0.999999, 0.999999), activation="log((1 + z)/(1 - z))/2"),
)
# fmt: on
INPUT, LINEAR, POWER, EXP, LOG, SINE, RELU, ABS, STEP, SIGMOID, GAUSS, TANH = range(12)
KINDS = {operator.name: kind for kind, operator in enumerate(OPERATORS)}

NEVER_NEGATIVE = (EXP, RELU, ABS, STEP, SIGMOID, GAUSS)
SCALABLE = (LINEAR, RELU, ABS, LOG)
"""The kinds whose scale only repeats their outgoing weights or a constant."""
