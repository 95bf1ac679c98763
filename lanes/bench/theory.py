"""How long the committee machine's curves take from nothing, and how closely simulation follows them."""

import math
import time
from collections.abc import Iterator

from lanes.bench.figure import Figure, seconds_of
from lanes.theory import critical, curve, hermite, kernels, mixed_critical
from lanes.theory.branches import committee_branches
from lanes.theory.simulation import committee_simulation

# Closed forms, a smooth Hermite series and a kinked one.
CASES = (("Erf", 3), ("ReLU", 100), ("Tanh", 3), ("Log1p", 100), ("GELU", math.inf))
_CACHES = (
    hermite.expansion,
    kernels.kernel_of,
    curve.trace,
    critical.critical,
    mixed_critical.lane_transitions,
)


def measure(quick: bool) -> Iterator[Figure]:
    committee_branches("Sine", 2)  # the first call loads parts of SciPy and xarray
    for name, K in CASES[:2] if quick else CASES:
        yield Figure(f"all curves, {name}, K = {K}", _seconds(name, K), "s", at_most=1)
    if not quick:
        yield Figure("all curves, two ReLU and two Erf units", _seconds("ReLU-Erf", 4), "s")
    theory = float(committee_branches("ReLU", 2, alpha=12).eps_g.sel(branch="specialised").item())
    for energy, chains in (("averaged", 4), ("examples", 16))[: 1 if quick else 2]:
        committee_simulation("ReLU", 2, alpha=1, energy=energy, sweeps=2)  # compiles
        start = time.perf_counter()
        simulated = committee_simulation("ReLU", 2, alpha=12, energy=energy, chains=chains).eps_g.item()
        name = f"ReLU, K = 2, α = 12, {chains} chains, energy {energy}"
        yield Figure(f"simulation, {name}", time.perf_counter() - start, "s")
        yield Figure(f"ε_g against theory, {name}", 100 * abs(simulated / theory - 1), "%", at_most=3)


def _seconds(name: str, K: float) -> float:
    for cached in _CACHES:
        cached.cache_clear()
    return seconds_of(committee_branches, name, K)
