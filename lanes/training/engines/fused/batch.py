"""What one step works on, and how the samples get there."""

from typing import Any, NamedTuple

from lanes.training.engines.fused.bridge import at, emitted, inlined, pointer
from lanes.training.engines.fused.plan import MASK, TARGET
from lanes.training.engines.fused.vector import HALF, PACK, ROW, Floats, Index, Offsets, loop, transpose

# Where the numbers of the optimiser's rule lie, each with room for a pack: the (negative) step, Adam's ε,
# the first moment's decay, what the second moment keeps and adds, and the (negative) learning rate. Another
# thread sets STOP to end a long step early.
STEP, EPSILON, MOMENTUM, KEEP, ADD, RATE, STOP = range(0, 7 * PACK, PACK)


class Batch(NamedTuple):
    """One step's batch, of one run or of a pack.

    The `size` weights are followed by as many first and second moments. The other pointers lead into
    `kernel.Scratch`. The methods are for emitted code.
    """

    samples: int
    chunks: int
    chunk_size: int
    region: int
    size: int
    weights: Floats
    work: Floats
    transposed: Floats
    tile: Floats
    gradients: Floats
    rule: Floats
    l1: Floats
    l2: Floats
    decay: Floats
    squares: Floats
    energies: Floats
    pulls: Floats
    centres: Floats
    gains: Floats

    def chunk(self, number: Index) -> Floats:
        return self.work + number * self.chunk_size

    def going_on(self) -> Index:
        """Give zero once the step is to be left."""
        return (self.rule + STOP).is_zero()


def _gather_tiles(out: Floats, table: Floats, columns: Index, order: Offsets, count: int) -> None:
    """Transpose so many of a table's rows, as far as their columns fill whole tiles."""
    for half in range(0, count, HALF):
        rows = [table + order[half + number] * columns for number in range(HALF)]
        with loop(out.builder, columns // ROW * ROW, step=ROW) as column:
            transpose(out + (column * count + half), [row + column for row in rows], count)


@emitted
def _gather_samples(out: Floats, table: Floats, columns: Index, order: Offsets) -> None:
    _gather_tiles(out, table, columns, order, ROW)


@emitted
def pack_states(out: Floats, states: Floats, length: Index, runs: Offsets) -> None:
    """Interleave the states of a pack's runs."""
    _gather_tiles(out, states, length, runs, PACK)


@inlined
def _gather_run(chunk: Any, tables: Any, x: Any, y: Any, order: Any, count: int) -> None:
    for position in range(ROW):
        chunk[MASK + position] = position < count
    labels, inputs = tables.labels, tables.inputs
    for k in range(labels):
        for position in range(ROW):
            chunk[TARGET + k * ROW + position] = y[order[position] * labels + k]
    rows, tiled = at(chunk, TARGET + labels * ROW), inputs - inputs % ROW
    if tiled:
        _gather_samples(rows, x, inputs, order)
    for k in range(tiled, inputs):
        for position in range(ROW):
            rows[k * ROW + position] = x[order[position] * inputs + k]


@emitted
def _gather_pack(
    out: Floats, table: Floats, columns: Index, orders: Offsets, apart: Index, count: Index
) -> None:
    """Copy the samples of each run of a pack, whose orders lie so far `apart`."""
    with loop(out.builder, columns) as k, loop(out.builder, ROW) as position:
        samples = [orders[apart * slot + position.at_most(count - 1)] for slot in range(PACK)]
        (out + (k * ROW + position) * PACK).store((table + k).gather([each * columns for each in samples]))


@inlined
def gather(chunk: Any, tables: Any, scratch: Any, split: Any, first: int, count: int) -> None:
    """Copy each run's samples into a chunk, from position `first` of its order on.

    With fewer than 16 samples to go, the last one is repeated, and the mask cancels the copies.
    """
    order, x, y = at(pointer(scratch.orders), first), pointer(split.x), pointer(split.y)
    if tables.runs > 1:
        for position in range(ROW * PACK):
            chunk[MASK + position] = position < count * PACK
        inputs = at(chunk, (TARGET + tables.labels * ROW) * PACK)
        _gather_pack(at(chunk, TARGET * PACK), y, tables.labels, order, split.size, count)
        _gather_pack(inputs, x, tables.inputs, order, split.size, count)
        return
    if count < ROW:
        for position in range(ROW):
            scratch.numbers[position] = order[min(position, count - 1)]
        order = pointer(scratch.numbers)
    _gather_run(chunk, tables, x, y, order, count)
