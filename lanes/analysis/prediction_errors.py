"""A regression's errors in the target's units, beside those of a constant and of a straight line."""

from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr

from lanes.analysis.probe import SAMPLES, Probe, array, named, quiet, thin
from lanes.data.dataset import Data, Split
from lanes.errors import LanesError, quote
from lanes.models.module import LaneNet, Lanes

PREDICTORS = ("network", "straight line", "constant")
_LINE_CELLS = 20_000_000  # of a larger table, the line is fitted to a sample of the rows

_lines: WeakKeyDictionary[Data, np.ndarray] = WeakKeyDictionary()


@quiet
def prediction_errors(
    model: LaneNet, data: Data | str, *, split: str = "test", off: Lanes = (), samples: int | None = SAMPLES
) -> xr.Dataset:
    """How far a regression's predictions are from the measured values.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        A data set with one or more numeric targets, or the name or formula of one.
    split
        The rows to score: "train", "validation", "test" or "ood".
    off
        Lanes to switch off, by name or number.
    samples
        The most rows to give one by one, or None for all. The errors are always those of all rows.

    Returns
    -------
    xr.Dataset
        `rmse` and `mae` in each target's units, and `r2`, over `target` and `predictor`: the network, and the
        least-squares straight line and the mean of the training split. Over `sample` and `target` it has
        `measured`, `predicted` and `residual`, which is the first less the second. It is drawn as
        "predicted" or "residuals".
    """
    probe = Probe(model, data, off)
    data, task = probe.data, probe.schema.task
    if task.classifies:
        raise LanesError(f"{quote(data.name)} has classes, not values. Use lanes.confusion_matrix.")
    x, y = probe.samples(split, None)
    y, predicted = task.ideal_outputs(y).astype(float), array(probe.output(x))
    constant = np.broadcast_to(task.constant_output(data.train.y), y.shape)
    errors = y - np.stack([predicted, _with_ones(data, x) @ _line(data), constant])
    squared, spread = (errors**2).mean(1), y.var(0)
    y, predicted = thin(Split(y, predicted), samples)
    scores, rows = ("target", "predictor"), ("sample", "target")
    return xr.Dataset(
        {
            "rmse": named(scores, np.sqrt(squared).T, "root mean squared error"),
            "mae": named(scores, np.abs(errors).mean(1).T, "mean absolute error"),
            "r2": named(scores, np.where(spread > 0, 1 - squared / spread, np.nan).T, "R²"),
            "measured": named(rows, y, "measured"),
            "predicted": named(rows, predicted, "predicted"),
            "residual": named(rows, y - predicted, "measured − predicted"),
        },
        {"target": list(task.output_names), "predictor": list(PREDICTORS)},
        probe.attrs("predicted", split=split, rows=len(x)),
    )


def is_measured(data: Data) -> bool:
    """Whether it is a regression whose true function is unknown, as on a table."""
    return data.truth is None and not data.schema.task.classifies


def error_rows(errors: xr.Dataset) -> list[dict]:
    """One for each target and predictor, for a table or JSON."""
    return (
        errors[["rmse", "mae", "r2"]].to_dataframe(["target", "predictor"]).reset_index().to_dict("records")
    )


def _with_ones(data: Data, x: np.ndarray) -> np.ndarray:
    return np.column_stack([data.schema.scale_inputs(x.astype(float)), np.ones(len(x))])


def _line(data: Data) -> np.ndarray:
    """(inputs + 1, targets). It is kept, since the page asks for every frame."""
    if data not in _lines:
        x, y = thin(data.train, max(1000, _LINE_CELLS // (data.train.x.shape[1] + 1)))
        _lines[data] = np.linalg.lstsq(_with_ones(data, x), data.schema.task.ideal_outputs(y), rcond=1e-10)[0]
    return _lines[data]
