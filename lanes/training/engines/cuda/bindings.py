"""NVIDIA's driver and compiler, through the package cuda-bindings, which is imported on first use."""

import importlib
from functools import cache
from typing import Any

from lanes.training.engines.base import Unusable


@cache
def load(name: str) -> Any:
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ImportError as error:
        raise Unusable("the package cuda-bindings is missing; pip install cuda-bindings") from error


class Library:
    """A library's calls return their results alone, and raise `Unusable` where CUDA gives an error code."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def module(self) -> Any:
        return load(self._name)

    def __call__(self, function: str, *arguments: Any) -> Any:
        module = self.module
        try:
            status, *results = getattr(module, function)(*arguments)
        except RuntimeError as error:  # how the bindings say that they found no library
            raise Unusable(
                f"CUDA's {self._name} library does not load ({str(error).splitlines()[0]})"
            ) from error
        if status != 0:
            raise Unusable(f"{function} failed with {status.name}")
        return results[0] if len(results) == 1 else results


driver, nvrtc = Library("driver"), Library("nvrtc")
