"""What the estimators share: from scikit-learn's X, y, `sample_weight` and `groups` to a data set."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lanes.data.dataset import Data, data_of_rows
from lanes.data.inputs import Inputs, read_inputs
from lanes.data.matching import matched_inputs, warn_of_extrapolation
from lanes.data.missing_codes import without_codes
from lanes.data.preparation import encoded_data, with_encoder
from lanes.data.schema import Schema
from lanes.data.splitting import Splitter
from lanes.data.structure import FEW_SETTINGS
from lanes.declarations.settings import MAX_SEED
from lanes.estimators.bases import BaseEstimator
from lanes.models.module import LaneNet
from lanes.tables.frames import frame_table
from lanes.tables.table import Table, log_notes
from lanes.utils.errors import LanesError

_MOST_COPIES = 25
_VALIDATION_FOLDS = 7


class TabularEstimator(BaseEstimator):
    """It reads X as `make_data` reads a table, with the same encoder and the same splitter."""

    random_state: Any
    model_: LaneNet

    def _table(self, X: Any, reset: bool) -> Table:
        from sklearn.utils.validation import validate_data

        labelled = not reset and any(column.kind != "number" for column in self.model_.schema.columns)
        if labelled or (isinstance(X, pd.DataFrame) and not X.empty):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", Schema.numbered(self.n_features_in_).inputs)
        return frame_table(X, names=list(names), name="X")

    def _inputs(self, X: Any) -> np.ndarray:
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self, "model_")
        x = matched_inputs(self._table(X, reset=False), self.model_.schema)
        warn_of_extrapolation(x, self.model_.schema)
        return x

    def _checked_targets(self, table: Table, y: Any, **checks: bool) -> np.ndarray:
        from sklearn.utils.validation import check_X_y

        return check_X_y(np.zeros((len(table.rows), 1)), y, estimator=self, **checks)[1]

    def _seed(self) -> int:
        from sklearn.utils import check_random_state

        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state) % MAX_SEED
        return int(check_random_state(self.random_state).randint(MAX_SEED))

    def _data(
        self,
        table: Table,
        schema: Schema,
        y: np.ndarray,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Data:
        """Put all rows into the training or the validation split. The `schema` names the targets."""
        notes, weights = list(table.notes), _checked_weights(sample_weight, len(y))
        inputs = read_inputs(table, (), notes, group=groups)
        if not schema.classes:
            columns = zip(schema.task.output_names, y.reshape(len(y), -1).T, strict=True)
            known = [without_codes(name, values, notes) for name, values in columns]
            y = np.column_stack(known).reshape(y.shape)
            weights = weights * ~np.isnan(y).reshape(len(y), -1).any(1)
        rows, weights = _distinct_rows(inputs, y, weights)
        if len(rows) < 2:
            raise LanesError("There is 1 sample to learn from, but 2 different ones are needed. Add rows.")
        inputs, y, every = inputs.take(rows), y[rows], np.arange(len(rows))
        schema = with_encoder(schema, inputs, y, every, notes)
        splitter = inputs.splitter(y if schema.classes else None)
        if splitter.description != Splitter.description:
            notes.append(f"The folds are split {splitter.description}.")
        log_notes("X", notes)
        parts = {"train": every, "validation": every[:0], "test": every[:0]}
        whole = encoded_data("X", schema, inputs.columns, y, splitter, parts, long_tails=True)
        train, validation = splitter.folds(_VALIDATION_FOLDS, np.random.default_rng(0))[0]
        return data_of_rows("X", whole.schema, whole.train, weights, splitter, train, validation)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _distinct_rows(inputs: Inputs, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's place once, in a fixed order, with its total weight: a weight of 2 is a repeat.

    Among very few different rows, the heavy ones come several times, so that every fold can have them.
    """
    counted = np.flatnonzero(weights)
    clues: tuple[Any, ...] = (*inputs.columns, *inputs.identifiers, *filter(None, [inputs.calendar]))
    cells = np.nan_to_num(np.column_stack([y, *(clue.values for clue in clues)])[counted], nan=np.inf)
    _, first, places = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    totals = np.bincount(places, weights[counted])
    copies = totals.clip(1, _MOST_COPIES if len(first) <= 2 * FEW_SETTINGS else 1).astype(int)
    return counted[first].repeat(copies), (totals / copies).repeat(copies)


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
