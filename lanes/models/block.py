"""A lane network can be a part of any PyTorch model."""

import copy
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from lanes.models.activations import parse_definitions
from lanes.models.initialisation import MEASURED_ROWS, Scales, matched_weights
from lanes.models.layouts import ModelName, build_network, is_hand_built
from lanes.models.module import LaneNet
from lanes.models.network import Network
from lanes.models.sizing import nearest_width
from lanes.models.streams import Stream, generator
from lanes.utils.errors import LanesError, choose, quote


class LaneBlock(nn.Module):
    """This block puts lanes into any torch model, in place of a stack such as `Linear`, `ReLU`, `Linear`.

    The units of an R layout are always those of seed 0, so that a `state_dict` fits every such block.

    Parameters
    ----------
    inputs, outputs
        The size of the last dimension, going in and coming out.
    model
        A name such as "ReLU-Sine(D)", or a hand-built `Network` or its text.
    width
        Units in a hidden layer.
    depth
        The number of hidden layers. By default the layout's own.
    parameters
        Overrides `width` with that which comes nearest to so many parameters.
    batch_norm
        Whether batch norm comes before every hidden activation.
    define
        Typed activations that `model` names, such as "Bump = exp(-z^2)".
    init
        "default" for PyTorch's initialisation, or "matched" for one that suits each activation. The latter
        expects inputs of mean 0 and variance 1, as layer norm gives.
    gated
        Whether each hidden unit's activation is multiplied by a second linear function of the same inputs.
        With "SiLU" and `depth=1` that is SwiGLU. `parameters` counts the gates too.
    seed
        Draws the weights. By default torch's generator does.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        model: str | Network = "ReLU-Sine(D)",
        width: int = 32,
        *,
        depth: int | None = None,
        parameters: int | None = None,
        batch_norm: bool = False,
        define: str | Iterable[str] = "",
        init: str = "default",
        gated: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        definitions, text = parse_definitions(define), str(model)
        if parameters is not None:
            if is_hand_built(text):
                raise LanesError(f"parameters chooses a width, but {quote(text)} has its own. Leave it out.")
            name = ModelName.parse(text, definitions)
            narrowest = name.network(name.width_step, depth, 0, inputs, outputs, batch_norm)
            width = nearest_width(name, narrowest, parameters, bool(gated))
        self.network = build_network(
            text, width, depth, inputs=inputs, outputs=outputs, batch_norm=batch_norm, definitions=definitions
        )
        matched = choose("init", init, ("default", "matched")) == "matched"
        seed = int(torch.randint(2**62, (), device="cpu")) if seed is None else seed
        drawn = LaneNet(self.network, seed=seed)
        random = generator(seed, Stream.BLOCK)
        rows = random.standard_normal((MEASURED_ROWS, inputs))
        if matched:
            scales = Scales(np.zeros(inputs), 1.0, np.zeros(inputs), 0.0, rows)
            drawn.load_vector(matched_weights(self.network, drawn.vector(), scales))
        self.layers, self.shapes, self.gates = drawn.layers, drawn.shapes, nn.ModuleList()
        self._bind()
        if gated:
            twin = LaneNet(replace(self.network, batch_norm=False), seed=int(random.integers(2**62)))
            self.gates.extend(twin.layers[:-1])
            if matched:
                self._match_gates(torch.from_numpy(rows).float())
        self.to(torch.get_default_device())

    def _match_gates(self, x: Tensor) -> None:
        """Give each gate's output a root mean square of 1, so that it leaves the signal's size alone."""
        probe = copy.deepcopy(self)  # batch norm must not remember these rows
        with torch.no_grad():
            for number, gate in enumerate(self.gates):
                size = gate(x).square().mean().sqrt()
                for tensor in gate.parameters():
                    tensor.div_(size)
                x = probe._activated(number, x) * gate(x)

    def _bind(self) -> None:
        """Look the activations up once. A compiler can then follow `forward`, and the block keeps them."""
        self._segments = [
            [
                (each.applied.function, len(each.units), f"{number}_{position}" if each.learnt else "")
                for position, each in enumerate(layer.segments)
            ]
            for number, layer in enumerate(self.network.hidden)
        ]
        self._inputs = self.network.inputs

    def forward(self, x: Tensor) -> Tensor:
        """Run the block.

        Parameters
        ----------
        x
            Inputs of shape (..., inputs).

        Returns
        -------
        Tensor
            Outputs of shape (..., outputs).
        """
        if not torch.jit.is_tracing() and x.shape[-1:] != (self._inputs,):  # slicing would let more pass
            raise LanesError(
                f"The input has shape {tuple(x.shape)}. Give one of shape (..., {self._inputs})."
            )
        for number in range(len(self._segments)):
            activated = self._activated(number, x)
            x = activated * self.gates[number](x) if self.gates else activated
        return self.layers[-1](x)

    def _activated(self, number: int, x: Tensor) -> Tensor:
        z, segments = self.layers[number](x), self._segments[number]
        parts = z.split([units for _, units, _ in segments], -1)
        # Autocast runs some functions in float32, and leaves others in its own type.
        outputs = [
            function(part, *(self.shapes[key].unbind() if key else ())).to(z.dtype)
            for (function, _, key), part in zip(segments, parts, strict=True)
        ]
        return torch.cat(outputs, -1)

    def __getstate__(self) -> dict[str, object]:
        """A typed activation's function cannot be pickled, but its definition can."""
        return {name: value for name, value in super().__getstate__().items() if name != "_segments"}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        self.gates = getattr(self, "gates", nn.ModuleList())  # a block may have been saved whole without them
        self._bind()

    def extra_repr(self) -> str:
        """Describe the network within the module's `repr`.

        Returns
        -------
        str
            The network's text.
        """
        return str(self.network)
