"""Whether what discovery claims of short tables holds: its rivals, its errors and its verdicts."""

import numpy as np
import sympy

from lanes.bench.discovery_equations import Log, Outcome, equations, score, tally, timed, try_equation
from lanes.bench.figure import Figure

NOISE = 0.02
SECONDS = 1.0
"""The budget of each of the many simulated tables."""


def noisy_laws(name: str, step: int, log: Log) -> list[Figure]:
    """Count how often the law of 40 noisy rows leads, and how often it is at least among the rivals."""
    leads, listed, laws = 0, 0, equations(name)[::step]
    for seed, law in enumerate(laws):
        outcome = try_equation(law, NOISE, 40, seed=seed).logged(law.formula, log)
        formulas = outcome.found.formula, *(rival.formula for rival in outcome.found.rivals)
        true = [all(score(formula, law, refit=True)) for formula in formulas]
        leads, listed = leads + true[0], listed + any(true)
    return [
        Figure(f"{len(laws)} {name} laws: lead", leads, "laws", at_least=0.6 * len(laws)),
        Figure(f"{len(laws)} {name} laws: among the rivals", listed, "laws", at_least=25 * len(laws) // 30),
    ]


def coverage(seeds: range, log: Log) -> list[Figure]:
    """Simulate laws with a small term `d`. Where the result is the law, with that term or without, count the
    95 % intervals that cover the other constants. Each is matched with the printed one nearest to it."""
    covered, laws = [], equations("small terms")
    for seed in seeds:
        law, random = laws[seed % len(laws)], np.random.default_rng(seed)
        whole, main = (law._replace(formula=str(law.truth.subs("d", d))) for d in (random.uniform(-1, 1), 0))
        found = try_equation(whole, NOISE, int(random.integers(10, 51)), seed=seed, seconds=SECONDS).found
        if any(all(score(found.formula, each, refit=True)) for each in (whole, main)):
            for true in sorted(abs(float(number)) for number in main.truth.atoms(sympy.Float)):
                value, error, _ = min(found.constants, key=lambda constant: abs(constant.value - true))
                covered.append(abs(value - true) <= 1.96 * error)
                log(f"{whole.formula}: {true} is {value:.4g} ± {error:.2g} in {found.formula}")
    return [
        Figure(f"{len(covered)} constants: within 95 % intervals", 100 * np.mean(covered), "%", at_least=90)
    ]


def narrow_table(seed: int) -> Outcome:
    """Tabulate a law over 2 to 30 % of its range, on 12 to 60 rows, to 3 to 6 digits or so."""
    laws = [law for name in ("noisy", "rounded", "lures") for law in equations(name) if len(law.names) == 1]
    random = np.random.default_rng(seed)
    law = laws[random.integers(len(laws))]
    name, low, high = law.names[0], *map(float, law.variables.split(":")[1:3])
    rows, width = int(random.integers(12, 61)), (high - low) * 10 ** random.uniform(-1.7, -0.5)
    start, step = (float(f"{each:.2g}") for each in (random.uniform(low, high - width), width / rows))
    law = law._replace(variables=f"{name}:{start}:{start + step * (rows - 1)}", written="g")
    y = law.draw(random)[1]
    decimals = int(random.integers(2, 6)) - int(np.floor(np.log10(np.abs(y).max())))
    decimals = max(decimals, 1 - int(np.floor(np.log10(np.ptp(y)))))  # or all rows might be equal
    return try_equation(law._replace(written=f".{max(decimals, 0)}f"), rows=rows, seconds=SECONDS)


def measure(step: int, log: Log) -> list[Figure]:
    """Take every trial at this `step`."""
    narrow = [narrow_table(seed).logged(f"narrow table {seed}", log) for seed in range(200, 300, step)]
    noise = [np.random.default_rng(seed).normal(size=(10 * 2**seed, 2)) for seed in range(0, 8, step)]
    claims = sum(timed(rows[:, :1], rows[:, 1], ["x"])[0].verdict != "nothing found" for rows in noise)
    return [
        *(figure for name in ("noisy", "held-back noisy") for figure in noisy_laws(name, step, log)),
        *coverage(range(63 // step), log),
        *tally("rounded tables over narrow ranges", narrow),
        Figure(f"{len(noise)} tables of pure noise: formulas claimed", claims, "tables", at_most=0),
    ]
