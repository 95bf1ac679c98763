"""Arrays from what users pass."""

import numpy as np


def float_array(value: object) -> np.ndarray:
    """Return the value as floats. What is not numbers becomes a lone NaN, which the caller must refuse."""
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError, OverflowError):
        return np.array(np.nan)
