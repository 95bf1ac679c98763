"""The default estimators beside CatBoost, in five-fold cross-validation that keeps repeats together.

Run `python -m lanes.bench.tables [FOLDER]`. The folder holds CSV files whose target is the last column.
Without it, the tables are ones that scikit-learn brings or that are generated here.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn import datasets
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupKFold

from lanes.estimators.networks import LaneClassifier, LaneRegressor

Table = tuple[str, pd.DataFrame, np.ndarray]


def folder_tables(folder: Path) -> Iterator[Table]:
    for path in sorted(folder.glob("*.csv")):
        frame = pd.read_csv(path, na_values="?")
        x = frame.iloc[:, :-1].drop(columns="heating_load", errors="ignore")  # energy's other target
        yield path.stem, x, frame.iloc[:, -1].to_numpy()


def other_tables() -> Iterator[Table]:
    random = np.random.default_rng(1)
    z, noise = random.normal(size=(600, 15)), 0.4 * random.normal(size=600)
    tails = z[:, 0] + np.abs(z[:, 1]) + z[:, 2] * z[:, 3] / 2
    yield "long tails", pd.DataFrame(np.exp(1.5 * z[:, :6])), tails + noise
    yield "steps", pd.DataFrame(z), 2.0 * (z[:, 0] > 0) * (z[:, 1] > -0.5) + z[:, 2] + noise
    x, y = datasets.load_diabetes(return_X_y=True)
    yield "diabetes", pd.DataFrame(x), y


def compare(x: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    """Give the mean RMSE over the folds, or for classes the log loss, and the CPU seconds of a fit."""
    classes, found = y.dtype.kind == "O", []
    trees: dict[str, Any] = {"cat_features": list(x.select_dtypes(exclude="number")), "thread_count": 1}
    trees |= {"verbose": 0, "allow_writing_files": False}
    repeats = x.groupby(list(x), dropna=False).ngroup()
    for train, test in GroupKFold(5, shuffle=True, random_state=0).split(x, groups=repeats):
        ours = LaneClassifier() if classes else LaneRegressor()
        for model in ours, (CatBoostClassifier if classes else CatBoostRegressor)(**trees):
            started = time.process_time()
            model.fit(x.iloc[train], y[train])
            seconds = time.process_time() - started
            if classes:
                found.append(
                    (log_loss(y[test], model.predict_proba(x.iloc[test]), labels=model.classes_), seconds)
                )
            else:
                found.append((root_mean_squared_error(y[test], model.predict(x.iloc[test])), seconds))
    means = np.reshape(found, (5, 4)).mean(0)
    return dict(zip(("lanes", "in CPU s", "CatBoost", "its CPU s"), means, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    for name, x, y in folder_tables(folder) if folder else other_tables():
        print(
            f"{name}:", ", ".join(f"{what} {value:.3g}" for what, value in compare(x, y).items()), flush=True
        )


if __name__ == "__main__":
    main()
