"""What a search returns."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from lanes.analysis.prediction_errors import accuracy_rows, error_rows
from lanes.data.dataset import Data
from lanes.models.module import LaneNet
from lanes.training.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """`settings` trains each row of the `ranking`, and `model` is the mean of the best few.

    `winner` names the leader, or is None unless that clearly beats a constant. `ratio` is its loss over that
    of plain ReLU at equal size. `errors` and `accuracy` are the model's on the test split.
    `inventions` are the leading new activations, and `invented` is the first if it beats all that are known.
    """

    ranking: pd.DataFrame
    settings: tuple[Settings, ...]
    model: LaneNet
    winner: str | None
    beats_relu: bool
    ratio: float
    p_value: float
    summary: str
    error_summary: str
    invented: str | None
    inventions: tuple[str, ...]
    errors: xr.Dataset | None
    accuracy: float
    finished: bool
    seconds: float
    runs_trained: int
    runs_cached: int
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"{self.ranking.head(10).to_string(float_format='%.4g')}\n{self.summary}\n{self.error_summary}"


def describe_errors(model: LaneNet, data: Data, errors: xr.Dataset | None) -> str:
    """Say how well the model does on the test and OOD rows, and what those figures rest on."""

    def score(row: dict, name: str, rows: str, form: str = "{:.3g}") -> str:
        value, low, high = (form.format(row[name + end]) for end in ("", "_low", "_high"))
        return f"{value}{' ' + row['unit'] if row.get('unit') else ''} ({low} to {high}) on {rows} rows"

    if errors is None:
        rows = accuracy_rows(model, data)
        scores = (
            score(row, "accuracy", f"{row['rows']:,} {row['split'].replace('ood', 'OOD')}", "{:.1%}")
            for row in rows
        )
        sentences = [f"The model's accuracy is {', and '.join(scores)}."]
    else:
        sentences = [
            f"The model's RMSE for {row['target']} is {score(row, 'rmse', f'{len(data.test.y):,} test')}"
            + (f", and {score(row, 'ood_rmse', f'{len(data.ood.y):,} OOD')}." if data.ood else ".")
            for row in error_rows(errors)
            if row["predictor"] == "network"
        ]
    return " ".join([*sentences, "In brackets are 95 % intervals."])
