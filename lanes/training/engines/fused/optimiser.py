"""The optimiser's step: Adam, AdamW or SGD, with L1 and L2 regularisation."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from lanes.training.engines.base import ADAM_BETAS, ADAM_EPSILON
from lanes.training.engines.fused.batch import ADD, EPSILON, KEEP, MOMENTUM, RATE, STEP, Batch
from lanes.training.engines.fused.bridge import emitted, inlined
from lanes.training.engines.fused.vector import (
    ROW,
    Floats,
    Index,
    Variable,
    Vector,
    constant,
    loop,
    when,
    where,
)

# The flags that say which parts of the rule apply.
ADAM, REGULARISED = 1, 2

BySource = Callable[[Floats], Vector]
"""This picks the entries for a vector of weights from an array that has one for each unit."""


@inlined
def set_rule(rule: Any, recipe: Any, rates: Any, runs: int) -> None:
    """Write the parts of the rule that hold for a whole epoch."""
    for slot in range(runs):
        rule[STEP + slot] = rule[RATE + slot] = -rates[slot]
    rule[MOMENTUM] = ADAM_BETAS[0] if recipe.flags & ADAM else recipe.momentum
    rule[KEEP], rule[ADD] = ADAM_BETAS[1], 1 - ADAM_BETAS[1]


@inlined
def correct_bias(rule: Any, rates: Any, runs: int, decay1: float, decay2: float) -> None:
    """Fold Adam's bias correction into the rule. The decays are the betas to the power of the steps taken."""
    root = math.sqrt(1 - decay2)
    for slot in range(runs):
        rule[STEP + slot] = -rates[slot] * (1 - ADAM_BETAS[0]) * root / (1 - decay1)
    rule[EPSILON] = ADAM_EPSILON * root


class Optimiser:
    """An optimiser emits steps for vectors of `width` weights, of one run or of a pack.

    The first moment is a plain decaying sum, which serves SGD too; Adam's factors are folded into the rule.
    A step ends only when the next begins, so that Adam's division need not wait for its square root. Call
    `finish` after the last.
    """

    def __init__(self, batch: Batch, flags: Index, width: int = ROW, packed: bool = False) -> None:
        self.batch, self.width, self._flags, self._packed = batch, width, flags, packed
        self._place = Variable(batch.weights + (batch.size - ROW))  # padding, for want of an earlier step
        self._direction, self._root = (Variable(constant(batch.rule.builder, n, width)) for n in (0, 1))

    def _rule(self, name: int) -> Vector:
        place = self.batch.rule + name
        return place.load(self.width) if self._packed and name in (STEP, RATE) else place.splat(self.width)

    def step(self, place: Floats, gradient: Vector, by_source: BySource) -> None:
        batch, rule, width = self.batch, self._rule, self.width
        self.finish()
        slope = Variable(gradient)
        with when(self._flags & REGULARISED, likely=False):
            weight = place.load(width)
            pull = where(weight.compare("==", 0), 0, by_source(batch.l1).call("copysign", weight))
            slope.set(weight.fma(by_source(batch.l2), gradient + pull))
            place.store(weight.fma(by_source(batch.decay) * rule(RATE), weight))
        gradient, first, second = slope.get(), place + batch.size, place + 2 * batch.size
        self._place.set(place)
        self._direction.set(first.load(width).fma(rule(MOMENTUM), gradient))
        first.store(self._direction.get())
        with when(self._flags & ADAM):
            square = (gradient * rule(ADD)).fma(gradient, second.load(width) * rule(KEEP))
            second.store(square)
            self._root.set(square.call("sqrt"))

    def finish(self) -> None:
        """Move the weights of the last step."""
        place, direction = self._place.get(), Variable(self._direction.get())
        with when(self._flags & ADAM):
            direction.set(direction.get() / (self._root.get() + self._rule(EPSILON)))
        place.store(direction.get().fma(self._rule(STEP), place.load(self.width)))


class Backlog:
    """A backlog holds one tile's gradients, and takes their steps while the next tile's are summed.

    Adam's square root and division take longer than a gradient's sum, but leave the multipliers idle.
    `locate` finds a gradient's weights, from the tile's first weight and source and the gradient's number.
    """

    def __init__(
        self, optimiser: Optimiser, locate: Callable[[Index, Index, Index], tuple[Floats, BySource]]
    ) -> None:
        self._optimiser, self._locate, self._held = optimiser, locate, optimiser.batch.tile
        self._first, self._source, self._count = (Variable(self._held.index(0)) for _ in range(3))

    def hold(self, sums: Sequence[Vector], first: Index, source: Index, count: Index) -> None:
        """Only the first `count` of the sums are gradients."""
        for number, gradient in enumerate(sums):
            (self._held + number * ROW).store(gradient)
        for variable, value in ((self._first, first), (self._source, source), (self._count, count)):
            variable.set(value)

    def step(self, number: Index) -> None:
        """Take the step for one of the gradients held, if there are so many."""
        with when(number < self._count.get()):
            place, by_source = self._locate(self._first.get(), self._source.get(), number)
            self._optimiser.step(place, (self._held + number * ROW).load(self._optimiser.width), by_source)

    def finish(self) -> None:
        with loop(self._held.builder, self._count.get()) as number:
            self.step(number)
        self._optimiser.finish()


@emitted
def clip(weights: Floats, bounds: Floats, count: Index) -> None:
    """Keep the weights within their bounds. NaN stays NaN."""
    with loop(weights.builder, count, step=ROW) as place:
        weight, low, high = ((each + place).load() for each in (weights, bounds, bounds + count))
        (weights + place).store(where(weight < low, low, where(weight > high, high, weight)))
