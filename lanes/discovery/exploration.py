"""The search proper. It is given training and validation numbers, and nothing else."""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from lanes.discovery import leaps
from lanes.discovery.findings import Finding, Findings, front
from lanes.discovery.fitting import Candidate, Fitter, evaluate
from lanes.discovery.graph import Graph
from lanes.discovery.growth import Repertoire, grow
from lanes.discovery.pruning import prune, simplify, without_a_unit
from lanes.discovery.short_forms import short_forms

MAX_SIZE = 80


class _Plan(NamedTuple):
    """One round. It starts from the findings so far, or `afresh` in case those have led astray."""

    allowed: Repertoire
    steps: int
    afresh: bool = True
    rows: int = 200


_ALL = ~Repertoire(0)
_SUMS = Repertoire.WAVES | Repertoire.KINKS | Repertoire.POWERS
_ROUNDS = (
    _Plan(_SUMS, 3),
    _Plan(_ALL, 4),
    _Plan(Repertoire.KINKS | Repertoire.NESTING, 3),
    _Plan(_SUMS | Repertoire.NESTING, 8),
    _Plan(Repertoire.KINKS | Repertoire.POWERS, 4),
    _Plan(Repertoire.WAVES | Repertoire.POWERS, 4),
    _Plan(_ALL, 8, afresh=False),
    _Plan(_SUMS, 8, rows=400),
    _Plan(Repertoire.WAVES | Repertoire.KINKS | Repertoire.NESTING, 6),
    _Plan(_ALL, 12),
    _Plan(_SUMS | Repertoire.NESTING, 8, afresh=False, rows=600),
)
_LAST_ROUND = _Plan(_ALL, 2, afresh=False, rows=2000)
_REACH = 2.5
_CHILDREN = 5
_REGROWN = 3
_LEAP_EVERY = 4  # rounds
_LEAP_ROWS = 200
_MOST_LISTINGS = 3
_NEAR = 3.0  # in the log of the loss: a short form so close to the best is fitted to the end


