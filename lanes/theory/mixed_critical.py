"""This module finds the α at which each lane of a mixed committee specialises."""

import functools
import math

import numpy as np

from lanes.theory.committee import ALPHA_RANGE, Committee
from lanes.theory.critical import Critical, critical, has_cubic_term
from lanes.theory.mixed import Branch, can_specialise, follow, solve

_PRECISION = 1e-8
Event = tuple[int, int]  # a lane, and 0, 1 or 2 for its α_a, α_b or α_c


@functools.lru_cache(maxsize=64)
def lane_transitions(committee: Committee) -> list[Critical]:
    lanes = can_specialise(committee)
    found = [Critical()] * len(committee.sizes)
    if not lanes:
        return found
    # Other lanes shift a lane's transition from where it would lie alone, but not by orders of magnitude.
    alone = [critical(committee.kernels[lane], committee.sizes[lane]) for lane in lanes]
    ends = [value for c in alone for value in (c.alpha_a, c.alpha_c) if math.isfinite(value)]
    grid = np.geomspace(min(ends) / 16, min(max(ends) * 32, ALPHA_RANGE[1]), 20)
    events = [(lane, kind) for lane in lanes for kind in range(3)]
    located = _locate(events, grid[0] / 64, grid, solve(committee, grid))
    for lane in lanes:
        (a, _), (b, jump), (c, _) = (located.get((lane, kind), (math.inf, 0.0)) for kind in range(3))
        if b < math.inf:
            first = jump > 0.01 or has_cubic_term(committee.kernels[lane], committee.sizes[lane])
            found[lane] = Critical("first", a, b, c, jump) if first else Critical("second", c, c, c, 0.0)
    return found


def _locate(
    events: list[Event], low: float, grid: np.ndarray, branches: list[Branch]
) -> dict[Event, tuple[float, float]]:
    """Find the α just past each event, and the lane's R − S there, by cutting brackets into eight.

    No event has happened at `low`, and `branches` are solved on `grid`, which lies above it.
    """
    lanes = {lane for branch in branches for lane in branch.chosen} | {lane for lane, _ in events}
    readings = {lane: _read(branches, lane, grid) for lane in lanes}
    cells: dict[int, list[Event]] = {}
    for lane, kind in events:
        passed = readings[lane][0][kind]
        if passed.any():
            cells.setdefault(int(passed.argmax()), []).append((lane, kind))
    located: dict[Event, tuple[float, float]] = {}
    for cell, inside in cells.items():
        below, above = grid[cell - 1] if cell else low, grid[cell]
        fine = {event: (float(above), float(readings[event[0]][1][cell])) for event in inside}
        if above > below * (1 + _PRECISION):
            # A branch matters only if it exists at the top, and has specialised each lane past its α_c.
            settled = {lane for lane in lanes if cell and readings[lane][0][2, cell - 1]}
            alive = [b for b in branches if np.isfinite(b.f[cell]) and settled <= set(b.chosen)]
            finer = np.geomspace(below, above, 9)[1:]
            if alive:
                fine |= _locate(inside, below, finer, [follow(branch, cell, finer) for branch in alive])
        located |= fine
    return located


def _read(branches: list[Branch], lane: int, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tell whether the lane is past α_a, α_b and α_c (3, alpha), and its R − S if specialised."""
    f = np.array([branch.f for branch in branches])
    chosen = np.array([[lane in branch.chosen] for branch in branches])
    split, whole = np.where(chosen, f, np.inf), np.where(chosen, np.inf, f)
    overlaps = [branch.state.by_lane() for branch in branches]

    def in_lowest(among: np.ndarray, name: str) -> np.ndarray:
        return np.array([each[name] for each in overlaps])[among.argmin(axis=0), range(len(alpha)), lane]

    kernel = branches[0].state.committee.kernels[lane]
    unstable = chosen.all() | (alpha * (1 - in_lowest(whole, "C")) * kernel(in_lowest(whole, "R"), 2) > 1)
    exists, lowest = np.isfinite(split).any(axis=0), split.min(axis=0) < whole.min(axis=0)
    return unstable | [exists, lowest, unstable], np.where(exists, in_lowest(split, "delta"), 0)
