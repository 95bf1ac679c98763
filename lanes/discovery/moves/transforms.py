"""Search on a function of the target. What stands under a root, in a divisor or in an exponent is often a
plain sum, whose terms growth can find one by one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lanes.discovery.graph import Samples, Unit
from lanes.discovery.graph.operators import EXP, KINDS, POWER

_LEAST_ROWS = 0.8  # the share that must lie on one side of zero; noise may carry the others across


class Transform(NamedTuple):
    """A `function` of the target's size, its `slope`, and the unit that `undoes` it."""

    name: str
    function: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    undo: Callable[[Unit], Unit]

    def applied(self, samples: Samples) -> Samples | None:
        """None if the target changes sign."""
        sizes = samples.y * np.sign(np.median(samples.y))
        rows = np.flatnonzero(sizes > 0)
        if len(rows) < _LEAST_ROWS * len(sizes) or not np.ptp(sizes[rows]) > 0:
            return None
        sizes = sizes[rows].clip(1e-60, 1e60)
        return samples.take(rows).transformed(self.function(sizes), self.slope(sizes), self.name)


TRANSFORMS = (
    Transform("square", np.square, lambda y: 2 * y, lambda z: Unit(POWER, ((z, 0.5),))),
    Transform("reciprocal", np.reciprocal, lambda y: y**-2, lambda z: Unit(POWER, ((z, -1),))),
    Transform("logarithm", np.log, np.reciprocal, lambda z: Unit(EXP, ((z, 1.0),))),
    Transform("inverse square", lambda y: y**-2, lambda y: 2 * y**-3, lambda z: Unit(POWER, ((z, -0.5),))),
)
OF_QUOTIENTS = (
    *(transform for transform in TRANSFORMS if transform.name in ("square", "logarithm")),
    Transform("sine", np.sin, np.cos, lambda z: Unit(KINDS["asin"], ((z, 1.0),))),
    Transform("tangent", np.tan, lambda y: np.cos(y) ** -2, lambda z: Unit(KINDS["atan"], ((z, 1.0),))),
)
"""Those that may turn the target into a quotient. The reciprocal of one is a quotient already."""
