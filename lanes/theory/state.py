"""This module gives the generalisation error, entropy and free energy of given overlaps."""

import math
from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lanes.theory.committee import ALPHA_RANGE, Committee, Units
from lanes.theory.matrices import Overlaps
from lanes.theory.symmetric import Symmetric, relax
from lanes.utils.arrays import float_array
from lanes.utils.errors import LanesError, checked_float, quote


def committee_state(
    activation: str,
    units: Units,
    *,
    R: ArrayLike,
    S: float | None = None,
    C: float | None = None,
    Q: ArrayLike | None = None,
    alpha: float = 1.0,
    define: str | Iterable[str] = "",
) -> xr.Dataset:
    """Compute the generalisation error, entropy and free energy of given overlaps.

    Parameters
    ----------
    activation
        An activation's name, or several joined as in "ReLU-Erf" for a committee of mixed lanes.
    units
        The number K of hidden units: 1 to 100, or inf. Mixed lanes take up to 8 in all, or a number for each
        lane.
    R
        A student unit's overlap with its own teacher, or the (K, K) matrix of students by teachers. For K = ∞
        only the number counts.
    S
        Its overlap with each other teacher, if `R` is a number. By default 0.
    C
        Its overlap with each other student. By default 0.
    Q
        In place of `C`, the (K, K) matrix of the students' overlaps, symmetric with 1 on its diagonal.
    alpha
        The load α = βP/(NK), for P examples, N inputs and inverse temperature β.
    define
        Typed activations, such as "Bump = exp(-z^2)". Their parameters keep their starting values.

    Returns
    -------
    xr.Dataset
        The scalars `eps_g`, `entropy` s and `f` = αKε_g − s. For K = ∞, s and f are per unit.
    """
    committee = Committee.parse(activation, units, define)
    alpha, K = checked_float("alpha", alpha, 0, ALPHA_RANGE[1]), committee.units
    other, mutual = (checked_float(name, 0 if x is None else x, -1, 1) for name, x in (("S", S), ("C", C)))
    state: Symmetric | Overlaps
    if math.isinf(K):
        if other or mutual or Q is not None:
            raise LanesError("S, C and Q vanish as K → ∞. Give the number R alone.")
        state = relax(committee.kernels[0], K, alpha, checked_float("R", R, -1, 1))
    else:
        if S is not None and float_array(R).ndim:
            raise LanesError("S is given beside a matrix R, which holds it already. Leave S out.")
        if Q is not None and C is not None:
            raise LanesError("C is given beside a matrix Q, which holds it already. Leave C out.")
        own = np.eye(int(K), dtype=bool)
        R = R if float_array(R).ndim else np.where(own, checked_float("R", R, -1, 1), other)
        state = _checked_overlaps(committee, R, np.where(own, 1, mutual) if Q is None else Q)
    with np.errstate(divide="ignore"):
        # On the domain's edge, rounding may leave the determinant just below 0.
        error, entropy = state.error().item(), np.fmax(state.entropy(), -math.inf).item()
    quantities = {
        "eps_g": error,
        "entropy": entropy,
        "f": alpha * (1 if math.isinf(K) else K) * error - entropy,
    }
    return committee.result(xr.Dataset(quantities, {"alpha": alpha}))


def _checked_overlaps(committee: Committee, R: ArrayLike, Q: ArrayLike) -> Overlaps:
    K, matrices = int(committee.units), []
    for name, given in ("R", R), ("Q", Q):
        if (matrix := float_array(given)).shape != (K, K):
            raise LanesError(f"{name} is {quote(given)}. Give a {K} × {K} matrix of numbers.")
        if not (np.abs(matrix) <= 1 + 1e-9).all():
            raise LanesError(f"{name} holds {np.abs(matrix).max():g}. Give overlaps from -1 to 1.")
        matrices.append(matrix.clip(-1, 1))
    state = Overlaps(committee, *matrices)
    if not (np.allclose(state.Q, state.Q.T) and np.allclose(np.diag(state.Q), 1)):
        raise LanesError("Q is not symmetric with 1 on its diagonal. Give the overlaps of unit vectors.")
    if (lowest := np.linalg.eigvalsh(state.unexplained)[0]) < -1e-12:
        raise LanesError(
            f"No weights have these overlaps: Q − RRᵀ has the eigenvalue {lowest:.3g}, "
            "and none may be negative. Give smaller overlaps with the teacher."
        )
    return state
