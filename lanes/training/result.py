"""What training returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from lanes.data.sets.pictures import psnr
from lanes.models.module import LaneNet
from lanes.training.settings import Settings
from lanes.utils.errors import checked_int
from lanes.utils.threads import cpu_threads

# Before 2026.12, xarray's first Dataset imports Dask. Two threads doing so at once find it half made.
xr.Dataset(coords={"first": [0]})


@dataclass(frozen=True, eq=False)
class Result:
    """A group of runs at one moment, as `train` returns it.

    Parameters
    ----------
    settings
        Those of each run.
    runs
        Along the dimension `run`: `status`, `epochs`, `best_epoch`, `seconds`, `validation_loss`,
        `test_loss`, `ood_loss` and `accuracy`, and by `epoch` too, `train_curve` and `validation_curve`. A
        regression's losses are mean squared errors in the user's units.
    weights
        (runs, vector size).
    engine, device
        Where the runs trained.
    seconds
        The wall clock of training and validation.
    note
        Why, if another engine took over from the one that should have trained.
    """

    settings: tuple[Settings, ...]
    runs: xr.Dataset
    weights: np.ndarray
    engine: str
    device: str
    seconds: float
    note: str = ""

    @property
    def parameters(self) -> int:
        """The number of parameters of one run's network."""
        return self.settings[0].network().parameters

    @property
    def best_run(self) -> int:
        """The number of the run with the lowest validation loss."""
        return int(np.argmin(self.runs["validation_loss"].fillna(np.inf).values))

    def model(self, run: int | None = None) -> LaneNet:
        """Build a run's model.

        Parameters
        ----------
        run
            Its number, from 0. By default that of the run with the lowest validation loss.

        Returns
        -------
        LaneNet
            A new model, on the CPU and in evaluation mode. A regression's is calibrated for intervals.
        """
        run = self.best_run if run is None else checked_int("run", run, 0, len(self.settings) - 1)
        model = self.settings[run].build_model(self.weights[run])
        if not model.schema.task.classifies:
            with cpu_threads(1):  # more would only wait for those that train
                model.calibrate(self.settings[run].load_data())
        return model

    def table(self) -> pd.DataFrame:
        """List the runs.

        Returns
        -------
        pd.DataFrame
            A row for each: `seed`, `lr`, `status`, `epochs`, the three losses and `accuracy`. For a
            picture, `psnr` is the test loss in decibels.
        """
        columns = ("seed", "lr", "status", "epochs", "validation_loss", "test_loss", "ood_loss", "accuracy")
        table = pd.DataFrame({name: self.runs[name].values for name in columns})
        return (
            table.assign(psnr=psnr(table["test_loss"]))
            if self.settings[0].load_data().picture_size
            else table
        )

    def __repr__(self) -> str:
        first, table = self.settings[0], self.table().dropna(axis=1, how="all")
        return f"{first.model} on {first.data_name}\n{table.to_string(float_format='%.4g', max_rows=40)}"
