"""Where in its input space a model is wrong."""

from typing import Any

import numpy as np
import xarray as xr

from lanes.analysis.classes import confusion_matrix
from lanes.analysis.plane import Held, Inputs, Plane, View
from lanes.analysis.probe import Probe, array, named, quiet, thin
from lanes.data.dataset import Data, Split
from lanes.models.module import LaneNet, Lanes

_SAMPLES_PER_SPLIT = 400


@quiet
def error_map(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    view: View = None,
    resolution: int = 64,
    inputs: Inputs = None,
    at: Held = None,
) -> xr.Dataset:
    """The `prediction`, `target` and squared `error` over the input plane, in the user's units.

    `view` is (low, high), or one such pair for each axis; by default it includes the OOD range. `inputs`
    names the one or two axes, and the others are held at the values in `at` or at their training medians.
    Where the true function is unknown, held-out samples stand in for it: `sample_error` at `sample_x`,
    `sample_y`. A classifier gives its decision regions, `prediction` and `probability`; with more than two
    inputs and none chosen, its confusion matrix.
    """
    probe = Probe(model, data, off)
    if probe.classes and inputs is None and probe.network.inputs > 2:
        return confusion_matrix(model, probe.data, off=probe.off)
    plane = Plane(probe.data, view, resolution, inputs, at, wide=True)
    variables = _classify(probe, plane) if probe.classes else _regress(probe, plane)
    coords = plane.coords() | ({"class": list(probe.classes)} if probe.classes else {})
    kind = "fit_curves" if len(plane.dims) == 1 else "decision_regions" if probe.classes else "error_map"
    spread = {} if probe.classes else {"variance": float(np.var(probe.data.train.y, dtype=float))}
    return xr.Dataset(variables, coords, probe.attrs(kind, slice=int(plane.is_slice), **spread))


def held_out(data: Data) -> Split:
    """Some samples of each split that training does not fit."""
    parts = [thin(split, _SAMPLES_PER_SPLIT) for name, split in data.splits.items() if name != "train"]
    return Split(*map(np.concatenate, zip(*parts, strict=True)))


def _regress(probe: Probe, plane: Plane) -> dict[str, Any]:
    name = probe.schema.target
    prediction, target = plane.fold(array(probe.output(plane.points))[:, 0]), plane.truth()
    variables = {"prediction": named(plane.dims, prediction, name)}
    if target is not None:
        error = named(plane.dims, (prediction - target) ** 2, "squared error")
        return variables | {"target": named(plane.dims, target, name), "error": error}
    x, y = held_out(probe.data)
    error = named("sample", (array(probe.output(x))[:, 0] - y) ** 2, "squared error")
    return variables | plane.sample_variables(x, y) | {"sample_error": error}


def _classify(probe: Probe, plane: Plane) -> dict[str, Any]:
    plane.check_size(len(probe.classes))
    probability = plane.fold(array(probe.output(plane.points).softmax(1)).T)
    prediction = np.where(np.isfinite(probability).all(0), probability.argmax(0), -1)
    return {
        "probability": named(("class", *plane.dims), probability, "probability"),
        "prediction": named(plane.dims, prediction, "number of the likeliest class"),
    } | plane.sample_variables(*held_out(probe.data))
