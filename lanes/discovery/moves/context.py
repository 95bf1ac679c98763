"""What every move is given: the formula to start from, and what may be added to it."""

import enum
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanes.discovery.graph import Fit, Spend, evaluate
from lanes.discovery.moves.features import Sources


class OperatorSet(enum.Flag):
    """The kinds of move that a round allows.

    One kind of unit can imitate another well enough to lead the search astray, so most rounds leave some out.
    """

    WAVES = enum.auto()
    KINKS = enum.auto()
    POWERS = enum.auto()  # polynomials, and products of a node and a new unit
    NESTING = enum.auto()  # units may read other units
    FUNCTIONS = enum.auto()  # of products and differences, as factors or as terms
    TERMS = WAVES | KINKS | POWERS | NESTING
    GROWTH = TERMS | FUNCTIONS
    # These propose whole formulas.
    POWER_LAWS = enum.auto()
    TEMPLATES = enum.auto()
    COMPOSITIONS = enum.auto()
    VARIANTS = enum.auto()


@dataclass(eq=False)
class Context:
    """A move proposes graphs that might do better than `parent`. It tells `spend` of any long work.

    If the rows are `noisy`, the best formula so far leaves nothing else, and elaborate ones are of no use.
    """

    parent: Fit
    allowed: OperatorSet
    random: np.random.Generator
    spend: Spend
    noisy: bool = False

    @cached_property
    def inputs(self) -> list[int]:
        """The nodes of the inputs that vary."""
        return (np.flatnonzero(np.ptp(self.parent.samples.x, axis=1) > 0) + 1).tolist()

    def main_inputs(self, most: int) -> list[int]:
        """Choose all inputs if there are at `most` so many, and otherwise some that the parent reads."""
        nodes = self.inputs if len(self.inputs) <= most else self.parent.graph.inputs_read
        return sorted(self.random.permutation(nodes)[:most].tolist())

    @cached_property
    def sources(self) -> Sources:
        """The nodes that a new unit may read.

        The odds favour those in use, and those along which the residual or its size changes smoothly.
        """
        parent, graph = self.parent, self.parent.graph
        nesting = self.allowed & (OperatorSet.NESTING | OperatorSet.FUNCTIONS)
        nodes = np.flatnonzero(parent.spreads[1 : graph.output if nesting else graph.inputs + 1] > 0) + 1
        order, trend = np.argsort(parent.values[nodes]), np.zeros(len(nodes))
        for signal in (parent.residual, np.abs(parent.residual)):
            parts = np.array_split((signal - signal.mean())[order] / (signal.std() + 1e-300), 6, axis=1)
            trend += sum(part.sum(1) ** 2 / max(part.shape[1], 1) for part in parts) / 10
        return Sources(parent.values, nodes, np.clip(trend, 1, 4) ** 2 + 8 * graph.used[nodes], self.random)

    @cached_property
    def opened(self) -> Fit:
        """The parent with every bias free."""
        return evaluate(self.parent.graph.opened(), self.parent.samples)

    @cached_property
    def multipliers(self) -> list[int]:
        """The nodes by which a new term may be multiplied. The first is the constant."""
        allowed = OperatorSet.NESTING | OperatorSet.POWERS in self.allowed
        return [0, *(self.sources.groups(1, 8)[:, 0].tolist() if allowed else ())]
