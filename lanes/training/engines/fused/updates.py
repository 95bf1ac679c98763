"""Weight gradients and the optimiser's step. A gradient is applied before it can leave the cache.

A wide block goes tile by tile, from a transposed copy of its inputs. Biases and thin blocks would leave such
tiles mostly empty, so they are *loose*: each is the dot product of two rows that a table names.
"""

from collections.abc import Callable, Sequence
from typing import Any

from lanes.training.engines.fused.bridge import emitted
from lanes.training.engines.fused.tiles import TILE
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
    where,
)

# The numbers of the update rule by position: the (negative) step, Adam's ε, the first moment's decay, and
# what the second moment keeps and adds, and the (negative) learning rate. Another thread sets STOP to end a
# long step early. Then the bits that say which parts of the rule apply.
STEP, EPSILON, MOMENTUM, KEEP, ADD, RATE, STOP = range(7)
ADAM, PENALISED = 1, 2


def _update(
    gradients: Sequence[Variable],
    weights: Sequence[Floats],
    moments: Floats,
    rule: Floats,
    flags: Index,
    penalties: Callable[[], tuple[Vector, Vector, Vector]],
) -> None:
    """One step for each vector of weights. `moments` holds their first and second moments, alternating.

    The first moment is a plain decaying sum, which serves SGD too; Adam's factors are folded into the rule.
    """
    builder, width = rule.builder, gradients[0].get().width

    with builder.if_then((flags & PENALISED).nonzero, likely=False):
        l1, l2, decay = penalties()
        shrink = decay * (rule + RATE).splat(width)
        for gradient, place in zip(gradients, weights, strict=True):
            weight = place.load(width)
            pull = where(weight.compare("==", 0), 0, l1.call("copysign", weight))
            gradient.set(weight.fma(l2, gradient.get() + pull))
            place.store(weight.fma(shrink, weight))

    def step(adam: bool) -> None:
        for number, (variable, place) in enumerate(zip(gradients, weights, strict=True)):
            first, second = moments + 2 * number * width, moments + (2 * number + 1) * width
            gradient = variable.get()
            direction = first.load(width).fma((rule + MOMENTUM).splat(width), gradient)
            first.store(direction)
            if adam:
                square = (gradient * (rule + ADD).splat(width)).fma(
                    gradient, second.load(width) * (rule + KEEP).splat(width)
                )
                second.store(square)
                direction = direction / (square.call("sqrt") + (rule + EPSILON).splat(width))
            place.store(direction.fma((rule + STEP).splat(width), place.load(width)))

    with builder.if_else((flags & ADAM).nonzero) as (adam, sgd):
        with adam:
            step(adam=True)
        with sgd:
            step(adam=False)


def _tile_updater(width: int) -> Any:
    @emitted
    def update_tile(
        weights: Floats,
        stride: Index,
        moments: Floats,
        deltas: Floats,
        transposed: Floats,
        chunks: Index,
        chunk_size: Index,
        l1: Floats,
        l2: Floats,
        decay: Floats,
        rule: Floats,
        flags: Index,
    ) -> None:
        builder = weights.builder
        sums = [Variable(constant(builder, 0, width)) for _ in range(TILE)]
        with loop(builder, chunks) as chunk:
            chunk_deltas, chunk_inputs = deltas + chunk * chunk_size, transposed + chunk * (ROW * ROW)
            for sample in range(ROW):
                inputs = (chunk_inputs + sample * ROW).load(width)
                for r, partial in enumerate(sums):
                    partial.add_product(inputs, (chunk_deltas + (r * ROW + sample)).splat(width))
        places = [weights + stride * r for r in range(TILE)]
        _update(
            sums, places, moments, rule, flags, lambda: (l1.load(width), l2.load(width), decay.load(width))
        )

    return update_tile


update_tile, update_half_tile = _tile_updater(ROW), _tile_updater(HALF)

