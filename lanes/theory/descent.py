"""This is Newton's descent on many small problems at once, which SciPy would take one at a time."""

from collections.abc import Callable

import numpy as np

_LONGEST_STEP = 0.25  # so that a descent keeps to the basin it starts in
_MOST_STEPS = 300
_BATCH = 8192  # variables at a time, which bounds the memory

Value = Callable[[np.ndarray, np.ndarray], np.ndarray]
Derivatives = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def descend(value: Value, derivatives: Derivatives, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the local minimum below each row of `start` (problems, variables), and say whether it was reached.

    Both functions take some points and the numbers of their rows. `value` is NaN outside the domain, and
    `derivatives` gives gradients and Hessians.
    """
    x, converged = start.copy(), np.ones(len(start), bool)
    for rows in np.array_split(np.arange(len(x)), x.size // _BATCH + 1):
        converged[_descend(value, derivatives, x, rows)] = False
    return x, converged


def _descend(value: Value, derivatives: Derivatives, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Move those rows of `x` downhill, and return the ones that ran out of steps."""
    f, promised = np.full((2, len(x)), np.inf)
    f[rows] = value(x[rows], rows)
    for _ in range(_MOST_STEPS):
        gradient, hessian = derivatives(x[rows], rows)
        curvatures, axes = np.linalg.eigh(hessian)
        # Negative curvature is turned over, so that the step leads away from a saddle.
        curvatures = np.maximum(np.abs(curvatures), 1e-15 * np.abs(curvatures).max(axis=1, keepdims=True))
        step = -np.einsum("nij,nj->ni", axes, np.einsum("nij,ni->nj", axes, gradient) / curvatures)
        length = np.abs(step).max(axis=1)
        step *= (_LONGEST_STEP / np.maximum(length, _LONGEST_STEP))[:, None]
        gain = -np.einsum("ni,ni->n", gradient, step)
        # Near the minimum f changes by less than its own rounding error, so there it cannot judge a step.
        close = gain < 1e-10 * (1 + np.abs(f[rows]))
        waiting = np.arange(len(rows))
        for _ in range(40):
            which = rows[waiting]
            with np.errstate(all="ignore"):
                trial = value(x[which] + step[waiting], which)
            taken = np.isfinite(trial) & ((trial < f[which]) | close[waiting])
            x[which[taken]] += step[waiting[taken]]
            f[which[taken]] = trial[taken]
            waiting = waiting[~taken]
            if not len(waiting):
                break
            step[waiting] /= 2
        finished = (length < 1e-11) | (gain < 1e-24) | (close & (gain >= promised[rows]) & (gain < 1e-16))
        finished[waiting] = True
        promised[rows] = gain
        rows = rows[~finished]
        if not len(rows):
            break
    return rows
