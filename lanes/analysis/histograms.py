"""How each lane's activations are distributed, and how much of the lane is dead or saturated."""

from functools import lru_cache

import numpy as np
import torch
import xarray as xr

from lanes.analysis.groups import group_names, unit_groups
from lanes.analysis.probe import SAMPLES, Probe, array, named, quiet
from lanes.data.dataset import Data
from lanes.models.activations import ActivationSpec
from lanes.models.module import LaneNet, Lanes, span
from lanes.models.weights import unit_shapes
from lanes.utils.errors import checked_int
from lanes.utils.watching import checkpoint

DEAD_RANGE = 1e-6
SATURATED_SLOPE = 0.05


@quiet
def activation_histograms(
    model: LaneNet,
    data: Data | str,
    *,
    off: Lanes = (),
    by: str = "lane",
    bins: int = 32,
    split: str = "test",
    samples: int | None = SAMPLES,
) -> xr.Dataset:
    """Measure how each lane's activations are spread, and whether it is dead or saturated.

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
    bins
        The number of bins in each histogram.
    split
        "test", "validation", "train" or "ood". Use "validation" to choose a model or a lane by the result.
    samples
        At most so many samples of the split are used, the same ones every time. None takes all.

    Returns
    -------
    xr.Dataset
        Over (`layer`, `lane`): the `share` of activations in each `bin` from `low` to `high`. `dead` is the
        share of units whose activation varies by no more than 1e-6 over the samples. `saturated` is the share
        of activations in a tail, with under 5 % of the steepest slope, of a function that levels off at both
        ends, such as Tanh. A lane is NaN in layers that it does not reach.
    """
    probe, bins = Probe(model, data, off), checked_int("bins", bins, 1, 10_000)
    hidden, layers = probe.network.hidden, unit_groups(probe.network, by)
    names = group_names(layers)
    x, _ = probe.samples(split, samples)
    shape = len(layers), len(names)
    share, (low, high, dead, saturated) = np.full((*shape, bins), np.nan), np.full((4, *shape), np.nan)
    traces = [probe.trace(part) for part in probe.batches(x)]
    segments = unit_shapes(probe.network, model.vector())
    for number, (layer, groups) in enumerate(zip(hidden, layers, strict=True)):
        checkpoint()
        z = array(torch.cat([trace.preactivations[number] for trace in traces]))
        a = array(torch.cat([trace.activations[number] for trace in traces]))
        constant, in_tail = np.ptp(a, 0) <= DEAD_RANGE, np.zeros(layer.width)
        for segment, shapes in segments[number]:
            left, right = _tails(segment.applied, shapes) if segment.learnt else _fixed_tails(segment.applied)
            part = z[:, span(segment.units)]
            in_tail[span(segment.units)] = ((part < left) | (part > right)).mean(0)
        for name, units in groups.items():
            cell = number, names.index(name)
            dead[cell], saturated[cell] = constant[units].mean(), in_tail[units].mean()
            share[cell], low[cell], high[cell] = _histogram(a[:, units], bins)
    dims = ("layer", "lane")
    return xr.Dataset(
        {
            "share": named((*dims, "bin"), share, "share of activations"),
            "low": named(dims, low, "lower edge of the first bin"),
            "high": named(dims, high, "upper edge of the last bin"),
            "dead": named(dims, dead, "share of units that are dead"),
            "saturated": named(dims, saturated, "share of activations that are saturated"),
        },
        {"layer": np.arange(1, len(layers) + 1), "lane": names},
        probe.attrs("histograms", split=split.lower()),
    )


def _histogram(values: np.ndarray, bins: int) -> tuple[np.ndarray, float, float]:
    """What is not finite falls in no bin, so the shares then sum to less than one."""
    kept = values[np.isfinite(values)]
    if not kept.size:
        return np.zeros(bins), np.nan, np.nan
    low, high = kept.min(), kept.max()
    if high - low <= DEAD_RANGE:
        low, high = low - max(abs(low), 1) / 2, high + max(abs(high), 1) / 2
    places = np.minimum(((kept - low) * (bins / (high - low))).astype(int), bins - 1)
    return np.bincount(places, minlength=bins) / values.size, low, high


@lru_cache(maxsize=64)
def _fixed_tails(activation: ActivationSpec) -> np.ndarray:
    return _tails(activation, np.empty((0, 1)), 6001)


def _tails(activation: ActivationSpec, shapes: np.ndarray, points: int = 241) -> np.ndarray:
    """Return the inputs, (2, units), below and above which each unit is saturated. Any function will do."""
    reach = np.geomspace(1e-3, 1e3, points)
    z = np.concatenate([-reach[::-1], reach])
    value, slope = activation.curve(np.tile(z, (shapes.shape[1], 1)), *shapes[:, :, None])
    height = np.ptp(value, 1)
    level = np.maximum(np.ptp(value[:, z < -100], 1), np.ptp(value[:, z > 100], 1)) < 0.05 * height
    level &= height < 1e3 * np.ptp(value[:, np.abs(z) < 10], 1)  # not just by a ceiling against overflow
    steep = np.abs(slope) >= SATURATED_SLOPE * np.abs(slope).max(1, keepdims=True)
    return np.where(level, [z[steep.argmax(1)], z[::-1][steep[:, ::-1].argmax(1)]], [[-np.inf], [np.inf]])
