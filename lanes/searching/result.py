"""What a search returns."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from lanes.models.module import LaneNet
from lanes.training.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """`settings` trains each row of the `ranking`, and `model` is the mean of the best few.

    `winner` names the first, or is None unless that clearly beats a constant. `ratio` is its loss over that
    of plain ReLU at equal size. `errors` and `accuracy` are the model's on the test split.
    """

    ranking: pd.DataFrame
    settings: tuple[Settings, ...]
    model: LaneNet
    winner: str | None
    beats_relu: bool
    ratio: float
    p_value: float
    summary: str
    errors: xr.Dataset | None
    accuracy: float
    finished: bool
    seconds: float
    runs_trained: int
    runs_cached: int
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"{self.ranking.head(10).to_string(float_format='%.4g')}\n{self.summary}"
