"""Under site symmetry, the overlaps have R on the diagonal, S off it, and C between students.

The covariance that is left once the teacher is known, Q − RRᵀ, then has two eigenvalues: A along the sum of
the units, and B in the K − 1 directions across it. For K = ∞, S = C = 0 and s and f are per unit.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lanes.theory.descent import descend
from lanes.theory.kernels import Kernel


@dataclass(frozen=True)
class Symmetric:
    """This holds site-symmetric states of one committee. R, S and C are arrays of one shape."""

    kernel: Kernel
    K: float
    R: np.ndarray
    S: np.ndarray
    C: np.ndarray

    @property
    def delta(self) -> np.ndarray:
        return self.R - self.S

    @property
    def u(self) -> np.ndarray:
        """A student's overlaps with all teachers, summed."""
        return self.R + (self.K - 1) * self.S

    @property
    def A(self) -> np.ndarray:
        return (1 - self.u) * (1 + self.u) + (self.K - 1) * self.C

    @property
    def B(self) -> np.ndarray:
        return (1 - self.delta) * (1 + self.delta) - self.C

    def error(self) -> np.ndarray:
        """Compute the generalisation error ε_g."""
        k = self.kernel
        if math.isinf(self.K):  # the many small overlaps S supply the linear part that R leaves
            return k.variance - k(self.R) - k.linear * (1 - self.R)
        return k.variance - k(self.R) + (self.K - 1) * (k(self.C) / 2 - k(self.S))

    def entropy(self) -> np.ndarray:
        if math.isinf(self.K) or self.K == 1:
            return np.log(self.B) / 2
        return (np.log(self.A) + (self.K - 1) * np.log(self.B)) / 2

    def free_energy(self, alpha: ArrayLike) -> np.ndarray:
        return np.multiply(alpha, 1 if math.isinf(self.K) else self.K) * self.error() - self.entropy()

    def temperature(self) -> np.ndarray:
        """Return the 1/α at which f is stationary along R − S."""
        return self.B * self.kernel.secant(self.R, self.S)

    def gradient(self, alpha: np.ndarray) -> np.ndarray:
        """Return the largest ∂f/∂Rᵢⱼ or ∂f/∂Qᵢⱼ, relative to the terms that cancel in it."""
        k, K, delta, B = self.kernel, self.K, self.delta, self.B
        pull = alpha * k(self.R, 1)
        if math.isinf(K):
            residuals = [delta / B - pull + alpha * k.linear]
        elif K == 1:
            residuals = [delta / B - pull]
        else:
            shared = (self.u / self.A - delta / B) / K
            residuals = [
                shared + delta / B - pull,
                shared - alpha * k(self.S, 1),
                alpha * k(self.C, 1) - (1 / self.A - 1 / B) / K,
            ]
        return np.abs(residuals).max(axis=0) / (1 + np.abs(pull))


def decoupled(kernel: Kernel, K: float) -> bool:
    """Tell whether S = C = 0 in every stationary state, so that each unit learns its own teacher alone."""
    return math.isinf(K) or kernel.linear == 0


def relax(kernel: Kernel, K: float, alpha: ArrayLike, delta: ArrayLike) -> Symmetric:
    """Find the minimum of f at each α with R − S held at `delta`. At 0 that is the unspecialised state."""
    alpha, delta = np.broadcast_arrays(np.atleast_1d(alpha), np.atleast_1d(delta) * 1.0)
    if K == 1 or decoupled(kernel, K):
        return Symmetric(kernel, K, delta, np.zeros_like(delta), np.zeros_like(delta))

    # In u and log A the narrow valley of f is nearly straight.
    def state(x: np.ndarray, rows: np.ndarray | slice) -> Symmetric:
        u, S = x[:, 0], (x[:, 0] - delta[rows]) / K
        return Symmetric(kernel, K, S + delta[rows], S, (np.exp(x[:, 1]) - (1 - u) * (1 + u)) / (K - 1))

    def value(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        s = state(x, rows)
        return alpha[rows] * K * s.error() - (x[:, 1] + (K - 1) * np.log(s.B)) / 2

    def derivatives(x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s, a, u, A = state(x, rows), alpha[rows], x[:, 0], np.exp(x[:, 1])
        (R1, S1, C1), (R2, S2, C2) = (kernel(np.stack([s.R, s.S, s.C]), order) for order in (1, 2))
        by_q = (a * K * C1 + 1 / s.B) / 2  # q = A + u² is the squared length of the units' sum, over K
        by_qq = (a * K * C2 + 1 / s.B**2) / (2 * (K - 1))
        gradient = [2 * u * by_q - a * (R1 + (K - 1) * S1), A * by_q - 0.5]
        across = 2 * u * A * by_qq
        hessian = [
            [2 * by_q + 4 * u * u * by_qq - a * (R2 + (K - 1) * S2) / K, across],
            [across, A * by_q + A * A * by_qq],
        ]
        return np.transpose(gradient), np.transpose(hessian)

    stiffness = alpha * K * kernel.linear
    u = delta + (1 - delta) * stiffness / (1 + stiffness)
    A = np.minimum(1 / (stiffness + 1 / (1 - delta**2)), (K - (K - 1) * delta**2 - u**2) / 2)
    return state(descend(value, derivatives, np.stack([u, np.log(A)], axis=1))[0], slice(None))
