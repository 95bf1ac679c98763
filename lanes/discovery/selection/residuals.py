"""What a fit's residuals say: how it would do on rows left out, and whether only noise is left."""

import math

import numpy as np
from scipy.spatial import KDTree

from lanes.discovery.graph import Fit, Samples, span
from lanes.discovery.graph.operators import TINY


def left_out_errors(jacobian: np.ndarray, residual: np.ndarray, samples: Samples) -> np.ndarray:
    """Give each row's error, in the target's units, had the constants been fitted without its group.

    This holds to first order in the (constants, samples) derivatives.
    """
    basis, members = span(jacobian).T, samples.membership.sign()
    if members.shape[0] == len(samples):
        return np.asarray(residual / samples.row_weights / np.maximum(1 - np.sum(basis**2, 1), 1e-9))
    shares = np.stack([members @ (basis * column[:, None]) for column in basis.T] or [members @ basis], 2)
    rest = (1 + 1e-9) * np.eye(basis.shape[1]) - shares[:, :, : basis.shape[1]]
    steps = np.linalg.solve(rest, (members @ (basis * residual[:, None]))[:, :, None])[:, :, 0]
    return np.asarray((residual + np.sum(basis * (members.T @ steps), 1)) / samples.row_weights)


def looks_like_noise(fit: Fit) -> bool:
    """Say whether nothing shows that neighbouring rows, of different groups, have related residuals."""
    rows = np.sort(np.unique(fit.samples.groups, return_index=True)[1])[:2000]
    rows = rows if len(rows) > 20 else np.arange(min(len(fit.samples), 2000))
    x, residual = fit.samples.x[:, rows], fit.residual[rows]
    x, signs = x / (x.std(1, keepdims=True) + TINY), np.sign(residual - np.median(residual))
    used = fit.graph.used[1 : len(x) + 1]
    for view in (x[:12], x[used][:12]):
        if len(view):
            neighbours = KDTree(view.T).query(view.T, 2)[1]
            other = np.where(neighbours[:, 0] == np.arange(len(signs)), neighbours[:, 1], neighbours[:, 0])
            if signs @ signs[other] > min(4, 1.6 + len(signs) / 100) * math.sqrt(len(signs)):
                return False
    return True
