"""Take lanes out of a network, and refit the layers that read them."""

import copy
import itertools
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lanes.analysis.wiring import wiring
from lanes.data.dataset import Split
from lanes.models.activations import definitions_text
from lanes.models.module import LaneNet, Lanes, Trace, rows_at_once
from lanes.models.network import Network
from lanes.models.weights import trained_size
from lanes.utils.errors import LanesError
from lanes.utils.watching import stoppable

# Lanes are often nearly collinear. Without a ridge they get huge weights that cancel, which Adam cannot tune.
_RIDGE = 1e-4
MOST_CANDIDATES = 16

Kept = tuple[int, ...]
"""The numbers of the lanes that stay."""


def check_choice(network: Network, keep: Lanes | None, remove: Lanes | None) -> list[list[Kept]]:
    """List the sets of lanes that may stay in each module. One that `keep` leaves out keeps any one."""
    if keep is not None and remove is not None:
        raise LanesError("Both keep and remove are given. Name the lanes to keep, or those to remove.")
    names, options = network.lane_names, list[list[Kept]]()
    named = network.find_lanes(next((given for given in (keep, remove) if given is not None), ()))
    for module in range(len(network.modules)):
        lanes = [lane for lane, own in enumerate(network.lane_modules) if own == module]
        staying = tuple(lane for lane in lanes if (lane in named) == (remove is None))
        if remove is not None and not staying:
            raise LanesError(
                f"Removing {', '.join(names[lane] for lane in lanes)} would leave module {module + 1} empty, "
                "but the last lane of a module cannot be removed. Keep at least one."
            )
        options.append([staying] if staying else [(lane,) for lane in lanes])
    if len(names) == len(network.modules):
        raise LanesError(
            "Each module of this network has a single lane, and the last lane of a module cannot be removed. "
            "Use a layout with several lanes: D, T, Q, MM or DQL."
        )
    if sum(len(module[0]) for module in options) == len(names):
        raise LanesError(f"That keeps every lane. Leave out at least one of {', '.join(names)}.")
    return options


def delete_lanes(model: LaneNet, kept: Collection[int]) -> LaneNet:
    """Build a model of the lanes `kept`. It computes what `model` does with the others switched off."""
    new, places = cut_network(model.network, kept)
    settings = model.settings | {"model": str(new), "width": new.width, "depth": new.depth}
    settings |= {"define": definitions_text(new.definitions)} if model.network.definitions else {}
    weights = np.where(places < 0, 0, model.vector()[places]).astype(np.float32)
    return LaneNet(new, model.schema, weights=weights, settings=settings)


def cut_network(old: Network, kept: Collection[int]) -> tuple[Network, np.ndarray]:
    """Return the network of the lanes `kept`, and where each of its weights is in the old one, or -1."""
    by_module = itertools.groupby(sorted(kept), old.lane_modules.__getitem__)
    modules = tuple(tuple(old.lanes[lane] for lane in lanes) for _, lanes in by_module)
    new, (units, target, source) = replace(old, modules=modules), wiring(old)
    gone = np.concatenate([np.delete(*pair) for pair in zip(units, _kept_units(old, kept), strict=True)])
    # What stays keeps its order. Only the padding after the trained weights is new.
    places = np.flatnonzero((target >= 0) & ~np.isin(target, gone) & ~np.isin(source, gone))
    return new, np.insert(places, new.parameters, np.full(trained_size(new) - new.parameters, -1))


def outgoing_weights(network: Network) -> list[np.ndarray]:
    """Find, for each lane, the places of the weights by which the next layer reads it."""
    units, _, source = wiring(network)
    ends = [(own, layer) for own, layer in zip(units, network.hidden, strict=False) if layer.last]
    return [
        np.flatnonzero(np.isin(source, own[lane])) for own, layer in ends for lane in layer.lanes.values()
    ]


def _kept_units(network: Network, kept: Collection[int]) -> list[list[int]]:
    hidden = [
        [unit for lane, units in layer.lanes.items() if lane in kept for unit in units]
        for layer in network.hidden
    ]
    return [*hidden, list(range(network.outputs))]


