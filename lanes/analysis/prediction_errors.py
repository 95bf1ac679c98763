"""A regression's errors in the target's units, beside those of a constant and of a straight line."""

from typing import Any

import numpy as np
import xarray as xr

from lanes.analysis.error_intervals import accuracy_interval, mean_power_interval, r2_interval
from lanes.analysis.probe import SAMPLES, Probe, array, named, quiet, thin
from lanes.data.dataset import Data, Split, remembered
from lanes.data.splitting import Splitter
from lanes.models.module import LaneNet, Lanes
from lanes.utils.errors import LanesError, choose, quote

PREDICTORS = ("network", "straight line", "constant")
_SCORES = {"rmse": "root mean squared error", "mae": "mean absolute error", "r2": "R²"}
_ENDS = {"": "", "_low": ", lower end of the 95 % interval", "_high": ", upper end of the 95 % interval"}
_LINE_CELLS = 20_000_000  # of a larger table, the line is fitted to a sample of the rows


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
        `rmse` and `mae` in each target's `unit`, and `r2`, over `target` and `predictor`: the network, and
        the least-squares straight line and the mean of the training split. Each has a 95 % interval, as in
        `rmse_low` and `rmse_high`. Beside the test split's stand those of an OOD split, as in `ood_rmse`. The
        attributes `rows`, `ood_rows` and `splitting` say what they rest on. Over `sample` and `target` it has
        `measured`, `predicted` and `residual`, which is the first less the second. It is drawn as "predicted"
        or "residuals".
    """
    probe = Probe(model, data, off)
    data, task = probe.data, probe.schema.task
    if task.classifies:
        raise LanesError(f"{quote(data.name)} has classes, not values. Use lanes.confusion_matrix.")
    split = choose("split", split, data.splits)
    y, predicted, scores = _scores(probe, split)
    attrs = probe.attrs("predicted", split=split, rows=len(y), splitting=splitting(data))
    if split == "test" and data.ood is not None:
        scores |= {f"ood_{name}": score for name, score in _scores(probe, "ood")[2].items()}
        attrs["ood_rows"] = len(data.ood.y)
    y, predicted = thin(Split(y, predicted), samples)
    rows, names = ("sample", "target"), list(task.output_names)
    return xr.Dataset(
        scores
        | {
            "measured": named(rows, y, "measured"),
            "predicted": named(rows, predicted, "predicted"),
            "residual": named(rows, y - predicted, "measured − predicted"),
        },
        {
            "target": names,
            "unit": ("target", list(map(data.schema.unit, names))),
            "predictor": list(PREDICTORS),
        },
        attrs,
    )


def _scores(probe: Probe, split: str) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Give the measured and the predicted values, and the scores as variables of a Dataset."""
    data, (x, y) = probe.data, probe.samples(split, None)
    task, clusters = probe.schema.task, data.splitter_of(split).clusters()
    y, predicted = task.ideal_outputs(y).astype(float), array(probe.output(x))
    constant = np.broadcast_to(task.constant_output(data.train.y), y.shape)
    line = _with_ones(data, x) @ remembered(data, "line", None, lambda: _line(data))
    errors = y - np.stack([predicted, line, constant])
    found = np.full((len(_SCORES), 3, y.shape[1], len(PREDICTORS)), np.nan)
    for predictor, target in np.ndindex(len(PREDICTORS), y.shape[1]):
        residuals, measured = errors[predictor, :, target], y[:, target]
        squared, (rmse, mae, r2) = np.mean(residuals**2), found[:, :, target, predictor]
        rmse[:] = np.sqrt([squared, *mean_power_interval(residuals, clusters, 2)])
        mae[:] = np.abs(residuals).mean(), *mean_power_interval(residuals, clusters, 1)
        if np.ptp(measured):
            r2[:] = 1 - squared / measured.var(), *r2_interval(residuals, measured, clusters)
    scores = {
        name + suffix: named(("target", "predictor"), values, title + end)
        for (name, title), three in zip(_SCORES.items(), found, strict=True)
        for (suffix, end), values in zip(_ENDS.items(), three, strict=True)
    }
    return y, predicted, scores


@quiet
def accuracy_rows(model: LaneNet, data: Data) -> list[dict[str, Any]]:
    """Give the accuracy on the test and any OOD rows, with its 95 % interval, for a table or JSON."""
    probe, found = Probe(model, data), []
    for split in ("test", "ood")[: len(probe.data.splits) - 2]:
        x, y = probe.samples(split, None)
        hits = array(probe.task.hits(probe.output(x), probe.tensor(y)))
        low, high = accuracy_interval(hits, probe.data.splitter_of(split).clusters())
        scores = {"accuracy": hits.mean(), "accuracy_low": low, "accuracy_high": high}
        found.append({"split": split, "rows": len(y)} | scores)
    return found


def splitting(data: Data) -> str:
    """Say how the rows were split, in words that follow "split"."""
    return (data.splitter or Splitter).description


def is_measured(data: Data) -> bool:
    """Whether it is a regression whose true function is unknown, as on a table."""
    return data.truth is None and not data.schema.task.classifies


def error_rows(errors: xr.Dataset) -> list[dict]:
    """Give one row for each target and predictor, for a table or JSON."""
    scores = errors[[name for name, each in errors.data_vars.items() if "predictor" in each.dims]]
    counts = {name: errors.attrs[name] for name in ("rows", "ood_rows") if name in errors.attrs}
    return scores.to_dataframe(["target", "predictor"]).reset_index().assign(**counts).to_dict("records")


def _with_ones(data: Data, x: np.ndarray) -> np.ndarray:
    """The line is straight in the user's units, whatever scale the network takes."""
    low, high = np.array([data.schema.input_low, data.schema.input_high])
    return np.column_stack([(x - (low + high) / 2) / np.where(high > low, high - low, 1), np.ones(len(x))])


def _line(data: Data) -> np.ndarray:
    """Fit the straight line's coefficients, (inputs + 1, targets)."""
    x, y = thin(data.train, max(1000, _LINE_CELLS // (data.train.x.shape[1] + 1)))
    return np.linalg.lstsq(_with_ones(data, x), data.schema.task.ideal_outputs(y), rcond=1e-10)[0]
