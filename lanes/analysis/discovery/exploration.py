"""The search proper. It is given training and validation numbers, and nothing else."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from lanes.analysis.discovery import leaps
from lanes.analysis.discovery.fitting import Candidate, Fitter, evaluate
from lanes.analysis.discovery.graph import Graph
from lanes.analysis.discovery.growth import Repertoire, grow
from lanes.analysis.discovery.pruning import prune, simplify, without_a_unit
from lanes.analysis.discovery.samples import Samples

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
_EVIDENCE = math.log(1000)


class Finding(NamedTuple):
    """One graph, on the training samples that it was fitted to and on the validation samples."""

    train: Candidate
    validation: Candidate

    @property
    def size(self) -> int:
        return self.train.size

    @property
    def exact(self) -> bool:
        return self.train.exact and self.validation.exact


class Exploration:
    """Rounds of growing and pruning, each on a fresh few hundred training samples.

    A round's best networks are refitted to all training samples, and the best of each size is kept in
    `findings`. `checkpoint` is called before every fit, and may raise to stop the search.
    """

    def __init__(
        self, train: Samples, validation: Samples, seed: int, checkpoint: Callable[[], object]
    ) -> None:
        self.train, self.validation = train, validation
        self.findings: dict[int, Finding] = {}
        self._pool: dict[tuple[int, float], Candidate] = {}
        self._random, self._checkpoint = np.random.default_rng(seed), checkpoint
        self._leaping = np.random.default_rng([seed, 2])  # so that a fruitless leap changes no round
        self._awkward = np.zeros(0, int)
        self._promote(Graph.constant(len(train.x)), Fitter(train))

    @property
    def unexplained(self) -> float:
        """The lowest loss so far, as a share of the target's variance."""
        candidates = [*self._pool.values(), *(finding.train for finding in self.findings.values())]
        return min(candidate.loss for candidate in candidates) / (self.train.variance or 1)

    def run(self) -> None:
        """Search until a fit is exact and looks minimal, or for as long as rounds still bring something."""
        best, idle = self.best(), 0
        plans = itertools.cycle(_ROUNDS)
        for number in itertools.count():
            before = best
            if idle < _patience(best):
                if number % _LEAP_EVERY != 1 or not self._leap():
                    plan = next(plans)
                    self._round(plan._replace(afresh=True) if best.exact else plan)
            elif best.exact:
                return
            else:
                self._round(_LAST_ROUND)  # for what is too faint to show in a few hundred samples
            best = self.best()
            better = self._beats(best, before)
            if not better and idle >= _patience(before):
                return
            idle = 0 if better else idle + 1

    def wind_up(self) -> None:
        """Keep the best of a round that was cut short."""
        self._collect(Fitter(self.train), 3)

    def front(self) -> list[Finding]:
        """The findings that no smaller one beats on the training samples."""
        return [self.findings[c.size] for c in _front(finding.train for finding in self.findings.values())]

    def best(self) -> Finding:
        """The smallest exact finding, or else the one that the validation samples favour for its size."""
        findings = [self.findings[size] for size in sorted(self.findings)]
        for finding in findings:
            if finding.exact:
                return finding
        price = Fitter(self.train).price
        largest = min(findings, key=lambda finding: finding.train.score(price)).size
        best = min((finding for finding in findings if finding.size <= largest), key=self._merit)
        # Pure noise hardly ever gives so high a likelihood ratio on samples that were not fitted.
        gain = math.log((findings[0].validation.loss + 1e-300) / (best.validation.loss + 1e-300))
        return best if gain * len(self.validation) / 2 > _EVIDENCE else findings[0]

    def _beats(self, finding: Finding, other: Finding) -> bool:
        if finding.exact or other.exact:
            return finding.exact and (not other.exact or finding.size < other.size)
        return self._merit(finding) < self._merit(other) - 3

    def _merit(self, finding: Finding) -> float:
        rows = len(self.validation)
        return (
            rows * math.log(finding.validation.loss + self.validation.floor)
            + math.log(rows + 2) * finding.size / 2
        )

    def _collect(self, fitter: Fitter, most: int) -> None:
        """Promote the round's best network, and some of those that no smaller one beats."""
        front = _front(self._pool.values())
        if front:
            price = Fitter(front[0].samples).price
            leader = min(front, key=lambda candidate: candidate.score(price))
            finding = self._promote(leader.graph, fitter)
            if leader.exact and finding and not finding.exact:
                # Something happens where the round had no samples. Later rounds will have some there.
                worst = np.argsort(-np.abs(finding.train.residual))[:20]
                self._awkward = np.union1d(self._awkward[-60:], worst)
            smaller = [candidate for candidate in reversed(front) if 1 < candidate.size < leader.size]
            for candidate in smaller[:: max(1, math.ceil(len(smaller) / most))]:
                self._promote(candidate.graph, fitter)
        self._pool = {}

    def _promote(self, graph: Graph, fitter: Fitter, to_beat: Finding | None = None) -> Finding | None:
        fitted = fitter.fit(graph, 12, 1e-4)
        if fitted is None:
            return None
        finding = Finding(fitted, evaluate(fitted.graph, self.validation))
        if to_beat and not self._beats(finding, to_beat):
            return None
        rival = self.findings.get(finding.size)
        if rival is None or (not finding.exact, fitted.level) < (not rival.exact, rival.train.level):
            self.findings[finding.size] = finding
        return finding

    def _leap(self) -> bool:
        """Try whole formulas, and keep one only if it beats the best so far. Says whether one did."""
        best, random = self.best(), self._leaping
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
                    self._promote(simpler, Fitter(self.train, self._checkpoint), self.best())
            if self.best().exact and self.best() is not best:
                break
        return self.best() is not best

    def _round(self, plan: _Plan) -> None:
        random = self._random
        chosen = np.union1d(random.permutation(len(self.train))[: plan.rows], self._awkward)
        fitter = Fitter(self.train.take(chosen), self._checkpoint)
        starts = [] if plan.afresh else [self.best()] if plan is _LAST_ROUND else self.front()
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
            if self._leader(fitter).exact or step % 6 == 5:
                self._regrow(fitter, seen, plan.allowed)
            if self._leader(fitter).exact:
                break
        self._collect(Fitter(self.train, self._checkpoint), 8)

    def _leader(self, fitter: Fitter) -> Candidate:
        return min(self._pool.values(), key=lambda c: (not c.exact, c.score(fitter.price)))

    def _regrow(self, fitter: Fitter, seen: set[tuple[int, float]], allowed: Repertoire) -> None:
        """Take a large part out of the leader and grow it again, in the hope of a simpler part."""
        while True:
            leader = self._leader(fitter)
            rests = [rest for graph in without_a_unit(leader) if (rest := fitter.fit(graph))]
            for rest in sorted(rests, key=lambda rest: rest.size)[:_REGROWN]:
                self._keep(rest)
                if leader.size - rest.size > (6 if leader.exact else 0):
                    self._expand(rest, fitter, seen, _ALL if leader.exact else allowed)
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
            if child.exact or all(child.score(price) < other.score(price) for other in self._pool.values()):
                child = simplify(child, fitter, price)
            self._keep(child)
            if child.exact:
                return
            self._keep(prune(child, fitter, max(0.15, 2 * price)))

    def _keep(self, candidate: Candidate | None) -> None:
        if candidate is not None and (candidate.size <= MAX_SIZE or candidate.exact):
            self._pool.setdefault(_key(candidate), candidate)


def _key(candidate: Candidate) -> tuple[int, float]:
    """Networks of the same size and all but the same loss are taken for the same."""
    return candidate.size, round(candidate.level, 2)


def _front(candidates: Iterable[Candidate]) -> list[Candidate]:
    front: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.size, c.level)):
        if not front or candidate.level < front[-1].level:
            front.append(candidate)
    return front


def _patience(best: Finding) -> int:
    """How many fruitless rounds to allow."""
    if not best.exact:
        return 7 if _looks_like_noise(best.train) else 2 * len(_ROUNDS)
    # A long series can match a smooth function to the last digit, yet fail outside the range. It shows in
    # its size, and in weights that are far less certain than the fit is close.
    fitted = best.train
    weights = fitted.graph.fitted
    weights[:, 0] = False
    doubt = (fitted.errors[weights] / np.abs(fitted.graph.weights[weights])).max(initial=0)
    if doubt > 3e3 * math.sqrt(fitted.noise / (fitted.samples.variance or 1) / len(fitted.samples)):
        return 7 if best.size > 12 else 1
    return 3 if best.size > 26 else 0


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
