"""A typed activation is compiled alone, in a fraction of a second, and the kernel calls it by its address."""

import weakref
from functools import lru_cache

from llvmlite import binding, ir
from numba.core.registry import cpu_target

from lanes.models.activations import ActivationSpec
from lanes.training.engines.fused.activations import activate_rows
from lanes.training.engines.fused.bridge import emitted
from lanes.training.engines.fused.vector import FLOAT, INT64, Floats, Index

_FLOATS = FLOAT.as_pointer()
_SIGNATURE = ir.FunctionType(ir.VoidType(), [_FLOATS, _FLOATS, INT64, _FLOATS, _FLOATS])


class MachineCode:
    """`address` is valid while this object lives. Numba itself would never free the code."""

    def __init__(self, entry: ActivationSpec, packed: bool = False) -> None:
        function = ir.Function(ir.Module(), _SIGNATURE, "activate")
        builder = ir.IRBuilder(function.append_basic_block())
        rows, slopes, n, shapes, shape_slopes = function.args
        pointers = Floats(builder, shapes), Floats(builder, shape_slopes)
        activate_rows(
            entry, Floats(builder, rows), Floats(builder, slopes), Index(builder, n), *pointers, packed
        )
        builder.ret_void()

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
def activate_typed(
    address: Index, rows: Floats, slopes: Floats, n: Index, shapes: Floats, shape_slopes: Floats
) -> None:
    function = address.builder.inttoptr(address.value, _SIGNATURE.as_pointer())
    address.builder.call(function, [each.value for each in (rows, slopes, n, shapes, shape_slopes)])
