"""What the estimators share: from scikit-learn's X, y and `sample_weight` to a data set."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lanes.data.dataset import Data, Split, data_of_rows
from lanes.data.preparation import scaled_schema, unscaled_schema
from lanes.declarations.settings import MAX_SEED
from lanes.errors import LanesError
from lanes.estimators.bases import BaseEstimator

MAX_CATEGORIES = 200
_FEW_DISTINCT, _MOST_COPIES = 100, 25
_VALIDATION_SHARE = 0.15


class TabularEstimator(BaseEstimator):
    """Columns of text or categories become one input for each category, named as `make_data` names them."""

    random_state: Any

    def _inputs(self, X: Any, reset: bool) -> np.ndarray:
        from sklearn.utils.validation import check_array, check_is_fitted, validate_data

        if reset:
            self._categories = _categories(X)
        else:
            check_is_fitted(self, "model_")
        if not self._categories:
            return validate_data(self, X, reset=reset, dtype=np.float64)
        validate_data(self, X, reset=reset, skip_check_array=True)
        columns = []
        for place, (_, column) in enumerate(pd.DataFrame(X).items()):
            if place in self._categories:  # one that training never saw is none of them
                columns.append(_words(column).to_numpy()[:, None] == self._categories[place])
            else:
                columns.append(
                    check_array(column.to_frame(), dtype=np.float64, estimator=self, input_name="X")
                )
        return np.hstack(columns, dtype=np.float64)

    def _checked_targets(self, x: np.ndarray, y: Any, **checks: bool) -> np.ndarray:
        from sklearn.utils.validation import check_X_y

        return check_X_y(x, y, estimator=self, **checks)[1]

    def _seed(self) -> int:
        from sklearn.utils import check_random_state

        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state) % MAX_SEED
        return int(check_random_state(self.random_state).randint(MAX_SEED))

    def _data(
        self, rows: Split, weights: np.ndarray, targets: Sequence[str], classes: Sequence[str] = ()
    ) -> Data:
        """All rows are in the training or the validation split."""
        if len(weights) < 2:
            raise LanesError("There is 1 sample to learn from, but 2 different ones are needed. Add rows.")
        columns = getattr(self, "feature_names_in_", [f"x{n + 1}" for n in range(self.n_features_in_)])
        names = [
            name
            for place, column in enumerate(columns)
            for name in ([f"{column}={word}" for word in self._categories.get(place, ())] or [str(column)])
        ]
        schema = scaled_schema(unscaled_schema(names, targets, tuple(classes)), rows)
        order = np.random.default_rng(0).permutation(len(weights))
        held = max(1, round(_VALIDATION_SHARE * len(order)))
        return data_of_rows("X", schema, rows, weights, order[held:], order[:held])


def distinct_rows(x: np.ndarray, y: np.ndarray, sample_weight: ArrayLike | None) -> tuple[Split, np.ndarray]:
    """Each row once, in a fixed order, with its total weight: a weight of 2 is then just a repeated row."""
    weights = _checked_weights(sample_weight, len(x))
    counted = weights > 0
    table = np.column_stack([x, y])[counted]
    _, first, places = np.unique(table, axis=0, return_index=True, return_inverse=True)
    return Split(x[counted][first], y[counted][first]), np.bincount(places, weights[counted])


def spread_over_folds(rows: Split, weights: np.ndarray) -> tuple[Split, np.ndarray]:
    """Heavy rows as several lighter ones, where holding one out whole would mislead a search.

    That is so where few rows differ, and where the same inputs come with another target: what is left of
    them then argues against what is held out.
    """
    _, places, counts = np.unique(rows.x, axis=0, return_inverse=True, return_counts=True)
    misleading = (counts[places] > 1) | (len(weights) < _FEW_DISTINCT)
    copies = np.where(misleading, weights.clip(1, _MOST_COPIES), 1).astype(int)
    return Split(rows.x.repeat(copies, 0), rows.y.repeat(copies, 0)), (weights / copies).repeat(copies)


def target_names(y: Any, count: int) -> list[str]:
    names = list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    if all(isinstance(name, str) for name in names) and len(set(names)) == count:
        return list(map(str, names))
    return ["y"] if count == 1 else [f"y{number + 1}" for number in range(count)]


def _checked_weights(given: ArrayLike | None, rows: int) -> np.ndarray:
    from sklearn.utils.validation import check_array

    if given is None or np.isscalar(given):
        given = np.full(rows, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise LanesError(
            f"sample_weight has shape {weights.shape}, but X has {rows:,} rows. Give one for each."
        )
    if weights.min() < 0:
        raise LanesError(f"sample_weight holds {weights.min():g}. Give weights of 0 or more.")
    if not weights.any():
        raise LanesError("Every sample weight is zero. Give at least two rows a weight above zero.")
    return weights


def _categories(X: Any) -> dict[int, np.ndarray]:
    """By the column's place. Only a DataFrame has any."""
    found = {}
    for place, (name, column) in enumerate(X.infer_objects().items() if isinstance(X, pd.DataFrame) else ()):
        if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype) or column.dtype == object:
            found[place] = np.array(sorted(set(_words(column))), object)
            if len(found[place]) > MAX_CATEGORIES:
                raise LanesError(
                    f"The column {name!r} has {len(found[place]):,} categories; the limit is "
                    f"{MAX_CATEGORIES}. Drop it, or put an encoder such as TargetEncoder in front."
                )
    return found


def _words(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), "(missing)").map(str).astype(object)
