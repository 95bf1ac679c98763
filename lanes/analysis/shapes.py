"""The shapes that learnable activations have taken."""

from typing import Any

import numpy as np
import xarray as xr

from lanes.analysis.probe import named
from lanes.models.activation_module import Activation
from lanes.models.block import LaneBlock
from lanes.models.module import LaneNet, check_model
from lanes.models.network import Lane, Network
from lanes.utils.errors import LanesError, checked_float, checked_int
from lanes.utils.watching import checkpoint

_MAX_CELLS = 20_000_000


def learnt_shapes(
    model: LaneNet | LaneBlock | Activation, *, reach: float = 4.0, points: int = 101
) -> xr.Dataset:
    """Return the shape that each learnable unit's activation has taken.

    Parameters
    ----------
    model
        The trained model, or a `LaneBlock` or `Activation` from within another one. It is not changed.
    reach
        The activation's input `z` runs from −`reach` to `reach`.
    points
        The number of values of `z`.

    Returns
    -------
    xr.Dataset
        The activation over (`unit`, `z`), as it is (`value`) and as it began (`start`). `learnt` holds the
        parameters over (`unit`, `parameter`), and is NaN for another activation's. A unit has a `layer`,
        counted from 1, a `lane`, an `activation`, and its `number` in the layer. Without learnable
        activations there are no units.
    """
    network, arrays = _network_and_shapes(model)
    reach = checked_float("reach", reach, 1e-9, 1e9)
    z = np.linspace(-reach, reach, checked_int("points", points, 2, 10_000))
    segments = [
        (number + 1, segment, arrays[f"{number}_{position}"].detach().cpu().double().numpy())
        for number, layer in enumerate(network.hidden)
        for position, segment in enumerate(layer.segments)
        if segment.learnt
    ]
    units = [(number, segment, unit) for number, segment, _ in segments for unit in segment.units]
    if len(units) * len(z) > _MAX_CELLS:
        most = _MAX_CELLS // len(units)
        raise LanesError(
            f"{points} points for {len(units):,} units need too much memory. Use at most {most}."
        )
    names = list(dict.fromkeys(name for _, segment, _ in segments for name, _ in segment.applied.parameters))
    value, start = np.empty((2, len(units), len(z)))
    learnt, first = np.full((len(units), len(names)), np.nan), 0
    for _, segment, shapes in segments:
        checkpoint()
        entry, rows = segment.applied, slice(first, first := first + len(segment.units))
        value[rows] = entry.curve(np.broadcast_to(z, value[rows].shape), *shapes[:, :, None])[0]
        start[rows] = entry.curve(z)[0]
        learnt[rows, [names.index(name) for name, _ in entry.parameters]] = shapes.T
    return xr.Dataset(
        {
            "value": named(("unit", "z"), value, "activation"),
            "start": named(("unit", "z"), start, "activation before training"),
            "learnt": named(("unit", "parameter"), learnt, "learnt parameter"),
        },
        {
            "z": named("z", z, "input z"),
            "parameter": np.array(names, str),
            "layer": ("unit", np.array([number for number, _, _ in units], int)),
            "lane": ("unit", np.array([network.lane_names[segment.lane] for _, segment, _ in units], str)),
            "activation": ("unit", np.array([segment.activation for _, segment, _ in units], str)),
            "number": ("unit", np.array([unit for _, _, unit in units], int)),
        },
        {"plot": "shapes", "model": str(getattr(model, "settings", {}).get("model", network))},
    )


def _network_and_shapes(model: LaneNet | LaneBlock | Activation) -> tuple[Network, Any]:
    if isinstance(model, Activation):
        return Network(((Lane.of(model.entry, model.units, 1),),)), {"0_0": model.shapes}
    return (model if isinstance(model, LaneBlock) else check_model(model)).network, model.shapes
