"""Each activation is compiled alone, in a fraction of a second, and the kernel calls it by its address.

Only in so small a function does LLVM keep a polynomial's coefficients in registers.
"""

import weakref
from functools import lru_cache, reduce

from llvmlite import binding, ir
from numba.core.registry import cpu_target

from lanes.models.activations import ActivationSpec
from lanes.training.engines.fused import maths
from lanes.training.engines.fused.bridge import emitted
from lanes.training.engines.fused.vector import PACK, ROW, Floats, Index, Vector, loop

_SIGNATURE = ir.FunctionType(ir.VoidType(), [*[ir.FloatType().as_pointer()] * 4, ir.IntType(64)])
_ROWS_AT_ONCE = 2
"""A polynomial is one long chain of operations, so a second row fills the waits."""


def _emit(entry: ActivationSpec, packed: bool) -> ir.Function:
    """Write a function that replaces `n` rows by their activations, and fills as many rows of `slopes`.

    `shapes` is (parameters, n), and `shape_slopes` gets a row for each. Without parameters neither is used.
    In a pack, `PACK` rows in turn are one unit's samples, and share a vector of each parameter.
    """
    function = ir.Function(ir.Module(), _SIGNATURE, "activate")
    builder = ir.IRBuilder(function.append_basic_block())
    rows, slopes, shapes, shape_slopes = (Floats(builder, pointer) for pointer in function.args[:4])
    n = Index(builder, function.args[4])

    def shape(place: Index) -> Vector:
        if packed:
            return (shapes + place // PACK * PACK).load(PACK).pick([each % PACK for each in range(ROW)])
        return (shapes + place).splat()

    assert entry.fused
    with loop(builder, n, step=_ROWS_AT_ONCE) as first:
        units = [(first + k).at_most(n - 1) for k in range(_ROWS_AT_ONCE)]  # an odd last row is taken twice
        places = [[n * p + unit for unit in units] for p in range(len(entry.parameters))]
        z = reduce(Vector.joined, [(rows + unit * ROW).load() for unit in units])
        learnt = [reduce(Vector.joined, map(shape, each)) for each in places]
        value, slope, *others = entry.fused(maths, z, *learnt)
        # In this order, or LLVM turns ReLU into a masked store, which takes AMD's cores 20 cycles.
        results = [(shape_slopes, *each) for each in zip(places, others, strict=True)]
        for out, numbers, result in (*results, (slopes, units, slope), (rows, units, value)):
            for k, number in enumerate(numbers):
                (out + number * ROW).store(z.like(result).pick(range(k * ROW, (k + 1) * ROW)))
    builder.ret_void()
    return function


class MachineCode:
    """`address` is valid while this object lives. Numba itself would never free the code."""

    def __init__(self, entry: ActivationSpec, packed: bool = False) -> None:
        function = _emit(entry, packed)
        triple, processor, features = cpu_target.target_context.codegen().magic_tuple()
        machine = binding.Target.from_triple(triple).create_target_machine(processor, features, 3, jit=True)
        context = binding.create_context()  # the global one keeps every constant for good
        module = binding.parse_assembly(str(function.module), context)
        module.triple, module.data_layout = triple, str(machine.target_data)
        # No optimisation passes: the code is a straight line already, and llvmlite's never free their memory.
        engine = binding.create_mcjit_compiler(module, machine)
        weakref.finalize(self, _free, engine, context).atexit = False  # a daemon thread may still be training
        engine.finalize_object()
        self.address: int = engine.get_function_address(function.name)


def _free(engine: binding.ExecutionEngine, context: binding.ContextRef) -> None:
    engine.close()
    context.close()


machine_code = lru_cache(maxsize=32)(MachineCode)


@emitted
def activate(
    address: Index, rows: Floats, slopes: Floats, n: Index, shapes: Floats, shape_slopes: Floats
) -> None:
    function = address.builder.inttoptr(address.value, _SIGNATURE.as_pointer())
    address.builder.call(function, [each.value for each in (rows, slopes, shapes, shape_slopes, n)])
