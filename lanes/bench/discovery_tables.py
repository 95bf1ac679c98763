"""Discovery on measured tables, read from a folder that holds `nist/` and `empirical/`.

`nist/` has files of NIST's Statistical Reference Datasets for nonlinear regression. `empirical/` has tables
of EmpiricalBench (Cranmer, 2023, arXiv:2305.01582). The search was tuned on both.
"""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import sympy

from lanes.bench.discovery_equations import holds, is_short, refitted, values
from lanes.bench.discovery_timing import LONG_BUDGET, Outcome, timed
from lanes.bench.figure import Figure
from lanes.data.own import make_data
from lanes.errors import LanesError

ACCEPTED = {
    "hubble": "475*D",
    "kepler": "365*a**(3/2)",
    "leavitt": "15.6 - 0.9*log(P)",
    "tully": "-4.5 - 2.5*log(DV)",
    "ideal_gas": "8.314*n*T/V",
    "rydberg": "1/(1.097e7*(1/n_1**2 - 1/n_2**2))",
}
"""Of Leavitt's and of Tully and Fisher's law only the form is given; the constants are of the right size."""


def constants(formula: sympy.Expr) -> int:
    """Its numbers, but for signs, ones, and exponents that are whole or halves."""
    if formula.is_number:
        return int(abs(formula) != 1)
    if formula.is_Pow and (2 * formula.exp).is_Integer:
        return constants(formula.base)
    return sum(map(constants, formula.args))


def try_nist(file: Path, seed: int = 0) -> Outcome:
    """Found means smooth, with at most one constant more than NIST's model and 1.5 times its residual."""
    text = file.read_text("ascii")
    certified = len(re.findall(r"^\s*b\d+ =", text, re.MULTILINE))
    residual = float(text.split("Residual Sum of Squares:")[1].split()[0])
    y, x = np.loadtxt(file, skiprows=60, unpack=True)
    found, seconds = timed(make_data(x[:, None], y, names=["x"], seed=seed), seed, LONG_BUDGET)
    formula = sympy.sympify(found.formula)
    smooth = not formula.has(sympy.Abs, sympy.Max, sympy.Min, sympy.Heaviside)
    close = np.sum((values(formula, ["x"], x[:, None]) - y) ** 2) <= 1.5 * residual
    right = bool(smooth and close)
    return Outcome(found, seconds, right, right and constants(formula) <= certified + 1)


def try_empirical(file: Path, seed: int = 0) -> Outcome:
    """Found means within 10 % of the accepted law, with its exponents, short, and equal once refitted."""
    table = pd.read_csv(file)
    names, x = list(table.columns[:-1]), table.to_numpy(float)[:, :-1]
    found, seconds = timed(make_data(x, table.iloc[:, -1], names=names, seed=seed), seed, LONG_BUDGET)
    formula, law = sympy.sympify(found.formula), sympy.sympify(ACCEPTED[file.stem])
    y = values(law, names, x)
    near = np.linalg.norm(values(formula, names, x) - y) < 0.1 * np.linalg.norm(y)
    same = holds(values(refitted(formula, names, x, y), names, 3 * x), values(law, names, 3 * x))
    right = bool(near and same) and all(power.exp.is_Rational for power in formula.atoms(sympy.Pow))
    return Outcome(found, seconds, right, right and is_short(formula, law))


def measure(folder: Path, log: Callable[[str], None]) -> list[Figure]:
    nist = sorted(folder.glob("nist/*.dat"))
    empirical = [file for file in sorted(folder.glob("empirical/*.csv")) if file.stem in ACCEPTED]
    if not nist + empirical:
        raise LanesError(f"{folder} has no tables in nist/ or empirical/. Give a folder that holds those.")
    figures = []
    for label, files, attempt, share in (
        ("NIST", nist, try_nist, 0.8),
        ("empirical", empirical, try_empirical, 1),
    ):
        count = sum(attempt(file).logged(file.stem, log).recovered for file in files)
        figures.append(
            Figure(f"{len(files)} {label} tables: found", count, "tables", at_least=share * len(files))
        )
    return figures
