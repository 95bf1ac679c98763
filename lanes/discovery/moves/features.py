"""Families of units that could be added, and the nodes that they may read."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lanes.discovery.graph import Unit
from lanes.discovery.graph.operators import LINEAR, OPERATORS, RELU, TINY


class Family(NamedTuple):
    """`values` is (features, samples), and `unit` builds one. A function's placings have its `name`."""

    values: np.ndarray
    unit: Callable[[int], Unit]
    name: str = ""

    @classmethod
    def of(cls, unit: Unit, values: np.ndarray, name: str = "") -> "Family":
        """Make a family of one."""
        return cls(values[None], lambda _: unit, name)

    def raised(self, exponent: float) -> "Family":
        return Family(self.values**exponent, lambda k: Unit.power(self.unit(k), exponent))

    def shifted(self, by: float) -> "Family":
        return Family(self.values + by, lambda k: Unit(LINEAR, ((self.unit(k), 1.0),), by))

    def varying(self, name: str = "") -> "Family":
        """Keep the features that vary, and are far from overflowing."""
        highest, lowest = self.values.max(1), self.values.min(1)
        kept = np.flatnonzero((highest < 1e60) & (lowest > -1e60) & (highest > lowest))
        return Family(self.values[kept], lambda k: self.unit(kept[k]), name)


def joined(parts: list[Family]) -> Family:
    """Make one family with all their features."""
    places = [(part, k) for part in parts for k in range(len(part.values))]
    values = np.vstack([part.values for part in parts])
    return Family(values, lambda k: places[k][0].unit(places[k][1]), parts[0].name)


class Sources(NamedTuple):
    """The `nodes` that a new unit may read, of (nodes, samples) `values`, and each one's `odds`."""

    values: np.ndarray
    nodes: np.ndarray
    odds: np.ndarray
    random: np.random.Generator

    def only(self, kept: np.ndarray) -> "Sources":
        return self._replace(nodes=self.nodes[kept], odds=self.odds[kept])

    def groups(self, size: int, most: int) -> np.ndarray:
        """(groups, size) nodes: every such group, or if there are more than `most`, a draw of them."""
        if math.comb(len(self.nodes), size) <= most:
            return np.array(list(itertools.combinations(self.nodes, size)), int).reshape(-1, size)
        keys = self.random.exponential(size=(2 * most, len(self.nodes))) / self.odds
        groups = np.unique(np.sort(self.nodes[np.argsort(keys)[:, :size]]), axis=0)
        return self.random.permutation(groups)[:most]

    def inputs(self, count: int, most: int) -> list[int]:
        """Up to `most` of the nodes that are among the `count` inputs, drawn by their odds."""
        inputs = self.only(self.nodes <= count)
        return inputs.groups(min(most, len(inputs.nodes)), 1)[0].tolist() if len(inputs.nodes) else []

    def spread_out(self, groups: np.ndarray, patterns: np.ndarray) -> np.ndarray:
        """(groups × patterns, nodes): each pattern's numbers, placed at each group's nodes."""
        rows = np.zeros((len(groups), len(patterns), len(self.values)))
        for place in range(groups.shape[1]):
            rows[np.arange(len(groups)), :, groups[:, place]] = patterns[:, place]
        return rows.reshape(-1, len(self.values))


def sums(kind: int, weights: np.ndarray, sources: Sources) -> Family:
    """Apply an operator to each row of (features, nodes) `weights`, which has its bias in column 0."""

    def unit(k: int) -> Unit:
        return Unit(kind, tuple((j, w) for j, w in enumerate(weights[k].tolist()) if j and w), weights[k, 0])

    return Family(OPERATORS[kind].value(weights @ sources.values), unit)


def kinks(sources: Sources) -> Family:
    """Kinks at several places across single nodes, pairs at several angles, and wider groups."""
    random, spreads, twos = sources.random, sources.values.std(1) + TINY, sources.groups(2, 12)
    turns = (np.arange(6) + random.uniform(0.2, 0.8)) * np.pi / 6
    blocks = [
        sources.spread_out(sources.groups(1, 24), np.ones((1, 1))),
        sources.spread_out(twos, np.array([[1.0, -1], [1, 1]])),
        sources.spread_out(twos, np.stack([np.cos(turns), np.sin(turns)], 1)) / spreads,
    ]
    for size in (3, 4):
        groups = sources.groups(size, 24)
        patterns = random.normal(size=(24 // max(len(groups), 1), size))
        blocks.append(sources.spread_out(groups, patterns) / spreads)
    weights = np.vstack(blocks)
    z = weights @ sources.values
    weights[:, 0] = -z.min(1)  # node 0 is the constant
    weights /= np.ptp(z, axis=1, keepdims=True) + TINY
    centres = (np.arange(7) + random.uniform(0.3, 1.0)) / 7.3  # each sum now runs from 0 to 1
    placed = [np.sign(centre - 0.5) * (weights - centre * np.eye(1, len(spreads))) for centre in centres]
    return sums(RELU, np.vstack(placed), sources)
