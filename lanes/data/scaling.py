"""The scaling between a table's units and the network's, fitted on the training rows."""

from dataclasses import replace

import numpy as np

from lanes.data.dataset import Split, thin
from lanes.data.schema import LogScale, Schema

_CATEGORY_SCALE = 0.5  # that of two even categories; its own would blow a rare category up to tens of units
_SKEWED = 1.0
_FEWEST_VALUES, _FEWEST_ROWS = 5, 20
_SPANS = 2.0 ** np.arange(-8, 3)  # in standard deviations
_WORTHWHILE = 0.98
_TRIAL_ROWS, _TRIAL_INPUTS = 2000, 100


def fit_scaling(schema: Schema, train: Split, long_tails: bool) -> Schema:
    """Give inputs and numeric targets mean 0 and standard deviation 1. What is constant is only shifted."""
    log_scales = _log_scales(schema, train) if long_tails else ()
    schema = replace(schema.unscaled(), log_scales=log_scales)
    shift, scale = _moments(schema.scale_inputs(train.x))
    scale[[column.kind == "category" for column in schema.columns for _ in column.inputs]] = _CATEGORY_SCALE
    schema = replace(schema, input_shift=tuple(shift.tolist()), input_scale=tuple(scale.tolist()))
    if schema.classes:
        return schema
    shift, scale = _moments(train.y)
    if schema.targets:
        return replace(schema, target_shifts=tuple(shift.tolist()), target_scales=tuple(scale.tolist()))
    return replace(schema, target_shift=float(shift), target_scale=float(scale))


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = values.std(0)
    return values.mean(0), np.where((np.ptp(values, axis=0) > 0) & (spread > 0), spread, 1.0)


def _log_scales(schema: Schema, train: Split) -> tuple[LogScale, ...]:
    """Choose the skewed inputs that are better taken by their logarithm.

    A long tail crowds most rows into one corner, but a target may well be linear in such an input. So the
    choice goes by the leave-one-out error of a parabola in each input, which costs no training.
    """
    x, y = thin(train, _TRIAL_ROWS)
    if x.shape[1] > _TRIAL_INPUTS or schema.outputs > _TRIAL_INPUTS or len(x) < _FEWEST_ROWS:
        return ()
    dates = {column.name for column in schema.columns if column.kind == "date"}
    candidates = {
        place: scale
        for place, name in enumerate(schema.inputs)
        if name not in dates and (scale := _least_skewed(name, x[:, place]))
    }
    if not candidates:
        return ()
    targets = schema.task.ideal_outputs(y)

    def error(chosen: set[int]) -> float:
        z = x.copy()
        for place in chosen:
            z[:, place] = candidates[place].apply(x[:, place])
        return float(np.abs(parabola_residuals(z, targets)).mean())

    # From all of them backwards, since one long tail that is left in would drown the gain of the others.
    chosen = set(candidates)
    least = error(chosen)
    for place in candidates:
        if (without := error(chosen - {place})) < least:
            chosen, least = chosen - {place}, without
    return tuple(candidates[place] for place in sorted(chosen)) if least < _WORTHWHILE * error(set()) else ()


def _least_skewed(name: str, values: np.ndarray) -> LogScale | None:
    """The log scale from the short end that leaves the least skew, or None if there is no long tail."""
    if len(np.unique(values)) < _FEWEST_VALUES or abs(skew := _skew(values)) < _SKEWED:
        return None
    end = float(values.min() if skew > 0 else values.max())
    scales = [LogScale(name, end, float(span)) for span in _SPANS * values.std()]
    return min(scales, key=lambda scale: abs(_skew(scale.apply(values))))


def parabola_residuals(x: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Give the leave-one-out residuals of a parabola in each input, in the targets' standard deviations."""
    z, targets = _standard(x), _standard(targets)
    basis, sizes, _ = np.linalg.svd(np.column_stack([np.ones(len(z)), z, z * z]), full_matrices=False)
    kept = sizes**2 / (sizes**2 + 1e-3)  # a slight ridge, for inputs that repeat each other
    return (targets - (basis * kept) @ (basis.T @ targets)) / (1 - basis**2 @ kept).clip(1e-9)[:, None]


def _standard(values: np.ndarray) -> np.ndarray:
    shift, scale = _moments(values)
    return (values - shift) / scale


def _skew(values: np.ndarray) -> float:
    return float(np.mean(_standard(values) ** 3))
