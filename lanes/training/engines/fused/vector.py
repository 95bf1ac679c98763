"""Python expressions that write LLVM vector instructions.

Arithmetic on these wrappers computes nothing: it appends instructions to the function being compiled. LLVM
maps each vector to the registers that the processor has. No fast-math flag is set, so NaN always propagates.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

ROW = 16
"""One vector holds so many samples."""
HALF = ROW // 2
WIDE_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
"""AVX-512 has registers for 32 such vectors, where AVX2 and Arm have room for 8."""
PACK = ROW if WIDE_REGISTERS else HALF
"""A pack has so many runs: one for each element of a register. See `packed.py`."""

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


@dataclass(eq=False)
class Value:
    builder: Any
    value: Any

    def index(self, number: "Index | int") -> "Index":
        return Index(self.builder, _index(number))


class Index(Value):
    """A 64-bit integer."""

    def __add__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.add(self.value, _index(other)))

    def __mul__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.mul(self.value, _index(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.sub(self.value, _index(other)))

    def __rsub__(self, other: int) -> "Index":
        return self.index(other) - self

    def __floordiv__(self, other: int) -> "Index":
        return Index(self.builder, self.builder.udiv(self.value, _index(other)))

    def __mod__(self, other: int) -> "Index":
        return Index(self.builder, self.builder.urem(self.value, _index(other)))

    def __and__(self, other: int) -> "Index":
        return Index(self.builder, self.builder.and_(self.value, _index(other)))

    def __lt__(self, other: "Index | int") -> "Index":
        below = self.builder.icmp_signed("<", self.value, _index(other))
        return Index(self.builder, self.builder.zext(below, INT64))

    def at_most(self, other: "Index | int") -> "Index":
        return Index(self.builder, self.builder.select((self < other).nonzero, self.value, _index(other)))

    @property
    def nonzero(self) -> Any:
        return self.builder.icmp_signed("!=", self.value, INT64(0))


def _index(number: Index | int) -> Any:
    return number.value if isinstance(number, Index) else INT64(number)


class Scalar(Value):
    """A float32."""

    def splat(self, width: int) -> "Vector":
        empty = ir.VectorType(self.value.type, width)(ir.Undefined)
        first = self.builder.insert_element(empty, self.value, INT32(0))
        return Vector(self.builder, first).pick([0] * width)


class Vector(Value):
    """A vector has float32s side by side. Comparisons give masks for `where`."""

    @property
    def width(self) -> int:
        return self.value.type.count

    def like(self, other: "Operand") -> "Vector":
        """Give `other` as a vector of this width."""
        if isinstance(other, Vector):
            return other
        return (
            other.splat(self.width)
            if isinstance(other, Scalar)
            else constant(self.builder, other, self.width)
        )

    def _apply(self, instruction: str, other: "Operand") -> "Vector":
        return Vector(self.builder, getattr(self.builder, instruction)(self.value, self.like(other).value))

    def __add__(self, other: "Operand") -> "Vector":
        return self._apply("fadd", other)

    def __sub__(self, other: "Operand") -> "Vector":
        return self._apply("fsub", other)

    def __mul__(self, other: "Operand") -> "Vector":
        return self._apply("fmul", other)

    def __truediv__(self, other: "Operand") -> "Vector":
        return self._apply("fdiv", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Vector":
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> "Vector":
        return self.like(other) / self

    def __neg__(self) -> "Vector":
        return Vector(self.builder, self.builder.fneg(self.value))

    def __abs__(self) -> "Vector":
        return self.call("fabs")

    def compare(self, relation: str, other: "Operand") -> "Vector":
        return Vector(self.builder, self.builder.fcmp_ordered(relation, self.value, self.like(other).value))

    def __lt__(self, other: "Operand") -> "Vector":
        return self.compare("<", other)

    def __gt__(self, other: "Operand") -> "Vector":
        return self.compare(">", other)

    def call(self, name: str, *others: "Operand") -> "Vector":
        """Call one of LLVM's elementwise intrinsics."""
        operands = [self.value, *(self.like(other).value for other in others)]
        signature = ir.FunctionType(self.value.type, [self.value.type] * len(operands))
        function = cgutils.get_or_insert_function(
            self.builder.module, signature, f"llvm.{name}.v{self.width}f32"
        )
        return Vector(self.builder, self.builder.call(function, operands))

    def fma(self, factor: "Operand", addend: "Operand") -> "Vector":
        """Compute `self * factor + addend`, rounded once where the processor can."""
        return self.call("fmuladd", factor, addend)

    def bitwise(self, instruction: str, other: "Vector | int") -> "Vector":
        """Apply an integer instruction to the floats' bit patterns."""
        integers = ir.VectorType(INT32, self.width)
        operand = (
            self.builder.bitcast(other.value, integers)
            if isinstance(other, Vector)
            else integers([other] * self.width)
        )
        result = getattr(self.builder, instruction)(self.builder.bitcast(self.value, integers), operand)
        return Vector(self.builder, self.builder.bitcast(result, self.value.type))

    def pick(self, positions: Sequence[int], other: "Vector | None" = None) -> "Vector":
        """Pick elements by position; those of `other` are numbered after this vector's."""
        mask = ir.VectorType(INT32, len(positions))(list(positions))
        return Vector(self.builder, self.builder.shuffle_vector(self.value, (other or self).value, mask))

    def joined(self, other: "Vector") -> "Vector":
        return self.pick(range(2 * self.width), other)

    def halves(self) -> tuple["Vector", "Vector"]:
        return self.pick(range(self.width // 2)), self.pick(range(self.width // 2, self.width))

    def total(self) -> Scalar:
        if self.width == 1:
            return Scalar(self.builder, self.builder.extract_element(self.value, INT32(0)))
        low, high = self.halves()
        return (low + high).total()


Operand = Vector | Scalar | float


def constant(builder: Any, number: float, width: int) -> Vector:
    return Vector(builder, ir.VectorType(FLOAT, width)([float(np.float32(number))] * width))


def where(mask: Vector, yes: Operand, no: Operand) -> Vector:
    return Vector(mask.builder, mask.builder.select(mask.value, mask.like(yes).value, mask.like(no).value))


class Floats(Value):
    """A pointer to float32s."""

    def __add__(self, offset: Index | int) -> "Floats":
        return Floats(self.builder, self.builder.gep(self.value, [_index(offset)]))

    def _as_vector(self, width: int) -> Any:
        return self.builder.bitcast(self.value, ir.VectorType(FLOAT, width).as_pointer())

    def load(self, width: int = ROW) -> Vector:
        return Vector(self.builder, self.builder.load(self._as_vector(width), align=4))

    def store(self, vector: Vector) -> None:
        self.builder.store(vector.value, self._as_vector(vector.width), align=4)

    def splat(self, width: int = ROW) -> Vector:
        return Scalar(self.builder, self.builder.load(self.value)).splat(width)

    def splat_pair(self) -> Vector:
        """Repeat two neighbouring numbers along a row."""
        both = self.builder.load(self.builder.bitcast(self.value, ir.DoubleType().as_pointer()), align=4)
        repeated = Scalar(self.builder, both).splat(HALF).value
        return Vector(self.builder, self.builder.bitcast(repeated, ir.VectorType(FLOAT, ROW)))

    def is_zero(self) -> Index:
        bits = self.builder.bitcast(self.builder.load(self.value), INT32)
        return Index(self.builder, self.builder.zext(self.builder.icmp_signed("==", bits, INT32(0)), INT64))

    def gather(self, offsets: Sequence[Index]) -> Vector:
        vector = ir.VectorType(FLOAT, len(offsets))(ir.Undefined)
        for position, offset in enumerate(offsets):
            element = self.builder.load((self + offset).value)
            vector = self.builder.insert_element(vector, element, INT32(position))
        return Vector(self.builder, vector)


class Offsets(Value):
    """A pointer to int32s."""

    def __getitem__(self, position: Index | int) -> Index:
        element = self.builder.load(self.builder.gep(self.value, [_index(position)]))
        return Index(self.builder, self.builder.zext(element, INT64))


Held = TypeVar("Held", Vector, Index, Floats)


class Variable(Generic[Held]):
    """A value that loops and branches may change. LLVM keeps it in registers."""

    def __init__(self, start: Held) -> None:
        self._builder = start.builder
        self._kind: type[Held] = type(start)
        self._slot = cgutils.alloca_once(start.builder, start.value.type)
        self.set(start)

    def get(self) -> Held:
        return self._kind(self._builder, self._builder.load(self._slot))

    def set(self, value: Held) -> None:
        self._builder.store(value.value, self._slot)

    def add_product(self: "Variable[Vector]", a: Vector, b: Operand) -> None:
        self.set(a.fma(b, self.get()))


def when(condition: Any, likely: bool | None = None) -> AbstractContextManager[Any]:
    """What is emitted inside runs only if the `Index` is not zero."""
    return condition.builder.if_then(condition.nonzero, likely)


def branches(condition: Any) -> AbstractContextManager[Any]:
    """Give two contexts: one for an `Index` that is not zero, and one for zero."""
    return condition.builder.if_else(condition.nonzero)


def if_any(
    mask: Vector, rare: Callable[[], Sequence[Vector]], usual: Callable[[], Sequence[Vector]]
) -> list[Vector]:
    """Give the results of `rare` if any of the mask is set, and else those of `usual`.

    They are joined by phi nodes: without LLVM's optimiser, a `Variable` would stay in memory.
    """
    builder, flags, ends = mask.builder, ir.IntType(mask.width), []
    condition = builder.icmp_unsigned("!=", builder.bitcast(mask.value, flags), flags(0))
    with builder.if_else(condition, likely=False) as contexts:
        for context, emit in zip(contexts, (rare, usual), strict=True):
            with context:
                ends.append((emit(), builder.block))
    joined = [builder.phi(result.value.type) for result in ends[0][0]]
    for results, block in ends:
        for phi, result in zip(joined, results, strict=True):
            phi.add_incoming(result.value, block)
    return [Vector(builder, phi) for phi in joined]


@contextmanager
def loop(builder: Any, stop: Index | int, start: Index | int = 0, step: int = 1) -> Iterator[Index]:
    """Emit a loop that stays rolled: most run a handful of times, where unrolling only costs."""
    with cgutils.for_range_slice(builder, _index(start), _index(stop), INT64(step)) as (counter, _):
        yield Index(builder, counter)
        last_block = builder.block
    hint = builder.module.add_metadata([builder.module.add_metadata(["llvm.loop.unroll.disable"])])
    node = ir.values.MDValue(builder.module, hint.operands, name=str(len(builder.module.metadata)))
    node.operands = (node, *node.operands)  # LLVM wants a loop's metadata to begin with itself
    last_block.terminator.set_metadata("llvm.loop", node)


# Shuffles that stay within each half of an 8-vector: x86 does these in one cycle.
_LOW, _HIGH = (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)
_FRONT, _BACK = (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)


def transpose(out: Floats, rows: Sequence[Floats], length: int = ROW) -> None:
    """Turn eight rows of 16 numbers into the first eight columns of 16 rows of that length."""
    for sample in range(0, ROW, 4):
        quarters = [(row + sample).load(4) for row in rows]
        a, b, c, d = (quarters[unit].pick(range(HALF), quarters[unit + 4]) for unit in range(4))
        pairs = [(a.pick(side, b), c.pick(side, d)) for side in (_LOW, _HIGH)]
        columns = [left.pick(end, right) for left, right in pairs for end in (_FRONT, _BACK)]
        for offset, column in enumerate(columns):
            (out + (sample + offset) * length).store(column)
