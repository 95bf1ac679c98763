"""This module validates a user's torch function, and adapts it to the tensors that it will be given."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor

from lanes.utils.errors import LanesError

Function = Callable[[Tensor], Tensor]

_REMEDY = (
    "Give a fixed, differentiable torch function of each element alone, such as `lambda z: z * z.sin()`."
)


@torch.inference_mode(False)
@torch.enable_grad()
def validate_function(name: str, function: Function) -> tuple[Function, torch.dtype]:
    """Return a function that keeps any tensor's type, and the precision that it really works in.

    That is `function` itself, unless it works in place, needs contiguous memory or holds float32 constants.
    """
    if isinstance(function, type):
        raise LanesError(f"Activation {name!r} is a class. Give an instance, as in {function.__name__}().")
    usable = _usable_form(name, function)
    outputs = {}
    for dtype in (torch.float32, torch.float64):
        with suppress(Exception):  # it may work in one type only
            outputs[dtype] = function(torch.ones(1, 1, dtype=dtype))
    if any(output.requires_grad for output in outputs.values()):
        logging.getLogger("lanes").warning(
            "The parameters of the activation %r will not be trained: they keep their values. To have "
            "them learnt, register its formula as text, such as 'relu(z) + a*min(z, 0), a = 0.25'.",
            name,
        )
    double = torch.float64 in outputs and outputs[torch.float64].dtype == torch.float64
    return usable, torch.float64 if double else torch.float32


def _usable_form(name: str, function: Function) -> Function:
    copies: list[Function] = [partial(_on_a_copy, function, t) for t in (None, torch.float32, torch.float64)]
    failures = []
    for candidate in (function, *copies):
        try:
            elementwise = all(_is_elementwise(candidate, t) for t in (torch.float32, torch.float64))
        except Exception as error:  # the user's code may raise anything
            failures.append(error)
            continue
        if not elementwise:
            raise LanesError(f"Activation {name!r} is random, or mixes the elements of its input. {_REMEDY}")
        return candidate
    cause = failures[1]  # that on a plain copy
    raise LanesError(f"Activation {name!r} fails on a small tensor ({cause}). {_REMEDY}") from cause


def _on_a_copy(function: Function, dtype: torch.dtype | None, z: Tensor) -> Tensor:
    copy = z.to(dtype or z.dtype, copy=True, memory_format=torch.contiguous_format)
    return function(copy).to(z.dtype)


def _is_elementwise(function: Function, dtype: torch.dtype) -> bool:
    """Compare its results on a lane's slice of (runs, units, samples) with those on single numbers."""
    z = torch.linspace(-2, 2, 36, dtype=dtype).reshape(2, 6, 3).requires_grad_()[:, 1:4]
    together = function(z)
    if together.dtype != dtype:
        raise TypeError(f"it gives {together.dtype} for {dtype}")
    torch.autograd.grad(together.sum(), z)
    if together.shape != z.shape:
        return False
    apart = torch.cat([function(value.reshape(1, 1)) for value in z.flatten()]).reshape(z.shape)
    return torch.allclose(together, apart, atol=1e-5, equal_nan=True)
