"""A network as the search edits it: single units, and only the connections that matter.

Node 0 is the constant 1, the inputs follow in the user's units, then the hidden units, each after its
sources, and last the linear output. A unit applies its activation to a weighted sum of its sources. A POWER
unit stands for a whole Power lane, exp(bias) · Π |source| ^ weight; a fixed whole exponent keeps the sign.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lanes.discovery.graph.operators import EXP, INPUT, LINEAR, LOG, OPERATORS, POWER, SCALABLE, STEP, TINY

_HAS_SLOPE = np.arange(len(OPERATORS)) != STEP
_HAS_BIAS = ~np.isin(np.arange(len(OPERATORS)), (EXP, POWER))


class Unit(NamedTuple):
    """A unit yet to be added. A source is a node's number or another `Unit`.

    A POWER unit's exponents are fixed where they are `int`, and fitted where they are `float`.
    """

    kind: int
    sources: "tuple[tuple[int | Unit, float], ...]"
    bias: float = 0.0

    @staticmethod
    def product(*factors: "int | Unit") -> "Unit":
        return Unit(POWER, tuple((factor, 1) for factor in factors))

    @staticmethod
    def power(base: "int | Unit", exponent: float) -> "Unit":
        return Unit(POWER, ((base, exponent),))


@dataclass(eq=False)
class Graph:
    """`weights[unit, source]`, with the biases in column 0. `free` marks those that fitting may change.

    The bias of an EXP or POWER unit only repeats its outgoing weights. It is not fitted; if it is free, it
    follows the other weights so as to keep the unit's scale. Nor is a STEP fitted: it has no slope to follow.
    """

    kinds: np.ndarray
    weights: np.ndarray
    free: np.ndarray
    inputs: int
    output: int

    @classmethod
    def constant(cls, inputs: int) -> "Graph":
        nodes = inputs + 2
        kinds = np.array([INPUT] * (inputs + 1) + [LINEAR])
        graph = cls(kinds, np.zeros((nodes, nodes)), np.zeros((nodes, nodes), bool), inputs, nodes - 1)
        graph.free[-1, 0] = True
        return graph

    def copy(self) -> "Graph":
        return Graph(self.kinds.copy(), self.weights.copy(), self.free.copy(), self.inputs, self.output)

    @property
    def units(self) -> range:
        """The hidden units of a tidy graph."""
        return range(self.inputs + 1, self.output)

    @property
    def linked(self) -> np.ndarray:
        return self.free | (self.weights != 0)

    @property
    def used(self) -> np.ndarray:
        """The mask of the nodes that something reads."""
        return np.asarray(self.linked.any(0))

    @property
    def inputs_read(self) -> list[int]:
        return (np.flatnonzero(self.used[1 : self.inputs + 1]) + 1).tolist()

    @property
    def fitted(self) -> np.ndarray:
        """The mask of the constants that are estimated from data."""
        fitted = self.free & _HAS_SLOPE[self.kinds, None]
        fitted[:, 0] &= _HAS_BIAS[self.kinds]
        return fitted

    @property
    def size(self) -> int:
        """Hidden units, plus connections, plus fitted constants."""
        return len(self.units) + int(np.count_nonzero(self.linked[:, 1:])) + self.constants

    @property
    def constants(self) -> int:
        """How many numbers were taken from the data, the places of steps included."""
        return int(np.count_nonzero(self.fitted) + np.count_nonzero(self.kinds == STEP))

    @property
    def structure(self) -> int:
        """A hash of the formula with its fitted constants left blank, whatever the order of its units."""
        codes, linked = list(range(self.inputs + 1)), self.linked
        for unit in (*self.units, self.output):
            kind, fixed = self.kinds[unit], np.where(self.free[unit], 0, self.weights[unit]).tolist()
            terms = (j for j in linked[unit].nonzero()[0] if j or _HAS_BIAS[kind])
            # Python gives -1 and -2 one hash, but not a third of each.
            parts = sorted((codes[j], fixed[j] / 3 * (kind == POWER)) for j in terms)
            codes.append(hash((int(kind), *parts)))
        return codes[-1]

    def sources(self, node: int) -> list[int]:
        linked = np.logical_or(self.free[node], self.weights[node])
        linked[0] = False
        return linked.nonzero()[0].tolist()

    def consumers(self, node: int) -> list[int]:
        return np.logical_or(self.free[:, node], self.weights[:, node]).nonzero()[0].tolist()

    def downstream(self, node: int) -> np.ndarray:
        """The mask of `node` and all that depends on it, in a tidy graph."""
        linked, reached = self.linked, np.arange(len(self.kinds)) == node
        for later in range(node + 1, len(self.kinds)):
            reached[later] = (linked[later] & reached).any()
        return reached

    def without_terms_in(self, node: int) -> "Graph":
        """A copy whose output has no term that depends on this input alone."""
        others = [self.downstream(j) for j in self.inputs_read if j != node]
        return self.plus(without=[j for j in self.sources(self.output) if not any(o[j] for o in others)])

    def opened(self) -> "Graph":
        """A copy with every bias free again, so that what pruning fixed does not hold growth back."""
        graph = self.copy()
        graph.free[self.inputs + 1 :, 0] = True
        return graph

    def wrapped(self, outer: Callable[[Unit], Unit]) -> "Graph":
        """Make a copy whose output is a multiple of some function of this one's."""
        return self.with_output(outer(self.as_unit(self.output, LINEAR)))

    def with_output(self, unit: "int | Unit") -> "Graph":
        """Make a copy whose output is a multiple of this unit alone."""
        return self.plus(unit, weight=1.0, without=range(len(self.kinds)))

    def plus(
        self, *terms: "int | Unit", weight: float = 0.0, without: Iterable[int] = (), at: int | None = None
    ) -> "Graph":
        """Make a copy in which the sum `at` a node, or the output, loses some terms and gains others.

        The output's terms need no `weight` if the graph is to be fitted, since those are solved for.
        """
        graph, target = self.copy(), self.output if at is None else at
        graph.cut(target, list(without))
        for term in terms:
            graph.connect(target, term, weight)
        return graph

    def reading(self, sources: "list[Unit]", inputs: int) -> "Graph":
        """A graph of so many `inputs`, in which these units stand for this one's inputs."""
        graph = Graph.constant(inputs)
        nodes = [0, *map(graph.add, sources), *(graph.add(Unit(self.kinds[unit], ())) for unit in self.units)]
        places = np.ix_([*nodes[self.inputs + 1 :], graph.output], nodes)
        graph.weights[places] = self.weights[self.inputs + 1 :, :-1]
        graph.free[places] = self.free[self.inputs + 1 :, :-1]
        return graph

    def factors(self, unit: int) -> dict[int, float]:
        """A POWER unit's exponents, as `Unit` takes them."""
        row = self.weights[unit]
        return {j: int(row[j]) if self.is_whole(unit, j) else float(row[j]) for j in self.sources(unit)}

    def is_whole(self, unit: int, source: int) -> bool:
        """Whether an exponent is a fixed whole number."""
        return not self.free[unit, source] and self.weights[unit, source] % 1 == 0

    def is_odd(self, unit: int, source: int) -> bool:
        return not self.free[unit, source] and self.weights[unit, source] % 2 == 1

    def add(self, unit: "int | Unit") -> int:
        """Append a unit and the units it is made of, unconnected so far. Gives its node."""
        if not isinstance(unit, Unit):
            return int(unit)
        sources = [(self.add(source), weight) for source, weight in unit.sources]
        node = len(self.kinds)
        weights, free = np.zeros((node + 1, node + 1)), np.zeros((node + 1, node + 1), bool)
        weights[:node, :node], free[:node, :node] = self.weights, self.free
        self.kinds, self.weights, self.free = np.append(self.kinds, unit.kind), weights, free
        weights[node, 0], free[node, 0] = unit.bias, True
        for source, weight in sources:
            weights[node, source] += weight
            free[node, source] |= unit.kind != POWER or not isinstance(weight, int)
        return node

    def connect(self, target: int, source: "int | Unit", weight: float = 0.0) -> None:
        node = self.add(source)
        self.weights[target, node] += weight
        self.free[target, node] = True

    def cut(self, target: int, source: int | list[int]) -> None:
        self.weights[target, source], self.free[target, source] = 0, False

    def replaced(self, node: int, unit: Unit) -> "Graph":
        """Make a copy in which `unit`, which may itself read `node`, feeds all that `node` fed."""
        graph, consumers = self.copy(), self.consumers(node)
        new = graph.add(unit)
        for table in graph.weights, graph.free:
            table[consumers, new], table[consumers, node] = table[consumers, node], 0
        return graph

    def as_unit(self, node: int, kind: int, factor: float = 1.0, shift: float = 0.0) -> Unit:
        """A new unit on `factor` times the weighted sum of `node`, plus `shift`."""
        row = self.weights[node] * factor
        return Unit(kind, tuple((j, float(row[j])) for j in self.sources(node)), row[0] + shift)

    def fixed(self, changes: Iterable[tuple[int, int, float]], values: np.ndarray) -> "Graph":
        """Make a copy with each (unit, source, value) fixed, where 0 cuts the connection.

        The unit's bias shifts, so that for these `values` of the nodes it stays as it was on average.
        """
        graph = self.copy()
        for unit, source, value in changes:
            change, was_odd = graph.weights[unit, source] - value, graph.is_odd(unit, source)
            graph.weights[unit, source], graph.free[unit, source] = value, False
            is_power, mean = self.kinds[unit] == POWER, values[source].mean()
            if source and graph.free[unit, 0]:
                typical = math.log(np.abs(values[source]).mean() + TINY) if is_power else mean
                graph.weights[unit, 0] += change * typical
            if is_power and was_odd != graph.is_odd(unit, source) and mean < 0:
                graph.compensate(unit, -1.0)
        return graph

    def compensate(self, node: int, factor: float) -> None:
        """Keep the output as it was, now that the value of `node` has been multiplied by `factor`."""
        for consumer in self.consumers(node):
            if self.kinds[consumer] != POWER:
                self.weights[consumer, node] /= factor
                continue
            self.weights[consumer, 0] -= self.weights[consumer, node] * np.log(abs(factor))
            if factor < 0 and self.is_odd(consumer, node):
                self.compensate(consumer, -1.0)

    def fix_scale(self, unit: int, spreads: np.ndarray) -> None:
        """Where a unit's scale only repeats its outgoing weights, fix its strongest weight at ±1."""
        kind, sources = self.kinds[unit], self.sources(unit)
        if kind not in SCALABLE:
            return
        consumers = self.consumers(unit)
        if kind == LOG and (POWER in self.kinds[consumers] or not self.free[consumers, 0].all()):
            return
        pivot = max(sources, key=lambda j: abs(self.weights[unit, j]) * spreads[j])
        weight = self.weights[unit, pivot]
        if not 1e-150 < abs(weight) < 1e150:
            return
        self.free[unit, sources] = True
        self.free[unit, pivot] = False
        self.weights[unit] /= abs(weight)
        if kind == LOG:
            self.weights[consumers, 0] += self.weights[consumers, unit] * math.log(abs(weight))
        else:
            self.compensate(unit, 1 / abs(weight))
            spreads[unit] /= abs(weight)

    def tidy(self) -> "Graph":
        """The same function with units in order, and without those that do nothing."""
        graph = self.ordered()
        while any(graph._dissolve(unit) for unit in graph.units):
            graph = graph.ordered()
        return graph

    def ordered(self) -> "Graph":
        order = dict.fromkeys(range(self.inputs + 1))
        self._visit(self.output, order)
        kept = np.array(list(order))
        weights, free = (part.take(kept, 0).take(kept, 1) for part in (self.weights, self.free))
        return Graph(self.kinds[kept], weights, free, self.inputs, len(kept) - 1)

    def _visit(self, node: int, order: dict[int, None]) -> None:
        """Add the node after its sources. As a closure, this would keep each graph alive in a cycle."""
        for source in self.sources(node):
            if source not in order:
                self._visit(source, order)
        order[node] = None

    def _dissolve(self, unit: int) -> bool:
        """Merge a unit into its consumers where that loses nothing. Says whether anything changed."""
        kind, sources, row = self.kinds[unit], self.sources(unit), self.weights[unit]
        if not sources:  # a constant, such as x / x
            constant = float(OPERATORS[kind].value(row[0] or TINY * (kind == LOG)))
            for consumer in self.consumers(unit):
                term = math.log(abs(constant) + TINY) if self.kinds[consumer] == POWER else constant
                self.weights[consumer, 0] += self.weights[consumer, unit] * term
                self.free[consumer, 0] |= term != 0
                if self.kinds[consumer] == POWER and constant < 0 and self.is_odd(consumer, unit):
                    self.compensate(consumer, -1.0)
            self.weights[:, unit], self.free[:, unit] = 0, False
            return True
        if kind == POWER and len(sources) == 1 and row[sources[0]] == 1 and not self.free[unit, sources[0]]:
            self.kinds[unit], self.free[unit, 0] = LINEAR, False
            row[sources[0]], row[0] = math.exp(min(row[0], 700)), 0
            return True
        for base in sources if kind == POWER else ():  # exp(z) ** p = exp(p·z)
            if self.kinds[base] == EXP and self.free[unit, base] and self.consumers(base) == [unit]:
                self.weights[base] *= row[base]
                self.free[base] |= self.weights[base] != 0
                row[base], self.free[unit, base] = 1, False
                return True
        if kind not in (LINEAR, POWER):
            return False
        consumers = self.consumers(unit)
        for consumer in consumers:
            weight, loose = self.weights[consumer, unit], self.free[consumer, unit]
            if kind == LINEAR and self.kinds[consumer] != POWER:
                self.weights[consumer] += weight * row
                self.free[consumer, sources] = True
                self.free[consumer, 0] |= row[0] != 0  # or the constant would not count
            elif kind == LINEAR and len(sources) == 1 and not (row[0] or self.free[unit, 0]):
                if row[sources[0]]:
                    self.compensate(unit, 1 / row[sources[0]])
                    row[sources[0]] = 1
                self.weights[consumer, sources[0]] += weight
                self.free[consumer, sources[0]] |= loose
            elif kind == self.kinds[consumer] == POWER and (
                len(consumers) == 1 or not self.fitted[unit].any()
            ):
                self.weights[consumer] += weight * row
                self.free[consumer, sources] |= self.free[unit, sources] | loose
            else:
                continue
            self.cut(consumer, unit)
            return True
        return False
