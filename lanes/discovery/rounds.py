"""One round of the search: networks are grown and pruned on one draw of samples."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from lanes.discovery.arguments import MOST_INPUTS
from lanes.discovery.factors import loosened
from lanes.discovery.fitting import Candidate, Fitter
from lanes.discovery.graph import Graph
from lanes.discovery.growth import Repertoire, grow
from lanes.discovery.pruning import prune, simplify, with_whole_exponents, without_a_unit, without_an_input

MAX_SIZE = 80

_REACH = 2.5
_CHILDREN = 5
_REGROWN = 3
_LOOSENED = 8
_LONG = 26


class Round:
    """`pool` holds the networks worth keeping, and `noted` is told of each."""

    def __init__(
        self, fitter: Fitter, random: np.random.Generator, noted: Callable[[Candidate], object]
    ) -> None:
        self.fitter, self._random, self._noted = fitter, random, noted
        self.pool: dict[tuple[int, float], Candidate] = {}
        self._seen: set[tuple[int, float]] = set()

    @property
    def leader(self) -> Candidate:
        return min(self.pool.values(), key=lambda c: (not c.at_rounding, c.score(self.fitter.price)))

    def keep(self, candidate: Candidate | None) -> None:
        if candidate is not None and (candidate.size <= MAX_SIZE or candidate.at_rounding):
            self.pool.setdefault(_key(candidate), candidate)
            self._noted(candidate)

    def run(self, allowed: Repertoire, steps: int, least_price: float) -> None:
        """Give one network of the pool children at each step. Size costs `least_price` in the first few."""
        visits: Counter[Candidate] = Counter()
        for step in range(steps):
            if self.leader.at_rounding:
                if not step and self.leader.size > _LONG:
                    self.regrow(allowed)
                break
            # A high price now and then sends the search back to small networks.
            price = (
                self._random.choice([0.0, 0.1, 0.2, 0.4, 0.8])
                if step > 3 or (step and allowed == Repertoire.FUNCTIONS)
                else least_price
            )
            price = max(self.fitter.price, price)
            parent = min(self.pool.values(), key=lambda c: c.score(price) + visits[c] * (0.1 + 10 * price))
            visits[parent] += 1
            self._expand(parent, allowed)
            if self.leader.at_rounding or step % 6 == 5 or (step == 3 and allowed == Repertoire.FUNCTIONS):
                self.regrow(allowed)

    def regrow(self, allowed: Repertoire) -> None:
        """Take a large part out of the leader and grow it again, in the hope of a simpler part."""
        while True:
            leader = self.leader
            graphs = list(without_a_unit(leader))
            if not leader.at_rounding and len(leader.graph.inputs_read) > 1:
                graphs = [*without_an_input(leader), *graphs[:-1]]
            rests = [rest for graph in graphs if (rest := self.fitter.fit(graph))]
            if not leader.at_rounding:  # what lost most size for the least fit
                rests = [rest for rest in rests if rest.size > leader.size / 3]
            for rest in sorted(rests, key=lambda rest: rest.size)[: _REGROWN if leader.at_rounding else 2]:
                self.keep(rest)
                if leader.size - rest.size > (6 if leader.at_rounding else 0):
                    self._expand(rest, ~Repertoire(0) if leader.at_rounding else allowed)
                if self.leader.size < leader.size:
                    break
            else:
                return

    def _expand(self, parent: Candidate, allowed: Repertoire) -> None:
        children = self._tried(grow(parent, allowed, self._random, self._random.uniform(1, _REACH)))
        samples = self.fitter.samples
        if (
            Repertoire.FUNCTIONS in allowed
            and len(samples.x) > 1
            and not any(c.at_rounding for c in children)
        ):
            # The right function may do worse than a wrong one until its weights can follow the inputs.
            nodes = self._random.permutation(samples.positive)[:MOST_INPUTS].tolist()
            plainest = sorted(children, key=lambda child: child.score(0.3))[:_LOOSENED]
            children += self._tried(loosened(child, nodes, self._random) for child in plainest)
        self._choose(children)

    def adopt(self, graphs: Iterable[Graph]) -> None:
        self._choose(self._tried(graphs))

    def _tried(self, graphs: Iterable[Graph]) -> list[Candidate]:
        """Each fitted briefly, with its exponents made whole where they all but are."""
        children = {}
        for graph in graphs:
            if child := self.fitter.fit(graph, 20, 3e-3):
                child = with_whole_exponents(child, self.fitter)
                if _key(child) not in self._seen:
                    children[_key(child)] = child
                if child.in_full:
                    break
        return list(children.values())

    def _choose(self, children: list[Candidate]) -> None:
        """Fit the best few to the end, and keep those, pruned."""
        fitter, price = self.fitter, self.fitter.price
        # Pruning may shrink a child a great deal, so the lowest losses get a chance at any size.
        orders = (sorted(children, key=lambda child: child.score(p)) for p in (0.15, price / 4, 0.5))
        chosen = {_key(child): child for rank in zip(*orders, strict=True) for child in rank}
        for key, child in list(chosen.items())[:_CHILDREN]:
            self._seen.add(key)
            child = prune(fitter.fit(child.graph, 60, 3e-4) or child, fitter, price)
            if _key(child) in self.pool:
                continue
            if child.at_rounding or all(child.score(price) < c.score(price) for c in self.pool.values()):
                child = simplify(child, fitter, price)
            self.keep(child)
            if child.at_rounding:
                return
            self.keep(prune(child, fitter, max(0.15, 2 * price)))


def _key(candidate: Candidate) -> tuple[int, float]:
    """Networks of the same size and all but the same loss are taken for the same."""
    return candidate.size, round(candidate.level, 2)
