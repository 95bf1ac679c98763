"""Tell, without a fit, how much of a residual each of many features would explain."""

import numpy as np

from lanes.discovery.graph import span


class Screen:
    """A refit could move the output along the (…, samples) `directions` anyway, so those are left out.

    `tangent` has orthonormal rows that span them, and `residual` is what they leave.
    """

    def __init__(self, residual: np.ndarray, *directions: np.ndarray) -> None:
        self.tangent = span(np.vstack(directions))
        self.residual = residual - self.tangent @ residual @ self.tangent

    def overlaps(self, features: np.ndarray, effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Multiply each feature by `effect`. Give its overlap with the residual, and its square off the
        tangent."""
        moved = features * effect
        whole, along = np.einsum("ij,ij->i", moved, moved), moved @ self.tangent.T
        novelty = whole - np.einsum("ij,ij->i", along, along)
        return np.nan_to_num(moved @ self.residual), np.where(novelty > 1e-12 * whole, novelty, np.inf)

    def best(self, features: np.ndarray, effect: np.ndarray) -> tuple[float, int, float]:
        """Give the most that a feature times `effect` explains, that feature's place, and its weight."""
        overlaps, novelty = self.overlaps(features, effect)
        k = int((gains := np.nan_to_num(overlaps**2 / novelty)).argmax())
        return gains[k], k, overlaps[k] / novelty[k]
