"""The equations that discovery is tried on, and how a formula is scored against one.

`feynman.csv` holds the 100 equations of Udrescu and Tegmark, "AI Feynman", Science Advances 6 (2020).
`discovery_equations.csv` holds the other sets. One whose name begins with "held-back" was fixed before the
search was tuned on its twin. Do not tune on it: that would spoil its figure.
"""

import csv
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.optimize import least_squares

from lanes.bench.figure import Figure
from lanes.data.own import make_data
from lanes.discovery.api import discover
from lanes.discovery.output.result import Discovery

Log = Callable[[str], None]


class Equation(NamedTuple):
    """`variables` reads `name:low:high;…`. Each is drawn uniformly, or by its logarithm if `:log` follows.

    With `written`, the format of the target's numbers, the rows lie on a grid as in a handbook's table.
    """

    name: str
    formula: str
    variables: str
    written: str = ""

    @property
    def names(self) -> list[str]:
        return [variable.split(":")[0] for variable in self.variables.split(";")]

    @property
    def truth(self) -> sympy.Expr:
        return self.read(self.formula)

    def read(self, formula: str) -> sympy.Expr:
        return sympy.sympify(formula, {name: sympy.Symbol(name) for name in self.names})

    def draw(
        self, random: np.random.Generator, rows: int = 2000, stretch: float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw inputs and target on ranges `stretch` times as long. Rows with no real value are left out."""
        columns = []
        for variable in self.variables.split(";"):
            _, low, high, *log = variable.split(":")
            start, end = np.log([float(low), float(high)]) if log else (float(low), float(high))
            end = start + stretch * (end - start)
            steps = rows if len(self.names) == 1 else 11
            column = (
                np.linspace(start, end, steps).round(12) if self.written else random.uniform(start, end, rows)
            )
            columns.append(np.exp(column) if log else column)
        x = np.column_stack([part.ravel() for part in np.meshgrid(*columns)] if self.written else columns)
        y = values(self.truth, self.names, x)
        return x[np.isfinite(y)], y[np.isfinite(y)]


def equations(name: str) -> list[Equation]:
    """Read the set of that name, or "feynman"."""
    file = Path(__file__).with_name("feynman.csv" if name == "feynman" else "discovery_equations.csv")
    rows = csv.DictReader(file.read_text("utf-8").splitlines())
    return [Equation(**row) for row in rows if row.pop("set", name) == name]


class Outcome(NamedTuple):
    """A formula is `right` if it is the true function, and `recovered` if it is also about as short."""

    found: Discovery
    seconds: float
    right: bool
    recovered: bool

    def logged(self, name: str, log: Log) -> "Outcome":
        judged = "recovered" if self.recovered else "long" if self.right else "missed"
        log(f"{name}: {judged}, {self.found.verdict}, {self.seconds:.1f} s: {self.found.formula[:200]}")
        return self


def tally(name: str, outcomes: Sequence[Outcome], least: float | None = None) -> list[Figure]:
    """Count the outcomes, of which at `least` that share should be recovered."""
    name, exact = f"{len(outcomes)} {name}", [each.right for each in outcomes if each.found.exact]
    recovered, target = sum(each.recovered for each in outcomes), least and int(least * len(outcomes))
    return [
        Figure(f"{name}: recovered", recovered, "formulas", at_least=target),
        Figure(f"{name}: right and exact", exact.count(True), "formulas"),
        Figure(f"{name}: wrong but exact", exact.count(False), "formulas", at_most=0),
        Figure(f"{name}: median search", float(np.median([each.seconds for each in outcomes])), "CPU s"),
    ]


def timed(x: np.ndarray, y: Any, names: list[str], **options: Any) -> tuple[Discovery, float]:
    """Search these rows, and give the result with the CPU seconds that it took."""
    started = time.process_time()
    return discover(make_data(x, y, names=names, task="regression"), **options), time.process_time() - started


def try_equation(equation: Equation, noise: float = 0, rows: int = 2000, **options: Any) -> Outcome:
    """Search rows of the equation, with `noise` as a share of the target's root mean square."""
    random = np.random.default_rng(options.get("seed", 0))
    x, y = equation.draw(random, min(rows, 101) if equation.written else rows)
    y = y + noise * np.sqrt(np.mean(y**2)) * random.normal(size=len(y))
    y = np.array([float(format(value, equation.written)) for value in y])
    found, seconds = timed(x, y, equation.names, **options)
    return Outcome(found, seconds, *score(found.formula, equation, bool(noise or equation.written)))


def score(text: str, equation: Equation, refit: bool) -> tuple[bool, bool]:
    """Say whether a printed formula is right, and whether it is recovered.

    Recovered means short, and that it `holds` on fresh rows. A series may do that too, so to be right it must
    also hold on longer ranges. With `refit`, its constants are first fitted to clean rows.
    """
    formula, names, random = equation.read(text), equation.names, np.random.default_rng(1000)
    short, stretch = is_short(formula, equation.truth), 30 if equation.written == ".17g" else 3
    fitted, near, far = (equation.draw(random, 500, each) for each in (1, 1, stretch))
    if refit and sympy.count_ops(formula) < 60:
        formula = refitted(formula, names, *(far if equation.written else fitted))
    near_holds, far_holds = (holds(values(formula, names, x), y) for x, y in (near, far))
    return near_holds and far_holds, near_holds and short


def values(formula: sympy.Expr, names: list[str], x: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.real(sympy.lambdify(sympy.symbols(names), formula)(*x.T)) + np.zeros(len(x))


def is_short(formula: sympy.Expr, truth: sympy.Expr, spare: int = 4) -> bool:
    return bool(sympy.count_ops(formula) <= 1.5 * sympy.count_ops(truth) + spare)


def holds(predicted: np.ndarray, y: np.ndarray) -> bool:
    """Say whether the 95th-percentile relative error is below 1e-7."""
    with np.errstate(all="ignore"):
        errors = np.where(predicted == y, 0, np.abs(predicted / y - 1))
    return bool(np.quantile(np.nan_to_num(errors, nan=1, posinf=1), 0.95) < 1e-7)


def refitted(formula: sympy.Expr, names: list[str], x: np.ndarray, y: np.ndarray) -> sympy.Expr:
    """Fit its constants to these rows. Exponents that are written as fractions stay."""
    constants: dict[sympy.Symbol, float] = {}

    def loosened(part: sympy.Expr) -> sympy.Expr:
        if part.is_number:
            constants[symbol := sympy.Dummy()] = float(part)
            return symbol
        if part.is_Pow and part.exp.is_Rational:
            return loosened(part.base) ** part.exp
        return part.func(*map(loosened, part.args)) if part.args else part

    loose = loosened(formula)
    function = sympy.lambdify([*sympy.symbols(names), *constants], loose)
    scale = np.abs(y) + np.median(np.abs(y)) + 1e-300

    def misses(guess: np.ndarray) -> np.ndarray:
        return np.nan_to_num((function(*x.T, *guess * start) - y) / scale, nan=1e6, posinf=1e6, neginf=-1e6)

    if not 0 < len(start := np.array(list(constants.values()))) <= len(y):
        return formula
    with np.errstate(all="ignore"):
        tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
        fit = least_squares(misses, np.ones(len(start)), method="lm", max_nfev=100 * len(start), **tight)
    return loose.xreplace(dict(zip(constants, map(sympy.Float, fit.x * start), strict=True)))
