"""A lane network as an ordinary `torch.nn.Module`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from lanes.errors import LanesError, quote, whole
from lanes.models.network import Layer, Network
from lanes.models.weights import initial_weights, vector_size
from lanes.schema import Schema

Lanes = Iterable[int | str] | int | str

_PREDICTION_ROWS = 16_384


def span(units: range) -> slice:
    return slice(units.start, units.stop)


class Trace(NamedTuple):
    """One forward pass in the network's own units. The lists hold (samples, width) for each hidden layer."""

    preactivations: list[Tensor]
    activations: list[Tensor]
    output: Tensor


class LaneLayer(nn.Module):
    """A layer's linear blocks and batch norm: all that comes before its activations."""

    def __init__(self, layer: Layer, batch_norm: bool) -> None:
        super().__init__()
        self.sources = [span(block.source) for block in layer.blocks]
        # skip_init leaves torch's global random state alone; LaneNet fills in the weights.
        self.blocks = nn.ModuleList(
            nn.utils.skip_init(nn.Linear, len(block.source), len(block.target)) for block in layer.blocks
        )
        self.norm = nn.BatchNorm1d(layer.width) if batch_norm and layer.segments else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(
            _join([block(x[..., s]) for block, s in zip(self.blocks, self.sources, strict=True)])
        )


class LaneNet(nn.Module):
    """Maps (samples, inputs) to (samples, outputs), both in the user's units. A classifier gives logits.

    `weights` is the flat vector of `lanes.models.weights`; without it they are drawn from `seed`.
    `settings` records how the model was trained. A new model is in evaluation mode.
    """

    def __init__(
        self,
        network: Network,
        schema: Schema | None = None,
        *,
        weights: np.ndarray | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(network, Network):
            raise LanesError(
                f"The network is {quote(network)}. Give a Network, or for a model's name use "
                "`Settings(data, model).build_model()`."
            )
        self.network = network
        self.schema = schema or Schema.numbered(network.inputs)
        self.settings = dict(settings or {})
        self.layers = nn.ModuleList(LaneLayer(layer, network.batch_norm) for layer in network.layers)
        seed = whole("seed", seed, 0, 2**63 - 1)
        self.load_vector(initial_weights(network, seed) if weights is None else weights)
        self.eval()

    def forward(self, x: Tensor, off: Lanes = ()) -> Tensor:
        """`off` names lanes whose output is replaced by zero."""
        output = self.trace(x, off).output
        if (self.schema.target_scale, self.schema.target_shift) == (1, 0):
            return output
        return output.to(torch.result_type(output, x)) * self.schema.target_scale + self.schema.target_shift

    def trace(self, x: Tensor, off: Lanes = ()) -> Trace:
        """The forward pass with every hidden layer kept. `x` is in the user's units."""
        silent = self.network.find_lanes(off)
        # Slicing and broadcasting would let a wrong number of columns pass.
        if not torch.jit.is_tracing() and x.shape[-1:] != (self.network.inputs,):
            raise self._wrong_shape(x.shape)
        if self.schema.input_scale:
            x = x if x.is_floating_point() else x.float()
            x = (x - x.new_tensor(self.schema.input_shift)) / x.new_tensor(self.schema.input_scale)
        x = x.to(next(self.parameters()).dtype)
        preactivations, activations = [], []
        for layer, linear in zip(self.network.hidden, self.layers, strict=False):
            z = linear(x)
            x = _join(
                [
                    torch.zeros_like(z[..., span(segment.units)])
                    if layer.last and segment.lane in silent
                    else segment.applied.function(z[..., span(segment.units)])
                    for segment in layer.segments
                ]
            )
            preactivations.append(z)
            activations.append(x)
        return Trace(preactivations, activations, self.layers[-1](x))

    def predict(self, x: ArrayLike, off: Lanes = ()) -> np.ndarray:
        """(samples,) values, or for a classifier (samples, classes) probabilities, from (samples, inputs).

        A DataFrame's columns go by their names.
        """
        rows = self._rows(x)
        device, was_training = next(self.parameters()).device, self.training
        dtype = torch.float32 if device.type == "mps" else torch.float64  # Apple's GPUs have no float64
        off = self.network.find_lanes(off)
        self.eval()
        try:
            with torch.no_grad():
                parts = torch.tensor(np.ascontiguousarray(rows), dtype=dtype).split(_PREDICTION_ROWS)
                output = torch.cat([self(part.to(device), off).cpu().double() for part in parts])
        finally:
            self.train(was_training)
        return (output.softmax(1) if self.schema.classes else output[:, 0]).numpy()

    def _rows(self, x: Any) -> np.ndarray:
        inputs, columns = self.schema.inputs, list(getattr(x, "columns", ()))
        if set(inputs) <= set(columns):
            x = x[list(inputs)]
        elif any(isinstance(column, str) for column in columns):
            raise LanesError(
                f"The columns are {quote(columns)}, but the model's inputs are {quote(list(inputs))}. "
                "Rename them, or give an array in that order. lanes.predict also takes categories."
            )
        try:
            rows = np.asarray(x.detach().cpu().double().numpy() if isinstance(x, Tensor) else x, np.float64)
        except (TypeError, ValueError):
            raise LanesError(
                f"The inputs are {quote(x)}. Give an array of numbers; lanes.predict takes files and tables."
            ) from None
        if rows.ndim != 2 or rows.shape[1] != self.network.inputs:
            raise self._wrong_shape(rows.shape)
        return rows

    def _wrong_shape(self, shape: Iterable[int]) -> LanesError:
        return LanesError(
            f"The inputs have shape {tuple(shape)}, but this model takes {self.network.inputs} input(s). "
            f"Give an array of shape (samples, {self.network.inputs})."
        )

    def block(self, layer: int, number: int = 0) -> nn.Linear:
        """The `Linear` for `network.layers[layer].blocks[number]`."""
        return self.get_submodule(f"layers.{layer % len(self.layers)}.blocks.{number}")  # type: ignore[return-value]

    def vector(self) -> np.ndarray:
        """A copy of all weights and running statistics, flat."""
        return torch.cat([tensor.detach().flatten() for tensor in self._tensors()]).cpu().numpy()

    def load_vector(self, vector: np.ndarray) -> None:
        vector, size = np.asarray(vector), vector_size(self.network)
        if vector.shape != (size,):
            raise LanesError(f"The weights have shape {vector.shape}. This network needs ({size},).")
        tensors = self._tensors()
        with torch.no_grad():
            parts = torch.tensor(vector).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def _tensors(self) -> list[Tensor]:
        return [*self.parameters(), *(buffer for buffer in self.buffers() if buffer.is_floating_point())]

    def extra_repr(self) -> str:
        return str(self.network)


def check_model(model: object) -> LaneNet:
    if not isinstance(model, LaneNet):
        raise LanesError(
            f"The model is a {type(model).__name__}. Give a LaneNet, such as `result.model()` or "
            "`lanes.load_model(path)`."
        )
    return model


def _join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, -1)
