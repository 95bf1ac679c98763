"""This module gives the full Hessian of f, in all Rᵢⱼ and Qᵢ<ⱼ, at site-symmetric states.

At K = 100 it has 14,950 rows. But it commutes with relabelling the units, so it falls into copies of four
blocks with at most four rows each, and one copy of each holds every eigenvalue.
"""

import functools
import math

import numpy as np

from lanes.theory.symmetric import Symmetric


def block_eigenvalues(state: Symmetric, alpha: np.ndarray) -> list[np.ndarray]:
    """Return each block's eigenvalues (states, rows) in rising order."""
    k, K, delta, B = state.kernel, state.K, state.delta, state.B
    own, other, mutual = (alpha * k(rho, 2) for rho in (state.R, state.S, state.C))
    if K == 1 or math.isinf(K):  # a unit alone, against its own teacher
        blocks = [((1 + delta**2) / B**2 - own)[:, None, None]]
    else:
        blocks = [_block(grams, state, own, other, mutual) for grams in _grams(int(K))]
    if K >= 3:  # three students turn in a circle among their teachers
        blocks.append((1 / B - other)[:, None, None])
    if K >= 4:  # two pairs mix, leaving every row's sum as it is
        across = -math.sqrt(2) * delta / B**2
        mixing = [[2 * delta**2 / B**2 + 1 / B - other, across], [across, 1 / B**2 + mutual]]
        blocks.append(np.transpose(mixing))
    return [np.linalg.eigvalsh(block) for block in blocks]


def lowest_eigenvalue(blocks: list[np.ndarray]) -> np.ndarray:
    """Return the lowest of all, or 0 where rounding error hides its sign."""
    lowest = [np.where(np.abs(e[:, 0]) < 1e-11 + 1e-14 * np.abs(e[:, -1]), 0, e[:, 0]) for e in blocks]
    return np.min(lowest, axis=0)


def stability_labels(f: np.ndarray, eigenvalue: np.ndarray) -> np.ndarray:
    """Label each (branch, alpha): the lowest minimum is stable, any other metastable, and a gap blank."""
    minimum = eigenvalue >= 0
    lowest = np.where(minimum, f, np.inf).min(axis=0)
    best = f <= lowest + 1e-13 * (1 + np.abs(lowest))
    return np.select([np.isnan(f), ~minimum, best], ["", "unstable", "stable"], "metastable")


def _block(
    grams: tuple[np.ndarray, np.ndarray],
    state: Symmetric,
    own: np.ndarray,
    other: np.ndarray,
    mutual: np.ndarray,
) -> np.ndarray:
    """With M = Q − RRᵀ, the entropy's part is ½ tr(M⁻¹ dM M⁻¹ dM) + tr(M⁻¹ dR dRᵀ)."""
    projected, entries = grams
    overlap, inverse = (state.u, state.delta), (1 / state.A, 1 / state.B)
    block = np.einsum("en,eij->nij", [-own, -other, mutual / 2], entries)
    for a, b in np.ndindex(2, 2):
        change = np.array([np.ones_like(own), -overlap[b], -overlap[a]])  # of M, from dQ, dR and dRᵀ
        weights = change[:, None] * change * inverse[a] * inverse[b] / 2
        weights[1, 1] += inverse[a]
        block += np.einsum("stn,sitj->nij", weights, projected[a, b])
    return block


@functools.cache
def _grams(K: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return inner products of changes (dR, dQ): those that keep site symmetry, then those that do not."""
    eye, zero = np.eye(K), np.zeros((K, K))
    off, split = 1 - eye, np.outer(eye[0] - eye[1], np.ones(K))
    both = (split + split.T) * off
    families = [
        [(eye, zero), (off, zero), (zero, off)],
        [(split * eye, zero), (split - split.T, zero), *([(both, zero), (zero, both)] if K > 2 else [])],
    ]
    projectors = np.array([np.full((K, K), 1 / K), eye - 1 / K])
    grams = []
    for family in families:
        dR, dQ = np.stack(
            [np.array([r, q]) / math.sqrt((r**2).sum() + (q**2).sum() / 2) for r, q in family], 1
        )
        parts = projectors[:, None, None, None] @ np.array([dQ, dR, dR.mT]) @ projectors[:, None, None]
        entries = np.array([dR * eye, dR * off, dQ])
        grams.append(
            (np.einsum("absixy,abtjxy->absitj", parts, parts), np.einsum("eixy,ejxy->eij", entries, entries))
        )
    return grams
