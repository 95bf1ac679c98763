"""A lane network as an ordinary `torch.nn.Module`."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from lanes.data.alignment import aligned
from lanes.data.dataset import Data
from lanes.data.matching import matched_inputs, warn_of_extrapolation
from lanes.data.schema import Schema
from lanes.models.calibration import Calibration, digest
from lanes.models.network import Layer, Network
from lanes.models.weights import initial_weights, trained_size, vector_size
from lanes.tables.frames import frame_table
from lanes.utils.errors import LanesError, checked_int, quote
from lanes.utils.watching import stoppable

Lanes = Iterable[int | str] | int | str

_PREDICTION_ROWS, _CALIBRATION_ROWS = 16_384, 4000
_WORK_AT_ONCE = 2_000_000_000  # multiply-adds


class _NoSeed(int):
    """The default of `seed`. It is 0 to programs that read the signature, but can be told from a given 0."""


_NO_SEED = _NoSeed()


def span(units: range) -> slice:
    return slice(units.start, units.stop)


def precise(device: torch.device) -> torch.dtype:
    """The type for values in the user's units, where float32 would drop a timestamp's last digits."""
    return torch.float32 if device.type == "mps" else torch.float64  # Apple's GPUs have no float64


def rows_at_once(network: Network) -> int:
    """How many samples pass through in a fraction of a second."""
    return max(1, _WORK_AT_ONCE // network.parameters)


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
        # On the meta device no random numbers are drawn. `to_empty` would then import SymPy, which is slow.
        self.blocks = nn.ModuleList(
            nn.Linear(len(block.source), len(block.target), device="meta") for block in layer.blocks
        )
        for linear in self.blocks:
            for name, meta in list(linear.named_parameters()):
                setattr(linear, name, nn.Parameter(torch.empty(meta.shape, device="cpu")))
        self.norm = nn.BatchNorm1d(layer.width) if batch_norm and layer.segments else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        z = _join([block(x[..., s]) for block, s in zip(self.blocks, self.sources, strict=True)])
        # Batch norm would take the second of three dimensions for the units.
        return self.norm(z if z.ndim == 2 else z.reshape(-1, z.shape[-1])).reshape(z.shape)


class LaneNet(nn.Module):
    """A network as a torch module, from (..., inputs) to (..., outputs), both in the user's units.

    Its `shapes` has the activations' own parameters, as (parameters, units) under keys such as `0_1`, for the
    second segment of the first layer.

    Parameters
    ----------
    network
        What to build.
    schema
        The names and scaling of inputs and target, as in `Data.schema`. By default x1, x2, …, unscaled.
    weights
        Flat weights (vector size,), as from `vector`. With them the model starts in evaluation mode, and
        without them in training mode.
    seed
        Draws the weights, if none are given. When it is left out, torch's generator does.
    settings
        A record of how the model was trained, as from `Settings.to_dict`.
    """

    def __init__(
        self,
        network: Network,
        schema: Schema | None = None,
        *,
        weights: np.ndarray | None = None,
        seed: int = _NO_SEED,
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
        self.calibration: Calibration | None = None
        self.layers = nn.ModuleList(LaneLayer(layer, network.batch_norm) for layer in network.layers)
        self.shapes = nn.ParameterDict()
        for number, layer in enumerate(network.hidden):
            for position, segment in enumerate(layer.segments):
                if segment.learnt:
                    empty = torch.empty(segment.learnt, len(segment.units))
                    self.shapes[f"{number}_{position}"] = nn.Parameter(empty)
        if seed is _NO_SEED and weights is None:
            seed = int(torch.randint(2**62, (), device="cpu"))
        seed = checked_int("seed", seed, 0, 2**63 - 1)
        self.load_vector(initial_weights(network, seed) if weights is None else weights)
        self.train(weights is None)

    def forward(self, x: Tensor, off: Lanes = ()) -> Tensor:
        """Run the network.

        Parameters
        ----------
        x
            Inputs of shape (..., inputs), in the user's units.
        off
            Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.

        Returns
        -------
        Tensor
            (..., outputs) in the user's units. A classifier gives logits.
        """
        output = self.trace(x, off).output
        if (self.schema.target_scale, self.schema.target_shift) == (1, 0) and not self.schema.targets:
            return output
        dtype = torch.result_type(output, x) if x.is_floating_point() else precise(x.device)
        return self.schema.task.in_units(output.to(precise(x.device))).to(dtype)

    def trace(self, x: Tensor, off: Lanes = ()) -> Trace:
        """The forward pass with every hidden layer kept.

        Parameters
        ----------
        x
            Inputs of shape (..., inputs), in the user's units.
        off
            Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.

        Returns
        -------
        Trace
            `preactivations` and `activations`, each a list with (..., width) for every hidden layer, and the
            `output` (..., outputs) in the network's own units.
        """
        silent = self.network.find_lanes(off)
        # Slicing and broadcasting would let a wrong number of columns pass.
        if not torch.jit.is_tracing() and x.shape[-1:] != (len(self.schema.inputs),):
            raise self._wrong_shape(x.shape)
        if self.schema.input_scale:
            x = self.schema.scale_inputs(x.to(precise(x.device)), torch)
        x = self.schema.feed(x, torch).to(next(self.parameters()).dtype)
        preactivations, activations = [], []
        for number, (layer, linear) in enumerate(zip(self.network.hidden, self.layers, strict=False)):
            z = linear(x)
            x = _join(
                [
                    torch.zeros_like(z[..., span(segment.units)])
                    if layer.last and segment.lane in silent
                    else segment.applied.function(z[..., span(segment.units)], *self._shape(number, position))
                    for position, segment in enumerate(layer.segments)
                ]
            )
            preactivations.append(z)
            activations.append(x)
        return Trace(preactivations, activations, self.layers[-1](x))

    def _shape(self, layer: int, segment: int) -> tuple[Tensor, ...]:
        """One (units,) tensor for each parameter of that segment's activation."""
        key = f"{layer}_{segment}"
        return self.shapes[key].unbind() if key in self.shapes else ()

    def predict(self, x: ArrayLike, off: Lanes = (), *, warn: bool = True) -> np.ndarray:
        """Predict in evaluation mode, without gradients.

        Parameters
        ----------
        x
            An array (samples, inputs) in the user's units, or a DataFrame. Its columns go by their names, and
            may hold categories, dates and gaps, as the training table did.
        off
            Lanes whose output is replaced by zero, by number or by name, as in `Network.lane_names`.
        warn
            Whether to log a warning of rows outside the training range.

        Returns
        -------
        np.ndarray
            Values (samples,), or with several outputs (samples, outputs). A classifier gives probabilities
            (samples, classes).
        """
        rows = self._rows(x)
        if warn:
            warn_of_extrapolation(rows, self.schema)
        device, was_training = next(self.parameters()).device, self.training
        off = self.network.find_lanes(off)
        self.eval()
        try:
            with torch.no_grad():
                parts = torch.tensor(np.ascontiguousarray(rows), dtype=precise(device)).split(
                    min(_PREDICTION_ROWS, rows_at_once(self.network))
                )
                output = torch.cat([self(part.to(device), off).cpu().double() for part in stoppable(parts)])
        finally:
            self.train(was_training)
        return self.schema.task.predictions(output).squeeze(1).numpy()

    def _rows(self, x: Any) -> np.ndarray:
        if any(isinstance(column, str) for column in getattr(x, "columns", ())):
            return matched_inputs(frame_table(x, name="the table", missing=self.schema.missing), self.schema)
        try:
            rows = np.asarray(x.detach().cpu().double().numpy() if isinstance(x, Tensor) else x, np.float64)
        except (TypeError, ValueError):
            raise LanesError(
                f"The inputs are {quote(x)}. Give an array of numbers; lanes.predict takes files and tables."
            ) from None
        if rows.ndim != 2 or rows.shape[1] != len(self.schema.inputs):
            raise self._wrong_shape(rows.shape)
        if self.schema.columns and np.isnan(rows).any():
            return matched_inputs(frame_table(rows, name="the array"), self.schema)
        return rows

    def calibrate(self, data: Data) -> None:
        """Measure the residuals from which `lanes.predict` takes its intervals.

        Training and search have done so. It is needed again after the weights have changed.

        Parameters
        ----------
        data
            A regression's data. Those of its validation and test rows count that the model was not trained
            on.
        """
        if self.schema.task.classifies:
            raise LanesError("Intervals are for values, but this model gives classes. Use its probabilities.")
        data = aligned(data, self.schema)
        x, y = map(np.concatenate, zip(data.validation, data.test, strict=True))
        if not len(y):
            raise LanesError(f"The model was trained on all rows of {quote(data.name)}. Give new rows.")
        rows = np.random.default_rng(0).permutation(len(y))[:_CALIBRATION_ROWS]
        with np.errstate(all="ignore"):
            residuals = (y[rows] - self.predict(x[rows], warn=False)).reshape(len(rows), -1)
            clusters = data.splitter_of("validation", "test").take(rows).clusters()
            sound = np.isfinite(residuals).all()
            self.calibration = Calibration.of(residuals, clusters, self.vector()) if sound else None

    def _wrong_shape(self, shape: Iterable[int]) -> LanesError:
        return LanesError(
            f"The inputs have shape {tuple(shape)}, but this model takes {len(self.schema.inputs)} input(s). "
            f"Give an array of shape (samples, {len(self.schema.inputs)})."
        )

    def for_target(self, target: str | int) -> "LaneNet":
        """The model for one of several targets alone.

        Parameters
        ----------
        target
            By name or number.

        Returns
        -------
        LaneNet
            A copy with that one output, or this model if it has a single target.
        """
        number = self.schema.target_number(target)
        if not self.schema.targets:
            return self
        one = copy.deepcopy(self)
        one.network, one.schema = replace(self.network, outputs=1), self.schema.for_target(number)
        output = one.block(-1)
        output.out_features = 1
        output.weight, output.bias = (nn.Parameter(p.detach()[[number]]) for p in output.parameters())
        if (kept := self.calibration) and kept.weights == digest(self.vector()):
            one.calibration = Calibration([kept.residuals[number]], [kept.rows[number]], digest(one.vector()))
        return one

    def block(self, layer: int, number: int = 0) -> nn.Linear:
        """The weights of `network.layers[layer].blocks[number]`.

        Parameters
        ----------
        layer
            The layer, counted from 0. The output layer is −1.
        number
            The lane's place in its module, from 0. A module's first layer and the output have only block 0.

        Returns
        -------
        nn.Linear
            The model's own module, not a copy.
        """
        return self.get_submodule(f"layers.{layer % len(self.layers)}.blocks.{number}")  # type: ignore[return-value]

    def vector(self) -> np.ndarray:
        """Copy all weights and running statistics.

        Returns
        -------
        np.ndarray
            The flat weights, (vector size,).
        """
        flat = torch.cat([tensor.detach().flatten() for tensor in self._tensors()])
        return flat.cpu().numpy()

    def load_vector(self, vector: np.ndarray) -> None:
        """Set all weights and running statistics, in place.

        Parameters
        ----------
        vector
            Flat weights (vector size,), as `vector` gives them.
        """
        vector, size = np.asarray(vector), vector_size(self.network)
        if vector.shape != (size,):
            raise LanesError(f"The weights have shape {vector.shape}. This network needs ({size},).")
        tensors = self._tensors()
        with torch.no_grad():
            parts = torch.tensor(vector).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def _tensors(self) -> list[Tensor]:
        trained: list[Tensor] = list(self.parameters())
        padding = trained[0].new_zeros(trained_size(self.network) - self.network.parameters)
        return [*trained, padding, *(buffer for buffer in self.buffers() if buffer.is_floating_point())]

    def extra_repr(self) -> str:
        """What torch prints within the module's `repr`.

        Returns
        -------
        str
            The network's text.
        """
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
