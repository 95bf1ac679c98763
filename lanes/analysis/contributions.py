"""What each lane adds to the output (Brändle 2023, Fig. 5.8)."""

from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from lanes.analysis.error_map import held_out
from lanes.analysis.groups import unit_groups
from lanes.analysis.plane import Held, Inputs, Plane, View
from lanes.analysis.probe import SAMPLES, Probe, array, named, quiet
from lanes.data.dataset import Data, Split
from lanes.models.module import LaneNet, Lanes


class _Parts(NamedTuple):
    """`contribution` and `effect` are (lanes, outputs, samples), and `output` is (outputs, samples)."""

    contribution: np.ndarray
    effect: np.ndarray
    output: np.ndarray


@quiet
def lane_contributions(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    by: str = "lane",
    view: View = None,
    resolution: int = 64,
    inputs: Inputs = None,
    at: Held = None,
    target: str | int = 0,
) -> xr.Dataset:
    """Map what each lane adds to the output, over the input plane.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    off
        Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
    by
        How units are grouped: "lane"; "activation", which divides the one mixed lane of layouts E and R; or
        "auto", by lane if there are several.
    view
        (low, high) in the user's units, or one such pair for each axis. By default the training range.
    resolution
        Cells along each axis. Values are taken at their centres.
    inputs
        The one or two inputs on the axes `x` and `y`, by name or number. By default the first two
        that are no categories.
    at
        Values for the other inputs, as in `{"x3": 0.5}`. By default their training medians, or the
        commonest category.
    target
        Which of several targets is shown, by name or number. A picture's are all given, along `colour`.

    Returns
    -------
    xr.Dataset
        `contribution` over (`lane`, `y`, `x`), in the user's units. Summed over `lane`, plus `bias`, it is
        the `output`. Lanes of earlier modules have an `effect` instead: the output less what it would be with
        that lane off. A classifier's maps are of its logits, by `class`, and are left out if it has more than
        two inputs and none is chosen. It also has `by_class`: how far a lane lifts the right class above the
        mean of all classes, averaged over the test samples of that class.
    """
    probe = Probe(model, data, off)
    whole_picture = probe.data.picture_size is not None and inputs is None
    if not whole_picture:
        probe = Probe(model, probe.data, probe.off, target)
    groups, earlier, coords = _lanes(probe, by)
    if probe.task.classifies:
        variables = _by_class(probe, groups, earlier, probe.samples("test", SAMPLES))
        if inputs is None and len(probe.schema.inputs) > 2:
            return xr.Dataset(variables, coords, probe.attrs("class_contributions"))
    else:
        variables = {"bias": named(("colour",) * ("colour" in coords), _bias(probe).squeeze(), "output bias")}
    plane = Plane(probe.data, view, resolution, inputs, at)
    variables |= _maps(probe, plane, groups, earlier)
    kind = "contributions" if len(plane.dims) == 2 else "contribution_curves"
    kind = "class_contributions" if probe.network.outputs > 2 else kind
    kind = "picture" if whole_picture else kind
    return xr.Dataset(variables, coords | plane.coords(), probe.attrs(kind, slice=int(plane.is_slice)))


@quiet
def class_contributions(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    by: str = "lane",
    split: str = "test",
    samples: int | None = SAMPLES,
) -> xr.Dataset:
    """Return a classifier's `by_class` alone, as `lane_contributions` has it, but from any split."""
    probe = Probe(model, data, off)
    groups, earlier, coords = _lanes(probe, by)
    variables = _by_class(probe, groups, earlier, probe.samples(split, samples))
    return xr.Dataset(variables, coords, probe.attrs("class_contributions"))


def _lanes(probe: Probe, by: str) -> tuple[dict[str, np.ndarray], range, dict[str, Any]]:
    """Return the last layer's units by group, the numbers of earlier modules' lanes, and the coordinates."""
    network = probe.network
    groups, earlier = unit_groups(network, by)[-1], range(len(network.lanes) - len(network.modules[-1]))
    coords = {
        "lane": list(groups),
        "earlier_lane": network.lane_names[: len(earlier)],
        "class": probe.task.output_names if probe.task.classifies else (),
        "colour": probe.schema.targets,
    }
    return groups, earlier, {dim: list(names) for dim, names in coords.items() if names}


def _bias(probe: Probe) -> np.ndarray:
    return array(probe.in_units(probe.model.block(-1).bias))


def _maps(probe: Probe, plane: Plane, groups: dict[str, np.ndarray], earlier: range) -> dict[str, Any]:
    plane.check_size((len(groups) + len(earlier) + 1) * probe.network.outputs)
    parts = _take_apart(probe, plane.points, groups, earlier)
    shown: slice | int
    if probe.task.classifies:
        dims, name, target, shown = ("class", *plane.dims), "logit", None, slice(None)
    elif probe.schema.targets:
        dims, name, target, shown = ("colour", *plane.dims), "intensity", plane.truth(), slice(None)
    else:
        dims, name, target, shown = plane.dims, probe.schema.label(probe.schema.target), plane.truth(), 0
    contribution, effect, output = (plane.fold(part[..., shown, :]) for part in parts)
    variables = {
        "contribution": named(("lane", *dims), contribution, f"contribution to {name}"),
        "output": named(dims, output, name),
    }
    if earlier:
        variables["effect"] = named(("earlier_lane", *dims), effect, f"effect on {name}")
    if target is None:
        return variables | plane.sample_variables(*held_out(probe.data))
    return variables | {"target": named(dims, target, name)}


def _by_class(probe: Probe, groups: dict[str, np.ndarray], earlier: range, samples: Split) -> dict[str, Any]:
    x, y = samples
    parts, labels = _take_apart(probe, x, groups, earlier), y.astype(int)
    members = np.bincount(labels, minlength=probe.network.outputs)

    def lift(logits: np.ndarray) -> np.ndarray:
        # Softmax ignores what is added to every class alike, so that is taken out.
        above = logits[:, labels, np.arange(len(labels))] - logits.mean(1)
        return np.stack([np.bincount(labels, lane, len(members)) for lane in above]) / members

    variables = {
        "bias": named("class", _bias(probe), "output bias"),
        "by_class": named(("lane", "class"), lift(parts.contribution), "lift of the right logit"),
    }
    if earlier:
        variables["effect_by_class"] = named(("earlier_lane", "class"), lift(parts.effect), "effect on it")
    return variables


def _take_apart(probe: Probe, x: np.ndarray, groups: dict[str, np.ndarray], earlier: range) -> _Parts:
    weight = probe.model.block(-1).weight
    batches, outputs = [], []
    for part in probe.batches(x):
        trace = probe.trace(part)
        last = trace.activations[-1]
        batches.append(torch.stack([weight[:, u] @ last[:, u].T for u in map(_index, groups.values())]))
        outputs.append(probe.in_units(trace.output))
    output = array(torch.cat(outputs)).T
    effect = np.empty((len(earlier), *output.shape))
    for lane in earlier:
        effect[lane] = output - array(probe.output(x, (*probe.off, lane))).T
    scales = np.array(probe.model.schema.task.output_scales)[:, None]
    return _Parts(array(torch.cat(batches, -1)) * scales, effect, output)


def _index(units: np.ndarray) -> slice | np.ndarray:
    """Return neighbouring units as a slice, which spares torch a copy."""
    return slice(units[0], units[-1] + 1) if units[-1] - units[0] + 1 == len(units) else units
