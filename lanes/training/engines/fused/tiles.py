"""The inner loops of both passes: matrix products and activations, on rows of 16 samples."""

from numba.core import cgutils

from lanes.models.activations import BUILT_IN, Activation
from lanes.training.engines.fused import maths
from lanes.training.engines.fused.bridge import emitted
from lanes.training.engines.fused.vector import INT64, ROW, Floats, Index, Variable, constant, loop

TILE = 4
"""Rows that a product computes at once. It may write up to TILE - 1 rows of rubbish past its end."""

FUSED = [entry for entry in BUILT_IN if isinstance(entry, Activation) and entry.fused]
"""An activation's code in the kernel is its position here."""


def _product(
    out: Floats,
    sums: list[Variable],
    matrix: Floats,
    down: Index | int,
    across: Index | int,
    rows: Floats,
    n: Index,
) -> None:
    """out[r] = sums[r] + Σₖ matrix[r·down + k·across] · rows[k]."""
    starts = [matrix + down * r for r in range(len(sums))]
    with loop(out.builder, n) as k:
        row = (rows + k * ROW).load()
        for start, partial in zip(starts, sums, strict=True):
            partial.add_product(row, (start + k * across).splat())
    for r, partial in enumerate(sums):
        (out + r * ROW).store(partial.get())


@emitted
def forward_tile(out: Floats, bias: Floats, weights: Floats, stride: Index, rows: Floats, n: Index) -> None:
    _product(out, [Variable((bias + r).splat()) for r in range(TILE)], weights, stride, 1, rows, n)


@emitted
def backward_tile(out: Floats, weights: Floats, stride: Index, rows: Floats, n: Index) -> None:
    _product(out, [Variable(constant(out.builder, 0, ROW)) for _ in range(TILE)], weights, 1, stride, rows, n)


@emitted
def forward_row(out: Floats, bias: Floats, weights: Floats, rows: Floats, n: Index) -> None:
    """A single output. Four partial sums keep the multiply-adds from waiting on each other."""
    builder = out.builder
    sums = [Variable(bias.splat()), *(Variable(constant(builder, 0, ROW)) for _ in range(3))]
    with loop(builder, n // 4) as four:
        for offset, partial in enumerate(sums):
            k = four * 4 + offset
            partial.add_product((rows + k * ROW).load(), (weights + k).splat())
    with loop(builder, n, start=n // 4 * 4) as k:
        sums[0].add_product((rows + k * ROW).load(), (weights + k).splat())
    out.store((sums[0].get() + sums[1].get()) + (sums[2].get() + sums[3].get()))


def activate_rows(
    entry: Activation, rows: Floats, slopes: Floats, n: Index, shapes: Floats, shape_slopes: Floats
) -> None:
    """Replace `n` rows by their activations, and write the slopes there.

    `shapes` is (parameters, n), and `shape_slopes` gets a row for each. Without parameters neither is used.
    """
    assert entry.fused
    with loop(rows.builder, n) as unit:
        z, places = (rows + unit * ROW).load(), [n * p + unit for p in range(len(entry.parameters))]
        value, slope, *others = entry.fused(maths, z, *((shapes + place).splat() for place in places))
        for place, other in zip(places, others, strict=True):
            (shape_slopes + place * ROW).store(z.like(other))
        # In this order, or LLVM turns ReLU into a masked store, which takes AMD's cores 20 cycles.
        (slopes + unit * ROW).store(z.like(slope))
        (rows + unit * ROW).store(z.like(value))


@emitted
def activate(code: Index, rows: Floats, slopes: Floats, n: Index) -> None:
    """`activate_rows` for the built-in activation `FUSED[code]`."""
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
