"""Whether `exact` can be believed: rounded laws, and tables that lure a series."""

import itertools
from collections.abc import Callable

import numpy as np
import sympy
from scipy.optimize import least_squares

from lanes.bench.discovery_equations import is_short, values
from lanes.bench.discovery_laws import HELD_BACK, LAWS, LURES, Law
from lanes.bench.discovery_timing import Outcome, tally, timed
from lanes.bench.figure import Figure
from lanes.data.own import make_data


def try_law(law: Law, seed: int = 0) -> Outcome:
    """The law on 101 rows, or on 11 by 11 for two inputs. It is judged on a range 3 times as long,
    or 30 times if it is not rounded."""
    truth = sympy.sympify(law.formula)
    names = sorted(symbol.name for symbol in truth.free_symbols)

    def grid(high: float) -> np.ndarray:
        steps = np.linspace(law.low, high, 101 if len(names) == 1 else 11).round(12)
        return np.array(list(itertools.product(steps, repeat=len(names))))

    x, wide = grid(law.high), grid(law.low + (30 if law.written == ".17g" else 3) * (law.high - law.low))
    wide = wide[np.isfinite(values(truth, names, wide))]
    y = [float(format(value, law.written)) for value in values(truth, names, x)]
    found, seconds = timed(make_data(x, y, names=names, task="regression", seed=seed), seed)
    formula = sympy.sympify(found.formula)
    right = _is_the_law(formula, names, wide, values(truth, names, wide))
    return Outcome(found, seconds, right, right and is_short(formula, truth, spare=6))


def _is_the_law(formula: sympy.Expr, names: list[str], x: np.ndarray, y: np.ndarray) -> bool:
    """Within 1 % of the spread as printed, and within 1e-9 once its constants are refitted to `y`."""
    if not np.sqrt(np.mean((values(formula, names, x) - y) ** 2)) < 0.01 * y.std():
        return False
    constants: dict[sympy.Symbol, float] = {}

    def loosened(part: sympy.Expr) -> sympy.Expr:
        if part.is_number:
            constants[symbol := sympy.Dummy()] = float(part)
            return symbol
        if part.is_Pow and part.exp.is_Integer:
            return loosened(part.base) ** part.exp
        return part.func(*map(loosened, part.args)) if part.args else part

    loose = loosened(formula) + loosened(sympy.S.Zero)
    function = sympy.lambdify([*sympy.symbols(names), *constants], loose)
    with np.errstate(all="ignore"):
        fit = least_squares(
            lambda c: (function(*x.T, *c) - y) / y.std(), list(constants.values()), method="lm", x_scale="jac"
        )
    return bool(np.sqrt(np.mean(fit.fun**2)) < 1e-9)


def measure(quick: bool, log: Callable[[str], None]) -> list[Figure]:
    sets = {"rounded laws": (LAWS, 0.94), "held-back laws": (HELD_BACK, 0.94), "lures": (LURES, None)}
    figures = []
    for label, (laws, share) in sets.items():
        outcomes = [try_law(law).logged(law.formula, log) for law in laws[:: 8 if quick else 1]]
        figures += tally(f"{len(outcomes)} {label}", outcomes, share)
    return figures
