"""Typed activations by mpmath, from Python's own reading of their text, and by the engines in float32."""

import mpmath
import numba
import numpy as np
import torch
from mpmath import mp

from lanes.training.engines.fused.activations import activate, machine_code
from lanes.training.engines.fused.bridge import pointer

LARGEST = 1e36  # nearer to the end of float32, a slope may overflow on the way


def _tamed(function):
    def tamed(x):
        if abs(x) > 1e140:
            raise OverflowError  # mpmath would take for ever
        return function(x)

    return tamed


_exp = _tamed(mpmath.exp)
_NAMES = "atan atan2 asin acos asinh atanh coth erfc log log10 log1p sqrt sign floor ceil erf e pi"
EXACT = {
    **{name: getattr(mpmath, name) for name in _NAMES.split()},
    **{n: _tamed(getattr(mpmath, n)) for n in ("sin", "cos", "tan", "sinc", "sinh", "cosh", "tanh", "sech")},
    "exp": _exp,
    "expm1": lambda x: _exp(x) - 1,
    "ln": mpmath.log,
    "log2": lambda x: mpmath.log(x, 2),
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "mod": lambda x, y: x - mpmath.floor(x / y) * y,
    "relu": lambda x: max(x, 0),
    "sigmoid": lambda x: 1 / (1 + _exp(-x)),
    "softplus": lambda x: mpmath.log1p(_exp(x)),
    "silu": lambda x: x / (1 + _exp(-x)),
    "gelu": lambda x: x * mpmath.ncdf(x),
    "elu": lambda x: x if x > 0 else _exp(x) - 1,
    "clip": lambda x, low, high: min(max(x, low), high),
    "where": lambda condition, a, b: a if condition else b,
}


def by_mpmath(expression, parameters, points, digits):
    """Rows of value, slope and slope by each parameter, and how far each moves if z does by a millionth.

    They are NaN where mpmath gives up, and at a kink.
    """
    code = compile(expression.replace("^", "**"), "typed", "eval")

    def rows(z):
        at = {"z": z} | {name: mp.mpf(float(np.float32(value))) for name, value in parameters}
        value, h = eval(code, EXACT | at), mp.mpf(10) ** -60
        return [value, *((eval(code, EXACT | at | {name: x + h}) - value) / h for name, x in at.items())]

    exact, moved = np.full((2, 2 + len(parameters), len(points)), np.nan)
    with mp.workdps(digits), np.errstate(invalid="ignore"):
        for column, z in enumerate(map(mp.mpf, points.tolist())):
            try:  # just beside z, for the limit at a gap
                here, below, above = (
                    np.array([float(x) for x in rows(z + offset)])
                    for offset in (mp.mpf(10) ** -30, -1e-6 * abs(z) - 1e-20, 1e-6 * abs(z) + 1e-20)
                )
            except (OverflowError, ZeroDivisionError):
                continue
            exact[:, column], moved[:, column] = here, abs(above - below)
    return exact, moved


@numba.njit
def _apply(address, rows, shapes):
    activate(address, pointer(rows[0]), pointer(rows[1]), 1, pointer(shapes), pointer(rows[2]))


def by_kernel(entry, z):
    """Rows of value, slope and slope by each parameter, for a multiple of 16 points."""
    parts = np.zeros((len(z) // 16, 3 + len(entry.parameters), 16), np.float32)
    parts[:, 0] = np.reshape(z, (-1, 16))
    for rows in parts:
        _apply(machine_code(entry).address, rows, np.float32([x for _, x in entry.parameters] + [0]))
    return np.hstack(parts[:, :-1])


def by_autograd(function, starts, z, dtype=torch.float64):
    leaves = [torch.tensor(np.float32(x) + 0 * z, dtype=dtype, requires_grad=True) for x in (z, *starts)]
    value = function(*leaves)
    slopes = torch.autograd.grad(value.sum(), leaves, materialize_grads=True)
    return torch.stack([value, *slopes]).detach().numpy()
