"""`LaneRegressor` and `LaneClassifier`."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from lanes.data.dataset import Data
from lanes.data.targets import MAX_CLASSES, target_schema
from lanes.estimators.bases import ClassifierMixin, RegressorMixin
from lanes.estimators.tabular import TabularEstimator, target_names
from lanes.models.activations import (
    BUILT_IN,
    PREDEFINED,
    ActivationSpec,
    Typed,
    activation,
    activation_colour,
    activation_names,
    definitions_text,
    parse_definitions,
    register_activation,
)
from lanes.searching.candidates import Candidate
from lanes.searching.ensemble import ensemble
from lanes.searching.folds import Folds
from lanes.searching.search import MAX_SECONDS, run_search
from lanes.searching.trials import Trainer, on_rows
from lanes.training.engines.hardware import available_cores
from lanes.training.settings import MAX_SEEDS, Settings
from lanes.utils.errors import LanesError, checked_float, checked_int
from lanes.utils.threads import cpu_threads

_ROWS_A_SECOND, _LEAST_SECONDS, _MOST_SECONDS = 20, 0.5, 35
_EPOCHS = (200, 70, 25, 8, 3, 1)
_NAMED = {"width": 48, "depth": None, "lr": 0.01, "weight_decay": 0.1, "epochs": None, "seeds": 5}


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
        48, the layout's own, 0.01, 0.1, up to 200 as cross-validation chooses, and 5.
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
        found = run_search(
            Settings(data),
            seconds,
            activations=self.activations,
            define=self.define,
            seed=seed,
            running=running,
            model_only=True,
        )
        self.model_, self.ranking_ = found.model, found.ranking

    def _train(self, data: Data, running: dict[str, Any]) -> None:
        own: Any = _NAMED | {name: given for name in _NAMED if (given := getattr(self, name)) is not None}
        define, seed = definitions_text(parse_definitions(self.define)), self._seed()
        trainer, folds = Trainer(Settings(data), define, seed, running), Folds(data, seed)
        seeds = trainer.seeds(checked_int("seeds", own.pop("seeds"), 1, MAX_SEEDS))
        settings = replace(
            trainer.settings(Candidate()), data=folds.whole(), model=str(self.model), define=define, **own
        )
        if self.epochs is None:
            settings = replace(settings, epochs=_best_epochs(trainer, folds, settings))
        runs = trainer.train([replace(settings, seed=seed) for seed in seeds])
        self.model_, self.ranking_ = ensemble([run for run in runs if run], data.name), None

    def __getstate__(self) -> dict[str, Any]:
        """Take the registered activations along, since scikit-learn's workers start without them."""
        named = f"{self.model} {self.activations}".lower()
        registered = {
            name: entry.definition if isinstance(entry, Typed) else entry.function
            for name in activation_names()
            if isinstance(entry := activation(name), ActivationSpec) and entry not in (*BUILT_IN, *PREDEFINED)
            # A fitted model has its typed ones, and a function may not be picklable.
            if (not hasattr(self, "model_") if isinstance(entry, Typed) else name.lower() in named)
        }
        return {**super().__getstate__(), "_registered": registered}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, function in state.pop("_registered", {}).items():
            register_activation(name, function, colour=activation_colour(name))
        super().__setstate__(state)

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        """In float64, so that a row's prediction does not depend on the rows beside it."""
        x = torch.tensor(self._inputs(X))
        model = copy.deepcopy(self.model_).double()
        with torch.no_grad():
            return model.schema.task.predictions(torch.cat([model(part) for part in x.split(4096)])).numpy()


def _best_epochs(trainer: Trainer, folds: Folds, settings: Settings) -> int:
    """Choose the length of training by cross-validation, since a small or noisy table is soon overfitted."""
    parts = [folds.fold(number, folds.training_rows) for number in range(folds.count if folds.crossed else 1)]
    seeds = trainer.seeds(len(parts))
    wanted = [
        on_rows(replace(settings, epochs=n), *run) for n in _EPOCHS for run in zip(parts, seeds, strict=True)
    ]
    losses = np.reshape([run.loss if run else np.inf for run in trainer.train(wanted)], (len(_EPOCHS), -1))
    return _EPOCHS[int(losses.mean(1).argmin())]


class LaneRegressor(RegressorMixin, LaneEstimator):
    """A scikit-learn regressor, for one target or several.

    After `fit`, `model_` is a `LaneNet`, and `ranking_` is the search's, or None if a model was named.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search, or train the named model, on all rows.

        Parameters
        ----------
        X
            (samples, features): an array, or a DataFrame, which may hold categories, dates and gaps.
        y
            (samples,) or (samples, targets).
        sample_weight
            (samples,). A weight of 2 counts as a repeated row.
        groups
            (samples,). Rows of one group stay in one fold. By default a repeating identifier gives them.

        Returns
        -------
        Self
            This estimator.
        """
        table = self._table(X, reset=True)
        values = self._checked_targets(table, y, multi_output=True, y_numeric=True).astype(np.float64)
        self._shape, count = values.shape[1:], values[0].size
        values = values.ravel() if count == 1 else values
        self._fit(self._data(table, target_schema(target_names(y, count)), values, sample_weight, groups))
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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search, or train the named model, on all rows.

        Parameters
        ----------
        X
            (samples, features): an array, or a DataFrame, which may hold categories, dates and gaps.
        y
            The classes, (samples,).
        sample_weight
            (samples,). A weight of 2 counts as a repeated row.
        groups
            (samples,). Rows of one group stay in one fold. By default a repeating identifier gives them.

        Returns
        -------
        Self
            This estimator.
        """
        from sklearn.utils.multiclass import check_classification_targets

        table = self._table(X, reset=True)
        labels = self._checked_targets(table, y)
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise LanesError(f"y has one class, {self.classes_[0]}, but 2 are needed. Add rows of another.")
        if len(self.classes_) > MAX_CLASSES:
            raise LanesError(
                f"y has {len(self.classes_):,} classes, but there can be at most {MAX_CLASSES:,}. Merge the "
                "rare ones, or for values use LaneRegressor."
            )
        schema = target_schema(target_names(y, 1), list(map(str, self.classes_)))
        self._fit(self._data(table, schema, numbers, sample_weight, groups))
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
