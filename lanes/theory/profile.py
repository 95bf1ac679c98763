"""This module gives the free energy along R − S, where a second minimum can be watched appearing."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lanes.theory import mixed
from lanes.theory.committee import Committee, Units, alphas
from lanes.theory.symmetric import relax
from lanes.utils.arrays import float_array
from lanes.utils.errors import LanesError, quote

_MOST_POINTS = 1_000_000


def committee_profile(
    activation: str,
    units: Units,
    *,
    alpha: ArrayLike,
    delta: ArrayLike | None = None,
    define: str | Iterable[str] = "",
) -> xr.Dataset:
    """Compute the free energy along R − S, with the other overlaps at their minimum.

    Parameters
    ----------
    activation
        An activation's name, or several joined as in "ReLU-Erf" for a committee of mixed lanes.
    units
        The number K of hidden units: 1 to 100, or inf. Mixed lanes take up to 8 in all, or a number for each
        lane.
    alpha
        One or more values of the load α = βP/(NK), for P examples, N inputs and inverse temperature β.
    delta
        The values at which R − S is held, between −1 and 1. By default −0.6 to 0.97, in steps of 0.01.
    define
        Typed activations, such as "Bump = exp(-z^2)". Their parameters keep their starting values.

    Returns
    -------
    xr.Dataset
        `f` over (`alpha`, `delta`), and `excess`, which is f less its value at R = S. Mixed lanes have a
        profile for each `lane` of two units or more, along its own R − S.
    """
    committee = Committee.parse(activation, units, define)
    if max(committee.sizes) == 1:
        raise LanesError("A single unit has no R − S. Give a lane 2 units or more.")
    values = alphas(alpha)
    deltas = np.arange(-60, 98) / 100 if delta is None else np.atleast_1d(float_array(delta))
    if deltas.ndim != 1 or not len(deltas) or not (np.abs(deltas) < 1).all():
        raise LanesError(f"delta is {quote(delta)}. Give one or more numbers between -1 and 1.")
    if len(values) * len(deltas) > _MOST_POINTS:
        raise LanesError(f"{len(values)} α by {len(deltas)} delta is over {_MOST_POINTS} points. Give fewer.")
    a, d = np.meshgrid(values, np.append(deltas, 0), indexing="ij")
    lanes = [lane for lane, size in enumerate(committee.sizes) if size > 1]
    if committee.mixed:
        f = np.array([mixed.profile(committee, lane, a.ravel(), d.ravel()) for lane in lanes])
    else:
        f = relax(committee.kernels[0], committee.units, a.ravel(), d.ravel()).free_energy(a.ravel())
    f, dims = f.reshape(-1, *a.shape), ("lane", "alpha", "delta")
    variables = {"f": (dims, f[..., :-1]), "excess": (dims, f[..., :-1] - f[..., -1:])}
    coords = {"lane": [committee.names[lane] for lane in lanes], "alpha": values, "delta": deltas}
    return committee.result(xr.Dataset(variables, coords), plot="committee_profile")
