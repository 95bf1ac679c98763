"""A lane network as a part of any PyTorch model."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from lanes.errors import LanesError, quote
from lanes.models.activations import parse_definitions
from lanes.models.layouts import ModelName, build_network, is_hand_built
from lanes.models.module import LaneNet
from lanes.models.network import Network
from lanes.models.sizing import nearest_width


class LaneBlock(nn.Module):
    """Lanes for any torch model, in place of a stack such as `Linear`, `ReLU`, `Linear`.

    Weights are drawn from torch's generator. The units of an R layout are those of seed 0, so that a
    `state_dict` fits every such block.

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
    ) -> None:
        super().__init__()
        definitions, text = parse_definitions(define), str(model)
        if parameters is not None:
            if is_hand_built(text):
                raise LanesError(f"parameters chooses a width, but {quote(text)} has its own. Leave it out.")
            name = ModelName.parse(text, definitions)
            width = nearest_width(
                name, name.network(name.width_step, depth, 0, inputs, outputs, batch_norm), parameters
            )
        self.network = build_network(
            text, width, depth, inputs=inputs, outputs=outputs, batch_norm=batch_norm, definitions=definitions
        )
        drawn = LaneNet(self.network)
        self.layers, self.shapes = drawn.layers, drawn.shapes
        self.to(torch.get_default_device())
        self._bind()

    def _bind(self) -> None:
        """Looks the activations up once. A compiler can then follow `forward`, and the block keeps them."""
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
        for segments, layer in zip(self._segments, self.layers, strict=False):
            z = layer(x)
            parts = z.split([units for _, units, _ in segments], -1)
            # Autocast runs some functions in float32, and leaves others in its own type.
            x = torch.cat(
                [
                    function(part, *(self.shapes[key].unbind() if key else ())).to(z.dtype)
                    for (function, _, key), part in zip(segments, parts, strict=True)
                ],
                -1,
            )
        return self.layers[-1](x)

    def __getstate__(self) -> dict[str, object]:
        """A typed activation's function cannot be pickled, but its definition can."""
        return {name: value for name, value in super().__getstate__().items() if name != "_segments"}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        self._bind()

    def extra_repr(self) -> str:
        """What torch prints within the module's `repr`.

        Returns
        -------
        str
            The network's text.
        """
        return str(self.network)
