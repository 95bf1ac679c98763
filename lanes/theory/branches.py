"""This module lists a committee's stationary states over α, and checks each by its gradient and Hessian."""

import math
from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root

from lanes.theory import mixed
from lanes.theory.committee import ALPHA_RANGE, Committee, Units, alphas
from lanes.theory.critical import Critical
from lanes.theory.curve import trace
from lanes.theory.kernels import Kernel
from lanes.theory.matrices import Overlaps, all_directions
from lanes.theory.stability import block_eigenvalues, lowest_eigenvalue, stability_labels
from lanes.theory.symmetric import Symmetric, relax
from lanes.theory.transition import transitions

BRANCHES = ("unspecialised", "specialised", "antispecialised", "barrier")
_QUANTITIES = "R", "S", "C", "delta", "eps_g", "entropy", "f", "gradient", "eigenvalue"
_STATIONARY = 1e-5  # rounding error alone gives about 1e-16 α K


def committee_branches(
    activation: str, units: Units, *, alpha: ArrayLike | None = None, define: str | Iterable[str] = ""
) -> xr.Dataset:
    """Find the stationary states of a committee over α.

    The branches are unspecialised (R = S), specialised (R > S), antispecialised (R < S) and the barrier
    between the first two; K = 1 has a single one. For mixed lanes, a branch is named after its specialised
    lanes.

    Parameters
    ----------
    activation
        An activation's name, or several joined as in "ReLU-Erf" for a committee of mixed lanes.
    units
        The number K of hidden units: 1 to 100, or inf. Mixed lanes take up to 8 in all, or a number for each
        lane.
    alpha
        One or more values of the load α. By default they span the transition, and resolve it however narrow.
    define
        Typed activations, such as "Bump = exp(-z^2)". Their parameters keep their starting values.

    Returns
    -------
    xr.Dataset
        `R`, `S`, `C`, `delta`, `eps_g`, `entropy` and `f` over (`branch`, `alpha`), NaN where a branch does
        not exist. `stability` is "stable", "metastable" or "unstable", by `eigenvalue`, the lowest of the
        full Hessian; `gradient` says how exactly the state is stationary. For mixed lanes the overlaps have
        the dimension `lane`, and `overlap` holds the whole matrix R.
    """
    committee = Committee.parse(activation, units, define)
    grid = None if alpha is None else alphas(alpha)
    found = transitions(committee)
    grid = default_alphas(committee, found) if grid is None else grid
    data = (_mixed if committee.mixed else _pure)(committee, grid)
    data = data.where(data.gradient < _STATIONARY).assign_coords(alpha=grid)
    data["stability"] = (("branch", "alpha"), stability_labels(data.f.values, data.eigenvalue.values))
    marks = {name: [getattr(each, name) for each in found] for name in ("alpha_a", "alpha_b", "alpha_c")}
    if not committee.mixed:
        marks = {name: values[0] for name, values in marks.items()}
    return committee.result(data, **marks, plot="committee")


