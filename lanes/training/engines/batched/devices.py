"""What differs from one device to another."""

import numpy as np
import torch
from torch import Tensor

from lanes.models.activations import activation
from lanes.models.network import Network


def upload(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Copy a small array to the device, without waiting for the work queued there."""
    tensor = torch.as_tensor(values, device="cpu")
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def sum_dtype(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64  # Apple's GPUs have no float64


def writes_views(device: torch.device) -> bool:
    """Return whether operations other than `copy_` may write into a strided view. On Apple's GPUs, some have
    left it wrong with no error (pytorch/pytorch#104832, #118115, #187255)."""
    return device.type != "mps"


def multiply(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """Do `bmm` or `baddbmm`. From PyTorch 2.13, a GPU's `bmm` with an inner size of one is compiled at run
    time, which needs a C compiler. In the backward pass any of the three sizes may be the inner one."""
    if a.is_cpu or 1 not in (*a.shape[1:], b.shape[2]):
        return torch.bmm(a, b) if bias is None else torch.baddbmm(bias, a, b)
    product = (a[..., None] * b[:, None]).sum(2)
    return product if bias is None else product + bias


def host_bound(network: Network, device: str) -> list[str]:
    """Return the registered activations that fail on the device, as one does that holds CPU tensors."""
    names = []
    for name in network.registered if device != "cpu" else ():
        try:
            activation(name).at(0).function(torch.ones(2, 2, 2, device=device))
        except Exception:  # the user's code may raise anything
            names.append(name)
    return names
