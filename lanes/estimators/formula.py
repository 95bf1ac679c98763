"""`FormulaRegressor`."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from lanes.data.targets import target_schema
from lanes.discovery.api import discover
from lanes.estimators.bases import RegressorMixin
from lanes.estimators.tabular import TabularEstimator, target_names


class FormulaRegressor(RegressorMixin, TabularEstimator):
    """`discover` as a scikit-learn regressor.

    After `fit`, `formula_` is the formula as text, `model_` the network that equals it, and `discovery_`
    all that `discover` returned, with its verdict.

    Parameters
    ----------
    seconds
        The budget of a fit: as much work as a typical core does in this time, however busy the machine is.
    random_state
        Decides the search's random choices.
    """

    def __init__(self, *, seconds: float = 20, random_state: int | np.random.RandomState | None = 0) -> None:
        self.seconds, self.random_state = seconds, random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search for a formula.

        Parameters
        ----------
        X
            (samples, features): an array, or a DataFrame, which may hold categories, dates and gaps.
        y
            (samples,).
        sample_weight
            (samples,): one over the variance of each target's error.
        groups
            (samples,). Rows of one group stay in one fold. By default a repeating identifier gives them.

        Returns
        -------
        Self
            This estimator.
        """
        table = self._table(X, reset=True)
        values = self._checked_targets(table, y, y_numeric=True).astype(float)
        data = self._data(table, target_schema(target_names(y, 1)), values, sample_weight, groups)
        self.discovery_ = discover(data, seconds=self.seconds, seed=self._seed())
        self.model_, self.formula_ = self.discovery_.model, self.discovery_.formula
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Evaluate the formula.

        Parameters
        ----------
        X
            (samples, features), as for `fit`.

        Returns
        -------
        np.ndarray
            (samples,).
        """
        x = torch.tensor(self._inputs(X))
        with torch.no_grad():
            return self.model_(x)[:, 0].numpy()