# Shuffles that stay within each half of an 8-vector: x86 does these in one cycle.
_LOW, _HIGH = (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)
_FRONT, _BACK = (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)
_EVEN, _ODD = (0, 2, 8, 10, 4, 6, 12, 14), (1, 3, 9, 11, 5, 7, 13, 15)


def _transpose(out: Floats, rows: Sequence[Floats]) -> None:
    """Eight rows of 16 numbers become the first eight columns of 16 rows."""
    for sample in range(0, ROW, 4):
        quarters = [(row + sample).load(4) for row in rows]
        a, b, c, d = (quarters[unit].pick(range(HALF), quarters[unit + 4]) for unit in range(4))
        pairs = [(a.pick(side, b), c.pick(side, d)) for side in (_LOW, _HIGH)]
        columns = [left.pick(end, right) for left, right in pairs for end in (_FRONT, _BACK)]
        for offset, column in enumerate(columns):
            (out + (sample + offset) * ROW).store(column)


@emitted
def transpose(out: Floats, rows: Floats) -> None:
    _transpose(out, [rows + unit * ROW for unit in range(HALF)])


@emitted
def gather_inputs(out: Floats, x: Floats, inputs: Index, order: Offsets, first: Index) -> None:
    """The 16 samples from position `first` of the order on, as far as their inputs fill whole tiles."""
    for half in (0, HALF):
        samples = [x + order[first + (half + number)] * inputs for number in range(HALF)]
        with loop(x.builder, inputs // ROW) as tile:
            _transpose(out + (tile * (ROW * ROW) + half), [sample + tile * ROW for sample in samples])


def _totals(vectors: list[Vector]) -> Vector:
    """The sums of eight 8-vectors, as one vector."""
    while len(vectors) > 2:
        vectors = [
            a.pick(_EVEN, b) + a.pick(_ODD, b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    a, b = vectors
    return a.pick((0, 1, 2, 3, 8, 9, 10, 11), b) + a.pick((4, 5, 6, 7, 12, 13, 14, 15), b)


@emitted
def loose_gradients(gradients: Floats, pairs: Offsets, count: Index, chunk: Floats, add: Index) -> None:
    """`pairs` holds, for each of `count` weights, where its delta row and its input row lie in a chunk."""
    builder = chunk.builder
    with loop(builder, count // HALF) as group:
        products = []
        for number in range(HALF):
            rows = ((chunk + pairs[(group * HALF + number) * 2 + side]).load() for side in (0, 1))
            (d0, d1), (a0, a1) = (row.halves() for row in rows)
            products.append(d0.fma(a0, d1 * a1))
        sums, out = Variable(_totals(products)), gradients + group * HALF
        with builder.if_then(add.nonzero):
            sums.set(sums.get() + out.load(HALF))
        out.store(sums.get())


@emitted
def update_loose(
    gradients: Floats,
    pairs: Offsets,
    count: Index,
    weights: Floats,
    moments: Floats,
    l1: Floats,
    l2: Floats,
    decay: Floats,
    rule: Floats,
    flags: Index,
) -> None:
    with loop(weights.builder, count // HALF) as group:
        first = group * HALF

        def penalties() -> tuple[Vector, Vector, Vector]:
            units = [pairs[(first + number) * 2 + 1] // ROW for number in range(HALF)]
            return l1.gather(units), l2.gather(units), decay.gather(units)

        gradient = Variable((gradients + first).load(HALF))
        _update([gradient], [weights + first], moments + first * 2, rule, flags, penalties)


@emitted
def clip(weights: Floats, bounds: Floats, count: Index) -> None:
    """NaN stays NaN."""
    with loop(weights.builder, count // HALF) as group:
        weight, low, high = ((each + group * HALF).load(HALF) for each in (weights, bounds, bounds + count))
        (weights + group * HALF).store(where(weight < low, low, where(weight > high, high, weight)))