class Refitter:
    """Cuts one model in many ways. Each layer that follows a module is then fitted, by least squares on
    `samples`, to what it computed before the cut. A regression's output is fitted to the targets instead."""

    @torch.no_grad()
    def __init__(self, model: LaneNet, samples: Split) -> None:
        self._model, self._x = model, torch.tensor(samples.x, dtype=torch.float64)
        precise = copy.deepcopy(model).double()
        activations = _trace(precise, self._x).activations
        self._goals = {
            number: precise.block(number)(activations[number - 1])
            for number, layer in enumerate(model.network.hidden, 1)
            if layer.last
        }
        if model.schema.task.least_squares:
            targets = torch.tensor(model.schema.scale_target(samples.y), dtype=torch.float64)
            self._goals[model.network.depth] = targets[:, None]

    @torch.no_grad()
    def __call__(self, kept: Collection[int]) -> LaneNet:
        cut, units = delete_lanes(self._model, kept).double(), _kept_units(self._model.network, kept)
        for number, goal in self._goals.items():
            source = _trace(cut, self._x).activations[number - 1]
            _fit(cut.block(number), source, goal[:, units[number]])
        if cut.network.batch_norm:
            _renormalise(cut, self._x)
        return cut.float()


def refitted_cuts(
    model: LaneNet, samples: Split, options: list[list[Kept]], loss: Callable[[LaneNet], float]
) -> dict[Kept, LaneNet]:
    """Make a cut for each way to choose among the modules' `options`.

    Of too many, a beam search by `loss` keeps some. A lane that has faded away stays only if it is named.
    """
    vector = model.vector()
    read = [vector[places].any() for places in outgoing_weights(model.network)]
    refit, modules = Refitter(model, samples), model.network.lane_modules
    beam: list[Kept] = [()]
    for module, choices in enumerate(options):
        live = [choice for choice in choices if any(read[lane] for lane in choice)]
        beam = [kept + choice for kept, choice in itertools.product(beam, live or choices)]
        if len(beam) > MOST_CANDIDATES:
            later = tuple(lane for lane, own in enumerate(modules) if own > module)
            losses = [loss(refit(kept + later)) for kept in stoppable(beam)]
            beam = [beam[number] for number in np.argsort(losses)[:MOST_CANDIDATES]]
    return {kept: refit(kept) for kept in stoppable(beam)}


def _trace(model: LaneNet, x: Tensor) -> Trace:
    """Do `model.trace(x)` in parts, between which it can be stopped."""
    parts = [model.trace(part) for part in stoppable(x.split(rows_at_once(model.network)))]
    if len(parts) == 1:
        return parts[0]
    before, after, outputs = zip(*parts, strict=True)
    z, a = ([torch.cat(layer) for layer in stoppable(zip(*each, strict=True))] for each in (before, after))
    return Trace(z, a, torch.cat(outputs))


def _fit(linear: nn.Linear, source: Tensor, goal: Tensor) -> None:
    """The ridge pulls towards the weights as they were, so a unit that never varies keeps its own."""
    centred, missing = source - source.mean(0), goal - linear(source)
    spread = centred.square().mean(0).sqrt()
    spread = torch.maximum(spread, 1e-3 * spread.max()).clamp(min=1e-12)
    centred /= spread
    gram = centred.T @ centred / len(source) + _RIDGE * torch.eye(len(spread), dtype=source.dtype)
    change = (torch.linalg.solve_ex(gram, centred.T @ missing / len(source))[0] / spread[:, None]).T
    offset = missing.mean(0) - change @ source.mean(0)
    if change.float().isfinite().all() and offset.float().isfinite().all():
        linear.weight.add_(change)
        linear.bias.add_(offset)


def _renormalise(model: LaneNet, x: Tensor) -> None:
    """Give batch norm the statistics it now meets, keeping the function. Training would jolt it otherwise."""
    for number, z in enumerate(_trace(model, x).preactivations):
        norm: Any = model.get_submodule(f"layers.{number}.norm")
        usable = (norm.weight.abs() > 1e-6) & z.isfinite().all(0)
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        mean, variance = (z.mean(0) - norm.bias) / gain + norm.running_mean, z.var(0, correction=0) / gain**2
        scale = gain * (variance + norm.eps).sqrt()
        tensors = norm.running_mean, norm.running_var, norm.weight, norm.bias
        for tensor, value in zip(tensors, (mean, variance, scale, z.mean(0)), strict=True):
            tensor.copy_(torch.where(usable, value, tensor))
