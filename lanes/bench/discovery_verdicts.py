"""Whether `exact` can be believed: rounded laws, tables that lure a series, and the Feynman equations."""

import csv
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sympy
from scipy.optimize import least_squares

from lanes.bench.discovery_laws import HELD_BACK, LAWS, LURES, Law
from lanes.bench.discovery_timing import timed
from lanes.bench.figure import Figure
from lanes.data.own import make_data
from lanes.discovery.result import Discovery
from lanes.errors import LanesError

FEYNMAN_SECONDS = 10.0
FEYNMAN_ROWS = 2000


class Equation(NamedTuple):
    name: str
    formula: str
    ranges: dict[str, tuple[float, float]]


class Outcome(NamedTuple):
    """A formula is `right` if it is the true function, and `recovered` if it is also about as short."""

    found: Discovery
    seconds: float
    right: bool
    recovered: bool

    @property
    def misleading(self) -> bool:
        return self.found.exact and not self.right


def try_law(law: Law, seed: int = 0) -> Outcome:
    """The law on 101 rows, or on 11 by 11 for two inputs. It is judged on a range 3 times as long,
    or 30 times if it is not rounded."""
    truth = sympy.sympify(law.formula)
    names = sorted(symbol.name for symbol in truth.free_symbols)

    def grid(high: float) -> np.ndarray:
        steps = np.linspace(law.low, high, 101 if len(names) == 1 else 11).round(12)
        return np.array(list(itertools.product(steps, repeat=len(names))))

    x, wide = grid(law.high), grid(law.low + (30 if law.written == ".17g" else 3) * (law.high - law.low))
    wide = wide[np.isfinite(_values(truth, names, wide))]
    y = [float(format(value, law.written)) for value in _values(truth, names, x)]
    found, seconds = timed(make_data(x, y, names=names, task="regression", seed=seed), seed)
    formula = sympy.sympify(found.formula)
    right = _is_the_law(formula, names, wide, _values(truth, names, wide))
    return Outcome(found, seconds, right, right and _is_short(formula, truth, spare=6))


def _is_the_law(formula: sympy.Expr, names: list[str], x: np.ndarray, y: np.ndarray) -> bool:
    """Within 1 % of the spread as printed, and within 1e-9 once its constants are refitted to `y`."""
    if not np.sqrt(np.mean((_values(formula, names, x) - y) ** 2)) < 0.01 * y.std():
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


def read_equations(folder: Path) -> list[Equation]:
    """From `feynman.csv`, whose `variables` read `name:low:high;…`."""
    if (path := next(iter(sorted(folder.glob("**/feynman.csv"))), None)) is None:
        raise LanesError(f"There is no feynman.csv in {folder}. Give a folder that holds it.")
    equations = []
    for row in csv.DictReader(path.read_text("utf-8").splitlines()):
        variables = (variable.split(":") for variable in row["variables"].split(";"))
        ranges = {name: (float(low), float(high)) for name, low, high in variables}
        equations.append(Equation(row["name"], row["formula"], ranges))
    return equations


def try_equation(equation: Equation, seed: int = 0) -> Outcome:
    """Right means a 95th-percentile relative error below 1e-7 on fresh rows.

    A series passes that too, so an `exact` formula must also pass on ranges three times as long.
    """
    names, (low, high) = list(equation.ranges), np.transpose(list(equation.ranges.values()))
    truth, random = sympy.sympify(equation.formula), np.random.default_rng(seed)
    x, fresh = random.uniform(low, high, (2, FEYNMAN_ROWS, len(names)))
    wide = random.uniform(low, low + 3 * (high - low), fresh.shape)
    data = make_data(x, _values(truth, names, x), names=names, seed=seed)
    found, seconds = timed(data, seed, FEYNMAN_SECONDS)
    formula = sympy.sympify(found.formula)

    def holds(rows: np.ndarray) -> bool:
        y = _values(truth, names, rows)
        errors = np.abs(_values(formula, names, rows) / y - 1)[np.isfinite(y)]
        return bool(np.quantile(np.nan_to_num(errors, nan=1), 0.95) < 1e-7)

    return Outcome(
        found, seconds, holds(fresh) and holds(wide), holds(fresh) and _is_short(formula, truth, 4)
    )


def _is_short(formula: sympy.Expr, truth: sympy.Expr, spare: int) -> bool:
    return bool(sympy.count_ops(formula) <= 1.5 * sympy.count_ops(truth) + spare)


def _values(formula: sympy.Expr, names: list[str], x: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.real(sympy.lambdify(sympy.symbols(names), formula)(*x.T)) + np.zeros(len(x))


def measure(quick: bool, equations: list[Equation], log: Callable[[str], None]) -> list[Figure]:
    every = 8 if quick else 1

    def logged(name: str, outcome: Outcome) -> Outcome:
        found, judged = outcome.found, "right" if outcome.right else "wrong"
        log(f"{name}: {found.verdict}, {judged}, {outcome.seconds:.1f} s: {found.formula[:150]}")
        return outcome

    def figures(label: str, outcomes: list[Outcome], share: float | None) -> list[Figure]:
        name, least = f"{len(outcomes)} {label}", share and int(share * len(outcomes))
        return [
            Figure(f"{name}: recovered", sum(o.recovered for o in outcomes), "formulas", at_least=least),
            Figure(f"{name}: right and exact", sum(o.right and o.found.exact for o in outcomes), "formulas"),
            Figure(f"{name}: wrong but exact", sum(o.misleading for o in outcomes), "formulas", at_most=0),
        ]

    sets = {"rounded laws": (LAWS, 0.94), "held-back laws": (HELD_BACK, 0.94), "lures": (LURES, None)}
    measured = []
    for label, (laws, share) in sets.items():
        measured += figures(label, [logged(law.formula, try_law(law)) for law in laws[::every]], share)
    if equations:
        outcomes = [logged(equation.name, try_equation(equation)) for equation in equations[::every]]
        measured += figures("Feynman equations", outcomes, None if quick else 0.68)
    return measured
