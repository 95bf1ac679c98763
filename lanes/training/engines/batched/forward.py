"""The forward pass of many runs at once. Activations are (runs, units, samples)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lanes.models.activations import ActivationSpec
from lanes.models.module import span
from lanes.models.network import Network, Segment
from lanes.models.weights import shape_area, slots
from lanes.training.engines.batched.devices import multiply

NORM_EPSILON = 1e-5  # torch.nn.BatchNorm1d's


class LayerWeights(NamedTuple):
    """These are views of (runs, vector size). Matrices are (runs, target, source), biases (runs, target, 1),
    batch norm's four tensors (runs, units), and the shapes of all layers (runs, any, 1)."""

    matrices: list[Tensor]
    biases: list[Tensor]
    scale: Tensor
    shift: Tensor
    mean: Tensor
    variance: Tensor
    shapes: Tensor


class Pass(NamedTuple):
    """`sources` and `products` are every block's input and output, and `norms` every batch norm's. `lanes`
    holds, for each module, its lanes' last activations. Without autograd, only the output is kept."""

    sources: list[Tensor]
    products: list[Tensor]
    norms: list[tuple[Tensor, Tensor]]
    lanes: list[list[Tensor]]

    @property
    def output(self) -> Tensor:
        return self.products[-1]


class Piece(NamedTuple):
    """A piece is some neighbouring units of a lane, with their slice of the shapes.

    If runs differ in their activations, it has several. `masks` then says for each which columns of
    `Forward.masks` mark its units, and after them give, parameter by parameter, their places in the shapes.
    """

    width: int
    lane: int
    activations: tuple[ActivationSpec, ...]
    shapes: slice = slice(0)
    masks: tuple[slice, ...] = ()


class Forward:
    """This holds what the runs' networks share. `masks` (runs, any) says how their activations differ.

    The activations named in `on_host` are worked out on the CPU, wherever the rest is.
    """

    def __init__(self, networks: Sequence[Network], on_host: Sequence[str] = ()) -> None:
        self.network = networks[0]
        self.learns_shapes = any(network.shape_parameters for network in networks)
        self._pieces: list[list[Piece]] = []
        self.masks = np.zeros((len(networks), 0), bool)
        placed = {network: _placed_segments(network) for network in set(networks)}
        for number, layer in enumerate(self.network.hidden):
            first, *others = (each[number] for each in placed.values())
            if all(other == first for other in others):
                pieces = [Piece(len(s.units), s.lane, (s.applied,), shapes) for s, shapes in first]
            else:
                runs = [placed[network][number] for network in networks]
                pieces = [self._mixed_piece(runs, lane, units) for lane, units in layer.lanes.items()]
            self._pieces.append([_with_host_fallback(piece, on_host) for piece in pieces])

    def _mixed_piece(self, runs: list[list[tuple[Segment, slice]]], lane: int, units: range) -> Piece:
        marks: dict[ActivationSpec, np.ndarray] = {}
        for run, segments in enumerate(runs):
            for segment, shapes in segments:
                if segment.lane == lane:
                    if segment.applied not in marks:
                        kind = np.int64 if segment.learnt else bool
                        marks[segment.applied] = np.zeros((len(runs), 1 + segment.learnt, units.stop), kind)
                    own = marks[segment.applied][run, :, span(segment.units)]
                    own[0], own[1:] = 1, np.arange(shapes.start, shapes.stop).reshape(own[1:].shape)
        columns = []
        for mark in marks.values():
            start = self.masks.shape[1]
            self.masks = np.hstack([self.masks, mark[:, :, span(units)].reshape(len(runs), -1)])
            columns.append(slice(start, self.masks.shape[1]))
        return Piece(len(units), lane, tuple(marks), masks=tuple(columns))

    def views(self, vectors: Tensor) -> list[LayerWeights]:
        """Return views of `vectors` by layer. Through `.data` autograd sees them as unrelated leaves, so
        updating the running statistics does not count as changing the weights."""
        layers, shapes = [], vectors[:, shape_area(self.network), None].data
        for layer, place in zip(self.network.layers, slots(self.network), strict=True):
            matrices = [
                vectors[:, where].unflatten(1, (len(block.target), len(block.source))).data
                for block, where in zip(layer.blocks, place.weights, strict=True)
            ]
            biases = [vectors[:, where, None].data for where in place.biases]
            norm = (place.scale, place.shift, place.mean, place.variance)
            scale, shift, mean, variance = (vectors[:, where].data for where in norm)
            layers.append(LayerWeights(matrices, biases, scale, shift, mean, variance, shapes))
        return layers

    def __call__(self, layers: list[LayerWeights], masks: Tensor, x: Tensor, training: bool) -> Pass:
        """Pass `x` (runs, inputs, samples) forward. Autograd, if it is on, follows from the products on."""
        record, sources, recording = Pass([], [], [], []), [x], torch.is_grad_enabled()

        def blocks(weights: LayerWeights, sources: list[Tensor]) -> list[Tensor]:
            products = list(map(multiply, weights.matrices, sources, weights.biases))
            if recording:
                record.sources.extend(sources)
                record.products.extend(product.requires_grad_() for product in products)
            else:
                record.products[:] = products
            return products

        for layer, pieces, weights in zip(self.network.hidden, self._pieces, layers, strict=False):
            parts = blocks(weights, sources)
            if self.network.batch_norm:
                parts = [_normalise(z := _join(parts), weights, training)]
                if recording:
                    record.norms.append((z, parts[0]))
            if len(parts) != len(pieces):
                parts = list(_join(parts).split([piece.width for piece in pieces], 1))
            lanes: dict[int, list[Tensor]] = {lane: [] for lane in layer.lanes}
            for piece, z in zip(pieces, parts, strict=True):
                lanes[piece.lane].append(_activate(piece, z, masks, weights.shapes))
            sources = [_join(lane) for lane in lanes.values()]
            if layer.last:
                if recording:
                    record.lanes.append(sources)
                sources = [_join(sources)]
        blocks(layers[-1], sources)
        return record


