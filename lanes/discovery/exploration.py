"""The search proper: which round to run next, and when to stop. It is given numbers, and nothing else."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from lanes.discovery import leaps, transforms
from lanes.discovery.findings import Finding, Findings, front
from lanes.discovery.fitting import Fitter, evaluate
from lanes.discovery.graph import Graph
from lanes.discovery.growth import Repertoire
from lanes.discovery.pruning import prune, simplify
from lanes.discovery.reshaping import substituted
from lanes.discovery.rounds import Round
from lanes.discovery.rows import FEW_ROWS
from lanes.discovery.short_forms import short_forms
from lanes.discovery.symmetries import Reduction, reduction
from lanes.discovery.transforms import Transform


class _Plan(NamedTuple):
    """One round. It starts from the findings so far, or `afresh` in case those have led astray. It may count
    each row's `relative` error, and search on a `transform` of the target."""

    allowed: Repertoire
    steps: int
    afresh: bool = True
    rows: int = 200
    relative: bool = False
    transform: Transform | None = None


_WAVES, _KINKS, _POWERS, _CURVES, _NESTING, _FUNCTIONS = Repertoire
_ALL, _SUMS = ~Repertoire(0), _WAVES | _KINKS | _POWERS
_ROUNDS = (
    _Plan(_FUNCTIONS, 2, relative=True),
    _Plan(_SUMS, 3),
    _Plan(_FUNCTIONS, 4, afresh=False, relative=True),
    _Plan(_CURVES, 5),
    _Plan(_KINKS | _NESTING, 3),
    _Plan(_FUNCTIONS | _POWERS, 4, relative=True, transform=transforms.SQUARE),
    _Plan(_SUMS | _NESTING, 8),
    _Plan(_FUNCTIONS, 6),
    _Plan(_WAVES, 3, afresh=False),
    _Plan(_FUNCTIONS | _POWERS, 4, relative=True, transform=transforms.RECIPROCAL),
    _Plan(_KINKS | _POWERS, 4),
    _Plan(_WAVES | _CURVES | _POWERS, 6),
    _Plan(_FUNCTIONS | _POWERS, 4, relative=True, transform=transforms.LOGARITHM),
    _Plan(_ALL, 6, afresh=False),
    _Plan(_FUNCTIONS, 8, relative=True),
    _Plan(_SUMS, 8, rows=400),
    _Plan(_FUNCTIONS | _POWERS, 4, relative=True, transform=transforms.INVERSE_SQUARE),
    _Plan(_WAVES | _KINKS | _NESTING, 6),
    _Plan(_ALL, 8),
    _Plan(_SUMS | _NESTING, 8, afresh=False, rows=600),
)
_LAST_ROUND = _Plan(_ALL, 2, afresh=False, rows=2000)
_LEAP_EVERY = 6  # rounds
_LEAP_ROWS = 200
_NOISY_ROWS = 600
_MOST_LISTINGS = 3
_NOT_LONG = 26
_CLOSE = 0.03  # of the variance: a fit that leaves more says little of the slopes
_NEAR = 3.0  # in the log of the loss: a short form so close to the best is fitted to the end


