"""Discovery on the 100 Feynman equations, with and without noise, and beside Operon at equal CPU time.

`python -m lanes.bench.feynman` prints every trial.
"""

import importlib.util
import logging
import statistics
from collections.abc import Callable

from lanes.bench.discovery_equations import feynman, try_equation
from lanes.bench.discovery_operon import operon_recovers
from lanes.bench.discovery_timing import LONG_BUDGET, tally
from lanes.bench.figure import Figure
from lanes.discovery.search import discover

EQUAL_BUDGET = 10.0
NOISE = 0.01


def measure(quick: bool, log: Callable[[str], None] = lambda line: None) -> list[Figure]:
    """Half an hour of CPU time, or when `quick` a few minutes, for every tenth equation."""
    equations = feynman()[:: 10 if quick else 1]
    name = f"{len(equations)} Feynman equations"
    discover("addition")  # compiles the kernel
    clean = [try_equation(equation).logged(equation.name, log) for equation in equations]
    noisy = [try_equation(equation, NOISE).logged(f"{equation.name}, noisy", log) for equation in equations]
    in_time = sum(outcome.recovered and outcome.seconds <= EQUAL_BUDGET for outcome in clean)
    figures = [
        *tally(name, clean, 0.93),
        Figure(f"{name}: median search", statistics.median(o.seconds for o in clean), "CPU s", at_most=1),
        *tally(f"{name} with 1 % noise", noisy, 0.85),
        Figure("longest search", max(o.seconds for o in clean + noisy), "CPU s", at_most=LONG_BUDGET + 2),
        Figure(f"{name}: recovered in {EQUAL_BUDGET:g} CPU s", in_time, "formulas"),
    ]
    if importlib.util.find_spec("pyoperon") is None:
        logging.getLogger("lanes").warning(
            "Operon is left out. It needs the extra bench: pip install pyoperon"
        )
        return figures
    count = 0
    for equation in equations:
        count += (recovered := operon_recovers(equation, EQUAL_BUDGET))
        log(f"{equation.name}, Operon: {'recovered' if recovered else 'missed'}")
    return [*figures, Figure(f"{name}: recovered by Operon in {EQUAL_BUDGET:g} CPU s", count, "formulas")]


if __name__ == "__main__":
    for figure in measure(quick=False, log=print):
        print(f"{figure.name}: {figure.value:.3g} {figure.unit}")
