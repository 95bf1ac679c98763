"""Numbers such as -999 that stand for a missing cell."""

import numpy as np

from lanes.utils.errors import quote

_NINES = [float("9" * whole + "." + "9" * places) for whole in range(2, 10) for places in range(3)]
_CODES = np.array(
    [
        *(sign * code for code in (*_NINES, 8888, 32767, 1e20, 1e30, 9.9e37) for sign in (1, -1)),
        *(-9.99, -999.25, -32768, 65535),
    ]
)


def without_codes(
    name: str, values: np.ndarray, notes: list[str], usual: tuple[float, float] | None = None
) -> np.ndarray:
    """Give the values with NaN for each well-known code that lies far outside the column's `usual` range.

    By default that is the range of the other values.
    """
    suspect = np.isin(values, _CODES)
    if not suspect.any():
        return values
    if usual is None:
        others = values[~suspect & ~np.isnan(values)]
        usual = (others.min(), others.max()) if len(others) else (0, 0)
    low, high = usual
    if low == high:
        return values
    # A true 999 is likelier than a true -999, which is absurd where nothing else is negative.
    far_below = (values < low - (high - low)) | ((values < 0) & (low >= 0))
    coded = suspect & (far_below | (values > high + 3 * (high - low)))
    if coded.any():
        codes = " and ".join(f"{code:.12g}" for code in np.unique(values[coded]))
        notes.append(
            f"In column {quote(name)}, {coded.sum():,} cell(s) of {codes} lie far from the rest, and were "
            "taken as missing. If they are data, set missing to [] (--missing with no code)."
        )
    return np.where(coded, np.nan, values)
