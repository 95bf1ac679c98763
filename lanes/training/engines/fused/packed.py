"""The products and updates for several narrow networks at once, with one run in each element of a vector.

A *pack* has the layout of a single run, in which every number has become a vector. So a unit's row takes 16
vectors, one for each sample, and an offset in a chunk or among the weights is `PACK` times as large. Nothing
is transposed, no sum crosses a vector, and the runs share the cost of reading the tables. Every sum takes its
terms in the same order as for a single run, so a run has the same bits in a pack as alone.
"""

from lanes.training.engines.fused.batch import Batch
from lanes.training.engines.fused.bridge import emitted
from lanes.training.engines.fused.optimiser import Backlog, BySource, Optimiser
from lanes.training.engines.fused.plan import QUAD, BlockEntry
from lanes.training.engines.fused.products import single_target
from lanes.training.engines.fused.vector import (
    HALF,
    PACK,
    ROW,
    WIDE_REGISTERS,
    Floats,
    Index,
    Offsets,
    Variable,
    Vector,
    branches,
    constant,
    loop,
    when,
)

_UNIT = ROW * PACK
"""A unit's row is this long."""
_SAMPLES, _TARGETS = (4, 4) if WIDE_REGISTERS else (2, 2)
"""A product's tile is a quad of units by so many samples, and a gradient's a quad by so many targets."""
_SPAN = _SAMPLES * PACK


def _place(block: BlockEntry, target: Index | int, source: Index) -> Index:
    """Find a weight, as if it were a single run's."""
    return block.weights + target * block.down + source // ROW * block.panel + source % ROW * block.across


def _add_products(
    sums: list[list[Variable]], weights: Floats, down: int, across: int, rows: Floats, count: Index | int
) -> None:
    """Add Σₖ weights[r·down + k·across] · rows[k][s] to each sums[r][s]."""
    with loop(rows.builder, count) as k:
        values = [(rows + k * _UNIT + s * PACK).load(PACK) for s in range(_SAMPLES)]
        for r, partials in enumerate(sums):
            weight = (weights + k * (across * PACK) + down * (r * PACK)).load(PACK)
            for value, partial in zip(values, partials, strict=True):
                partial.add_product(value, weight)


@emitted
def forward_product(batch: Batch, block: BlockEntry) -> None:
    """Compute a block's targets from its sources."""
    builder = batch.work.builder
    with branches(block.targets - 1) as (several, one):
        with (
            several,
            loop(builder, block.targets, step=QUAD) as row,
            loop(builder, _UNIT, step=_SPAN) as sample,
        ):
            biases = [(batch.weights + (block.bias + row + r) * PACK).load(PACK) for r in range(QUAD)]
            sums = [[Variable(bias) for _ in range(_SAMPLES)] for bias in biases]
            with loop(builder, block.sources, step=ROW) as column:
                sources = batch.work + block.source * PACK + column * _UNIT + sample
                weights = batch.weights + _place(block, row, column) * PACK
                count = (block.sources - column).at_most(ROW)
                _add_products(sums, weights, block.down, block.across, sources, count)
            for r, partials in enumerate(sums):
                targets = batch.work + block.target * PACK + (row + r) * _UNIT + sample
                for s, partial in enumerate(partials):
                    (targets + s * PACK).store(partial.get())
        with one, loop(builder, _UNIT, step=PACK) as sample:
            single_target(batch.work + sample, batch.weights, block, PACK)


