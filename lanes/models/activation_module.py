"""Any activation can be a plain module in any PyTorch model."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from lanes.models.activations import single_activation
from lanes.models.network import MAX_WIDTH
from lanes.utils.errors import LanesError, checked_int


class Activation(nn.Module):
    """This module applies one activation, in place of `nn.ReLU()` or `nn.PReLU(units)`.

    If the activation has parameters, `shapes` holds them as (parameters, units), and they are learnt.

    Parameters
    ----------
    activation
        A name such as "Snake", or a definition such as "Swish = z*sigmoid(b*z), b = 1".
    units
        How many units learn parameters of their own. With 1, all units share them.
    dim
        The dimension along which the units lie. Give 1 for the channels of a convolution.
    define
        Typed activations that `activation` may name.
    """

    def __init__(
        self, activation: str, units: int = 1, *, dim: int = -1, define: str | Iterable[str] = ""
    ) -> None:
        super().__init__()
        self.entry = single_activation(activation, define)
        self.units, self.dim = checked_int("units", units, 1, MAX_WIDTH), checked_int("dim", dim, -64, 63)
        initial = [value for _, value in self.entry.parameters]
        self.shapes = nn.Parameter(torch.tensor(initial)[:, None].repeat(1, self.units)) if initial else None

    def forward(self, z: Tensor) -> Tensor:
        """Apply the activation.

        Parameters
        ----------
        z
            Inputs of any shape, with the units along `dim`.

        Returns
        -------
        Tensor
            Outputs of the same shape and type.
        """
        if self.shapes is None:
            return self.entry.function(z).to(z.dtype)
        shape = [1] * z.ndim
        if self.units > 1:
            has_dim = -z.ndim <= self.dim < z.ndim
            if not (has_dim and (torch.jit.is_tracing() or z.shape[self.dim] == self.units)):
                raise LanesError(
                    f"The input has shape {tuple(z.shape)}, but dimension {self.dim} should hold "
                    f"{self.units} units. Change units or dim."
                )
            shape[self.dim] = self.units
        return self.entry.function(z, *(row.reshape(shape) for row in self.shapes.unbind())).to(z.dtype)

    def extra_repr(self) -> str:
        """Describe the activation within the module's `repr`.

        Returns
        -------
        str
            Its definition or name, and the units if they have parameters.
        """
        text = self.entry.definition or self.entry.name
        return text if self.shapes is None else f"{text}, units={self.units}"
