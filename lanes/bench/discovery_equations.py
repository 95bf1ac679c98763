"""Equations in several inputs, and how a formula is scored against one.

`feynman.csv` holds the 100 equations of Udrescu and Tegmark, "AI Feynman", Science Advances 6 (2020), with
their ranges. The search was tuned on those and on `TEXTBOOK`. `HELD_BACK` was fixed together with `TEXTBOOK`,
before that tuning. Do not tune on it: that would spoil its figure.
"""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sympy
from scipy.optimize import least_squares

from lanes.bench.discovery_timing import LONG_BUDGET, Outcome, timed
from lanes.data.own import make_data

ROWS = 2000


class Equation(NamedTuple):
    """`variables` reads `name:low:high;…`. Each is drawn uniformly, or by its logarithm if `:log` follows."""

    name: str
    formula: str
    variables: str

    @property
    def names(self) -> list[str]:
        return [variable.split(":")[0] for variable in self.variables.split(";")]

    @property
    def truth(self) -> sympy.Expr:
        return sympy.sympify(self.formula, {name: sympy.Symbol(name) for name in self.names})

    def draw(self, random: np.random.Generator, stretch: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and target, on ranges `stretch` times as long. Rows with no real value are left out."""
        columns = []
        for variable in self.variables.split(";"):
            _, low, high, *log = variable.split(":")
            start, end = np.log([float(low), float(high)]) if log else (float(low), float(high))
            column = random.uniform(start, start + stretch * (end - start), ROWS)
            columns.append(np.exp(column) if log else column)
        y = values(self.truth, self.names, x := np.column_stack(columns))
        return x[np.isfinite(y)], y[np.isfinite(y)]


def feynman() -> list[Equation]:
    lines = Path(__file__).with_name("feynman.csv").read_text("utf-8").splitlines()
    return [Equation(**row) for row in csv.DictReader(lines)]


def try_equation(equation: Equation, noise: float = 0, seed: int = 0) -> Outcome:
    """Recovered means short, and that it `holds` on fresh rows. A series may do that too, so to be right it
    must also hold on ranges three times as long.

    `noise` is a share of the target's root mean square. With it, constants are first refitted to clean rows.
    """
    random, names = np.random.default_rng(seed), equation.names
    (x, y), fresh = equation.draw(random), equation.draw(random)
    measured = y + noise * np.sqrt(np.mean(y**2)) * random.normal(size=len(y))
    found, seconds = timed(make_data(x, measured, names=names, seed=seed), seed, LONG_BUDGET)
    formula = sympy.sympify(found.formula)
    short = is_short(formula, equation.truth)
    if noise and short:
        formula = refitted(formula, names, x, y)
    near, far = (holds(values(formula, names, x), y) for x, y in (fresh, equation.draw(random, 3)))
    return Outcome(found, seconds, near and far, near and short)


def values(formula: sympy.Expr, names: list[str], x: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.real(sympy.lambdify(sympy.symbols(names), formula)(*x.T)) + np.zeros(len(x))


def is_short(formula: sympy.Expr, truth: sympy.Expr, spare: int = 4) -> bool:
    return bool(sympy.count_ops(formula) <= 1.5 * sympy.count_ops(truth) + spare)


def holds(predicted: np.ndarray, y: np.ndarray) -> bool:
    """Whether the 95th-percentile relative error is below 1e-7."""
    with np.errstate(all="ignore"):
        errors = np.where(predicted == y, 0, np.abs(predicted / y - 1))
    return bool(np.quantile(np.nan_to_num(errors, nan=1, posinf=1), 0.95) < 1e-7)


def refitted(formula: sympy.Expr, names: list[str], x: np.ndarray, y: np.ndarray) -> sympy.Expr:
    """With its constants fitted to these rows. Exponents that are written as fractions stay."""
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

    if not len(start := np.array(list(constants.values()))):
        return formula
    with np.errstate(all="ignore"):
        tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
        fit = least_squares(misses, np.ones(len(start)), method="lm", max_nfev=100 * len(start), **tight)
    return loose.xreplace(dict(zip(constants, map(sympy.Float, fit.x * start), strict=True)))


TEXTBOOK = (
    Equation("Arrhenius", "A*exp(-Ea/(8.314*T))", "A:1e8:1e12:log;Ea:2e4:9e4;T:280:600"),
    Equation("gravity", "-6.674e-11*m*M/r**2", "m:1:1e6:log;M:1e20:1e30:log;r:1e6:1e11:log"),
    Equation("Coulomb", "8.988e9*p*q/r**2", "p:-1e-6:1e-6;q:-1e-6:1e-6;r:1e-3:10:log"),
    Equation("inhibition", "V*s/(K*(1 + i/0.7) + s)", "V:1:9;s:0.1:10;K:0.5:3;i:0:4"),
    Equation("Hill", "s**2.8/(K**2.8 + s**2.8)", "s:0.1:10;K:1:4"),
    Equation("van der Waals", "8.314*T/(V - 4.3e-5) - 0.364/V**2", "T:300:600;V:1e-4:2e-3"),
    Equation("Nernst", "U - 8.617e-5*T*log(r)/z", "U:0.2:1.5;T:270:370;r:1e-3:1e3:log;z:1:3"),
    Equation("growth", "K/(1 + 9*exp(-r*t))", "K:50:500;r:0.1:1;t:0:10"),
    Equation("cooling", "a + (b - a)*exp(-k*t)", "a:10:30;b:60:100;k:0.05:0.5;t:0:10"),
    Equation("impedance", "sqrt(R**2 + (w*L - 1/(w*C))**2)", "R:1:5;w:1:3;L:1:3;C:0.2:1"),
    Equation("phase", "atan(w*L/R)", "w:10:1000;L:0.01:0.1;R:5:50"),
    Equation("Planck", "1.191e-16/(l**5*(exp(0.014388/(l*T)) - 1))", "l:3e-7:3e-6;T:2000:7000"),
    Equation("Morse", "D*(1 - exp(-1.4*(r - 1.1)))**2", "D:1:5;r:0.6:4"),
    Equation("damped", "A*exp(-g*t)*cos(w*t)", "A:1:3;g:0.1:0.5;w:1:3;t:0:5"),
    Equation("two decays", "3*exp(-0.4*t) + 5*exp(-2.1*t) + exp(-7*t)", "t:0:4"),
    Equation("Gompertz", "a*exp(-b*exp(-c*t))", "a:1:5;b:1:4;c:0.2:1;t:0:6"),
    Equation("cosh", "cosh(3*x**2 + 2*x + y)", "x:-1:1;y:-1:1"),
    Equation("step", "2*x + 3*Heaviside(y - 2)", "x:0:5;y:0:5"),
    Equation("Antoine", "10**(8.07 - 1730.6/(233.4 + T))", "T:1:100"),
    Equation("rocket", "u*log(a/b) - 9.81*t", "u:2000:4500;a:5e4:9e4;b:5e3:2e4;t:50:200"),
)

HELD_BACK = (
    Equation("Eyring", "2.084e10*T*exp(-G/(8.314*T))", "T:270:400;G:4e4:9e4"),
    Equation("Langmuir", "q*K*p/(1 + K*p)", "q:1:8;K:0.01:1:log;p:0.5:50"),
    Equation("Haldane", "m*s/(K + s + s**2/12)", "m:0.2:2;s:0.1:30;K:0.5:4"),
    Equation("Henderson", "p + log(a/b)/log(10)", "p:3:9;a:1e-3:1:log;b:1e-3:1:log"),
    Equation("Debye-Hueckel", "-0.509*z**2*sqrt(s)/(1 + 1.3*sqrt(s))", "z:1:3;s:1e-3:0.5"),
    Equation("Clausius", "p*exp(-4890*(1/T - 1/373.15))", "p:5e4:2e5;T:280:450"),
    Equation("Lennard-Jones", "4*e*((s/r)**12 - (s/r)**6)", "e:0.5:2;s:0.9:1.1;r:1:2.5"),
    Equation("Sutherland", "1.458e-6*T**1.5/(T + 110.4)", "T:100:1500"),
    Equation("Fermi", "1/(exp((e - m)/(8.617e-5*T)) + 1)", "e:0.4:0.6;m:0.45:0.55;T:200:900"),
    Equation("diode", "1e-12*(exp(11604*V/(n*T)) - 1)", "V:0.01:0.6;n:1:2;T:250:400"),
    Equation("low pass", "V/sqrt(1 + (6.2832*f*R*C)**2)", "V:1:10;f:10:1e4:log;R:100:1e4:log;C:1e-7:1e-6"),
    Equation("charging", "V*(1 - exp(-t/(R*C)))", "V:1:12;t:0:0.1;R:1e3:1e4;C:2e-6:2e-5"),
    Equation("parallel", "1/(1/a + 1/b + 1/c)", "a:10:1e4:log;b:10:1e4:log;c:10:1e4:log"),
    Equation("water waves", "sqrt(9.81*k*tanh(k*h))", "k:0.05:2;h:0.3:6"),
    Equation("catenary", "a*cosh(x/a)", "a:1:4;x:-4:4"),
    Equation("range", "v**2*sin(2*a)/g", "v:5:50;a:0.1:1.4;g:1.6:25"),
    Equation("Snell", "asin(a*sin(t)/b)", "a:1:1.3;b:1.35:2.4;t:0:1.5"),
    Equation("bearing", "atan((y - 1)/x)", "x:0.5:5;y:-4:6"),
    Equation("Compton", "e/(1 + e*(1 - cos(t))/511)", "e:50:2000;t:0:3.1"),
    Equation("orbit", "a*(1 - e**2)/(1 + e*cos(t))", "a:1:9;e:0:0.8;t:0:6.28"),
    Equation("vis viva", "sqrt(6.674e-11*M*(2/r - 1/a))", "M:1e24:1e30:log;r:1e9:2e9;a:2e9:9e9"),
    Equation("radiation", "5.67e-8*e*A*(T**4 - U**4)", "e:0.1:1;A:0.1:10;T:300:900;U:250:500"),
    Equation("Bernoulli", "p + r*v**2/2 + 9.81*r*h", "p:1e4:2e5;r:700:1300;v:0:15;h:0:20"),
    Equation("log mean", "(a - b)/log(a/b)", "a:30:90;b:2:25"),
    Equation("Bateman", "D*(exp(-0.2*t) - exp(-1.5*t))/V", "D:100:900;V:10:60;t:0:12"),
    Equation("diffusion", "M*exp(-x**2/(4*D*t))/sqrt(4*pi*D*t)", "M:1:5;x:-3:3;D:0.5:2;t:0.5:3"),
    Equation("Weibull", "1 - exp(-(t/l)**1.7)", "t:0.1:10;l:2:8"),
    Equation("Bertalanffy", "W*(1 - exp(-k*t))**3", "W:1:20;k:0.1:0.6;t:0.5:12"),
    Equation("resonance", "F/sqrt((1 - r**2)**2 + (2*z*r)**2)", "F:1:5;r:0.1:3;z:0.1:0.7"),
    Equation("switch", "V*Heaviside(t - 1.5)*exp(-t/4)", "V:1:5;t:0:6"),
)
