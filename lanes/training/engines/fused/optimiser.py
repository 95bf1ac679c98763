"""The optimiser's step: Adam, AdamW or SGD, with L1 and L2 regularisation."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from lanes.training.engines.base import ADAM_BETAS, ADAM_EPSILON
from lanes.training.engines.fused.batch import ADD, EPSILON, KEEP, MOMENTUM, RATE, STEP, Batch
from lanes.training.engines.fused.bridge import emitted, inlined
from lanes.training.engines.fused.vector import ROW, Floats, Index, Variable, Vector, loop, when, where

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
    """

    def __init__(self, batch: Batch, flags: Index, width: int = ROW, packed: bool = False) -> None:
        self.batch, self.width, self._flags = batch, width, flags
        self._rule = {name: (batch.rule + name).splat(width) for name in (EPSILON, MOMENTUM, KEEP, ADD)}
        for name in (STEP, RATE):
            self._rule[name] = (batch.rule + name).load() if packed else (batch.rule + name).splat(width)

    def step(self, place: Floats, gradient: Vector, by_source: BySource) -> None:
        batch, rule, width = self.batch, self._rule, self.width
        weight, slope = Variable(place.load(width)), Variable(gradient)
        with when(self._flags & REGULARISED, likely=False):
            before = weight.get()
            pull = where(before.compare("==", 0), 0, by_source(batch.l1).call("copysign", before))
            slope.set(before.fma(by_source(batch.l2), gradient + pull))
            weight.set(before.fma(by_source(batch.decay) * rule[RATE], before))
        gradient, first, second = slope.get(), place + batch.size, place + 2 * batch.size
        direction = Variable(first.load(width).fma(rule[MOMENTUM], gradient))
        first.store(direction.get())
        with when(self._flags & ADAM):
            square = (gradient * rule[ADD]).fma(gradient, second.load(width) * rule[KEEP])
            second.store(square)
            direction.set(direction.get() / (square.call("sqrt") + rule[EPSILON]))
        place.store(direction.get().fma(rule[STEP], weight.get()))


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


@emitted
def clip(weights: Floats, bounds: Floats, count: Index) -> None:
    """Keep the weights within their bounds. NaN stays NaN."""
    with loop(weights.builder, count, step=ROW) as place:
        weight, low, high = ((each + place).load() for each in (weights, bounds, bounds + count))
        (weights + place).store(where(weight < low, low, where(weight > high, high, weight)))
