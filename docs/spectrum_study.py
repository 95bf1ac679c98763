"""Print the tables of "Why ReLU specialises sooner" in theory.md: `python docs/spectrum_study.py`."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import lanes

NAMED = (
    "Sigmoid Tanh ReLU Sine Erf GELU SiLU Softplus LeakyReLU Log1p LogAbs Exp Mish ELU Gaussian PReLU Snake"
)
FAMILIES = {
    "max(z, {}*z)": (-1, -0.5, 0.5, 0.8),
    "relu(z - {})": (-2, -1, 1, 2),
    "tanh({}*z)": (0.3, 2, 4, 8),
    "tanh(z + {})": (0.1, 0.3, 1, 2),
    "sin({}*z)": (0.5, 1.5, 2, 3),
    "z + sin({}*z)": (0.5, 1, 2, 3),
    "z*sigmoid({}*z)": (0.3, 2, 5),
    "clip(z, -{0}, {0})": (0.5, 1, 2),
    "z + {}*z^3": (0.03, 0.3, 3),
}
ACTIVATIONS = [*NAMED.split(), *(f"Own = {form.format(x)}" for form, xs in FAMILIES.items() for x in xs)]


def study(units: int) -> pd.DataFrame:
    """Give each activation's transition and its predictors, all for a variance of 1."""
    rows = {}
    for activation in ACTIVATIONS:
        found = lanes.hermite_spectrum(activation, units)
        share, variance = found.share.values, float(found.variance)
        rows[activation] = {
            "alpha_b": float(found.alpha_b) * variance,
            "alpha_c": float(found.alpha_c) * variance,
            "nonlinear": 1 - share[0],
            "order 2": share[1],
            "orders 2 and 3": share[1] + share[2],
            "weighted": 1 / float(found.estimate * variance),
        }
    return pd.DataFrame(rows).T


for units in 3, 5, 20:
    table = study(units)
    print(f"\nK = {units}, {len(table)} activations, {table.alpha_b.notna().sum()} with a transition")
    for point in "alpha_b", "alpha_c":
        known = table[np.isfinite(table[point])]
        ranks = {name: spearmanr(-known[name], known[point])[0] for name in table.columns[2:]}
        print(point, "rank correlations:", {name: round(float(value), 2) for name, value in ranks.items()})
        ratio = 1 / (known.weighted * known[point])
        print(f"  estimate within 10 %: {(abs(ratio - 1) < 0.1).sum()} of {len(ratio)};", end=" ")
        print(f"within a factor of 2: {(abs(np.log2(ratio)) < 1).sum()}")
        print("  furthest:", ratio[abs(np.log(ratio)).nlargest(5).index].round(2).to_dict())
