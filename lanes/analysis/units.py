"""What every single unit responds to."""

import numpy as np
import torch
import xarray as xr

from lanes.analysis.plane import Held, Inputs, Plane, View
from lanes.analysis.probe import Probe, quiet
from lanes.data.dataset import Data
from lanes.models.module import LaneNet, Lanes


@quiet
def unit_maps(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    view: View = None,
    resolution: int = 24,
    inputs: Inputs = None,
    at: Held = None,
) -> xr.DataArray:
    """Map what each unit responds to, over the input plane.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    off
        Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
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

    Returns
    -------
    xr.DataArray
        Activations over (`layer`, `unit`, `y`, `x`), without `y` for one input. Narrow layers are padded with
        NaN.
    """
    probe = Probe(model, data, off)
    network, plane = probe.network, Plane(probe.data, view, resolution, inputs, at)
    plane.check_size(network.depth * network.width)
    maps = np.full((network.depth, network.width, len(plane.points)), np.nan, np.float32)
    traces = [probe.trace(part).activations for part in probe.batches(plane.points)]
    for layer, parts in enumerate(zip(*traces, strict=True)):
        maps[layer, : parts[0].shape[1]] = torch.cat(parts).T.cpu().float().numpy()
    return xr.DataArray(
        plane.fold(maps),
        {"layer": np.arange(1, network.depth + 1)} | plane.coords(),
        ("layer", "unit", *plane.dims),
        "activation",
        {"long_name": "activation"},
    )
