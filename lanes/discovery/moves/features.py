"""Units that could be added, by the thousand, so that a matrix product can tell which explain a residual."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lanes.discovery.graph import Unit
from lanes.discovery.graph.operators import POWER, RELU, SINE, TINY


class Family(NamedTuple):
    """`values` is (features, samples), `reads` marks the (features, nodes) used, and `unit` builds one."""

    values: np.ndarray
    reads: np.ndarray
    unit: Callable[[int], int | Unit]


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


def weighted(kind: int, row: np.ndarray, bias: float) -> Unit:
    return Unit(kind, tuple((int(j), float(row[j])) for j in row.nonzero()[0]), float(bias))


def connections(sources: Sources) -> Family:
    """The nodes as they are."""
    reads = np.eye(len(sources.values), dtype=bool)[sources.nodes]
    return Family(sources.values[sources.nodes], reads, lambda k: int(sources.nodes[k]))


_EXPONENTS = {1: (2, 3, 4, -1, -2, 0.5, 1.5), 2: (1, 2, -1, -2, 0.5), 3: (1, 2, -1), 4: (1, -1)}


def products(sources: Sources) -> Family:
    """Products of powers of up to four nodes."""
    blocks = []
    for size, choices in _EXPONENTS.items():
        patterns = np.array(list(itertools.product(choices, repeat=size)), float)
        blocks.append(sources.spread_out(sources.groups(size, 300 // len(patterns)), patterns))
        if size > 1:  # a plain product may leave no trace in any one factor, so try many
            blocks.append(sources.spread_out(sources.groups(size, 150), np.ones((1, size))))
    exponents = np.unique(np.vstack(blocks), axis=0)
    return monomial_family(sources.values, exponents)


def monomial_family(values: np.ndarray, exponents: np.ndarray) -> Family:
    """The product of the nodes' `values` for each row of `exponents`, scaled to a largest size of 1."""
    powers = exponents @ np.log(np.abs(values) + TINY)
    features = np.exp(np.maximum(powers - powers.max(1, keepdims=True), -100))
    negatives = (exponents % 2 == 1).astype(np.float32) @ (values < 0).astype(np.float32)
    features *= 1 - 2 * (negatives.astype(np.int8) & 1)

    def unit(k: int) -> Unit:
        row = exponents[k]
        factors = tuple((int(j), float(row[j]) if row[j] % 1 else int(row[j])) for j in row.nonzero()[0])
        return Unit(POWER, factors, -powers[k].max())

    return Family(features, exponents != 0, unit)


class _Ridges(NamedTuple):
    """Weighted sums `z` of nodes, each running from 0 to 1, as `weights` @ values + `biases`."""

    weights: np.ndarray
    biases: np.ndarray
    z: np.ndarray

    @classmethod
    def draw(cls, sources: Sources, pairs: int, angles: int, wider: int) -> "_Ridges":
        random, spreads = sources.random, sources.values.std(1) + TINY
        turns = (np.arange(angles) + random.uniform(0.2, 0.8)) * np.pi / angles
        twos = sources.groups(2, pairs)
        blocks = [
            sources.spread_out(sources.groups(1, 24), np.ones((1, 1))),
            sources.spread_out(twos, np.array([[1.0, -1], [1, 1]])),
            sources.spread_out(twos, np.stack([np.cos(turns), np.sin(turns)], 1)) / spreads,
        ]
        for size in (3, 4):
            groups = sources.groups(size, wider)
            patterns = random.normal(size=(wider // max(len(groups), 1), size))
            blocks.append(sources.spread_out(groups, patterns) / spreads)
        weights = np.vstack(blocks)
        z = weights @ sources.values
        low, width = z.min(1), np.ptp(z, axis=1) + TINY
        return cls(weights / width[:, None], -low / width, (z - low[:, None]) / width[:, None])

    def family(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        placings: Sequence[tuple[float, float]],
        build: Callable[[np.ndarray, float], Unit],
    ) -> Family:
        """`function` of slope × (z − centre), for every ridge and every (slope, centre)."""

        def unit(k: int) -> Unit:
            (slope, centre), ridge = placings[k // len(self.z)], k % len(self.z)
            return build(slope * self.weights[ridge], slope * (self.biases[ridge] - centre))

        values = np.vstack([function(slope * (self.z - centre)) for slope, centre in placings])
        return Family(values, np.tile(self.weights != 0, (len(placings), 1)), unit)


def kinks(sources: Sources) -> Family:
    centres = (np.arange(7) + sources.random.uniform(0.3, 1.0)) / 7.3
    placings = [(1.0 if centre > 0.5 else -1.0, centre) for centre in centres]
    ridges = _Ridges.draw(sources, pairs=12, angles=6, wider=24)
    return ridges.family(lambda z: np.maximum(z, 0), placings, lambda w, b: weighted(RELU, w, b))


def slow_waves(sources: Sources) -> Family:
    """Waves of less than a cycle, which a periodogram cannot tell from a trend."""
    placings = [(slope, quarter * np.pi / 4 / slope) for slope in (2.0, 4.5) for quarter in range(4)]
    ridges = _Ridges.draw(sources, pairs=6, angles=4, wider=6)
    return ridges.family(np.sin, placings, lambda w, b: weighted(SINE, w, b))