def _join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, 1)


def _with_host_fallback(piece: Piece, on_host: Sequence[str]) -> Piece:
    def detour(entry: ActivationSpec) -> ActivationSpec:
        return replace(entry, function=lambda z: entry.function(z.cpu()).to(z.device))

    return piece._replace(activations=tuple(detour(e) if e.name in on_host else e for e in piece.activations))


def _placed_segments(network: Network) -> list[list[tuple[Segment, slice]]]:
    """Return each hidden layer's segments, with their slices of the shapes."""
    first = shape_area(network).start
    shapes = ([slice(at.start - first, at.stop - first) for at in place.shapes] for place in slots(network))
    return [list(zip(layer.segments, next(shapes), strict=True)) for layer in network.hidden]


def _activate(piece: Piece, z: Tensor, masks: Tensor, shapes: Tensor) -> Tensor:
    def by_parameter(values: Tensor) -> tuple[Tensor, ...]:
        return values.unflatten(1, (-1, piece.width)).unbind(1)

    if not piece.masks:
        (entry,) = piece.activations
        return entry.function(z, *(by_parameter(shapes[:, piece.shapes]) if entry.parameters else ()))
    result = z
    for entry, columns in zip(piece.activations, piece.masks, strict=True):
        marks = masks[:, columns, None]
        mask, places = marks[:, : piece.width].bool(), marks[:, piece.width :]
        own = by_parameter(shapes.gather(1, places)) if entry.parameters else ()
        # The inner `where`s keep a function's NaN slope on another's units out of their gradient.
        parameters = [
            torch.where(mask, x, start) for x, (_, start) in zip(own, entry.parameters, strict=True)
        ]
        result = torch.where(mask, entry.function(torch.where(mask, z, 1.0), *parameters), result)
    return result


def _normalise(z: Tensor, weights: LayerWeights, training: bool) -> Tensor:
    """Every unit of every run is one channel of a single batch norm."""
    mean, variance = weights.mean.flatten().clone(), weights.variance.flatten().clone()
    scale, shift = weights.scale.contiguous().flatten(), weights.shift.contiguous().flatten()
    # Not `functional.batch_norm`: cuDNN's version limits the number of channels.
    normalised = torch.native_batch_norm(
        z.flatten(0, 1)[None], scale, shift, mean, variance, training, momentum=0.1, eps=NORM_EPSILON
    )[0]
    if training:
        weights.mean.copy_(mean.view_as(weights.mean))
        weights.variance.copy_(variance.view_as(weights.variance))
    return normalised.view_as(z)
