"""Leaving out the inputs that the training rows show to be of no use, unless the user chose them."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from lanes.data.encoder import ColumnValues, encode_all, fit_column, gaps
from lanes.data.scaling import parabola_residuals
from lanes.utils.errors import quote

_LEVEL = 0.0025
_TRIAL_ROWS, _TRIAL_INPUTS, _FEWEST_DATES = 2000, 100, 8


def useful_columns(training: list[ColumnValues], targets: np.ndarray, notes: list[str]) -> list[str]:
    """Name the columns to keep. `targets` is (rows, outputs).

    Most tables have a date that only says when a row was written. As an input it would have to be
    extrapolated for every new row, so a date is kept only if the target changes with it.
    """
    known = [column for column in training if not gaps(column).all()] or training
    others = [column for column in known if column.kind != "date"]
    kept = []
    for column in training:
        if column not in known:
            notes.append(f"Left out, as no training row has a value for it: {quote(column.name)}.")
        elif column.kind == "date" and others and not _changes_with(column, others, targets):
            notes.append(
                f"{quote(column.name)} is no input, as the target shows no change with it in the training "
                "rows. To use it, name it in inputs (--inputs)."
            )
        else:
            kept.append(column.name)
    return kept


def _changes_with(date: ColumnValues, others: list[ColumnValues], targets: np.ndarray) -> bool:
    """Whether what the other inputs leave unexplained has a trend, or is alike on neighbouring dates."""
    rows = np.flatnonzero(~gaps(date))
    rows = np.random.default_rng(0).permutation(rows)[:_TRIAL_ROWS]
    columns = [column.take(rows) for column in others]
    x = encode_all([fit_column(column) for column in columns], columns)
    if x.shape[1] > min(_TRIAL_INPUTS, len(rows) / 4):
        return True  # too few rows to tell
    # By ranks too, since a long-tailed input or one wild reading would drown any trend.
    fits = parabola_residuals(x, targets[rows]), parabola_residuals(_ranks(x), _ranks(targets[rows]))
    residuals = _ranks(np.hstack(fits))
    days, places = np.unique(date.values[rows], return_inverse=True)
    if len(days) < _FEWEST_DATES:
        places, days = np.argsort(np.argsort(places, kind="stable")), np.sort(date.values[rows])
    for residual in residuals.T:
        means = np.bincount(places, residual) / np.bincount(places)
        if min(_p_value(days, means), _p_value(means[1:], means[:-1])) < _LEVEL:
            return True
    return False


def _ranks(columns: np.ndarray) -> np.ndarray:
    return pd.DataFrame(columns).rank().to_numpy()


def _p_value(a: np.ndarray, b: np.ndarray) -> float:
    """That of Pearson's correlation. scipy.stats has it too, but takes half a second to import."""
    if not (np.ptp(a) and np.ptp(b)):
        return 1.0
    r, freedom = np.corrcoef(a, b)[0, 1], len(a) - 2
    return float(2 * stdtr(freedom, -abs(r) * np.sqrt(freedom / max(1 - r * r, 1e-12))))
