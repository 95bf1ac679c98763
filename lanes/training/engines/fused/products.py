"""The matrix products of the forward and the backward pass.

A *tile* is a few rows of the result, which stay in registers while their sums grow. Each sum takes its terms
in order, so the size of a tile does not change the result. The last tile of a block may write rubbish past
the block's end, where the next block overwrites it or the layout leaves room.

An AVX-512 core multiplies two vectors in the time in which it loads one. So there a tiled block's weights
are loaded in pairs, for two neighbouring rows of the result, and each load serves two multiplications.
"""

from collections.abc import Callable, Sequence

from lanes.training.engines.fused.batch import Batch
from lanes.training.engines.fused.bridge import emitted
from lanes.training.engines.fused.plan import QUAD, TILE, BlockEntry
from lanes.training.engines.fused.vector import (
    ROW,
    WIDE_REGISTERS,
    Floats,
    Index,
    Variable,
    Vector,
    branches,
    constant,
    loop,
    when,
)

CHUNKS_TOGETHER = 4
"""So many chunks use a tile of weights before the next one is read."""


def _add_products(
    sums: Sequence[Variable], matrix: Floats, down: int, across: int, rows: Floats, count: Index | int
) -> None:
    """Add Σₖ matrix[r·down + k·across] · rows[k] to each sums[r]."""
    starts = [matrix + down * r for r in range(len(sums))]
    with loop(rows.builder, count) as k:
        row = (rows + k * ROW).load()
        for start, partial in zip(starts, sums, strict=True):
            partial.add_product(row, (start + k * across).splat())


def _add_paired_products(
    sums: Sequence[Variable], pairs: Floats, down: int, across: int, rows: Floats, count: Index | int
) -> None:
    """Do as `_add_products`, where the weights for sums 2r and 2r + 1 lie together at r·down + k·across.

    Each two sums come out mixed, and `_unmixed` sorts them.
    """
    with loop(rows.builder, count) as k:
        row = (rows + k * ROW).load()
        swapped = row.pick([sample ^ 1 for sample in range(ROW)])
        for r, (straight, crossed) in enumerate(zip(sums[::2], sums[1::2], strict=True)):
            pair = (pairs + (k * across + r * down)).splat_pair()
            straight.add_product(row, pair)
            crossed.add_product(swapped, pair)


def _unmixed(sums: Sequence[Variable]) -> list[Vector]:
    return [
        straight.get().pick([s if s % 2 == side else ROW + (s ^ 1) for s in range(ROW)], crossed.get())
        for straight, crossed in zip(sums[::2], sums[1::2], strict=True)
        for side in (0, 1)
    ]


def _pair_up(out: Floats, panel: Floats) -> None:
    """Interleave each two of a tile's rows."""
    interleaved = [source + side for source in range(ROW) for side in (0, ROW)]
    for r in range(0, TILE * ROW, 2 * ROW):
        (out + r).store((panel + r).load(2 * ROW).pick(interleaved))


def _for_each_tile(batch: Batch, rows: int, compute: Callable[..., None], tiled: bool) -> None:
    """Call `compute` with a chunk, the tile's first row, its size and `tiled`, for every tile of the rows."""
    builder, tile = batch.work.builder, TILE if tiled else QUAD
    with loop(builder, batch.chunks, step=CHUNKS_TOGETHER) as first, when(batch.going_on()):
        stop = (first + CHUNKS_TOGETHER).at_most(batch.chunks)
        with loop(builder, rows, step=tile) as row, loop(builder, stop, start=first) as c:
            compute(batch.chunk(c), row, tile, tiled)


@emitted
def forward_product(batch: Batch, block: BlockEntry) -> None:
    """Compute a block's targets from its sources, in every chunk."""
    builder, weights = batch.work.builder, batch.weights

    def compute(chunk: Floats, row: Index, tile: int, tiled: bool) -> None:
        matrix, sources, bias = weights + block.weights, chunk + block.source, weights + block.bias + row
        paired = tiled and WIDE_REGISTERS
        sums = [
            Variable((bias + r // 2 * 2).splat_pair() if paired else (bias + r).splat()) for r in range(tile)
        ]
        if tiled:
            with loop(builder, block.sources, step=ROW) as column:
                panel = matrix + column // ROW * block.panel + row * ROW
                rows, count = sources + column * ROW, (block.sources - column).at_most(ROW)
                if paired:
                    _pair_up(batch.tile, panel)
                    _add_paired_products(sums, batch.tile, 2 * ROW, 2, rows, count)
                else:
                    _add_products(sums, panel, ROW, 1, rows, count)
        else:
            _add_products(sums, matrix + row * block.down, block.down, block.across, sources, block.sources)
        for r, result in enumerate(_unmixed(sums) if paired else map(Variable.get, sums)):
            (chunk + block.target + (row + r) * ROW).store(result)

    with branches(block.tiled) as (tiled, loose):
        with tiled:
            _for_each_tile(batch, block.targets, compute, tiled=True)
        with loose, branches(block.targets - 1) as (several, one):
            with several:
                _for_each_tile(batch, block.targets, compute, tiled=False)
            with one, loop(builder, batch.chunks) as c:
                single_target(batch.chunk(c), weights, block, 1)


def single_target(chunk: Floats, weights: Floats, block: BlockEntry, runs: int) -> None:
    """Compute a block's only target. Four partial sums keep the multiply-adds from waiting on each other."""
    builder, whole, width = chunk.builder, block.sources // 4 * 4, ROW if runs == 1 else runs

    def weight(place: Index | int) -> Vector:
        return (weights + place).splat() if runs == 1 else (weights + place * runs).load(width)

    def add_term(partial: Variable, k: Index) -> None:
        partial.add_product((chunk + (block.source + k * ROW) * runs).load(width), weight(block.weights + k))

    sums = [Variable(weight(block.bias)), *(Variable(constant(builder, 0, width)) for _ in range(3))]
    with loop(builder, whole, step=4) as k:
        for offset, partial in enumerate(sums):
            add_term(partial, k + offset)
    with loop(builder, block.sources, start=whole) as k:
        add_term(sums[0], k)
    (chunk + block.target * runs).store((sums[0].get() + sums[1].get()) + (sums[2].get() + sums[3].get()))


@emitted
def backward_product(batch: Batch, block: BlockEntry, times_slopes: Index) -> None:
    """Compute the deltas of a block's sources from those of its targets, in every chunk."""
    builder, weights = batch.work.builder, batch.weights

    def compute(chunk: Floats, row: Index, tile: int, tiled: bool) -> None:
        sums = [Variable(constant(builder, 0, ROW)) for _ in range(tile)]
        matrix, targets = weights + block.weights, chunk + batch.region + block.target
        panel = matrix + row // ROW * block.panel + row % ROW
        if tiled and WIDE_REGISTERS:
            _add_paired_products(sums, panel, 2, ROW, targets, block.targets)
            sums = list(map(Variable, _unmixed(sums)))
        elif tiled:
            _add_products(sums, panel, 1, ROW, targets, block.targets)
        else:
            _add_products(sums, matrix + row * block.across, block.across, block.down, targets, block.targets)
        deltas = chunk + batch.region + block.source + row * ROW
        with when(times_slopes):
            for r, partial in enumerate(sums):
                partial.set(partial.get() * (deltas + batch.region + r * ROW).load())
        for r, partial in enumerate(sums):
            (deltas + r * ROW).store(partial.get())

    with branches(block.tiled) as (tiled, loose):
        with tiled:
            _for_each_tile(batch, block.sources, compute, tiled=True)
        with loose:
            _for_each_tile(batch, block.sources, compute, tiled=False)
