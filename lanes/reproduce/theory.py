"""Oostwal's soft committee machines: the five transition points and three figures, then mixed lanes."""

import pandas as pd

from lanes.reproduce.page import Section, write_section
from lanes.reproduce.rows import Request
from lanes.theory.branches import committee_branches
from lanes.theory.simulation import committee_simulation
from lanes.theory.transition import committee_transition
from lanes.training.settings import Settings

# From sections 5.2 and 5.3 of Oostwal (2019): activation, K, which α, its value, and the transition's order.
PUBLISHED = (
    ("Erf", 2, "alpha_c", 23.6, "second"),
    ("Erf", 3, "alpha_a", 34.0, "first"),
    ("Erf", 3, "alpha_c", 36.7, "first"),
    ("ReLU", 2, "alpha_c", 6.10, "second"),
    ("ReLU", 3, "alpha_c", 6.24, "second"),
)
TOLERANCE = 0.5  # per cent
_SIMULATED_ALPHAS = (3, 12, 18, 45, 70)


def compare() -> pd.DataFrame:
    rows = []
    for activation, K, name, published, order in PUBLISHED:
        found = committee_transition(activation, K)
        ours = float(found[name])
        rows.append(
            (activation, K, name, published, ours, 100 * (ours / published - 1), order, found.order.item())
        )
    names = ["activation", "K", "point", "paper", "ours", "difference_percent", "paper_order", "our_order"]
    return pd.DataFrame(rows, columns=names)


def planned(request: Request) -> list[Settings]:
    return []


def section(request: Request) -> Section:
    table = compare()
    distance = table.difference_percent.abs()
    mixed = committee_transition("ReLU-Erf", 4)
    findings = {
        "points": table.to_dict("records"),
        "within_tolerance": int((distance <= TOLERANCE).sum()),
        "largest_difference_percent": float(distance.max()),
        "mixed_lanes": mixed.alpha_b.to_series().to_dict(),
    }
    simulation = committee_simulation("ReLU-Erf", 4, alpha=_SIMULATED_ALPHAS, sweeps=1500)
    others = {"transition": committee_transition, "branches": committee_branches, "tolerance": TOLERANCE}
    return write_section("theory", findings, mixed=mixed, simulation=simulation, **others)
