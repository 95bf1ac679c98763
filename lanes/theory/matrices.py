"""Any lanes have a free energy in the full matrices R (student, teacher) and Q (student, student)."""

import itertools
from dataclasses import dataclass

import numpy as np

from lanes.theory.committee import Committee


@dataclass(frozen=True)
class Overlaps:
    """This holds states of one committee. R and Q are (..., K, K)."""

    committee: Committee
    R: np.ndarray
    Q: np.ndarray

    @property
    def unexplained(self) -> np.ndarray:
        """M = Q − RRᵀ, which has the determinant of the whole 2K × 2K covariance matrix."""
        return self.Q - self.R @ self.R.mT

    def error(self) -> np.ndarray:
        """Compute the generalisation error ε_g."""
        committee = self.committee
        variances = sum(size * k.variance for size, k in zip(committee.sizes, committee.kernels, strict=True))
        of_R, of_Q = self._kernels(0)
        return (variances + (of_Q / 2 - of_R).sum(axis=(-2, -1))) / committee.units

    def entropy(self) -> np.ndarray:
        """Compute s, which is NaN where the covariance is not positive definite, and −∞ on that edge."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.log(np.linalg.eigvalsh(self.unexplained)).sum(axis=-1) / 2

    def free_energy(self, alpha: np.ndarray) -> np.ndarray:
        return alpha * self.committee.units * self.error() - self.entropy()

    def by_lane(self) -> dict[str, np.ndarray]:
        """Return R, S, C and `delta` of each lane's own block, as (..., lane). A lone unit has only R."""
        found = []
        for units in self.committee.slices:
            r, q = self.R[..., units, units], self.Q[..., units, units]
            off = ~np.eye(r.shape[-1], dtype=bool)
            R = np.diagonal(r, axis1=-2, axis2=-1).mean(axis=-1)
            S, C = (block[..., off].mean(axis=-1) if off.any() else R * np.nan for block in (r, q))
            found.append([R, S, C, R - S])
        return dict(zip(("R", "S", "C", "delta"), np.moveaxis(np.array(found), 0, -1), strict=True))

    def derivatives(self, alpha: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute f's gradients and Hessians along `directions` (count, 2, K, K) of dR and dQ."""
        n, count = len(self.R), len(directions)
        flat, dR, dQ = directions.reshape(count, -1), directions[:, 0], directions[:, 1]
        # M⁻¹ = rootᵀ root. At huge α rounding can leave M singular, where a Cholesky factor would fail.
        variances, axes = np.linalg.eigh(self.unexplained)
        root = axes.mT / np.sqrt(np.maximum(variances, 1e-16))[..., None]
        inverse, a = root.mT @ root, alpha[:, None, None]
        (R1, Q1), (R2, Q2) = self._kernels(1), self._kernels(2)
        gradient = np.stack([inverse @ self.R - a * R1, (a * Q1 - inverse) / 2], 1).reshape(n, -1) @ flat.T
        # The entropy's part is ½ tr(M⁻¹ dM M⁻¹ dM) + tr(M⁻¹ dR dRᵀ).
        of_R = root[:, None] @ dR
        shared = of_R @ (root @ self.R).mT[:, None]
        of_M = (root[:, None] @ dQ @ root.mT[:, None] - shared - shared.mT).reshape(n, count, -1)
        of_R = of_R.reshape(n, count, -1)
        energy = (np.stack([-a * R2, a * Q2 / 2], 1).reshape(n, 1, -1) * flat) @ flat.T
        return gradient, energy + of_M @ of_M.mT / 2 + of_R @ of_R.mT

    def _kernels(self, order: int) -> np.ndarray:
        """Return that derivative of each pair's kernel, at R and at Q. Q's fixed diagonal gives 0."""
        off = 1 - np.eye(self.R.shape[-1])
        both = np.stack([self.R, self.Q * off])
        for (a, rows), (b, columns) in itertools.product(enumerate(self.committee.slices), repeat=2):
            both[..., rows, columns] = self.committee.kernel(a, b)(both[..., rows, columns], order)
        both[1] *= off
        return both


def all_directions(K: int) -> np.ndarray:
    """Return one direction for each Rᵢⱼ and each Qᵢ<ⱼ."""
    entries = np.eye(K * K).reshape(K, K, K, K)
    pairs = (entries + entries.mT)[np.triu_indices(K, 1)]
    directions = np.zeros((K * K + len(pairs), 2, K, K))
    directions[: K * K, 0], directions[K * K :, 1] = entries.reshape(-1, K, K), pairs
    return directions
