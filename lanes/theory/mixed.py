"""This module solves committees whose lanes differ in activation, with site symmetry within each lane.

A lane is specialised when R > S among its own units. Each choice of specialised lanes is one branch.
"""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from lanes.theory.committee import Committee
from lanes.theory.descent import descend
from lanes.theory.matrices import Overlaps

Chosen = tuple[int, ...]  # the lanes that are specialised

_SPLIT = 1e-5  # a descent that ends with a smaller R − S has fallen back to the unspecialised state
_EASY_ALPHA = 1e3
_WELL_SPECIALISED = 10  # α times the variance that is not linear, which is about 1 at a lane's transition


@dataclass(frozen=True)
class Branch:
    """A branch is the minimum at each α in which just the `chosen` lanes are specialised.

    f is ∞ where there is none.
    """

    chosen: Chosen
    state: Overlaps
    f: np.ndarray


def can_specialise(committee: Committee) -> list[int]:
    """A lane needs two units to have a symmetry to break, and a bend in its activation to break it."""
    return [i for i, size in enumerate(committee.sizes) if size > 1 and committee.kernels[i].degree > 1]


def solve(committee: Committee, alpha: np.ndarray) -> list[Branch]:
    choices = _subsets(can_specialise(committee))
    return [_branch(chosen, alpha, _search(committee, chosen, alpha)[0]) for chosen in choices]


def profile(committee: Committee, lane: int, alpha: np.ndarray, delta: np.ndarray) -> np.ndarray:
    """Find the lowest f with one lane's R − S held at `delta`, whichever other lanes are specialised.

    It is NaN where the descent to the lowest did not converge.
    """
    lowest, sure = np.full(len(alpha), np.inf), np.zeros(len(alpha), bool)
    for chosen in _subsets([other for other in can_specialise(committee) if other != lane]):
        state, converged = _search(committee, chosen, alpha, (committee.slices[lane], delta[:, None, None]))
        f = state.free_energy(alpha)
        lowest, sure = np.fmin(lowest, f), np.where(f < lowest, converged, sure)
    return np.where(sure, lowest, np.nan)


def _subsets(lanes: list[int]) -> list[Chosen]:
    return [chosen for n in range(len(lanes) + 1) for chosen in itertools.combinations(lanes, n)]


def follow(branch: Branch, index: int, alpha: np.ndarray) -> Branch:
    """Follow the branch to other α, from its state number `index`."""
    state, chosen = branch.state, branch.chosen
    start = np.array([state.R[index], state.Q[index]])
    return _branch(chosen, alpha, _minimise(state.committee, chosen, alpha, start)[0])


def _branch(chosen: Chosen, alpha: np.ndarray, found: Overlaps) -> Branch:
    split = (found.by_lane()["delta"][:, list(chosen)] > _SPLIT).all(axis=1)
    return Branch(chosen, found, np.where(split, found.free_energy(alpha), np.inf))


def _search(
    committee: Committee, chosen: Chosen, alpha: np.ndarray, held: tuple[slice, np.ndarray] | None = None
) -> tuple[Overlaps, np.ndarray]:
    """Minimise from a guess. `held` gives one lane's units, and the R − S that they keep.

    At a large α the minimum lies in a curved valley of width 1/α, along which a descent would crawl. So α is
    raised in stages, as in an interior-point method, from where the chosen lanes have long specialised.
    """
    bends = [committee.kernels[lane].variance - committee.kernels[lane].linear for lane in chosen]
    reached = np.minimum(alpha, max([_EASY_ALPHA, *(_WELL_SPECIALISED / bend for bend in bends)]))
    start = _start(committee, chosen, reached)
    if held:
        units, delta = held
        own = start[:, 0, units, units]
        own[:] = (1 - delta) * own + delta * np.eye(own.shape[-1])
    state, converged = _minimise(committee, chosen, reached, start)
    while (reached < alpha).any():
        reached = np.minimum(alpha, 4 * reached)
        state, converged = _minimise(committee, chosen, reached, np.stack([state.R, state.Q], axis=1))
    return state, converged


def _start(committee: Committee, chosen: Chosen, alpha: np.ndarray) -> np.ndarray:
    """Guess R and Q, as (alpha, 2, K, K): the chosen lanes beyond their minimum, and the rest short of it."""
    K = int(committee.units)
    R = np.zeros((len(alpha), K, K))
    for lane, units in enumerate(committee.slices):
        size, kernel = units.stop - units.start, committee.kernels[lane]
        if lane in chosen or size == 1:
            reach = np.maximum(0.9, 1 - 0.5 / (1 + alpha * kernel.variance))
            R[:, units, units] = reach[:, None, None] * np.eye(size)
        else:
            R[:, units, units] = (1 - 1 / (1 + alpha * size * kernel.linear))[:, None, None] / size
    return np.stack([R, np.broadcast_to(np.eye(K), R.shape)], axis=1)


def _minimise(
    committee: Committee, chosen: Chosen, alpha: np.ndarray, start: np.ndarray
) -> tuple[Overlaps, np.ndarray]:
    """Return the minima, and which of them converged. Lanes that are not chosen keep their first R − S."""
    directions = _directions(committee, chosen)
    start = np.broadcast_to(start, (len(alpha), *directions.shape[1:]))

    def state(x: np.ndarray, rows: np.ndarray | slice) -> Overlaps:
        return Overlaps(committee, *np.moveaxis(start[rows] + np.tensordot(x, directions, 1), 1, 0))

    # A descent takes f's rounding from its size. But a small f still has the rounding of α times the kernels.
    offset = 1e-3 * alpha * max(kernel.variance for kernel in committee.kernels)
    found, converged = descend(
        lambda x, rows: state(x, rows).free_energy(alpha[rows]) + offset[rows],
        lambda x, rows: state(x, rows).derivatives(alpha[rows], directions),
        np.zeros((len(alpha), len(directions))),
    )
    return state(found, slice(None)), converged


@functools.lru_cache(maxsize=256)
def _directions(committee: Committee, chosen: Chosen) -> np.ndarray:
    """List orthonormal changes (dR, dQ) that keep site symmetry, and R = S in lanes not chosen."""
    K = int(committee.units)
    eye, zero = np.eye(K), np.zeros((K, K))
    members = [eye[units].sum(axis=0) for units in committee.slices]
    of_R = [np.outer(a, b) for a, b in itertools.product(members, repeat=2)]
    of_R += [np.diag(members[i]) - np.outer(members[i], members[i]) / members[i].sum() for i in chosen]
    of_Q = [np.outer(a, b) * (1 - eye) for a, b in itertools.combinations_with_replacement(members, 2)]
    directions = np.array([*((m, zero) for m in of_R), *((zero, m + m.T) for m in of_Q if m.any())])
    return directions / np.sqrt((directions**2).sum(axis=(1, 2, 3), keepdims=True))
