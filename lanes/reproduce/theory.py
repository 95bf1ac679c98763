"""Oostwal's soft committee machines: the five transition points and three figures, then mixed lanes."""

import pandas as pd

from lanes.plots.catalogue import plot
from lanes.reproduce.section import Heading, Request, Section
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
    agreeing = int((distance <= TOLERANCE).sum())
    summary = (
        f"{agreeing} of the paper's {len(table)} transition points are reproduced within {TOLERANCE} %. "
        f"The largest difference is {distance.max():.2f} %."
    )
    blocks: list[object] = [
        summary,
        table.rename(columns=lambda name: name.replace("_percent", " (%)").replace("_", " ")),
    ]
    for K in (1, 2, 3):
        blocks.append(Heading(f"Figure {K}: {K} hidden unit{'s' * (K > 1)}"))
        for activation in ("Erf", "ReLU"):
            blocks += [committee_transition(activation, K).statement, plot(committee_branches(activation, K))]
    narrow = committee_transition("ReLU", 3)
    blocks += [
        Heading("ReLU with three units, close up"),
        "The paper calls this transition second order. The two minima coexist over only "
        f"{100 * float(narrow.alpha_c / narrow.alpha_a - 1):.2f} % of α, "
        f"and R − S jumps by {float(narrow.jump):.3f}, "
        "which is the size of the solver error that the paper reports.",
        plot(committee_branches("ReLU", 3), zoom=True),
    ]
    lanes = committee_transition("ReLU-Erf", 4)
    simulation = committee_simulation("ReLU-Erf", 4, alpha=_SIMULATED_ALPHAS, sweeps=1500)
    blocks += [
        Heading("Beyond the paper: two ReLU units beside two Erf units"),
        f"{lanes.statement} The points are Metropolis simulations with {simulation.inputs} inputs.",
        plot(committee_branches("ReLU-Erf", 4), simulation=simulation),
    ]
    findings = {
        "points": table.to_dict("records"),
        "within_tolerance": agreeing,
        "largest_difference_percent": float(distance.max()),
        "mixed_lanes": lanes.alpha_b.to_series().to_dict(),
    }
    return Section("Soft committee machines (Oostwal 2019)", summary, blocks, findings)
