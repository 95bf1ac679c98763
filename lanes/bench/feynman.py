"""Discovery on the 100 Feynman equations, with and without noise, and beside Operon at equal CPU time.

`python -m lanes.bench.feynman` prints every trial.
"""

import importlib.util
import logging

from lanes.bench.discovery_equations import Log, equations, tally, try_equation
from lanes.bench.discovery_operon import operon_recovers
from lanes.bench.figure import Figure
from lanes.discovery.api import discover

BUDGET = 60.0
EQUAL_BUDGET = 10.0
NOISE = 0.01


def measure(quick: bool, log: Log = lambda line: None) -> list[Figure]:
    """Half an hour of CPU time, or when `quick` a few minutes, for every tenth equation."""
    laws = equations("feynman")[:: 10 if quick else 1]
    discover("addition")  # compiles the kernel
    clean, noisy = (
        [try_equation(law, noise, seconds=BUDGET).logged(law.name, log) for law in laws]
        for noise in (0, NOISE)
    )
    name, in_time = (
        f"{len(laws)} Feynman equations",
        sum(o.recovered and o.seconds <= EQUAL_BUDGET for o in clean),
    )
    figures = tally("Feynman equations", clean, 0.97) + tally("Feynman equations with 1 % noise", noisy, 0.9)
    figures.append(Figure(f"{name}: recovered in {EQUAL_BUDGET:g} CPU s", in_time, "formulas"))
    if importlib.util.find_spec("pyoperon") is None:
        logging.getLogger("lanes").warning(
            "Operon is left out. It needs the extra bench: pip install pyoperon"
        )
        return figures
    count = 0
    for equation in laws:
        count += (recovered := operon_recovers(equation, EQUAL_BUDGET))
        log(f"{equation.name}, Operon: {'recovered' if recovered else 'missed'}")
    return [*figures, Figure(f"{name}: recovered by Operon in {EQUAL_BUDGET:g} CPU s", count, "formulas")]


if __name__ == "__main__":
    for figure in measure(quick=False, log=print):
        print(f"{figure.name}: {figure.value:.3g} {figure.unit}")