def default_alphas(committee: Committee, found: list[Critical]) -> np.ndarray:
    """Choose values of α from near 0 to well past the transitions, with more points at and around each."""
    marks = np.array([[each.alpha_a, each.alpha_b, each.alpha_c] for each in found if each.order != "none"])
    variance = max(kernel.variance for kernel in committee.kernels) or 1.0
    top = max(3 * marks[:, 1].max(), 1.2 * marks[np.isfinite(marks)].max()) if len(marks) else 15 / variance
    count = 40 if committee.mixed else 120
    parts = [np.geomspace(top / 2000, top, count // 2), np.linspace(0, top, count + 1)[1:]]
    for a, b, c in marks:
        low, high = window(a, b, c)
        rise = np.linspace(0, 1, count // 4) ** 2  # even steps in R − S, which grows as a square root
        parts += [np.linspace(low, high, count // 3), a * (1 + 1e-12) + rise * (high - a), a + rise * a / 2]
        if c < math.inf:
            parts += [np.array([b]), c + np.concatenate([rise, -rise[::3]]) * (high - low) / 4]
    return np.unique(np.concatenate(parts).clip(ALPHA_RANGE[0], min(top, ALPHA_RANGE[1])))


def window(alpha_a: float, alpha_b: float, alpha_c: float) -> tuple[float, float]:
    """Return a range of α that shows a transition close up."""
    width = min(alpha_c - alpha_a, 10 * (alpha_b - alpha_a), alpha_a)
    width = max(width, 1e-9 * alpha_a) if width else alpha_a / 20
    return alpha_a - width / 2, alpha_a + 1.5 * width


def _pure(committee: Committee, alpha: np.ndarray) -> xr.Dataset:
    (kernel,), K, every = committee.kernels, committee.units, np.arange(len(alpha))
    # Each branch has the places of the α at which it exists, and its states there.
    branches = [(every, _single(kernel, alpha) if K == 1 else relax(kernel, K, alpha, 0))]
    if K > 1 and kernel.degree > 1:
        which, found, outwards = trace(kernel, K).crossings(alpha)
        ahead, f = found.delta > 0, found.free_energy(alpha[which])
        for kind in ahead & outwards, ~ahead & outwards, ahead & ~outwards:
            # Should one α have several states of a kind, the lowest is kept.
            rows = np.flatnonzero(kind)[np.argsort(f[kind])]
            rows = rows[np.unique(which[rows], return_index=True)[1]]
            branches.append((which[rows], Symmetric(kernel, K, found.R[rows], found.S[rows], found.C[rows])))
    names = ["single"] if K == 1 else list(BRANCHES)
    columns = np.full((len(_QUANTITIES), len(names), len(alpha)), np.nan)
    for number, (where, state) in enumerate(branches):
        columns[:, number, where] = _quantities(state, alpha[where])
    variables = {name: (("branch", "alpha"), each) for name, each in zip(_QUANTITIES, columns, strict=True)}
    return xr.Dataset(variables, {"branch": names})


@np.errstate(divide="ignore", invalid="ignore")  # at huge α a state rounds to the domain's edge
def _quantities(state: Symmetric, alpha: np.ndarray) -> list[np.ndarray]:
    others = np.array([state.S, state.C, state.delta]) * (np.nan if state.K == 1 else 1)
    checks = state.gradient(alpha), lowest_eigenvalue(block_eigenvalues(state, alpha))
    return [state.R, *others, state.error(), state.entropy(), state.free_energy(alpha), *checks]


def _single(kernel: Kernel, alpha: np.ndarray) -> Symmetric:
    """Find the lowest minimum for K = 1. An activation with little linear part can have several."""
    grid = np.append([0, 1e-12], np.tanh(np.linspace(0, 16, 801)[1:]))

    def slope(R: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        return R - alpha * (1 - R) * (1 + R) * kernel(R, 1)

    rising = slope(grid, alpha[:, None]) > 0
    f = Symmetric(kernel, 1, grid, 0 * grid, 0 * grid).free_energy(alpha[:, None])
    cell = np.where(rising[:, 1:] & ~rising[:, :-1], f[:, 1:], np.inf).argmin(axis=1)
    R = find_root(slope, (grid[cell], grid[cell + 1]), args=(alpha,)).x
    return Symmetric(kernel, 1, R, 0 * R, 0 * R)


def _mixed(committee: Committee, alpha: np.ndarray) -> xr.Dataset:
    branches = mixed.solve(committee, alpha)
    names = ["+".join(committee.names[lane] for lane in each.chosen) or "unspecialised" for each in branches]
    coords = {"branch": names, "lane": committee.names, "units": ("lane", list(committee.sizes))}
    return xr.concat([_mixed_branch(each, alpha) for each in branches], "branch").assign_coords(coords)


def _mixed_branch(branch: mixed.Branch, alpha: np.ndarray) -> xr.Dataset:
    state, committee = branch.state, branch.state.committee
    directions, variance = all_directions(int(committee.units)), max(k.variance for k in committee.kernels)
    gradient, eigenvalue = np.full((2, len(alpha)), np.nan)
    exists = np.flatnonzero(np.isfinite(branch.f))
    for first in range(0, len(exists), 64):  # which bounds the memory
        rows = exists[first : first + 64]
        slopes, hessian = Overlaps(committee, state.R[rows], state.Q[rows]).derivatives(
            alpha[rows], directions
        )
        gradient[rows] = np.abs(slopes).max(axis=1) / (1 + alpha[rows] * variance)
        eigenvalue[rows] = lowest_eigenvalue([np.linalg.eigvalsh(hessian)])
    by_lane = state.by_lane()
    by_lane["delta"] *= np.isin(range(len(committee.sizes)), branch.chosen)  # 0, and not rounding error
    whole = {"eps_g": state.error(), "entropy": state.entropy(), "f": branch.f}
    whole |= {"gradient": gradient, "eigenvalue": eigenvalue}
    return xr.Dataset(
        {name: (("alpha", "lane"), value) for name, value in by_lane.items()}
        | {name: ("alpha", value) for name, value in whole.items()}
        | {"overlap": (("alpha", "student", "teacher"), state.R)}
    )
