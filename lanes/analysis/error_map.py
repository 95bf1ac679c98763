"""Where in its input space a model is wrong."""

import numpy as np
import xarray as xr

from lanes.analysis.classes import confusion_matrix
from lanes.analysis.plane import Held, Inputs, Plane, View
from lanes.analysis.probe import Probe, array, named, quiet
from lanes.data.dataset import Data, Split, thin
from lanes.data.tasks import decisions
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
    target: str | int = 0,
) -> xr.Dataset:
    """Map where in the input plane the model is wrong.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    off
        Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
    view
        (low, high) in the user's units, or one such pair for each axis. By default the training and OOD
        ranges.
    resolution
        Cells along each axis. Values are taken at their centres.
    inputs
        The one or two inputs on the axes `x` and `y`, by name or number. By default the first two
        that are no categories.
    at
        Values for the other inputs, as in `{"x3": 0.5}`. By default their training medians, or the
        commonest category.
    target
        Which of several targets is shown, by name or number.

    Returns
    -------
    xr.Dataset
        The `prediction`, `target` and squared `error` over (`y`, `x`), in the user's units. Where the true
        function is unknown, held-out samples stand in for it: `sample_error` at `sample_x`, `sample_y`. A
        classifier gives its decision regions, `prediction` and `probability`; with more than two inputs and
        none chosen, its confusion matrix.
    """
    probe = Probe(model, data, off, target)
    if probe.task.classifies and inputs is None and len(probe.schema.inputs) > 2:
        return confusion_matrix(model, probe.data, off=probe.off)
    plane = Plane(probe.data, view, resolution, inputs, at, wide=True)
    result = (_classify if probe.task.classifies else _regress)(probe, plane)
    lines = {"plot": "fit_curves"} if len(plane.dims) == 1 else {}
    return result.assign_attrs(slice=int(plane.is_slice), **lines)


def held_out(data: Data) -> Split:
    """Return some samples of each split that training does not fit, or else of the only one."""
    parts = [thin(split, _SAMPLES_PER_SPLIT) for name, split in data.splits.items() if name != "train"]
    if not any(len(part.y) for part in parts):  # a formula is fitted to every row of a small table
        return thin(data.train, _SAMPLES_PER_SPLIT)
    return Split(*map(np.concatenate, zip(*parts, strict=True)))


def _regress(probe: Probe, plane: Plane) -> xr.Dataset:
    name = probe.schema.label(probe.schema.target)
    prediction, target = plane.fold(array(probe.output(plane.points))[:, 0]), plane.truth()
    variables = {"prediction": named(plane.dims, prediction, name)}
    if target is not None:
        error = named(plane.dims, (prediction - target) ** 2, "squared error")
        variables |= {"target": named(plane.dims, target, name), "error": error}
    else:
        x, y = held_out(probe.data)
        error = named("sample", (array(probe.output(x))[:, 0] - y) ** 2, "squared error")
        variables |= plane.sample_variables(x, y) | {"sample_error": error}
    variance = float(np.var(probe.data.train.y, dtype=float))
    return xr.Dataset(variables, plane.coords(), probe.attrs("error_map", variance=variance))


def _classify(probe: Probe, plane: Plane) -> xr.Dataset:
    plane.check_size(probe.network.outputs)
    probability = array(probe.task.predictions(probe.output(plane.points)))
    variables = {
        "probability": named(("class", *plane.dims), plane.fold(probability.T), "probability"),
        "prediction": named(plane.dims, plane.fold(decisions(probability)), "number of the likeliest class"),
    } | plane.sample_variables(*held_out(probe.data))
    coords = plane.coords() | {"class": list(probe.task.output_names)}
    return xr.Dataset(variables, coords, probe.attrs("decision_regions"))
