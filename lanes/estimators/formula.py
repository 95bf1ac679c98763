"""`FormulaRegressor`."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from lanes.discovery.search import discover
from lanes.estimators.bases import RegressorMixin
from lanes.estimators.tabular import TabularEstimator, distinct_rows, target_names


class FormulaRegressor(RegressorMixin, TabularEstimator):
    """`discover` as a scikit-learn regressor.

    After `fit`, `formula_` is the formula as text, `model_` the network that equals it, and `discovery_`
    all that `discover` returned, with its verdict.

    Parameters
    ----------
    seconds
        The most time that a fit may take, by the clock.
    random_state
        Decides the search's random choices.
    """

    def __init__(self, *, seconds: float = 20, random_state: int | np.random.RandomState | None = 0) -> None:
        self.seconds, self.random_state = seconds, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for a formula.

        Parameters
        ----------
        X
            (samples, features): an array, or a DataFrame, which may hold text and categories.
        y
            (samples,).
        sample_weight
            (samples,): one over the variance of each target's error.

        Returns
        -------
        Self
            This estimator.
        """
        x = self._inputs(X, reset=True)
        rows, weights = distinct_rows(
            x, self._checked_targets(x, y, y_numeric=True).astype(float), sample_weight
        )
        data = self._data(rows, weights, target_names(y, 1))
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
        x = torch.tensor(self._inputs(X, reset=False).copy())
        with torch.no_grad():
            return self.model_(x)[:, 0].numpy()
