"""The formulas that a search has found so far, ranked by their description length."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from lanes.discovery.graph import Fit, Fitter, Graph, Samples, Spend, evaluate
from lanes.discovery.graph.operators import STEP, TINY
from lanes.discovery.graph.standard_form import standardised
from lanes.discovery.selection.description_length import description_length
from lanes.discovery.selection.exactness import HAS_RIVAL, Audit
from lanes.discovery.selection.parting import Probe
from lanes.discovery.selection.residuals import left_out_errors, looks_like_noise

DECISIVE = math.log(1000)
"""A description that is so much shorter settles the matter."""

_CAPACITY = 60  # beside the best of each size
_WIDE_MARGIN = 2.5  # digits
_UNEVEN = 2.5  # the least span of a target whose noise may be told to be relative
_MANY_DECADES = 1e3


class Member:
    """One graph, with the `training` samples that it was fitted to and all `samples` that the search has.

    Its arrays are large, so it gives them up on `release` and computes them again if asked.
    """

    def __init__(self, fitted: Fit, samples: Samples) -> None:
        self.graph, self.size, self.training = fitted.graph, fitted.size, fitted.samples
        self.samples, self.train = samples, fitted
        whole = self.whole
        wild = not np.abs(whole.values).max() * np.abs(whole.deltas).max() < 1e280
        self.loss = math.inf if wild else whole.loss
        self.level, self.in_full = whole.level, fitted.in_full
        sound = fitted.at_rounding and self.loss < samples.variance + samples.floor
        self.at_rounding = sound and (whole.at_rounding or self.audit.gives_every_digit)
        self.misses = np.asarray(whole.residual / samples.row_weights)

    @cached_property
    def train(self) -> Fit:
        return evaluate(self.graph, self.training)

    @cached_property
    def whole(self) -> Fit:
        return self.train if len(self.training) == len(self.samples) else evaluate(self.graph, self.samples)

    @cached_property
    def audit(self) -> Audit:
        return Audit(self.whole)

    def release(self) -> None:
        for name in "train", "whole", "audit":
            vars(self).pop(name, None)

    @cached_property
    def description(self) -> float:
        """Its description length, in nats."""
        if self.loss == math.inf:
            return math.inf
        return description_length(standardised(self.whole), self.audit if self.at_rounding else None)

    @cached_property
    def left_out(self) -> np.ndarray:
        return left_out_errors(self.whole.jacobian(), self.whole.residual, self.samples)

    @cached_property
    def leaves_noise(self) -> bool:
        return looks_like_noise(self.whole)

    def beats(self, other: "Member", margin: float = 2) -> bool:
        return self.description < other.description - margin


class HallOfFame:
    """`ranked` holds the best fit of each structure. Constants are fitted to the first `cut` `samples`.

    Unless the samples come with errors, each graph is also fitted as if the noise were `relative`.
    """

    def __init__(self, samples: Samples, cut: int, spend: Spend) -> None:
        self.samples, self._cut, self.spend = samples, cut, spend
        uneven = samples.noise == "absolute" and samples.span > _UNEVEN
        self.relative = samples.relative_to(samples.y) if uneven else None
        # Where the small values have as many digits as the large, rounding must be met in relative terms.
        errors = np.quantile(samples.y_error, [0.05, 0.95])
        fine = errors[1] > _MANY_DECADES * errors[0]
        self._as_rounded = self.relative if self.relative and fine else samples
        self._lowest: dict[tuple[int, tuple[int, ...]], float] = {}
        self._doubts: dict[Member, str | None] = {}
        graph = Graph.constant(len(samples.x))
        self.constant = self._fit(graph) or Member(evaluate(graph, samples.take(slice(cut))), samples)
        self.best, self.ranked = self.constant, [self.constant]
        self._members = {graph.structure: self.constant}

    def offer(self, graph: Graph) -> Member | None:
        """Fit a graph to all training rows, and keep it if it is the best of its structure."""
        member = self._fit(graph)
        if member is None or member.description == math.inf:
            return None
        former = self._members.get(structure := member.graph.structure)
        if former is None or (former is not self.constant and member.beats(former, 0.01)):
            self._members[structure] = member
            ranked = sorted(self._members.items(), key=lambda item: item[1].description)
            by_size = {each.size: (key, each) for key, each in reversed(ranked)}
            self._members = dict([*ranked[:_CAPACITY], *by_size.values()])
            self.ranked = sorted(self._members.values(), key=lambda each: each.description)
            self._doubts.clear()
            self.best = next(filter(self._beats_constant, self.ranked), self.constant)
        for each in {*self.ranked} - {self.best}:
            each.release()
        return member

    def front(self) -> list[Member]:
        """List the best of each size, where no smaller one fits more closely."""
        return pareto_front({member.size: member for member in reversed(self.ranked)}.values())

    def contenders(self) -> Iterator[Member]:
        """Yield the others whose description is not decisively longer than the best one's."""
        for member in self.ranked:
            if member is not self.best and not self.best.beats(member, DECISIVE):
                yield member
                member.release()

    def relative_view(self) -> Samples:
        """Weigh the samples by their size, down to where what the best leaves might be noise."""
        sizes = np.abs(self.samples.y)
        misses = self.best.misses[sizes <= np.quantile(sizes, 0.25)]
        return self.samples.relative_to(sizes + min(10 * np.median(np.abs(misses)), np.median(sizes)))

    def note(self, fit: Fit) -> None:
        """Remember how close so many constants came without being the law."""
        if fit.samples.noise == self._as_rounded.noise and not fit.at_rounding:
            key = fit.graph.constants - int(fit.graph.free[-1, 0]), tuple(fit.graph.inputs_read)
            self._lowest[key] = min(fit.noise, self._lowest.get(key, math.inf))

    def doubt(self, member: Member) -> str | None:
        """Say why a member at rounding is not exact, if it is not."""
        if member not in self._doubts:
            inputs, constants = tuple(member.graph.inputs_read), member.audit.constants
            fewer = [self._lowest.get((count, inputs), math.inf) for count in range(-1, constants)]
            doubt = member.audit.doubt(min(fewer))
            self._doubts[member] = doubt or (HAS_RIVAL if self._has_rival(member) else None)
        return self._doubts[member]

    def is_exact(self, member: Member) -> bool:
        return member.at_rounding and self.doubt(member) is None

    def is_beyond_doubt(self, member: Member) -> bool:
        """Say whether it is exact by so wide a margin that there is no need to look for rivals."""
        return self.is_exact(member) and (member.in_full or member.audit.margin(math.inf) > _WIDE_MARGIN)

    def _has_rival(self, member: Member) -> bool:
        """Say whether another function, with no more constants, gives every digit too."""
        others = [each for each in self.ranked if each.at_rounding and each is not member]
        others = [each for each in others if each.graph.constants <= member.graph.constants]
        if member.in_full or not others:
            return False
        probe = Probe(member.whole)
        return any(each.audit.gives_every_digit and probe.parts_from(each.graph) for each in others)

    def _beats_constant(self, member: Member) -> bool:
        """Say whether it does so decisively on rows left out. Pure noise hardly ever allows that."""
        if member is self.constant or self.is_exact(member):
            return True
        weights = self.samples.row_weights
        constant, loss = (np.mean((each.left_out * weights) ** 2) for each in (self.constant, member))
        between, _, count = member.samples.scatter(member.whole.residual, member.graph.constants)
        evidence = max(count, len(weights) * member.loss / between) / 2 * np.log(constant / (loss + TINY))
        return bool(min(evidence, 2 * (self.constant.description - member.description)) > DECISIVE)

    def _fit(self, graph: Graph) -> Member | None:
        """Fit the graph under whichever weighting of the rows suits it."""
        if first := self._fit_to(graph, self._as_rounded):
            self.note(first.train)
        if self.relative is None or (first and first.train.at_rounding):
            return first
        other = self._fit_to(graph, self.relative if self._as_rounded is self.samples else self.samples)
        plain, relative = (first, other) if self._as_rounded is self.samples else (other, first)
        if relative and (not plain or relative.loss < 2 * plain.loss):
            # Weights taken from the target itself would favour the rows that noise has made small.
            relative.release()
            by_its_values = self.samples.relative_to(self.samples.y - relative.misses)
            relative = self._fit_to(relative.graph, by_its_values)
        else:
            relative = None
        fits = [member for member in (plain, relative) if member and not member.train.at_rounding]
        return min(fits, key=lambda member: member.description, default=first)

    def _fit_to(self, graph: Graph, samples: Samples) -> Member | None:
        if STEP in graph.kinds:  # only the rows next to a step can place it, whichever split they fell to
            graph = placed.graph if (placed := Fitter(samples, self.spend).fit(graph)) else graph
        training = samples if self._cut == len(samples) else samples.take(slice(self._cut))
        fitted = Fitter(training, self.spend).fit(graph, 25, 0.1 / len(samples))
        return Member(fitted, samples) if fitted else None


Ranked = TypeVar("Ranked", Fit, Member)


def pareto_front(fits: Iterable[Ranked]) -> list[Ranked]:
    """List those that no smaller one beats, from small to large."""
    kept: list[Ranked] = []
    for fit in sorted(fits, key=lambda fit: (fit.size, fit.level)):
        if not kept or fit.level < kept[-1].level:
            kept.append(fit)
    return kept
