"""Discovery on measured tables, read from a folder that holds `nist/` and `empirical/`.

`nist/` has files of NIST's Statistical Reference Datasets for nonlinear regression. `empirical/` has tables
of EmpiricalBench (Cranmer, 2023, arXiv:2305.01582). The search was developed with both in view.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import sympy

from lanes.bench.discovery_equations import Log, Outcome, holds, is_short, refitted, timed, values
from lanes.bench.figure import Figure
from lanes.utils.errors import LanesError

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


def read_nist(file: Path) -> tuple[np.ndarray, np.ndarray, str, np.ndarray, float]:
    """Give its x and y, its model, the certified (constants, 2) values and errors, and its residual."""
    text, (y, x) = file.read_text("ascii"), np.loadtxt(file, skiprows=60, unpack=True)
    model = re.findall(r"\n +y +=(.*?)\+ +e\s", text, re.DOTALL)[0].translate(str.maketrans("[]", "()"))
    certified = np.array(re.findall(r"^\s*b\d+ =.* (\S+) +(\S+)\s*$", text, re.MULTILINE), float)
    residual = float(text.split("Residual Sum of Squares:")[1].split()[0])
    return x[:, None], y, " ".join(model.split()), certified, residual


def try_certified(file: Path) -> Outcome:
    """Fit NIST's own model. Its constants and their errors must be the certified ones to three digits."""
    x, y, model, certified, _ = read_nist(file)
    found, seconds = timed(x, y, ["x"], form=model, seconds=0.1)
    fitted = [constant[:2] for constant in sorted(found.constants, key=lambda constant: str(constant.name))]
    right = np.allclose(fitted, certified, rtol=5e-4, atol=0)
    return Outcome(found, seconds, right, right)


def try_nist(file: Path) -> Outcome:
    """Found means smooth, with at most one constant more than NIST's model and 1.5 times its residual."""
    x, y, _, certified, residual = read_nist(file)
    found, seconds = timed(x, y, ["x"])
    formula = sympy.sympify(found.formula)
    smooth = not formula.has(sympy.Abs, sympy.Max, sympy.Min, sympy.Heaviside)
    close = np.sum((values(formula, ["x"], x) - y) ** 2) <= 1.5 * residual
    right = bool(smooth and close)
    return Outcome(found, seconds, right, right and constants(formula) <= len(certified) + 1)


def try_empirical(file: Path) -> Outcome:
    """Found means within 10 % of the accepted law, with its exponents, short, and equal once refitted."""
    table = pd.read_csv(file)
    names, x = list(table.columns[:-1]), table.to_numpy(float)[:, :-1]
    found, seconds = timed(x, table.iloc[:, -1], names)
    formula, law = sympy.sympify(found.formula), sympy.sympify(ACCEPTED[file.stem])
    y = values(law, names, x)
    near = np.linalg.norm(values(formula, names, x) - y) < 0.1 * np.linalg.norm(y)
    same = holds(values(refitted(formula, names, x, y), names, 3 * x), values(law, names, 3 * x))
    right = bool(near and same) and all(power.exp.is_Rational for power in formula.atoms(sympy.Pow))
    return Outcome(found, seconds, right, right and is_short(formula, law))


def measure(folder: Path, log: Log) -> list[Figure]:
    nist = sorted(folder.glob("nist/*.dat"))
    empirical = [file for file in sorted(folder.glob("empirical/*.csv")) if file.stem in ACCEPTED]
    if not nist + empirical:
        raise LanesError(f"{folder} has no tables in nist/ or empirical/. Give a folder that holds those.")
    figures = []
    kinds = (
        ("NIST tables", nist, try_nist),
        ("NIST forms", nist, try_certified),
        ("tables", empirical, try_empirical),
    )
    for label, files, attempt in kinds:
        count = sum(attempt(file).logged(file.stem, log).recovered for file in files)
        figures.append(Figure(f"{len(files)} measured {label}: found", count, "tables"))
    return figures
