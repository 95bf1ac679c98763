"""The formulas of one round, which are grown and pruned on one draw of rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from lanes.discovery.graph import Fit, Fitter, Graph
from lanes.discovery.moves import pruning
from lanes.discovery.moves.arguments import MOST_INPUTS
from lanes.discovery.moves.catalogue import allowed_moves
from lanes.discovery.moves.context import Context, OperatorSet
from lanes.discovery.moves.factors import loosened
from lanes.discovery.search.options import Options


class Population:
    """`pool` holds the fits worth keeping, and `noted` is told of each."""

    def __init__(
        self, fitter: Fitter, options: Options, random: np.random.Generator, noted: Callable[[Fit], object]
    ) -> None:
        self.fitter, self._options, self._random, self._noted = fitter, options, random, noted
        self.pool: dict[tuple[int, float], Fit] = {}
        self._seen: set[tuple[int, float]] = set()

    @property
    def leader(self) -> Fit:
        return min(self.pool.values(), key=lambda fit: (not fit.at_rounding, fit.score(self.fitter.price)))

    def keep(self, fit: Fit | None) -> None:
        if fit is not None and (fit.size <= self._options.max_size or fit.at_rounding):
            self.pool.setdefault(_key(fit), fit)
            self._noted(fit)

    def evolve(self, allowed: OperatorSet, steps: int, first_price: float) -> None:
        """Give one fit of the pool children at each step. The earlier half choose it by `first_price`."""
        visits: Counter[Fit] = Counter()
        if self.leader.at_rounding and self.leader.size > self._options.long:
            self._regrow(allowed)
        for step in range(steps):
            if self.leader.at_rounding:
                return
            price = first_price if 2 * step < steps else self._random.choice(self._options.prices)
            price = max(self.fitter.price, price)
            parent = min(self.pool.values(), key=lambda c: c.score(price) + visits[c] * (0.1 + 10 * price))
            visits[parent] += 1
            self.expand(parent, allowed)
            if self.leader.at_rounding or (step + 1) % self._options.regrow_every == 0:
                self._regrow(allowed)

    def survey(self, parent: Fit, allowed: OperatorSet, noisy: bool) -> Iterator[Fit]:
        """Fit the whole formulas that the moves propose, and yield the promising ones, pruned and not."""
        fitter, seen = self.fitter, set()
        context = Context(parent, allowed, self._random, fitter.spend, noisy)
        near = self._options.contending * fitter.price if noisy else self._options.near
        for move in allowed_moves(context, self._options.without):
            lowest = parent.level if noisy else math.inf
            for graph in move.propose(context):
                child = fitter.fit(graph, move.iterations, 3e-3)
                if not child or child.level > lowest + near or (mark := fingerprint(child)) in seen:
                    continue
                seen.add(mark)
                child = fitter.fit(child.graph, 100, 1e-4) or child
                lowest = min(lowest, child.level)
                for fit in dict.fromkeys((pruning.prune(child, fitter, fitter.price), child)):
                    self.keep(fit)
                    yield fit

    def expand(self, parent: Fit, allowed: OperatorSet) -> None:
        """Fit the graphs that the moves propose, and keep the best few."""
        context = Context(parent, allowed, self._random, self.fitter.spend)
        moves, samples = allowed_moves(context, self._options.without), self.fitter.samples
        children = self._tried(graph for move in moves for graph in move.propose(context))
        found = any(child.at_rounding for child in children)
        if OperatorSet.FUNCTIONS in allowed and len(samples.x) > 1 and not found:
            # The right function may do worse than a wrong one until its weights can follow the inputs.
            nodes = self._random.permutation(samples.positive)[:MOST_INPUTS].tolist()
            plainest = sorted(children, key=lambda child: child.score(0.3))[: self._options.loosened]
            children += self._tried(loosened(child, nodes, self._random) for child in plainest)
        self._choose(children)

    def _regrow(self, allowed: OperatorSet) -> None:
        """Take a large part out of the leader and grow it again, in the hope of a simpler part."""
        while True:
            leader, exact = self.leader, self.leader.at_rounding
            rests = [rest for graph in pruning.without_a_unit(leader) if (rest := self.fitter.fit(graph))]
            rests = [rest for rest in rests if exact or rest.size > leader.size / 3]
            for rest in sorted(rests, key=lambda rest: rest.size)[: 3 if exact else 2]:
                self.keep(rest)
                if leader.size - rest.size > (6 if exact else 0):
                    self.expand(rest, OperatorSet.GROWTH if exact else allowed)
                if self.leader.size < leader.size:
                    break
            else:
                return

    def _tried(self, graphs: Iterable[Graph]) -> list[Fit]:
        """Fit each briefly, and make its exponents whole where they all but are."""
        children = {}
        for graph in graphs:
            if child := self.fitter.fit(graph, 20, 3e-3):
                child = pruning.with_whole_exponents(child, self.fitter)
                if _key(child) not in self._seen:
                    children[_key(child)] = child
                if child.in_full:
                    break
        return list(children.values())

    def _choose(self, children: list[Fit]) -> None:
        """Fit the best few to the end, and keep those, pruned."""
        fitter, price = self.fitter, self.fitter.price
        # Pruning may shrink a child a great deal, so the lowest losses get a chance at any size.
        orders = (sorted(children, key=lambda child: child.score(p)) for p in (0.15, price / 4, 0.5))
        chosen = {_key(child): child for rank in zip(*orders, strict=True) for child in rank}
        for key, child in list(chosen.items())[: self._options.children]:
            self._seen.add(key)
            child = pruning.prune(fitter.fit(child.graph, 60, 3e-4) or child, fitter, price)
            if _key(child) in self.pool:
                continue
            if child.at_rounding or all(child.score(price) < c.score(price) for c in self.pool.values()):
                child = pruning.simplify(child, fitter, price)
            self.keep(child)
            if child.at_rounding:
                return
            self.keep(pruning.prune(child, fitter, max(0.15, 2 * price)))


def _key(fit: Fit) -> tuple[int, float]:
    """Fits of the same size and all but the same loss are taken for the same."""
    return fit.size, round(fit.level, 2)


def fingerprint(fit: Fit) -> tuple[int, float]:
    """This is finer than `_key`, as it tells apart different formulas that fit alike."""
    return fit.graph.structure, round(fit.level, 1)
