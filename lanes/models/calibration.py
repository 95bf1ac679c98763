"""Prediction intervals from the residuals of held-out rows (split conformal prediction)."""

import hashlib
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lanes.data.splitting import effective_rows

_KEPT = 1000


class Calibration(NamedTuple):
    """For each target, its sorted absolute `residuals` and how many independent `rows` they are worth.

    `weights` is a digest of the weights that left those residuals.
    """

    residuals: list[list[float]]
    rows: list[float]
    weights: str

    @classmethod
    def of(cls, residuals: np.ndarray, clusters: np.ndarray, weights: np.ndarray) -> "Calibration":
        """`residuals` is (rows, targets). Of very many, evenly spaced ranks are kept."""
        ranks = np.linspace(0, len(residuals) - 1, min(len(residuals), _KEPT)).round().astype(int)
        rows = [effective_rows(sizes - sizes.mean(), clusters) for sizes in np.abs(residuals).T]
        return cls(np.sort(np.abs(residuals), 0)[ranks].T.tolist(), rows, digest(weights))

    def half_widths(self, level: float) -> list[float]:
        """For each target, give the distance within which that share of new rows will lie."""
        widths = []
        for residuals, rows in zip(map(np.array, self.residuals), self.rows, strict=True):
            # A new row is equally likely to fall into each of the rows + 1 gaps between the old ones.
            share = level * (rows + 1) / rows
            width = np.quantile(residuals, min(share, 1), method="interpolated_inverted_cdf")
            if share > 1:  # too few rows for this level, so take them to be normal
                width = max(width, stdtrit(rows, (1 + level) / 2) * np.sqrt(np.mean(residuals**2)))
            widths.append(float(width))
        return widths


@np.errstate(over="ignore")  # a formula's weights may be too large for float32
def digest(weights: np.ndarray) -> str:
    return hashlib.sha256(np.asarray(weights, "<f4").tobytes()).hexdigest()[:16]
