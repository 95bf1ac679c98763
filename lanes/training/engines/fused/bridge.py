"""Makes the vector code of vector.py callable from Numba, and gives Numba a type for a row of 16 samples."""

import inspect
import operator
import platform
from collections.abc import Callable
from typing import Any, get_type_hints

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from lanes.training.engines.fused import maths
from lanes.training.engines.fused.vector import (
    FLOAT,
    INT32,
    INT64,
    ROW,
    Floats,
    Index,
    Offsets,
    Scalar,
    Vector,
    where,
)

# The kernel allocates nothing, so it runs without Numba's reference counting.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

inlined: Any = numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)
# Numba compiles an `inlined` function by itself too, which takes seconds for the largest.
spliced: Any = numba.njit(inline="always", **OPTIONS)
subroutine: Any = numba.njit(no_cpython_wrapper=True, **OPTIONS)


class RowType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Row")


@register_model(RowType)
class RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row_type: RowType) -> None:
        super().__init__(manager, row_type, ir.VectorType(FLOAT, ROW))


_NUMBA_TYPES = {
    Vector: RowType(),
    Scalar: types.float32,
    Index: types.int64,
    int: types.int64,
    Floats: types.CPointer(types.float32),
    Offsets: types.CPointer(types.int32),
    None: types.void,
}


def _numba_type(annotation: Any) -> Any:
    if annotation in _NUMBA_TYPES:
        return _NUMBA_TYPES[annotation]
    return types.BaseTuple.from_types(list(map(_numba_type, get_type_hints(annotation).values())), annotation)


def _wrapped(annotation: Any, builder: Any, value: Any) -> Any:
    if annotation in _NUMBA_TYPES:
        return (Index if annotation is int else annotation)(builder, value)
    fields = zip(get_type_hints(annotation).values(), cgutils.unpack_tuple(builder, value), strict=True)
    return annotation(*(_wrapped(kind, builder, field) for kind, field in fields))


def emitted(emit: Callable[..., Any]) -> Any:
    """Make a function on vector.py's wrappers callable from Numba.

    Its annotations give the types. An argument may be a named tuple of them, with `int` for an `Index`.
    """
    declared = inspect.signature(emit)
    kinds = [parameter.annotation for parameter in declared.parameters.values()]
    signature = _numba_type(declared.return_annotation)(*map(_numba_type, kinds))

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        result = emit(*(_wrapped(kind, builder, value) for kind, value in zip(kinds, arguments, strict=True)))
        return context.get_dummy_value() if result is None else result.value

    def typer(*_: Any) -> Any:
        return signature, generate

    names = ("typing_context", *declared.parameters)
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    typer.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    typer.__name__ = emit.__name__
    return intrinsic(typer)


@intrinsic
def pointer(typing_context: Any, array: Any) -> Any:
    """Give the address of an array's data. Indexing it skips Numba's check for negative indices."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


def reader(entry: Any) -> Any:
    """Make a function for Numba code that reads one row of an int64 table as the named tuple `entry`."""
    count = len(entry._fields)
    entry_type = types.NamedUniTuple(types.int64, count, entry)

    @intrinsic
    def read(typing_context: Any, table: Any, row: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            data = context.make_array(table)(context, builder, arguments[0]).data
            first = builder.gep(data, [builder.mul(arguments[1], INT64(count))])
            fields = [builder.load(builder.gep(first, [INT64(field)])) for field in range(count)]
            return context.make_tuple(builder, entry_type, fields)

        return entry_type(table, types.int64), generate

    return read


@intrinsic
def at(typing_context: Any, start: Any, offset: Any) -> Any:
    """Move a pointer on by so many elements."""
    return start(start, types.int64), lambda context, builder, _, given: builder.gep(given[0], [given[1]])


@emitted
def load(floats: Floats, offset: Index) -> Vector:
    return (floats + offset).load()


@emitted
def store(floats: Floats, offset: Index, row: Vector) -> None:
    (floats + offset).store(row)


@emitted
def splat(number: Scalar) -> Vector:
    return number.splat(ROW)


@emitted
def total(row: Vector) -> Scalar:
    return row.total()


@emitted
def exp(row: Vector) -> Vector:
    return maths.exp(row)


@emitted
def log(row: Vector) -> Vector:
    return maths.log(row)


@emitted
def if_greater(a: Vector, b: Vector, yes: Vector, no: Vector) -> Vector:
    return where(a > b, yes, no)


@emitted
def if_equal(a: Vector, b: Vector, yes: Vector) -> Vector:
    """Give `yes` where `a` equals `b`, and zero elsewhere."""
    return where(a.compare("==", b), yes, 0)


def _overload_for_rows(operation: Callable[[Any, Any], Any], *spellings: Any) -> None:
    @emitted
    def apply(a: Vector, b: Vector) -> Vector:
        return operation(a, b)

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        return (lambda a, b: apply(a, b)) if isinstance(a, RowType) and isinstance(b, RowType) else None

    for spelling in (operation, *spellings):
        overload(spelling, jit_options={"forceinline": True, **OPTIONS})(choose)


_overload_for_rows(operator.add, operator.iadd)
_overload_for_rows(operator.sub)
_overload_for_rows(operator.mul)
_overload_for_rows(operator.truediv)

FLUSH_DENORMALS = 0x9FC0
"""This is x86's default control word, with flush-to-zero and denormals-are-zero set."""


@emitted
def swap_float_mode(mode: Index) -> Index:
    """Set this thread's control word, and return the one before.

    A dead unit's moments decay into denormal numbers, which cost x86 a hundred cycles each. Arm pays nothing.
    """
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return mode
    builder = mode.builder
    slot = cgutils.alloca_once(builder, INT32)
    signature = ir.FunctionType(ir.VoidType(), [slot.type])
    builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.sse.stmxcsr"), [slot])
    before = builder.zext(builder.load(slot), INT64)
    builder.store(builder.trunc(mode.value, INT32), slot)
    builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.sse.ldmxcsr"), [slot])
    return Index(builder, before)
