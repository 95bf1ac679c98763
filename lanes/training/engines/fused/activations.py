"""The loop that applies an activation to rows of 16 samples."""

from functools import reduce

from numba.core import cgutils

from lanes.models.activations import BUILT_IN, ActivationSpec
from lanes.training.engines.fused import maths
from lanes.training.engines.fused.bridge import emitted
from lanes.training.engines.fused.vector import INT64, PACK, ROW, WIDE_REGISTERS, Floats, Index, Vector, loop

FUSED = [entry for entry in BUILT_IN if isinstance(entry, ActivationSpec) and entry.fused]
"""An activation's code in the kernel is its position here."""


_ROWS_AT_ONCE = 2 if WIDE_REGISTERS else 1
"""A polynomial is one long chain of operations, so a second row fills the waits, if registers allow it."""


def activate_rows(
    entry: ActivationSpec,
    rows: Floats,
    slopes: Floats,
    n: Index,
    shapes: Floats,
    shape_slopes: Floats,
    packed: bool = False,
) -> None:
    """Replace `n` rows by their activations, and write the slopes there.

    `shapes` is (parameters, n), and `shape_slopes` gets a row for each. Without parameters neither is used.
    In a pack, 16 rows in turn are one unit's samples, and share a vector of each parameter.
    """
    assert entry.fused

    def shape(place: Index) -> Vector:
        return (shapes + place // ROW * PACK).load() if packed else (shapes + place).splat()

    with loop(rows.builder, n, step=_ROWS_AT_ONCE) as first:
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


@emitted
def activate(code: Index, rows: Floats, slopes: Floats, n: Index) -> None:
    """Do `activate_rows` for the built-in activation `FUSED[code]`."""
    builder = rows.builder
    done = builder.append_basic_block("activated")
    switch = builder.switch(code.value, done)
    for number, entry in enumerate(FUSED):
        case = builder.append_basic_block(entry.name)
        switch.add_case(INT64(number), case)
        builder.position_at_end(case)
        activate_rows(entry, rows, slopes, n, rows, rows)
        cgutils.terminate(builder, done)
    builder.position_at_end(done)
