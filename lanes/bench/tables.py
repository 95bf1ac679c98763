"""The default estimators against scikit-learn's boosted trees, in five-fold cross-validation.

Run `python -m lanes.bench.tables [FOLDER]`. The folder holds UCI's concrete.csv, airfoil.csv and energy.csv.
Without it, the tables are ones that scikit-learn brings or that are generated here.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold

from lanes.estimators.networks import LaneClassifier, LaneRegressor

Table = tuple[Any, ...]  # a name, x and y


def uci_tables(folder: Path) -> Iterator[Table]:
    """The target follows the inputs. Of energy's two, that is the heating load."""
    for name, inputs in ("concrete", 8), ("airfoil", 5), ("energy", 8):
        values = pd.read_csv(folder / f"{name}.csv").to_numpy(float)
        yield name, values[:, :inputs], values[:, inputs]


def other_tables() -> Iterator[Table]:
    random = np.random.default_rng(1)
    z, noise = random.normal(size=(600, 15)), 0.4 * random.normal(size=600)
    yield "diabetes", *datasets.load_diabetes(return_X_y=True)
    yield "friedman1", *datasets.make_friedman1(500, noise=1, random_state=0)
    yield "long tails", np.exp(1.5 * z[:, :6]), z[:, 0] + np.abs(z[:, 1]) + z[:, 2] * z[:, 3] / 2 + noise
    yield "steps", z, 2.0 * (z[:, 0] > 0) * (z[:, 1] > -0.5) + z[:, 2] + noise
    yield "wine", *datasets.load_wine(return_X_y=True)
    yield "breast cancer", *datasets.load_breast_cancer(return_X_y=True)


def compare(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """The mean RMSE over the folds, or for classes the log loss, and the CPU seconds of the longest fit."""
    classes, scores, seconds = y.dtype.kind == "i", [], []
    kinds = (
        (LaneClassifier, HistGradientBoostingClassifier)
        if classes
        else (LaneRegressor, HistGradientBoostingRegressor)
    )
    for train, test in KFold(5, shuffle=True, random_state=0).split(x):
        started = time.process_time()
        ours = kinds[0]().fit(x[train], y[train])
        seconds.append(time.process_time() - started)
        for model in ours, kinds[1]().fit(x[train], y[train]):
            if classes:
                scores.append(log_loss(y[test], model.predict_proba(x[test]), labels=model.classes_))
            else:
                scores.append(root_mean_squared_error(y[test], model.predict(x[test])))
    return {"lanes": np.mean(scores[::2]), "trees": np.mean(scores[1::2]), "CPU s": max(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    for name, x, y in uci_tables(folder) if folder else other_tables():
        print(
            f"{name}:", ", ".join(f"{what} {value:.3g}" for what, value in compare(x, y).items()), flush=True
        )


if __name__ == "__main__":
    main()