class Exploration:
    """Rounds of growing and pruning, each on a fresh few hundred training samples.

    A round's best networks are refitted to all training samples, and added to `findings`. `checkpoint` is
    called before every fit, and may raise to stop the search.
    """

    def __init__(self, findings: Findings, seed: int, checkpoint: Callable[[], object]) -> None:
        self.findings, self.train = findings, findings.train
        self._pool: dict[tuple[int, float], Candidate] = {}
        self._random, self._checkpoint = np.random.default_rng(seed), checkpoint
        self._leaping = np.random.default_rng([seed, 2])  # so that a fruitless leap changes no round
        self._placing = np.random.default_rng([seed, 3])
        self._awkward = np.zeros(0, int)
        self._listings: Counter[int] = Counter()
        self._heard = False
        self._promote(Graph.constant(len(self.train.x)), Fitter(self.train))

    @property
    def unexplained(self) -> float:
        """The lowest loss so far, as a share of the target's variance."""
        candidates = [*self._pool.values(), *(finding.train for finding in self.findings.by_size.values())]
        return min(candidate.loss for candidate in candidates) / (self.train.variance or 1)

    def run(self) -> None:
        """Search until a fit is exact and looks minimal, or for as long as rounds still bring something."""
        best, idle = self.findings.best(), 0
        plans = itertools.cycle(_ROUNDS)
        for number in itertools.count():
            before, patience = best, self._patience(best)
            if idle < patience:
                if number % _LEAP_EVERY != 1 or not (self._list_short_forms() or self._leap()):
                    plan = next(plans)
                    self._round(plan._replace(afresh=True) if best.at_rounding else plan)
            elif best.at_rounding:
                return
            else:
                self._round(_LAST_ROUND)  # for what is too faint to show in a few hundred samples
            best = self.findings.best()
            better = best.beats(before)
            if not better and idle >= patience:
                return
            idle = 0 if better else idle + 1

    def wind_up(self) -> None:
        """Keep the best of a round that was cut short. `checkpoint` must no longer stop the search."""
        self._collect(Fitter(self.train, self._checkpoint), 3)

    def _patience(self, best: Finding) -> int:
        """How many fruitless rounds to allow."""
        if not best.at_rounding:
            return 7 if _looks_like_noise(best.train) else 2 * len(_ROUNDS)
        if not self.findings.is_exact(best):
            return 5 if best.audit and best.audit.margin(math.inf) > 0 else len(_ROUNDS)
        if best.size > 26:
            return 3
        # Few digits may have several explanations, so the short ones are all heard first.
        return int(best.size > 1 and not self._heard and not self.findings.is_beyond_doubt(best))

    def _collect(self, fitter: Fitter, most: int) -> None:
        """Promote the round's best network, and some of those that no smaller one beats."""
        kept = front(self._pool.values())
        if kept:
            price = Fitter(kept[0].samples).price
            leader = min(kept, key=lambda candidate: candidate.score(price))
            finding = self._promote(leader.graph, fitter)
            if leader.at_rounding and finding and not finding.at_rounding:
                # Something happens where the round had no samples. Later rounds will have some there.
                worst = np.argsort(-np.abs(finding.train.residual))[:20]
                self._awkward = np.union1d(self._awkward[-60:], worst)
            smaller = [candidate for candidate in reversed(kept) if 1 < candidate.size < leader.size]
            for candidate in smaller[:: max(1, math.ceil(len(smaller) / most))]:
                self._promote(candidate.graph, fitter)
        self._pool = {}

    def _promote(self, graph: Graph, fitter: Fitter, to_beat: Finding | None = None) -> Finding | None:
        fitted = fitter.fit(graph, 12, 1e-4)
        if fitted is None:
            return None
        finding = self.findings.judged(fitted)
        if to_beat and not finding.beats(to_beat):
            return None
        self.findings.add(finding)
        return finding

    def _list_short_forms(self) -> bool:
        """Try every short formula in the one input that matters, or else in place of a series in one input.

        Says whether that gave a better finding.
        """
        best, random = self.findings.best(), self._placing
        graph, varied = best.train.graph, np.flatnonzero(np.ptp(self.train.x, axis=1) > 0) + 1
        nodes = (varied if len(varied) == 1 else varied[graph.used[varied]]).tolist()
        if len(nodes) > 1:  # the longest part
            sizes = {node: graph.without_terms_in(node).tidy().size for node in nodes if best.at_rounding}
            nodes = [node for node in sorted(sizes, key=sizes.__getitem__) if sizes[node] < best.size - 5]
        self._heard = True
        if not nodes or best.size == 1 or self._listings[nodes[0]] == _MOST_LISTINGS:
            return False
        self._listings[nodes[0]] += 1
        fitter = Fitter(self.train.take(random.permutation(len(self.train))[:_LEAP_ROWS]), self._checkpoint)
        everywhere, lowest = Fitter(self.train, self._checkpoint), math.inf
        for graphs in short_forms(evaluate(graph, fitter.samples), nodes[0], random, self._checkpoint):
            fits = [fit for graph in graphs if (fit := fitter.fit(graph, 25, 3e-3))]
            if not fits:
                continue
            child = min(fits, key=lambda fit: fit.level)
            if child.level < lowest + _NEAR:
                child = prune(fitter.fit(child.graph, 100, 1e-4) or child, fitter, fitter.price)
                lowest = min(lowest, child.level)
            self._keep(child)
            if child.at_rounding and child.size < self.findings.best().length + 4:
                self._promote(simplify(child, fitter, fitter.price).graph, everywhere)
                if self.findings.is_beyond_doubt(self.findings.best()):
                    break
        self._collect(everywhere, 8)
        return self.findings.best().beats(best)

    def _leap(self) -> bool:
        """Try whole formulas, and keep one only if it beats the best so far. Says whether one did."""
        best, random = self.findings.best(), self._leaping
        fitter = Fitter(self.train.take(random.permutation(len(self.train))[:_LEAP_ROWS]), self._checkpoint)
        parent = evaluate(best.train.graph, fitter.samples)
        varied = np.flatnonzero(np.ptp(fitter.samples.x, axis=1) > 0) + 1
        if len(varied) > leaps.MOST_INPUTS:
            varied = random.permutation(varied[parent.graph.used[varied]])[: leaps.MOST_INPUTS]
        nodes = sorted(varied.tolist())
        if not nodes or not fitter.samples.y.std() > 0:
            return False
        proposals = [leaps.quotient(fitter.samples, nodes)]
        if not _looks_like_noise(best.train):
            proposals += [leaps.slow_waves(parent, node, random, self._checkpoint) for node in nodes]
        for graphs in proposals:
            for graph in graphs:
                child = fitter.fit(graph, 60, 1e-4)
                if child and child.level < parent.level + 0.2:
                    simpler = simplify(child, fitter, fitter.price).graph
                    self._promote(simpler, Fitter(self.train, self._checkpoint), self.findings.best())
            if self.findings.best() is not best and self.findings.is_exact(self.findings.best()):
                break
        return self.findings.best() is not best

    def _round(self, plan: _Plan) -> None:
        random = self._random
        chosen = np.union1d(random.permutation(len(self.train))[: plan.rows], self._awkward)
        fitter = Fitter(self.train.take(chosen), self._checkpoint)
        starts = (
            [] if plan.afresh else [self.findings.best()] if plan is _LAST_ROUND else self.findings.front()
        )
        for graph in (Graph.constant(len(self.train.x)), *(finding.train.graph for finding in starts)):
            self._keep(fitter.fit(graph))
        visits: Counter[Candidate] = Counter()
        seen: set[tuple[int, float]] = set()
        for step in range(plan.steps):
            # A high price now and then sends the search back to small networks.
            price = max(fitter.price, random.choice([0.0, 0.1, 0.2, 0.4, 0.8]) if step > 3 else 0.1)
            price = fitter.price if plan is _LAST_ROUND else price
            parent = min(self._pool.values(), key=lambda c: c.score(price) + visits[c] * (0.1 + 10 * price))
            visits[parent] += 1
            self._expand(parent, fitter, seen, plan.allowed)
            if self._leader(fitter).at_rounding or step % 6 == 5:
                self._regrow(fitter, seen, plan.allowed)
            if self._leader(fitter).at_rounding:
                break
        self._collect(Fitter(self.train, self._checkpoint), 8)

    def _leader(self, fitter: Fitter) -> Candidate:
        return min(self._pool.values(), key=lambda c: (not c.at_rounding, c.score(fitter.price)))

    def _regrow(self, fitter: Fitter, seen: set[tuple[int, float]], allowed: Repertoire) -> None:
        """Take a large part out of the leader and grow it again, in the hope of a simpler part."""
        while True:
            leader = self._leader(fitter)
            rests = [rest for graph in without_a_unit(leader) if (rest := fitter.fit(graph))]
            for rest in sorted(rests, key=lambda rest: rest.size)[:_REGROWN]:
                self._keep(rest)
                if leader.size - rest.size > (6 if leader.at_rounding else 0):
                    self._expand(rest, fitter, seen, _ALL if leader.at_rounding else allowed)
                if self._leader(fitter).size < leader.size:
                    break
            else:
                return

    def _expand(
        self, parent: Candidate, fitter: Fitter, seen: set[tuple[int, float]], allowed: Repertoire
    ) -> None:
        graphs = grow(parent, allowed, self._random, self._random.uniform(1, _REACH))
        fitted = (fitter.fit(graph, 20, 3e-3) for graph in graphs)
        children = [child for child in fitted if child and _key(child) not in seen]
        price = fitter.price
        # Pruning may shrink a child a great deal, so the lowest losses get a chance at any size.
        orders = (sorted(children, key=lambda child: child.score(p)) for p in (max(price, 0.15), price / 2))
        chosen = {_key(child): child for pair in zip(*orders, strict=True) for child in pair}
        for key, child in list(chosen.items())[:_CHILDREN]:
            seen.add(key)
            child = prune(fitter.fit(child.graph, 60, 3e-4) or child, fitter, price)
            if _key(child) in self._pool:
                continue
            if child.at_rounding or all(
                child.score(price) < other.score(price) for other in self._pool.values()
            ):
                child = simplify(child, fitter, price)
            self._keep(child)
            if child.at_rounding:
                return
            self._keep(prune(child, fitter, max(0.15, 2 * price)))

    def _keep(self, candidate: Candidate | None) -> None:
        if candidate is not None and (candidate.size <= MAX_SIZE or candidate.at_rounding):
            self._pool.setdefault(_key(candidate), candidate)
            self.findings.note(candidate)


def _key(candidate: Candidate) -> tuple[int, float]:
    """Networks of the same size and all but the same loss are taken for the same."""
    return candidate.size, round(candidate.level, 2)


def _looks_like_noise(candidate: Candidate) -> bool:
    """Whether neighbouring samples have unrelated residuals. Too few samples cannot tell."""
    x, residual = candidate.samples.x[:, :2000], candidate.residual[:2000]
    if len(residual) < 100:
        return False
    x, signs = x / (x.std(1, keepdims=True) + 1e-300), np.sign(residual - np.median(residual))
    used = candidate.graph.used[1 : len(x) + 1]
    for view in (x[:12], x[used][:12]):
        if len(view):
            neighbours = KDTree(view.T).query(view.T, 2)[1]
            other = np.where(neighbours[:, 0] == np.arange(len(signs)), neighbours[:, 1], neighbours[:, 0])
            if signs @ signs[other] > 4 * math.sqrt(len(signs)):
                return False
    return True
