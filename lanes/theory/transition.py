"""This module says where a committee specialises, in numbers and in words."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np
import xarray as xr

from lanes.theory.committee import Committee, Units
from lanes.theory.critical import Critical, critical
from lanes.theory.hermite import NoTheory
from lanes.theory.labels import labelled
from lanes.theory.mixed_critical import lane_transitions
from lanes.utils.errors import LanesError, quote
from lanes.utils.values import as_list

PHASE_UNITS = (2, 3, 4, 5, 7, 10, 15, 20, 35, 60, 100, math.inf)


def committee_transition(activation: str, units: Units, *, define: str | Iterable[str] = "") -> xr.Dataset:
    """Find the specialisation transition of a soft committee machine.

    Parameters
    ----------
    activation
        An activation's name, or several joined as in "ReLU-Erf" for a committee of mixed lanes.
    units
        The number K of hidden units: 1 to 100, or inf. Mixed lanes take up to 8 in all, or a number for each
        lane.
    define
        Typed activations, such as "Bump = exp(-z^2)". Their parameters keep their starting values.

    Returns
    -------
    xr.Dataset
        `order` is "first", "second" or "none". A specialised minimum of the free energy appears at `alpha_a`
        and is the lowest from `alpha_b`, where R − S jumps by `jump`. The unspecialised one ends at
        `alpha_c`. Without a transition these are NaN. Mixed lanes add the dimension `lane`.
        `attrs["statement"]` gives the finding in words.
    """
    committee = Committee.parse(activation, units, define)
    try:
        found = transitions(committee)
        statement = " ".join(_statement(committee, lane, each) for lane, each in enumerate(found))
    except NoTheory as reason:
        found, statement = [Critical()] * len(committee.sizes), str(reason)
    data = _stack(found, "lane").assign_coords(lane=committee.names, units=("lane", list(committee.sizes)))
    return committee.result(data, statement=statement)


def committee_phases(
    activation: str, units: Iterable[float] = PHASE_UNITS, *, define: str | Iterable[str] = ""
) -> xr.Dataset:
    """Compute the phase diagram of one activation.

    Parameters
    ----------
    activation
        Its name.
    units
        The numbers K of hidden units, each 1 to 100, or inf.
    define
        Typed activations, such as "Bump = exp(-z^2)". Their parameters keep their starting values.

    Returns
    -------
    xr.Dataset
        The variables of `committee_transition` over `K`.
    """
    sizes = as_list(units)
    if not sizes:
        raise LanesError("units is empty. Give at least one number of hidden units.")
    if Committee.parse(activation, 8, define).mixed:
        raise LanesError(f"{quote(activation)} mixes lanes. Name one activation for a phase diagram.")
    committees = [Committee.parse(activation, size, define) for size in sizes]
    data = _stack([transitions(committee)[0] for committee in committees], "K")
    data = data.assign_coords(K=[committee.units for committee in committees])
    return labelled(data.assign_attrs(activation=committees[0].names[0], plot="committee_phases"))


def transitions(committee: Committee) -> list[Critical]:
    """Find each lane's transition."""
    kernel, *_ = committee.kernels  # raises `NoTheory` if any lane has none
    return lane_transitions(committee) if committee.mixed else [critical(kernel, committee.units)]


def _stack(found: list[Critical], dim: str) -> xr.Dataset:
    names = [field.name for field in dataclasses.fields(Critical)]
    return xr.Dataset({name: (dim, np.array([getattr(each, name) for each in found])) for name in names})


def _statement(committee: Committee, lane: int, found: Critical) -> str:
    name, size = committee.names[lane], committee.sizes[lane]
    subject = f"The {name} lane" if committee.mixed else f"{name} with K = {size:g}".replace("= inf", "→ ∞")
    if committee.kernels[lane].degree == 1:
        return f"{subject} has no transition: linear units count only by their sum."
    if size == 1:
        return f"{subject} has a learning curve and no transition: one unit has no symmetry to break."
    if found.order == "none":
        return f"{subject} does not specialise anywhere near the α at which it would alone."
    if found.order == "second":
        return f"{subject} specialises continuously (second order) at α = {found.alpha_c:.6g}."
    # Enough digits to tell the three values of a narrow transition apart.
    digits = 2 - int(math.log10(max(1 - found.alpha_a / found.alpha_b, 1e-10)) - 1)
    a, b, c = (f"{value:.{max(digits, 4)}g}" for value in (found.alpha_a, found.alpha_b, found.alpha_c))
    end = "stays a minimum for every α" if math.isinf(found.alpha_c) else f"lasts until α_c = {c}"
    return (
        f"{subject} specialises with a jump (first order) at α_b = {b}, "
        f"where R − S leaps to {found.jump:.2g}. "
        f"The specialised state exists from α_a = {a}, and the unspecialised one {end}."
    )
