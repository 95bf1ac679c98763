"""This module sets an activation's Hermite spectrum beside the point at which a committee specialises."""

import math
from collections.abc import Iterable

import numpy as np
import xarray as xr

from lanes.models.activations import single_activation
from lanes.theory.committee import Committee, Units
from lanes.theory.hermite import expansion
from lanes.theory.transition import committee_transition
from lanes.utils.errors import LanesError

ORDERS = 7


def hermite_spectrum(activation: str, units: Units = 5, *, define: str | Iterable[str] = "") -> xr.Dataset:
    """Split an activation's variance over the Hermite polynomials, and set that beside its transition.

    Parameters
    ----------
    activation
        An activation's name, or a definition such as "Bump = exp(-z^2)". Its parameters are not varied.
    units
        The number K of hidden units in the committee: 1 to 100, or inf.
    define
        Typed activations that `activation` may name.

    Returns
    -------
    xr.Dataset
        `share` is cₙ²/`variance` over `order`, from 1 to 7. `alpha_b` and `alpha_c` are as in
        `committee_transition`. `estimate` is 1/(2c₂² + 6c₃²/K), the α_c that orders 2 and 3 alone would give.
        `attrs["summary"]` gives the finding in words.
    """
    entry = single_activation(activation, define)
    committee = Committee.parse(entry.name, units, entry.definition)
    if not (variance := committee.kernels[0].variance) > 0:
        raise LanesError(f"{entry.name} is constant, so it has no spectrum. Choose another activation.")
    terms = np.pad(expansion(entry).coefficients, (0, ORDERS))[: ORDERS + 1] ** 2
    found = committee_transition(entry.name, units, define=entry.definition)
    # Before they specialise, units with a linear part share the teacher evenly, so that R is near 1/K.
    curvature = 2 * terms[2] + 6 * terms[3] * bool(terms[1]) / committee.units
    estimate = math.nan if found.order == "none" else 1 / curvature if curvature else math.inf
    shares = terms[1:] / variance
    linear, quadratic, cubic = (f"{100 * share:.1f} %" for share in shares[:3])
    summary = f"Of {entry.name}'s variance, {linear} is linear, {quadratic} quadratic and {cubic} cubic."
    if math.isfinite(estimate):
        summary += f" The last two alone put α_c near {estimate:.3g}, and it is {found.alpha_c:.3g}."
    variables = {"share": ("order", shares), "variance": variance, "estimate": estimate}
    data = xr.Dataset(variables | {name: found[name] for name in ("alpha_b", "alpha_c")})
    data = committee.result(data, plot="hermite_spectrum", summary=summary)
    return data.assign_coords(order=("order", np.arange(1, ORDERS + 1), {"long_name": "order n"}))
