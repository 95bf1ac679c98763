"""The search proper: which round to run next, and when to stop. It is given numbers, and nothing else."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from lanes.discovery.graph import Fit, Fitter, Graph, Unit, evaluate
from lanes.discovery.moves.context import OperatorSet
from lanes.discovery.moves.pruning import simplify
from lanes.discovery.moves.symmetries import Reduction, reduction
from lanes.discovery.moves.templates import TRANSFORMS
from lanes.discovery.search.options import Options, Round
from lanes.discovery.search.population import Population, fingerprint
from lanes.discovery.search.rows import FEW_ROWS
from lanes.discovery.selection.hall_of_fame import HallOfFame, Member, pareto_front
from lanes.utils.watching import stop_requested


class Search:
    """It runs rounds, each on a few hundred training rows, and promotes their best fits to the `hall`.

    Between rounds it may go on in fewer inputs, with a search of that part alone.
    """

    def __init__(self, hall: HallOfFame, options: Options, seed: int, is_part: bool = False) -> None:
        self.hall, self._options, self._is_part = hall, options, is_part
        self._random, self._few = np.random.default_rng(seed), len(hall.samples) <= FEW_ROWS
        self._population: Population | None = None
        self._transforms = itertools.cycle(("square", "reciprocal", "logarithm", "inverse square"))
        self._undo: Callable[[Unit], Unit] | None = None
        self._awkward = np.zeros(0, int)
        self._promoted: set[tuple[int, float]] = set()
        self._tasks = self._schedule()
        self._parts: dict[Reduction, Search] = {}
        self._fruitless: Counter[Reduction | None] = Counter()

    def unexplained(self) -> float:
        """Give the lowest loss so far, as a share of the target's variance."""
        pool = self._population.pool.values() if self._population else ()
        return min(each.loss / (each.samples.variance or 1) for each in (*self.hall.ranked, *pool))

    def run(self) -> None:
        """Search until a formula is exact beyond doubt, or for as long as rounds still bring something."""
        idle = 0
        while True:
            before = self.hall.best
            closing = idle >= self._patience(before)
            if not closing:
                self._do(next(self._tasks))
            elif not self.hall.is_beyond_doubt(before):
                for plan in self._options.closing[before.at_rounding or self._few :]:
                    self._do(partial(self._round, plan, closing=True))
            idle = 0 if self.hall.best.beats(before) else idle + 1
            if closing and idle:
                return

    def wind_up(self) -> None:
        """Keep the best of a round that was cut short, and on a small table still look for rivals.

        The budget must no longer stop the search.
        """
        self._collect(polish=False)
        plan = self._options.closing[-1]
        if self._few and not stop_requested():
            self._do(lambda: self._survey(self._populate(plan, FEW_ROWS), self.hall.best, plan.allowed))

    def _patience(self, best: Member) -> int:
        """Say how many fruitless rounds to allow."""
        rounds, options = len(self._options.rounds), self._options
        if self.hall.is_beyond_doubt(best):
            return 3 * (best.size > options.long)
        if best.at_rounding:  # few digits may have several explanations, so the short ones are all heard
            return rounds // 2 if self.hall.is_exact(best) else rounds
        if best.leaves_noise:  # many rows leave a short formula few rivals
            return rounds if self._few or best.size == 1 else min(max(best.size - 3, 4), rounds)
        return rounds * options.passes // (3 if self._few else 1)

    def _do(self, task: Callable[[], object]) -> None:
        for step in task, partial(self._collect, polish=True):
            with suppress(np.linalg.LinAlgError, OverflowError):  # a wild network must not end the search
                step()

    def _schedule(self) -> Iterator[Callable[[], object]]:
        later = (self._varied(plan) for plan in itertools.cycle(self._options.rounds))
        for number, plan in enumerate(itertools.chain(self._options.rounds, later)):
            yield partial(self._round, plan)
            if number and plan.steps and (simpler := self._reduction()):
                yield partial(self._solve_part, simpler)

    def _varied(self, plan: Round) -> Round:
        """Let one kind of term come or go, or else toss a coin for the weighting and a transform."""
        if plan.steps and OperatorSet.FUNCTIONS not in plan.allowed:
            toggled = plan.allowed ^ list(OperatorSet.TERMS)[self._random.integers(len(OperatorSet.TERMS))]
            return plan._replace(allowed=toggled or plan.allowed)
        toss, grows_afresh = self._random.random() < 0.5, plan.steps > 0 and not plan.resume
        return plan._replace(relative=toss, transformed=plan.transformed or (toss and grows_afresh))

    def _round(self, plan: Round, closing: bool = False) -> None:
        best = self.hall.best
        population = self._populate(plan, self._options.closing_rows if closing else self._options.rows)
        if not plan.steps:
            parents = self.hall.ranked[: self._options.varied] if plan.allowed == OperatorSet.VARIANTS else []
            for parent in dict.fromkeys([best, *parents]):
                self._survey(population, parent, plan.allowed)
            return
        starts = [] if best.at_rounding or not plan.resume else [best] if closing else self.hall.front()
        for member in (self.hall.constant, *starts):
            population.keep(population.fitter.fit(member.graph))
        if population.pool:
            if OperatorSet.FUNCTIONS in plan.allowed:
                population.expand(next(iter(population.pool.values())), OperatorSet.POWER_LAWS)
            faint = closing or (self._few and starts)
            population.evolve(plan.allowed, plan.steps, 0.0 if faint else self._options.prices[1])

    def _populate(self, plan: Round, rows: int) -> Population:
        """Begin a round on a new draw of rows. Once only noise is left, they are more, and weighed for it."""
        best, samples = self.hall.best, self.hall.constant.training
        if best.size > 1 and not best.at_rounding and best.leaves_noise:
            samples, rows = best.training, max(rows, self._options.noisy_rows)
        elif plan.relative and self.hall.relative:
            samples = self.hall.relative_view().take(slice(len(samples)))
        drawn = self._random.permutation(len(samples))[: min(rows, self._options.cells // len(samples.x))]
        samples = samples.take(np.union1d(drawn, self._awkward))
        sizes, self._undo = samples.y * np.sign(np.median(samples.y)), None
        if plan.transformed and sizes.min() > 0 and not (best.leaves_noise or best.at_rounding):
            function, slope, self._undo = TRANSFORMS[next(self._transforms)]
            samples = samples.transformed(function(sizes := sizes.clip(1e-60, 1e60)), slope(sizes))
        # With no further rows to show a faint term, it must be kept for the description length to judge.
        fitter = Fitter(samples, self.hall.spend, 0.6 if self._few else 1)
        options = self._options
        if self._few and best.size > 1 and (best.leaves_noise or best.at_rounding):
            options = replace(options, max_size=best.size + options.headroom)
        self._population = Population(fitter, options, self._random, self.hall.note)
        return self._population

    def _survey(self, population: Population, member: Member, allowed: OperatorSet) -> None:
        """Try whole formulas. Many fit alike, and only their descriptions tell them apart."""
        fitter, best = population.fitter, self.hall.best
        noisy, parent = best.leaves_noise and not best.at_rounding, evaluate(member.graph, fitter.samples)
        if parent.loss == math.inf or (allowed == OperatorSet.VARIANTS and parent.size > self._options.long):
            return
        limit = parent.score(fitter.price) + self._options.contending * fitter.price
        for fit in population.survey(parent, allowed, noisy):
            longer = fit.size - self.hall.best.size if self.hall.best.at_rounding else -1
            if fit.at_rounding and longer < self._options.contending / 2:
                self._promote(fit.graph, thorough=longer < 0)
            elif noisy and fit.score(fitter.price) < limit and self._is_new(fit):
                self._promote(fit.graph)
            if self.hall.best is not best and self.hall.is_beyond_doubt(self.hall.best):
                return

    def _collect(self, polish: bool) -> None:
        """Promote the round's best fit, some that no smaller one beats, and in noise its contenders."""
        if (population := self._population) is None or not population.pool:
            return
        price, most = population.fitter.price, self._options.promoted
        ranked = sorted(population.pool.values(), key=lambda fit: fit.score(price))
        smaller = [fit for fit in reversed(pareto_front(ranked)) if 1 < fit.size < ranked[0].size]
        chosen = [ranked[0], *smaller[:: max(1, math.ceil(len(smaller) / most))]]
        if not ranked[0].at_rounding:  # in noise, only all rows and the constants' values can decide
            limit = ranked[0].score(price) + self._options.contending * price
            chosen += [fit for fit in ranked[: 2 * most] if fit not in chosen and fit.score(price) < limit]
        for fit in [ranked[0], *filter(self._is_new, chosen[1 : None if polish else 3])]:
            graph = fit.graph if self._undo is None else fit.graph.wrapped(self._undo)
            member = self._promote(graph, polish and (fit is ranked[0] or self._undo is not None))
            if fit.at_rounding and member and not member.at_rounding:
                # Something happens where the round had no samples. Later rounds will have some there.
                worst = np.argsort(-np.abs(member.misses[: len(member.training)]))[:20]
                self._awkward = np.union1d(self._awkward[-60:], worst)
        self._population = None

    def _is_new(self, fit: Fit) -> bool:
        """Say whether it has yet to be promoted. On a small table, rounds often meet the same fits."""
        known = len(self._promoted)
        self._promoted.add(fingerprint(fit))
        return len(self._promoted) > known

    def _promote(self, graph: Graph, thorough: bool = False) -> Member | None:
        """Offer a graph to the hall of fame. If `thorough`, also try shorter ways of writing it."""
        member = self.hall.offer(graph)
        if not (member and thorough):
            return member
        if member.at_rounding or (member.leaves_noise and not self.hall.best.beats(member, 30)):
            # Rounding shows in a few rows, but what noise allows only in all of them.
            rows = self._options.rows if member.at_rounding else self._options.closing_rows
            fitter = Fitter(member.training.take(slice(rows)), self.hall.spend)
            start = evaluate(member.graph, fitter.samples)
            if (simpler := simplify(start, fitter, fitter.price)) is not start:
                return self.hall.offer(simpler.graph)
        return member

    def _reduction(self) -> Reduction | None:
        """Look for fewer inputs in the best fit. Each call draws a bolder or a more careful tolerance."""
        closest, noisy = self.hall.ranked[0], self.hall.best.leaves_noise
        if self._is_part or not closest.loss < self._options.close * closest.samples.variance:
            return None
        simpler = reduction(closest.train, 10 ** self._random.uniform(-1.7, -0.5 if noisy else -0.9))
        return None if noisy and self._fruitless[simpler] > 1 else simpler

    def _solve_part(self, simpler: Reduction) -> None:
        """Go on with the search in fewer inputs, for as long as that improves on the best in all."""
        hall, inputs = self.hall, len(self.hall.samples.x)
        if simpler not in self._parts:
            if (samples := simpler.applied(hall.best.training)) is None:
                return
            seed = int(self._random.integers(2**31))
            own = HallOfFame(samples, len(samples), hall.spend)
            self._parts[simpler] = Search(own, self._options, seed, is_part=True)
        part, idle, start = self._parts[simpler], 0, hall.best
        while idle < 3 and not hall.is_beyond_doubt(hall.best):
            before, known = hall.best, set(part.hall.ranked)
            part._do(next(part._tasks))
            best = part.hall.best
            shorter = [member for member in part.hall.front() if member.size <= best.size]
            for member in dict.fromkeys(shorter + part.hall.ranked[:4]):
                if member not in known:
                    self._promote(simpler.undone(member.graph, inputs), member is best)
            idle = 0 if hall.best.beats(before) and best not in known else idle + 1
        self._fruitless[simpler] += not hall.best.beats(start)
