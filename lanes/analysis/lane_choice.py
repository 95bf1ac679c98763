"""Which lanes Lane-Loss chooses, and why its choice need not be what the output depends on."""

from collections.abc import Sequence

import numpy as np
import torch
import xarray as xr
from numpy.typing import ArrayLike

from lanes.analysis.probe import SAMPLES, Probe, array, named, quiet
from lanes.data.dataset import Data
from lanes.models.module import LaneNet, span
from lanes.training.result import Result
from lanes.utils.arrays import float_array
from lanes.utils.errors import LanesError, quote
from lanes.utils.watching import stoppable


def chosen_lanes(trained: Result | xr.Dataset) -> xr.Dataset:
    """Count the runs in which each lane ended with its module's largest share (Brändle's Figs. 5.15–5.20).

    Parameters
    ----------
    trained
        The result of `train`, or one configuration of a sweep, trained with Lane-Loss.

    Returns
    -------
    xr.Dataset
        By `lane`: the number of runs that have `chosen` it, and its mean final `share`.
    """
    runs = trained.runs if isinstance(trained, Result) else trained
    if not isinstance(runs, xr.Dataset) or "lane_share" not in runs or runs["lane_share"].isnull().all():
        raise LanesError(
            "These runs have no lane shares. Train for an epoch or more with lane_loss='weights', "
            "'contribution', 'variance' or 'fade'."
        )
    shares, names = runs["lane_share"], runs.coords.get("lane_name", runs["lane"])
    if extra := [str(name) for name in names.dims if name != "lane" and names.sizes[name] > 1]:
        raise LanesError(f"This sweep has several values of {', '.join(extra)}. Select one, with `.sel`.")
    if "epoch" in shares.dims:  # a run that ended early, or diverged, counts with its last shares
        last = shares.notnull().all("lane").cumsum("epoch").argmax("epoch")
        shares = shares.isel(epoch=last)
    lanes = [str(name) for name in names.values.ravel() if name]
    values = shares.transpose(..., "lane").values.reshape(-1, shares.sizes["lane"])[:, : len(lanes)]
    values, modules = values[np.isfinite(values).all(1)], _modules(lanes)
    counts = np.zeros(len(lanes), int)
    for module in np.unique(modules):
        own = np.where(modules == module, values, -1)
        leading = own == own.max(1, keepdims=True)
        counts += leading[leading.sum(1) == 1].sum(0)  # a tie, as before a fade begins, is no choice
    variables = {
        "chosen": named("lane", counts, "runs that chose the lane"),
        "share": named("lane", values.sum(0) / max(len(values), 1), "mean final share"),
    }
    coords = {"lane": lanes, "module": ("lane", modules)}
    return xr.Dataset(variables, coords, {"plot": "chosen_lanes", "runs": len(values)})


def _modules(lanes: Sequence[str]) -> np.ndarray:
    """Read the modules' numbers from names such as `2:Sine`."""
    return np.array([int(name.rpartition(":")[0] or 1) - 1 for name in lanes])


@quiet
def unit_contributions(
    model: LaneNet, data: Data | str, *, at: ArrayLike | None = None, samples: int | None = SAMPLES
) -> xr.Dataset:
    """Compare what a lane's units send on one by one and together (Brändle's Figs. 5.22, 5.23).

    A unit's contribution is its last activation times an outgoing weight.

    Parameters
    ----------
    model
        The trained model. It is not changed.
    data
        Its data set, or the name or formula of one.
    at
        One input (inputs,) in the user's units, to take in place of the validation samples.
    samples
        At most so many validation samples are used. None takes all.

    Returns
    -------
    xr.Dataset
        By `lane`: `unit` is the contributions' mean magnitude, `whole` the mean magnitude of their sum, and
        `varying` the same once the sum's median is taken off: the part that no bias can replace. Means are
        over samples and the next layer's units. The last module's are in the user's units.
    """
    probe = Probe(model, data)
    network = probe.network
    if at is None:
        x = probe.samples("validation" if len(probe.data.validation.y) else "train", samples).x
    else:
        x, inputs = float_array(at).reshape(1, -1), len(model.schema.inputs)
        if x.size != inputs or not np.isfinite(x).all():
            raise LanesError(f"at is {quote(at)}. Give {inputs} finite number(s), one for each input.")
    traces = [probe.trace(part).activations for part in probe.batches(x)]
    figures = np.zeros((3, len(network.lanes)))
    for number, layer in enumerate(network.hidden):
        if not layer.last:
            continue
        activations = torch.cat([trace[number] for trace in traces]).to(probe.precise)
        scale = probe.tensor(np.abs(model.schema.task.output_scales if number == network.depth - 1 else [1]))
        outgoing = probe.model.block(number + 1).weight.to(probe.precise) * scale[:, None]
        for lane, units in stoppable(layer.lanes.items()):
            a, w = activations[:, span(units)], outgoing[:, span(units)]
            sent = a @ w.T
            unit = (a.abs().mean(0) * w.abs().mean(0)).mean()
            varying = (sent - sent.median(0).values).abs().mean()
            figures[:, lane] = array(torch.stack([unit, sent.abs().mean(), varying]))
    variables = {
        "unit": named("lane", figures[0], "mean |contribution| of a unit"),
        "whole": named("lane", figures[1], "mean |contribution| of the whole lane"),
        "varying": named("lane", figures[2], "mean |contribution − its median| of the whole lane"),
    }
    coords = {"lane": list(network.lane_names), "module": ("lane", list(network.lane_modules))}
    return xr.Dataset(variables, coords, probe.attrs("unit_contributions"))
