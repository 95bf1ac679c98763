"""A hash of what a user's activation computes, the same in every process."""

import functools
import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

_LIBRARIES = {"torch", "numpy", "scipy", "lanes", *sys.stdlib_module_names}
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, torch.dtype, np.dtype)
_MAX_DEPTH = 40
_MODULE_BOOKKEEPING = frozenset(vars(torch.nn.Module()))


class Fingerprint(NamedTuple):
    """`modules` names the user's modules that the definition draws on."""

    digest: str
    modules: frozenset[str]


def fingerprint(function: Callable[[torch.Tensor], torch.Tensor]) -> Fingerprint:
    """Covers its code, constants, defaults and closure, and the globals and attributes that it reads.

    Names, files and line numbers are left out. Its values on a grid catch what cannot be looked into.
    """
    walk = _Walk()
    digest = hashlib.sha256("\0".join(walk.describe(function, (), 0)).encode(errors="backslashreplace"))
    digest.update(_probe(function).encode())
    return Fingerprint(digest.hexdigest()[:32], frozenset(walk.modules))


def _probe(function: Callable[[torch.Tensor], torch.Tensor]) -> str:
    """Values rounded to six digits, as processors differ in the last ones."""
    far = np.geomspace(1e-4, 1e4, 25)
    z = torch.tensor(np.concatenate([np.linspace(-6.1, 5.9, 49), far, -far]))[None]
    with torch.no_grad():
        try:
            values = function(z.clone())
        except (RuntimeError, TypeError):  # it holds float32 tensors of its own
            values = function(z.float())
    return " ".join(f"{value:.5e}" for value in values.flatten().tolist())


def _is_library(module: str | None) -> bool:
    return module not in (None, "__main__") and str(module).partition(".")[0] in _LIBRARIES


def _names_read(code: CodeType) -> tuple[str, ...]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names_read(part))
    return tuple(sorted({*code.co_names, *inner}))


class _Walk:
    """Writes a value out as words, with no address in them."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._seen: dict[object, object] = {}  # holds the values too, so that no id is used twice

    def describe(self, value: object, read: tuple[str, ...], depth: int) -> Iterator[str]:
        """`read` has the names that the code at hand uses: of a module, only these attributes count."""
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif isinstance(value, torch.Tensor):
            yield f"{value.dtype} {value.shape} {value.detach().cpu().flatten().tolist()}"
        elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
        elif isinstance(value, set | frozenset):
            yield from sorted(" ".join(_Walk().describe(item, read, depth + 1)) for item in value)
        elif depth < _MAX_DEPTH and (isinstance(value, tuple) or self._is_new(value, read)):
            yield "("
            if isinstance(value, FunctionType) and not _is_library(value.__module__):
                read = _names_read(value.__code__)
            for part in self._contents(value, read):
                yield from self.describe(part, read, depth + 1)
            yield ")"
        else:
            yield "again"

    def _is_new(self, value: object, read: tuple[str, ...]) -> bool:
        mark = (id(value), read if isinstance(value, ModuleType) else ())
        new = mark not in self._seen
        self._seen[mark] = value
        return new

    def _contents(self, value: object, read: tuple[str, ...]) -> list[object]:
        if isinstance(value, tuple | list):
            return list(value)
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, BuiltinMethodType) and not isinstance(value.__self__, ModuleType | None):
            return [value.__name__, value.__self__]  # such as an autograd function's `apply` from torch 2.14
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, ModuleType):
            return [value.__name__] if _is_library(value.__name__) else self._globals(vars(value), read)
        if isinstance(value, FunctionType):
            return self._function(value, read)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, torch.nn.Module):
            own = {name: item for name, item in vars(value).items() if name not in _MODULE_BOOKKEEPING}
            return [type(value), own, value._parameters, value._buffers, value._modules]
        name = getattr(value, "__name__", None)  # of a compiled function
        slots = [getattr(value, slot, None) for slot in getattr(type(value), "__slots__", ())]
        return [type(value), name if isinstance(name, str) else None, getattr(value, "__dict__", None), slots]

    def _globals(self, namespace: Mapping[str, Any], read: tuple[str, ...]) -> list[object]:
        self.modules.add(str(namespace.get("__name__")))
        return [(name, namespace[name]) for name in read if name in namespace]

    def _function(self, function: FunctionType, read: tuple[str, ...]) -> list[object]:
        if _is_library(function.__module__):
            return [function.__module__, function.__qualname__, getattr(function, "__wrapped__", None)]
        closure = [_cell_contents(cell) for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        globals_read = self._globals(function.__globals__, read)
        return [function.__code__, defaults, closure, vars(function), globals_read]

    def _class(self, kind: type) -> list[object]:
        if _is_library(kind.__module__):
            return [kind.__module__, kind.__qualname__]
        self.modules.add(kind.__module__)
        members = sorted(
            (name, item)
            for name, item in vars(kind).items()
            if name == "__call__" or not name.startswith(("__", "_abc_"))
        )
        return [kind.__bases__, members]


def _cell_contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return None
