"""This module gives the generalisation error, entropy and free energy of given overlaps."""

import math
from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lanes.theory.committee import ALPHA_RANGE, Committee, Units
from lanes.theory.labels import labelled
from lanes.theory.matrices import Overlaps
from lanes.theory.symmetric import Symmetric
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
    overlaps = _numbers("R", R)
    if math.isinf(K):
        if S or C or Q is not None:
            raise LanesError("S, C and Q vanish as K → ∞. Give the number R alone.")
        own = np.array(checked_float("R", R, -1, 1))
        state = Symmetric(committee.kernel(), K, own, 0 * own, 0 * own)
        with np.errstate(divide="ignore"):
            error, entropy, K = state.error(), state.entropy(), 1
    else:
        eye = np.eye(int(K))
        if overlaps.ndim == 0:
            overlaps = eye * checked_float("R", R, -1, 1) + (1 - eye) * checked_float("S", S or 0, -1, 1)
        elif S is not None:
            raise LanesError("S is given beside a matrix R, which holds it already. Leave S out.")
        if Q is not None and C is not None:
            raise LanesError("C is given beside a matrix Q, which holds it already. Leave C out.")
        mutual = eye + (1 - eye) * checked_float("C", C or 0, -1, 1) if Q is None else _numbers("Q", Q)
        error, entropy = _of_matrices(committee, overlaps, mutual)
    quantities = {"eps_g": error, "entropy": entropy, "f": alpha * K * error - entropy}
    return labelled(xr.Dataset(quantities, {"alpha": alpha}, committee.attrs))


def _numbers(name: str, value: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise LanesError(f"{name} is {quote(value)}. Give a number or a square matrix of numbers.") from None


def _of_matrices(committee: Committee, R: np.ndarray, Q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    K = int(committee.units)
    for name, matrix in (("R", R), ("Q", Q)):
        if matrix.shape != (K, K):
            raise LanesError(f"{name} has shape {matrix.shape}. Give a {K} × {K} matrix.")
        if not (np.abs(matrix) <= 1 + 1e-9).all():
            raise LanesError(f"{name} holds {np.abs(matrix).max():g}. Give overlaps from -1 to 1.")
    if not (np.allclose(Q, Q.T) and np.allclose(np.diag(Q), 1)):
        raise LanesError("Q is not symmetric with 1 on its diagonal. Give the overlaps of unit vectors.")
    state = Overlaps(committee, R.clip(-1, 1), Q.clip(-1, 1))
    lowest = np.linalg.eigvalsh(state.unexplained)[0]
    if lowest < -1e-12:
        raise LanesError(
            f"No weights have these overlaps: Q − RRᵀ has the eigenvalue {lowest:.3g}, "
            "and none may be negative. Give smaller overlaps with the teacher."
        )
    return state.error(), state.entropy() if lowest > 0 else np.array(-math.inf)
