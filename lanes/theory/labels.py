"""This module labels the variables of the theory's results."""

import xarray as xr

LONG_NAMES = {
    "alpha": "examples per weight, α",
    "K": "hidden units, K",
    "R": "overlap with own teacher, R",
    "S": "overlap with other teachers, S",
    "C": "overlap between students, C",
    "delta": "specialisation, R − S",
    "eps_g": "generalisation error, ε_g",
    "entropy": "entropy, s",
    "f": "free energy, f",
    "excess": "free energy above the unspecialised state",
    "gradient": "largest relative entry of the gradient of f",
    "eigenvalue": "lowest eigenvalue of the full Hessian of f",
    "stability": "stable, metastable or unstable",
    "order": "order of the transition",
    "alpha_a": "α at which a specialised minimum appears",
    "alpha_b": "α at which the specialised minimum becomes the lowest",
    "alpha_c": "α at which the unspecialised minimum ends",
    "jump": "R − S just above α_b",
    "overlap": "overlap of student and teacher units",
    "acceptance": "share of moves accepted",
    "share": "share of the activation's variance",
    "estimate": "α_c from the Hermite orders 2 and 3 alone",
    "layer": "layer",
    "variance": "variance",
    "correlation": "correlation of two samples",
    "input_variance": "variance in one layer",
    "variance_map": "variance in the next",
    "input_correlation": "correlation in one layer",
    "correlation_map": "correlation in the next",
    "units": "hidden units in the lane",
}


def labelled(data: xr.Dataset) -> xr.Dataset:
    for name, variable in data.variables.items():
        quantity = str(name).removesuffix("_error")
        if quantity in LONG_NAMES:
            variable.attrs["long_name"] = "standard error of the " * (quantity != name) + LONG_NAMES[quantity]
    return data
