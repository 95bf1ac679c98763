"""The network as a picture: lanes in colour, a heatmap for each unit, and edges by weight."""

import base64
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from lanes.analysis.plane import Plane
from lanes.analysis.probe import Probe, quiet
from lanes.data.dataset import Interval
from lanes.declarations.settings import FADE
from lanes.explorer.state.live import Snapshot
from lanes.models.network import Layer, Network
from lanes.models.weights import slots
from lanes.plots.base.style import lane_colour
from lanes.utils.text import shortened_apart

ALL_UNITS = 32
"""A layer up to this wide is drawn whole. Of a wider one, about `SOME_UNITS` are."""
SOME_UNITS = 20
MOST_ENDS = 10
CAPTION = 12  # characters
RESOLUTION = 28
_IMAGE_SAMPLES = 400
_EDGE = ("source", "target", "weight")


class Picture(NamedTuple):
    """`plan` changes with the settings. `paint` holds the bytes that change as the network learns.

    `numbers()` gives what is drawn, unrounded.
    """

    plan: dict[str, Any]
    paint: dict[str, Any]
    numbers: Callable[[], xr.Dataset]


def shown_units(layer: Layer) -> list[range]:
    """For each segment, its first units."""
    share = 1.0 if layer.width <= ALL_UNITS else SOME_UNITS / layer.width
    return [segment.units[: max(1, round(len(segment.units) * share))] for segment in layer.segments]


@quiet
def picture(shown: Snapshot, view: Interval | None, inputs: Sequence[str] | None) -> Picture:
    probe = Probe(shown.model, shown.data, shown.off)
    network, schema, image = probe.network, probe.schema, None if inputs else shown.data.image_shape
    hidden = [[unit for units in shown_units(layer) for unit in units] for layer in network.hidden]
    outputs = list(range(min(network.outputs, MOST_ENDS)))
    if image is None:
        plane = Plane(shown.data, view, RESOLUTION, inputs, None)
        sources = list(range(network.inputs)) if network.inputs <= MOST_ENDS else sorted(plane.columns)
        x, shape = plane.points, (1, *plane.shape)[-2:]
    else:
        sources, x, shape = [], probe.samples("train", _IMAGE_SAMPLES).x, image[1:]
    trace = probe.trace(probe.tensor(x))
    output = schema.task.predictions(trace.output)
    parts = [a[:, units] for a, units in zip([*trace.activations, output], [*hidden, outputs], strict=True)]
    responses = torch.cat(parts, 1).double().numpy().T
    if image is None:
        own = shown.model.schema
        derived = own.feed(own.scale_inputs(x))[:, x.shape[1] :]
        maps = np.concatenate([np.c_[x, derived][:, sources].T, responses])
    else:
        # A slice through two pixels says nothing. How a unit covaries with each pixel shows what excites it.
        grey = x.reshape(len(x), *image).mean(1)[:, ::-1].reshape(len(x), -1)
        maps = np.concatenate([grey[:1], (responses - responses.mean(1, keepdims=True)) @ grey])
    low, high = maps.min(1), maps.max(1)
    shades = np.nan_to_num((maps - low[:, None]) / (high - low)[:, None], posinf=0, neginf=0)
    lanes = zip(network.lane_names, network.lanes, strict=True)
    plan_inputs = [shown.model.schema.fed[column] for column in sources] or [f"{shape[0]} × {shape[1]}"]
    plan_outputs = [schema.task.output_names[column] for column in outputs]
    plan = {
        "shape": list(shape),
        "images": image is not None,
        "inputs": plan_inputs,
        "sources": sources,
        "more_inputs": 0 if image else network.inputs - len(sources),
        "layers": [_layer_plan(layer) for layer in network.hidden],
        "outputs": plan_outputs,
        "captions": shortened_apart([*plan_inputs, *plan_outputs], CAPTION),
        "more_outputs": network.outputs - len(outputs),
        "lanes": [[name, lane_colour(name), max(lane.widths)] for name, lane in lanes],
    }
    edges = _edges(network, shown.weights, [sources, *hidden, outputs])
    paint = {
        "shades": _text((shades * 255).round().astype(np.uint8)),
        "extremes": _text(np.stack([low, high], 1).astype("<f4")),
        "edges": [_text(layer.astype("<f4")) for layer in edges],
        "strengths": _strengths(shown),
    }
    axes = {"y": np.arange(shape[0])[::-1], "x": np.arange(shape[1])} if image else plane.coords()
    return Picture(plan, paint, partial(_numbers, plan, maps, edges, axes))


def _strengths(shown: Snapshot) -> list[float]:
    """For each lane, from 1 down to 0 as it fades."""
    modules = np.array(shown.model.network.lane_modules)
    if shown.settings.lane_loss != FADE or not shown.epoch:
        return [1.0] * len(modules)
    shares = shown.result.runs["lane_share"].values[shown.run, shown.epoch]
    return (shares / (shares * (modules[:, None] == modules)).max(1)).round(2).tolist()


def _numbers(plan: dict[str, Any], maps: np.ndarray, edges: list[np.ndarray], axes: dict) -> xr.Dataset:
    hidden = [
        [f"layer {number} unit {unit + 1} ({name})" for _, _, name, unit in layer["units"]]
        for number, layer in enumerate(plan["layers"], 1)
    ]
    columns = [[f"input {n}" for n in plan["inputs"]], *hidden, [f"output {n}" for n in plan["outputs"]]]
    rows = [
        (before[source], after[target], layer[target, source])
        for layer, before, after in zip(edges, columns, columns[1:], strict=False)
        for target, source in np.argwhere(~np.isnan(layer))
    ]
    dims = ("y", "x")[-len(axes) :]
    variables = {name: ("edge", [row[at] for row in rows]) for at, name in enumerate(_EDGE)}
    squares = maps.reshape(len(maps), *plan["shape"][-len(dims) :])
    units = [name for column in columns for name in column]
    return xr.Dataset(variables | {"square": (("unit", *dims), squares)}, axes | {"unit": units})


def _layer_plan(layer: Layer) -> dict[str, Any]:
    units = [
        [segment.lane, lane_colour(segment.activation), segment.applied.name, unit]
        for segment, some in zip(layer.segments, shown_units(layer), strict=True)
        for unit in some
    ]
    return {"module": layer.module, "last": layer.last, "units": units}


def _edges(network: Network, weights: np.ndarray, shown: list[list[int]]) -> list[np.ndarray]:
    """For each layer (targets, sources) among the units shown: the weights, NaN where there is no edge."""
    layers = []
    for layer, place, before, after in zip(network.layers, slots(network), shown, shown[1:], strict=False):
        edges = np.full((len(after), len(before)), np.nan)
        for block, slot in zip(layer.blocks, place.weights, strict=True):
            matrix = weights[slot].reshape(len(block.target), len(block.source))
            (rows, targets), (columns, sources) = _within(after, block.target), _within(before, block.source)
            edges[np.ix_(rows, columns)] = matrix[np.ix_(targets, sources)]
            if not before:  # an image is one tile, and an edge from it stands for all its pixels
                edges = np.sqrt((matrix[targets] ** 2).sum(1, keepdims=True))
        layers.append(edges)
    return layers


def _within(units: list[int], part: range) -> tuple[list[int], list[int]]:
    """Of the units that lie in `part`, their places in the list and in the part."""
    places = [place for place, unit in enumerate(units) if unit in part]
    return places, [units[place] - part.start for place in places]


def _text(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()
