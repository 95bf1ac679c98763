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


def validate_function(name: str, function: Function) -> tuple[Function, torch.dtype]:
    """Return a function that keeps any tensor's type, and the precision that it really works in.

    That is `function` itself, unless it works in place, needs contiguous memory or holds float32 constants.
    """
    if isinstance(function, type):
        raise LanesError(f"Activation {name!r} is a class. Give an instance, as in {function.__name__}().")
    copies: list[Function] = [
        partial(_on_a_copy, function, dtype) for dtype in (None, torch.float32, torch.float64)
    ]
    failures = []
    for candidate in (function, *copies):
        try:
            with torch.inference_mode(False), torch.enable_grad():
                elementwise = all(_is_elementwise(candidate, t) for t in (torch.float32, torch.float64))
        except Exception as error:  # the user's code may raise anything
            failures.append(error)
            continue
        if not elementwise:
            raise LanesError(f"Activation {name!r} is random, or mixes the elements of its input. {_REMEDY}")
        if _has_parameters(function):
            logging.getLogger("lanes").warning(
                "The parameters of the activation %r will not be trained: they keep their values. To have "
                "them learnt, register its formula as text, such as 'relu(z) + a*min(z, 0), a = 0.25'.",
                name,
            )
        return candidate, _precision(function)
    raise LanesError(f"Activation {name!r} fails on a small tensor ({failures[1]}). {_REMEDY}") from failures[
        1
    ]


def _has_parameters(function: Function) -> bool:
    """Tell whether it reads a tensor that could be trained, be it a module's or one that it closes over."""
    with torch.inference_mode(False), torch.enable_grad():
        for dtype in (torch.float32, torch.float64):
            with suppress(Exception):  # it may work in one type only
                return function(torch.ones(1, 1, dtype=dtype)).requires_grad
    return False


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


def _precision(function: Function) -> torch.dtype:
    try:
        double = function(torch.ones(1, 1, dtype=torch.float64)).dtype == torch.float64
    except Exception:
        double = False
    return torch.float64 if double else torch.float32
