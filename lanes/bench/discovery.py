"""How often discovery finds the formula, and how long it takes.

Times are CPU seconds. What is scored is the printed formula, read back by SymPy.
`python -m lanes.bench.discovery [FOLDER]` prints every trial, and reads measured tables from that folder.
"""

import argparse
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sympy

from lanes.bench import discovery_tables, discovery_verdicts
from lanes.bench.discovery_equations import HELD_BACK, TEXTBOOK, try_equation
from lanes.bench.discovery_targets import FRESH, LEAPS_FRESH, LEAPS_TUNING, TUNING, Challenge
from lanes.bench.discovery_timing import BUDGET, tally, timed
from lanes.bench.figure import Figure
from lanes.data.catalogue import load_data
from lanes.data.dataset import Data
from lanes.data.own import make_data
from lanes.data.sets.synthetic import TARGETS, widened
from lanes.discovery.result import Discovery
from lanes.discovery.search import discover

RECOVERED = 1e-10
"""Beyond the training range, the formula's squared error must stay below this share of the variance."""
RECOVERED_IN_NOISE = 1e-4
"""The variance of 1 % noise."""


class Trial(NamedTuple):
    """`error` is against the noise-free target and `disagreement` against the network, as for `RECOVERED`."""

    found: Discovery
    seconds: float
    error: float
    disagreement: float

    @property
    def recovered(self) -> bool:
        return self.found.exact and self.error < RECOVERED


def attempt(data: Data, seed: int = 0) -> Trial:
    found, seconds = timed(data, seed)
    if data.truth is None or data.ood is None:
        return Trial(found, seconds, np.nan, np.nan)
    x, symbols = data.ood.x, [sympy.Symbol(name) for name in data.schema.inputs]
    with np.errstate(all="ignore"):
        truth, printed = data.truth(x), sympy.lambdify(symbols, sympy.sympify(found.formula))(*x.T)
        error, disagreement = (
            np.mean((printed - y) ** 2) / truth.var() for y in (truth, found.model.predict(x))
        )
    return Trial(found, seconds, float(error), float(disagreement))


def challenge_data(challenge: Challenge) -> Data:
    """Its OOD range is four times as long as its training range."""
    inside = challenge.low, challenge.high
    return load_data(f"y = {challenge.formula}", range=inside, ood_range=widened(widened(inside)))


def pure_noise(seed: int) -> Data:
    """One to four inputs, and 20 to 2,000 rows."""
    random, rows = np.random.default_rng(seed), (2000, 200, 20, 60, 600)[seed % 5]
    return make_data(random.uniform(0, 10, (rows, 1 + seed % 4)), random.normal(size=rows))


def measure(
    quick: bool, log: Callable[[str], None] = lambda line: None, folder: Path | None = None
) -> list[Figure]:
    """The full protocol takes about twelve CPU minutes, and the tables in `folder` two more."""

    def run(name: str, data: Data, seed: int = 0) -> Trial:
        trial = attempt(data, seed)
        found = trial.found
        log(f"{name}: {found.verdict}, {trial.seconds:.1f} s, error {trial.error:.0e}: {found.formula[:150]}")
        return trial

    discover("addition")  # compiles the kernel
    tables = [] if folder is None else discovery_tables.measure(folder, log)
    seeds, names = range(1 if quick else 10), [target.name for target in TARGETS]
    nine = {name: [run(name, load_data(name, seed=seed), seed) for seed in seeds] for name in names}
    trials = [trial for runs in nine.values() for trial in runs]
    worst = min(statistics.fmean(trial.recovered for trial in runs) for runs in nine.values())
    figures = [
        Figure("nine data sets: seeds recovered, on the worst set", 100 * worst, "%", at_least=90),
        Figure("nine data sets: median search", statistics.median(t.seconds for t in trials), "CPU s"),
        Figure("nine data sets: longest search", max(t.seconds for t in trials), "CPU s", at_most=BUDGET),
    ]
    sets = {"tuning": TUNING, "fresh": FRESH, "hard tuning": LEAPS_TUNING, "hard fresh": LEAPS_FRESH}
    for label, challenges in sets.items():
        further = [run(c.formula, challenge_data(c)) for c in challenges[:: 8 if quick else 1]]
        share = 100 * statistics.fmean(trial.recovered for trial in further)
        figures += [
            Figure(f"{len(further)} {label} targets: recovered", share, "%", at_least=75),
            Figure(f"{label} targets: median search", statistics.median(t.seconds for t in further), "CPU s"),
        ]
        trials += further
    for label, equations in ("textbook laws", TEXTBOOK), ("held-back textbook laws", HELD_BACK):
        outcomes = [try_equation(each).logged(each.name, log) for each in equations[:: 8 if quick else 1]]
        figures += tally(f"{len(outcomes)} {label}", outcomes)
    disagreement = float(np.max([trial.disagreement for trial in trials if trial.found.exact]))
    figures.append(
        Figure("exact formula against its network, at worst", disagreement, "of variance", at_most=1e-10)
    )

    # The right structure is no larger than the one found without noise, and as good as the noise allows.
    noisy = {
        name: run(f"{name} with noise", load_data(name, noise=0.01)) for name in names[:: 8 if quick else 1]
    }
    right = [
        t.error < RECOVERED_IN_NOISE and t.found.size <= nine[name][0].found.size for name, t in noisy.items()
    ]
    empty = [run("pure noise", pure_noise(seed), seed) for seed in seeds]
    claims = sum(trial.found.verdict != "nothing found" for trial in empty)
    return [
        *figures,
        Figure(
            f"{len(right)} sets with 1 % noise: right structure",
            100 * statistics.fmean(right),
            "%",
            at_least=51,
        ),
        Figure("1 % noise: median search", statistics.median(t.seconds for t in noisy.values()), "CPU s"),
        Figure(f"{len(empty)} sets of pure noise: formulas claimed", claims, "sets", at_most=0),
        *discovery_verdicts.measure(quick, log),
        *tables,
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run the discovery benchmark and print every trial.")
    parser.add_argument("folder", nargs="?", type=Path, help="where nist/ and empirical/ are")
    for figure in measure(quick=False, log=print, folder=parser.parse_args().folder):
        print(f"{figure.name}: {figure.value:.3g} {figure.unit}")