@emitted
def backward_product(batch: Batch, block: BlockEntry, times_slopes: Index) -> None:
    """Compute the deltas of a block's sources. With `times_slopes`, they replace the slopes in their rows."""
    builder, deltas = batch.work.builder, batch.work + batch.region
    with loop(builder, block.sources, step=QUAD) as row, loop(builder, _UNIT, step=_SPAN) as sample:
        sums = [[Variable(constant(builder, 0, PACK)) for _ in range(_SAMPLES)] for _ in range(QUAD)]
        weights, targets = batch.weights + _place(block, 0, row) * PACK, deltas + block.target * PACK + sample
        _add_products(sums, weights, block.across, block.down, targets, block.targets)
        for r, partials in enumerate(sums):
            first = deltas + block.source * PACK + (row + r) * _UNIT + sample
            places = [first + s * PACK for s in range(_SAMPLES)]
            with when(row + r < block.sources):  # the next block's slopes may follow
                with when(times_slopes):
                    for place, partial in zip(places, partials, strict=True):
                        partial.set(partial.get() * place.load(PACK))
                for place, partial in zip(places, partials, strict=True):
                    place.store(partial.get())


@emitted
def update_tiled(batch: Batch, block: BlockEntry, flags: Index) -> None:
    """Update a tiled block. Each turn adds some samples, and takes one of the backlog's steps."""
    builder, turns = batch.work.builder, _TARGETS * QUAD

    def locate(first: Index, source: Index, number: Index) -> tuple[Floats, BySource]:
        place = batch.weights + (first + number // QUAD * ROW + number % QUAD) * PACK
        return place, lambda by_unit: (by_unit + source + number % QUAD).splat(PACK)

    backlog = Backlog(Optimiser(batch, flags, PACK, packed=True), locate)
    with (
        loop(builder, block.targets, step=_TARGETS) as row,
        loop(builder, block.sources, step=QUAD) as column,
    ):
        sums = [Variable(constant(builder, 0, PACK)) for _ in range(turns)]
        deltas = batch.work + batch.region + block.target * PACK + row * _UNIT
        sources = batch.work + block.source * PACK + column * _UNIT
        with loop(builder, _TARGETS) as target:
            for turn in (target * QUAD + k for k in range(QUAD)):
                backlog.step(turn)
                for sample in ((turn * (ROW // turns) + k) * PACK for k in range(ROW // turns)):
                    values = [(sources + sample + k * _UNIT).load(PACK) for k in range(QUAD)]
                    factors = [(deltas + sample + r * _UNIT).load(PACK) for r in range(_TARGETS)]
                    for number, partial in enumerate(sums):
                        partial.add_product(values[number % QUAD], factors[number // QUAD])
        first, count = _place(block, row, column), (block.targets - row).at_most(_TARGETS) * QUAD
        backlog.hold([partial.get() for partial in sums], first, block.source // ROW + column, count)
    backlog.finish()


def _dot_products(shared: Floats, rows: Floats, first: int = 0, count: int = HALF) -> list[Vector]:
    """Multiply a row with each of a quad of rows. The four sums grow as trees, together, to share loads."""
    if count > 1:
        left, right = (_dot_products(shared, rows, first + k, count // 2) for k in (0, count // 2))
        return [a + b for a, b in zip(left, right, strict=True)]

    def halves(row: Floats) -> list[Vector]:
        return [(row + sample * PACK).load(PACK) for sample in (first, first + HALF)]

    low, high = halves(shared)
    return [low.fma(a, high * b) for a, b in (halves(rows + k * _UNIT) for k in range(QUAD))]


@emitted
def update_loose(batch: Batch, quads: Offsets, count: Index, units: Offsets, flags: Index) -> None:
    """Update the `count` loose weights. See `Tables.for_pack` for `quads`."""
    builder, optimiser = batch.work.builder, Optimiser(batch, flags, PACK, packed=True)
    with loop(builder, count // QUAD) as quad:
        shared, rows, first = (quads[quad * 3 + column] for column in range(3))
        for k, gradient in enumerate(_dot_products(batch.work + shared, batch.work + rows)):
            (batch.gradients + (first + k) * PACK).store(gradient)
    with loop(builder, count) as number:
        gradient = (batch.gradients + number * PACK).load(PACK)
        optimiser.step(
            batch.weights + number * PACK, gradient, lambda by_unit: (by_unit + units[number]).splat(PACK)
        )
    optimiser.finish()
