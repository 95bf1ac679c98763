"""`LaneRegressor` and `LaneClassifier`."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from lanes.data.dataset import Data
from lanes.errors import LanesError, checked_float, checked_int
from lanes.estimators.bases import ClassifierMixin, RegressorMixin
from lanes.estimators.long_tails import LongTails
from lanes.estimators.tabular import TabularEstimator, distinct_rows, spread_over_folds, target_names
from lanes.models.activations import definitions_text, parse_definitions
from lanes.searching.budget import SHORTEST_RUN
from lanes.searching.candidates import Candidate
from lanes.searching.ensemble import ensemble
from lanes.searching.folds import Folds
from lanes.searching.search import MAX_SECONDS, run_search
from lanes.searching.trials import Trainer
from lanes.threads import cpu_threads
from lanes.training.engines.hardware import available_cores
from lanes.training.settings import MAX_SEEDS, Settings

_ROWS_A_SECOND, _LEAST_SECONDS, _MOST_SECONDS = 20, 0.5, 35
_TAILS_SHARE = 0.05
_NAMED = {"width": 48, "depth": None, "lr": 0.01, "weight_decay": 0.1, "epochs": 200, "seeds": 5}


class LaneEstimator(TabularEstimator):
    """What the regressor and the classifier share.

    Parameters
    ----------
    model
        A name such as "ReLU-Sine(D)", to train that network. By default a search chooses.
    seconds
        The search's budget, as for `search`. By default one for every 20 rows, and at most 35.
    activations
        The names of those that the search tries beside ReLU. By default as for `search`.
    define
        Activations of your own, such as "Swish = z*sigmoid(b*z), b = 1".
    width, depth, lr, weight_decay, epochs, seeds
        Of a named `model`, which is the mean of `seeds` runs under AdamW and a cosine schedule. By default
        48, the layout's own, 0.01, 0.1, 200 and 5.
    random_state
        Draws the folds and seeds.
    n_jobs
        CPU threads. By default one, and −1 is all. They do not change the result.
    device
        "cpu", "cuda", "mps", or "auto" to choose between the first two.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        seconds: float | None = None,
        activations: Sequence[str] | None = None,
        define: str | None = None,
        width: int | None = None,
        depth: int | None = None,
        lr: float | None = None,
        weight_decay: float | None = None,
        epochs: int | None = None,
        seeds: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.model, self.seconds, self.activations, self.define = model, seconds, activations, define
        self.width, self.depth, self.lr, self.weight_decay = width, depth, lr, weight_decay
        self.epochs, self.seeds = epochs, seeds
        self.random_state, self.n_jobs, self.device = random_state, n_jobs, device

    def _fit(self, data: Data) -> None:
        jobs = self.n_jobs or 1
        threads = max(1, available_cores() + 1 + jobs) if jobs < 0 else jobs
        running = {"store": False, "threads": threads, "device": self.device}
        idle = _NAMED if self.model is None else ("seconds", "activations")
        for name in (name for name in idle if getattr(self, name) is not None):
            chooser = "a search chooses it unless a model is named" if name in _NAMED else "a model is named"
            raise LanesError(
                f"{name} is {getattr(self, name)!r}, but {chooser}. Leave it out, or change model."
            )
        with cpu_threads(threads):
            (self._search if self.model is None else self._train)(data, running)

    def _search(self, data: Data, running: dict[str, Any]) -> None:
        rows, seed = len(data.train.y) + len(data.validation.y), self._seed()
        usual = np.clip(rows / _ROWS_A_SECOND, _LEAST_SECONDS, _MOST_SECONDS)
        seconds = checked_float("seconds", usual if self.seconds is None else self.seconds, 0.1, MAX_SECONDS)
        tails, trial = LongTails(data), _TAILS_SHARE * seconds / 2
        bent = tails.found and _loss(tails.data, trial, seed, running) < _loss(data, trial, seed, running)
        found = run_search(
            Settings(tails.data if bent else data),
            seconds - 2 * trial * tails.found,
            activations=self.activations,
            define=self.define,
            seed=seed,
            running=running,
            model_only=True,
        )
        self.model_, self.ranking_ = tails.in_front_of(found.model) if bent else found.model, found.ranking

    def _train(self, data: Data, running: dict[str, Any]) -> None:
        own: Any = {
            name: usual if getattr(self, name) is None else getattr(self, name)
            for name, usual in _NAMED.items()
        }
        define = definitions_text(parse_definitions(self.define))
        trainer, rows = Trainer(Settings(data), define, self._seed(), running), Folds(data, 0).whole()
        seeds = trainer.seeds(checked_int("seeds", own.pop("seeds"), 1, MAX_SEEDS))
        settings = replace(
            trainer.settings(Candidate()), data=rows, model=str(self.model), define=define, **own
        )
        runs = trainer.train([replace(settings, seed=seed) for seed in seeds])
        self.model_, self.ranking_ = ensemble([run for run in runs if run], data.name), None

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        """In float64, so that a row's prediction does not depend on the rows beside it."""
        x = torch.tensor(self._inputs(X, reset=False).copy())
        model = copy.deepcopy(self.model_).double()
        with torch.no_grad():
            return model.schema.task.predictions(torch.cat([model(part) for part in x.split(4096)])).numpy()


