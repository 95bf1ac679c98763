"""How often discovery finds the formula, and how long it takes.

Times are CPU seconds. What is scored is the printed formula, read back by SymPy.
`python -m lanes.bench.discovery [FOLDER]` prints every trial, and reads measured tables from that folder.
"""

import sys
from pathlib import Path

from lanes.bench import discovery_claims, discovery_tables
from lanes.bench.discovery_equations import Equation, Log, equations, tally, try_equation
from lanes.bench.figure import Figure
from lanes.data.sets.synthetic import TARGETS
from lanes.discovery.api import discover

SETS = ("targets", "textbook", "rounded", "classic")
"""Each has a held-back twin. The lures, which a wrong formula fits to the last digit, have none."""


def measure(quick: bool, log: Log = lambda line: None, folder: Path | None = None) -> list[Figure]:
    """Run every set in about half an hour of CPU time or, if `quick`, every eighth equation."""
    discover("addition")  # compiles the kernel
    sets = {name: equations(name) for name in (*SETS, *(f"held-back {name}" for name in SETS), "lures")}
    sets["synthetic"] = [
        Equation(each.name, each.formula, "x1:{0}:{1};x2:{0}:{1}".format(*each.range)) for each in TARGETS
    ]
    figures = [] if folder is None else discovery_tables.measure(folder, log)
    for name, laws in sets.items():
        outcomes = [try_equation(law).logged(law.formula, log) for law in laws[:: 8 if quick else 1]]
        figures += tally(f"equations, {name}", outcomes)
    return figures + discovery_claims.measure(8 if quick else 1, log)


if __name__ == "__main__":
    for figure in measure(quick=False, log=print, folder=next(map(Path, sys.argv[1:]), None)):
        print(f"{figure.name}: {figure.value:.3g} {figure.unit}")