class Exploration:
    """Rounds, each on a fresh few hundred training samples, with leaps to whole formulas between them.

    A round's best networks are refitted to all training samples, and added to `findings`. `checkpoint` is
    called before every fit, and may raise to stop the search.
    """

    def __init__(
        self, findings: Findings, seed: int, checkpoint: Callable[[], object], is_part: bool = False
    ) -> None:
        self.findings, self.train = findings, findings.constant.train.samples
        self._random, self._checkpoint = np.random.default_rng(seed), checkpoint
        self._round: Round | None = None
        self._transform: Transform | None = None
        self._awkward = np.zeros(0, int)
        self._listings: Counter[int] = Counter()
        self._heard = False
        self._moves = self._schedule()
        self._parts: dict[Reduction, Exploration] = {}
        self._fruitless: Counter[Reduction | None] = Counter()
        self._is_part, self._few = is_part, len(findings.samples) <= FEW_ROWS

    @property
    def unexplained(self) -> float:
        """The lowest loss so far, as a share of the target's variance."""
        found = [finding.train for finding in self.findings.by_size.values()]
        pool = self._round.pool.values() if self._round else ()
        return min(candidate.loss / (candidate.samples.variance or 1) for candidate in (*found, *pool))

    def run(self) -> None:
        """Search until a fit is exact and looks minimal, or for as long as rounds still bring something."""
        best, idle = self.findings.best(), 0
        while True:
            before, patience = best, self._patience(best)
            if idle >= patience and best.at_rounding:
                return
            # The last round is for what is too faint to show in a few hundred samples.
            self._make(next(self._moves) if idle < patience else partial(self._grow, _LAST_ROUND), 8)
            best = self.findings.best()
            better = best.beats(before)
            if not better and idle >= patience:
                return
            idle = 0 if better else idle + 1

    def wind_up(self) -> None:
        """Keep the best of a round that was cut short. `checkpoint` must no longer stop the search."""
        self._collect(3, polish=False)

    def _make(self, move: Callable[[], object], most: int) -> None:
        for step in move, partial(self._collect, most, polish=True):
            with suppress(np.linalg.LinAlgError, OverflowError):  # a wild network must not end the search
                step()

    def _schedule(self) -> Iterator[Callable[[], object]]:
        for number, plan in enumerate(itertools.cycle(_ROUNDS)):
            if number % _LEAP_EVERY == (1 if len(self.train.x) == 1 or self._is_part else 2):
                yield self._list_short_forms
                yield self._leap
            if number % _LEAP_EVERY == 3:
                yield self._substitute
            yield partial(self._grow, plan)
            if number and (simpler := self._reduction()):
                yield partial(self._solve_part, simpler)

    def _reduction(self) -> Reduction | None:
        """By the closest fit so far. A tolerance drawn anew gives bold and careful ones a turn."""
        closest = min(self.findings.by_size.values(), key=lambda finding: finding.description).train
        if self._is_part or not closest.loss < _CLOSE * closest.samples.variance:
            return None
        noisy = self.findings.best().leaves_noise
        simpler = reduction(closest, 10 ** self._random.uniform(-1.7, -0.5 if noisy else -0.9))
        return None if noisy and self._fruitless[simpler] > 1 else simpler

    def _solve_part(self, simpler: Reduction) -> None:
        """Go on with the search in fewer inputs, for as long as that improves on the best in all."""
        if simpler not in self._parts:
            if (samples := simpler.applied(self.findings.best().train.samples)) is None:
                return
            findings = Findings(samples, len(samples), self._checkpoint)
            seed = int(self._random.integers(2**31))
            self._parts[simpler] = Exploration(findings, seed, self._checkpoint, is_part=True)
        part, idle, start = self._parts[simpler], 0, self.findings.best()
        while idle < 3 and not self.findings.is_beyond_doubt(self.findings.best()):
            before, known = self.findings.best(), set(part.findings.by_size.values())
            part._make(next(part._moves), 3)
            best = part.findings.best()
            likeliest = sorted(part.findings.by_size.values(), key=lambda finding: finding.description)[:4]
            shorter = [finding for finding in part.findings.front() if finding.size <= best.size]
            for finding in dict.fromkeys(shorter + likeliest):
                if finding not in known:
                    self._promote(simpler.undone(finding.train.graph, len(self.train.x)), finding is best)
            idle = 0 if self.findings.best().beats(before) and best not in known else idle + 1
        self._fruitless[simpler] += not self.findings.best().beats(start)

    def _patience(self, best: Finding) -> int:
        """How many fruitless moves to allow."""
        if not best.at_rounding and not best.leaves_noise:
            return len(_ROUNDS) * (1 if self._few else 4)
        if not best.at_rounding:  # many rows leave a short formula few rivals
            return 12 if self._few or best.size == 1 else min(max(best.size - 3, 4), 12)
        if not self.findings.is_exact(best):
            return 7 if best.audit and best.audit.margin(math.inf) > 0 else len(_ROUNDS)
        if best.size > _NOT_LONG:
            return 3
        # Few digits may have several explanations, so the short ones are all heard first.
        return 3 * (best.size > 1 and not self._heard and not self.findings.is_beyond_doubt(best))

    def _collect(self, most: int, polish: bool) -> None:
        """Promote the round's best network, and some of those that no smaller one beats."""
        if self._round is None:
            return
        kept, price, undo = front(self._round.pool.values()), self._round.fitter.price, self._transform
        leader = min(kept, key=lambda candidate: candidate.score(price), default=None)
        smaller = [candidate for candidate in reversed(kept) if leader and 1 < candidate.size < leader.size]
        chosen = [leader, *smaller[:: max(1, math.ceil(len(smaller) / most))]] if leader else []
        if leader and not leader.at_rounding:  # in noise, only all rows and the constants' values can decide
            ranked = sorted(self._round.pool.values(), key=lambda candidate: candidate.score(price))
            limit = leader.score(price) + 8 * price
            chosen += [c for c in ranked[: 2 * most] if c not in chosen and c.score(price) < limit]
        for candidate in chosen:
            graph = candidate.graph if undo is None else candidate.graph.wrapped(undo.undo)
            finding = self._promote(graph, polish and (candidate is leader or undo is not None))
            if candidate.at_rounding and finding and not finding.at_rounding:
                # Something happens where the round had no samples. Later rounds will have some there.
                worst = np.argsort(-np.abs(finding.train.residual))[:20]
                self._awkward = np.union1d(self._awkward[-60:], worst)
        self._round = None

    def _promote(self, graph: Graph, thorough: bool = False) -> Finding | None:
        finding = self.findings.fit(graph)
        if finding is None:
            return None
        self.findings.add(finding)
        if thorough and (
            finding.at_rounding or (finding.leaves_noise and not self.findings.best().beats(finding, 30))
        ):
            # Rounding shows in a few rows, but what noise allows only in all of them.
            rows = _LEAP_ROWS if finding.at_rounding else _LAST_ROUND.rows
            fitter = Fitter(finding.train.samples.take(slice(rows)), self._checkpoint)
            start = evaluate(finding.train.graph, fitter.samples)
            if (simpler := simplify(start, fitter, fitter.price)) is not start:
                return self._promote(simpler.graph)
        return finding

    def _start(self, rows: int, relative: bool = False, transform: Transform | None = None) -> Round:
        """A round on a new draw of rows. Once only noise is left, they are more, and weighed for it."""
        best, samples = self.findings.best(), self.train
        if best.size > 1 and not best.at_rounding and best.leaves_noise and len(samples) > _LEAP_ROWS:
            samples, rows = best.train.samples, max(rows, _NOISY_ROWS)
        elif relative and self.findings.relative:
            samples = self.findings.relative_view(best).take(slice(len(samples)))
        samples = samples.take(np.union1d(self._random.permutation(len(samples))[:rows], self._awkward))
        transformed = transform and transform.applied(samples)
        self._transform = transform if transformed else None
        # With no further rows to show a faint term, it must be kept for the description length to judge.
        fitter = Fitter(transformed or samples, self._checkpoint, 0.6 if self._few else 1)
        self._round = Round(fitter, self._random, self.findings.note)
        return self._round

    def _grow(self, plan: _Plan) -> None:
        best = self.findings.best()
        starts = [] if plan.afresh or best.at_rounding else self.findings.front()
        current = self._start(plan.rows, plan.relative, plan.transform)
        for finding in (self.findings.constant, *([best] if plan is _LAST_ROUND else starts)):
            current.keep(current.fitter.fit(finding.train.graph))
        if _FUNCTIONS in plan.allowed and current.pool:
            current.adopt(leaps.power_laws(current.fitter.samples))
        if current.pool:
            faint = plan is _LAST_ROUND or (self._few and starts)
            current.run(plan.allowed, plan.steps, 0.0 if faint else 0.1)

    def _list_short_forms(self) -> None:
        """Try every short formula in the one input that matters, or in place of a series in one input."""
        best = self.findings.best()
        graph, varied = best.train.graph, np.flatnonzero(np.ptp(self.train.x, axis=1) > 0) + 1
        nodes = (varied if len(varied) == 1 else varied[graph.used[varied]]).tolist()
        if len(nodes) > 1:  # the longest part
            sizes = {node: graph.without_terms_in(node).tidy().size for node in nodes if best.at_rounding}
            nodes = [node for node in sorted(sizes, key=sizes.__getitem__) if sizes[node] < best.size - 5]
        self._heard = True
        if not nodes or self._listings[nodes[0]] == _MOST_LISTINGS:
            return
        self._listings[nodes[0]] += 1
        current, lowest = self._start(_LEAP_ROWS, relative=self._listings[nodes[0]] == 2), math.inf
        fitter = current.fitter
        for graphs in short_forms(evaluate(graph, fitter.samples), nodes[0], self._random):
            fits = [fit for graph in graphs if (fit := fitter.fit(graph, 25, 3e-3))]
            if not fits:
                continue
            child = min(fits, key=lambda fit: fit.level)
            if child.level < lowest + _NEAR:
                child = prune(fitter.fit(child.graph, 100, 1e-4) or child, fitter, fitter.price)
                lowest = min(lowest, child.level)
            current.keep(child)
            if best.leaves_noise and child.level < lowest + 3 * fitter.price:
                self._promote(child.graph)  # many fit alike, and only their constants' values tell them apart
            if child.at_rounding and child.size < self.findings.best().length + 4:
                self._promote(simplify(child, fitter, fitter.price).graph)
                if self.findings.is_beyond_doubt(self.findings.best()):
                    break

    def _substitute(self) -> None:
        """Try every other function in each place of the best formula."""
        best, current = self.findings.best(), self._start(_LEAP_ROWS)
        fitter = current.fitter
        if best.size <= _NOT_LONG:
            parent = evaluate(best.train.graph, fitter.samples)
            for graph in substituted(parent, self._random):
                if (child := fitter.fit(graph)) and child.level < parent.level + 3 * fitter.price:
                    self._promote(prune(child, fitter, fitter.price).graph)

    def _leap(self) -> None:
        """Try whole formulas, of kinds whose parts explain nothing alone."""
        best, random, current = self.findings.best(), self._random, self._start(_LEAP_ROWS)
        parent = evaluate(best.train.graph, current.fitter.samples)
        varied = np.flatnonzero(np.ptp(parent.samples.x, axis=1) > 0) + 1
        current.adopt(leaps.inner_polynomials(parent, varied.tolist()))
        if len(varied) > leaps.MOST_INPUTS:
            varied = random.permutation(varied[parent.graph.used[varied]])[: leaps.MOST_INPUTS]
        nodes = sorted(varied.tolist())
        if not nodes or not parent.samples.y.std() > 0:
            return
        if not (current.pool and current.leader.at_rounding):
            current.adopt(leaps.quotient(parent.samples, nodes))
        for node in nodes:
            if len(nodes) > 1 and parent.graph.without_terms_in(node).tidy().size >= parent.size:
                continue  # it has no terms of its own
            # Exponentials are so alike that the usual brief fit would not part them.
            for graph in leaps.decays(parent, node, random):
                if (fit := current.fitter.fit(graph, 150)) and fit.level < parent.level + _NEAR:
                    self._promote(prune(fit, current.fitter, current.fitter.price).graph)
            if not best.leaves_noise and not (current.pool and current.leader.at_rounding):
                current.adopt(leaps.slow_waves(parent, node, random, self._checkpoint))