def _loss(data: Data, seconds: float, seed: int, running: dict[str, Any]) -> float:
    """That of a plain network on held-out rows, within about that time."""
    folds = Folds(data, seed)
    runs = int(np.clip(seconds / SHORTEST_RUN, 1, folds.count))
    return (
        Trainer(Settings(data), "", seed, running).trials([Candidate()], folds, runs, seconds / runs)[0].loss
    )


class LaneRegressor(RegressorMixin, LaneEstimator):
    """A scikit-learn regressor, for one target or several.

    After `fit`, `model_` is a `LaneNet`, and `ranking_` is the search's, or None if a model was named.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search, or train the named model, on all rows.

        Parameters
        ----------
        X
            (samples, features): an array, or a DataFrame, which may hold text and categories.
        y
            (samples,) or (samples, targets).
        sample_weight
            (samples,). A weight of 2 counts as a repeated row.

        Returns
        -------
        Self
            This estimator.
        """
        x = self._inputs(X, reset=True)
        values = self._checked_targets(x, y, multi_output=True, y_numeric=True).astype(np.float64)
        self._shape, count = values.shape[1:], values[0].size
        rows = distinct_rows(x, values.ravel() if count == 1 else values, sample_weight)
        self._fit(self._data(*spread_over_folds(*rows), target_names(y, count)))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the targets.

        Parameters
        ----------
        X
            (samples, features), as for `fit`.

        Returns
        -------
        np.ndarray
            Shaped as `y` was.
        """
        return self._outputs(X).reshape(-1, *self._shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class LaneClassifier(ClassifierMixin, LaneEstimator):
    """A scikit-learn classifier. After `fit` it has `classes_`, and the attributes of `LaneRegressor`."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search, or train the named model, on all rows.

        Parameters
        ----------
        X
            (samples, features): an array, or a DataFrame, which may hold text and categories.
        y
            The classes, (samples,).
        sample_weight
            (samples,). A weight of 2 counts as a repeated row.

        Returns
        -------
        Self
            This estimator.
        """
        from sklearn.utils.multiclass import check_classification_targets

        x = self._inputs(X, reset=True)
        labels = self._checked_targets(x, y)
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise LanesError(f"y has one class, {self.classes_[0]}, but 2 are needed. Add rows of another.")
        rows = spread_over_folds(*distinct_rows(x, numbers, sample_weight))
        self._fit(self._data(*rows, target_names(y, 1), list(map(str, self.classes_))))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give each class's probability.

        Parameters
        ----------
        X
            (samples, features), as for `fit`.

        Returns
        -------
        np.ndarray
            (samples, classes), in the order of `classes_`.
        """
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the likeliest class.

        Parameters
        ----------
        X
            (samples, features), as for `fit`.

        Returns
        -------
        np.ndarray
            (samples,), from `classes_`.
        """
        likeliest = self._outputs(X).argmax(1)
        return self.classes_[likeliest]
