"""Weight gradients and the optimiser's step. A gradient is applied while it is still in a register."""

from lanes.training.engines.fused.batch import Batch
from lanes.training.engines.fused.bridge import emitted
from lanes.training.engines.fused.optimiser import Backlog, BySource, Optimiser
from lanes.training.engines.fused.plan import QUAD, TILE, BlockEntry
from lanes.training.engines.fused.vector import (
    HALF,
    ROW,
    Floats,
    Index,
    Offsets,
    Variable,
    Vector,
    constant,
    loop,
    transpose,
    when,
)


@emitted
def update_tiled(batch: Batch, block: BlockEntry, flags: Index) -> None:
    """Update a tiled block panel by panel, from a transposed copy of the panel's sources."""
    builder = batch.work.builder

    def update_panels(first: Index | int, stop: Index | int, width: int) -> None:
        def locate(first: Index, source: Index, number: Index) -> tuple[Floats, BySource]:
            return batch.weights + first + number * ROW, lambda by_unit: (by_unit + source).load(width)

        backlog = Backlog(Optimiser(batch, flags, width), locate)
        with loop(builder, stop, first, ROW) as column, when(batch.going_on()):
            with loop(builder, batch.chunks) as c:
                sources = batch.chunk(c) + block.source + column * ROW
                for half in range(0, width, HALF):
                    rows = [sources + (half + unit) * ROW for unit in range(HALF)]
                    transpose(batch.transposed + (c * (ROW * ROW) + half), rows)
            with loop(builder, block.targets, step=TILE) as row:
                sums = [Variable(constant(builder, 0, width)) for _ in range(TILE)]
                with loop(builder, batch.chunks) as c:
                    deltas = batch.chunk(c) + batch.region + block.target + row * ROW
                    with loop(builder, TILE) as turn:
                        backlog.step(c * TILE + turn)
                        for sample in (turn * (ROW // TILE) + k for k in range(ROW // TILE)):
                            inputs = (batch.transposed + (c * ROW + sample) * ROW).load(width)
                            for r, partial in enumerate(sums):
                                partial.add_product(inputs, (deltas + (r * ROW + sample)).splat(width))
                gradients = [partial.get() for partial in sums]
                place = block.weights + column // ROW * block.panel + row * ROW
                backlog.hold(
                    gradients, place, block.source // ROW + column, (block.targets - row).at_most(TILE)
                )
        backlog.finish()

    whole = (block.sources + HALF - 1) // ROW * ROW  # a last panel of up to eight sources takes half vectors
    update_panels(0, whole, ROW)
    update_panels(whole, block.sources, HALF)


def _dot_products(chunk: Floats, quads: Offsets, first: Index) -> Vector:
    """Compute 16 dot products of two rows each: those of four quads, from number `first` on."""

    def halves(left: Floats, right: Floats) -> list[Vector]:
        return [(left + half).load(HALF).joined((right + half).load(HALF)) for half in (0, HALF)]

    def add_pairs(a: Vector, b: Vector) -> Vector:
        """Add neighbours, with shuffles that stay within four elements: x86 does these in one cycle."""
        even = [four + offset for four in range(0, ROW, 4) for offset in (0, 2, ROW, ROW + 2)]
        return a.pick(even, b) + a.pick([position + 1 for position in even], b)

    sums = []
    for pair in (0, 2):  # each vector holds eight partial sums of one quad, and eight of the next
        left_shared, left, right_shared, right = (chunk + quads[(first + pair) * 2 + k] for k in range(4))
        low, high = halves(left_shared, right_shared)
        rows = [halves(left + r * ROW, right + r * ROW) for r in range(QUAD)]
        a, b, c, d = (low.fma(row_low, high * row_high) for row_low, row_high in rows)
        sums.append(add_pairs(add_pairs(a, b), add_pairs(c, d)))
    fronts = [eight + offset for eight in range(0, 2 * ROW, HALF) for offset in range(4)]
    return sums[0].pick(fronts, sums[1]) + sums[0].pick([position + 4 for position in fronts], sums[1])


@emitted
def update_loose(
    batch: Batch, quads: Offsets, products: Index, units: Offsets, count: Index, flags: Index
) -> None:
    """Update the `count` loose weights. See `plan.Tables` for the other arguments."""
    builder, optimiser = batch.work.builder, Optimiser(batch, flags)
    with loop(builder, products, step=ROW) as place:
        gradient = Variable(constant(builder, -0.0, ROW))  # adding to this changes no bit
        with loop(builder, batch.chunks) as c:
            gradient.set(gradient.get() + _dot_products(batch.chunk(c), quads, place // QUAD))
        (batch.gradients + place).store(gradient.get())
    with loop(builder, count, step=ROW) as place:
        optimiser.step(
            batch.weights + place,
            (batch.gradients + place).load(),
            lambda by_unit: by_unit.gather([units[place + number] for number in range(ROW)]),
        )
    optimiser.finish()
