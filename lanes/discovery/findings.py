"""What a search has found so far, and which of it is best."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanes.discovery.description import description_length, form_length, left_out_errors, looks_like_noise
from lanes.discovery.fitting import Candidate, Fitter, evaluate
from lanes.discovery.graph import Graph
from lanes.discovery.kernel import STEP, TINY
from lanes.discovery.samples import Samples
from lanes.discovery.standard_form import standardised
from lanes.discovery.verdict import Audit

_EVIDENCE = math.log(1000)
_EVERY_DIGIT = 6  # how much larger a formula may be for giving every digit
_SETTLED = 3  # and for having no constant that the rows leave open
_ABOUT_AS_SHORT = 3
_WIDE_MARGIN = 2.5  # digits
_UNEVEN = 2.5  # the least span of a target whose noise may be told to be relative
_MANY_DECADES = 1e3


@dataclass(eq=False)
class Finding:
    """One graph, on the samples that it was fitted to and on all that the search has.

    `audit` is there if it fits the former to rounding error.
    """

    train: Candidate
    whole: Candidate
    audit: Audit | None

    @property
    def size(self) -> int:
        return self.train.size

    @cached_property
    def at_rounding(self) -> bool:
        return self.audit is not None and (self.whole.at_rounding or self.audit.gives_every_digit)

    @cached_property
    def length(self) -> float:
        """Ranks those at rounding, in steps of size, by the Bayesian information criterion."""
        if self.audit is None or not self.at_rounding:
            return math.inf
        rows = len(self.whole.samples)
        misfit = math.log(max(self.audit.misfit, 0.6)) * rows / math.log(rows + 2)
        flaws = _EVERY_DIGIT * (not self.audit.gives_every_digit) + _SETTLED * (not self.audit.is_settled)
        return self.size + self.train.blemishes / 2 + misfit + flaws

    @cached_property
    def description(self) -> float:
        """Ranks the others. Lower is better."""
        return description_length(standardised(self.whole)) if self.whole.loss < math.inf else math.inf

    @cached_property
    def form(self) -> float:
        return form_length(self.whole)

    @property
    def misses(self) -> np.ndarray:
        """Of each row, in the target's units."""
        return np.asarray(self.whole.residual / self.whole.samples.trust)

    @cached_property
    def left_out(self) -> np.ndarray:
        return left_out_errors(self.whole)

    @cached_property
    def leaves_noise(self) -> bool:
        return looks_like_noise(self.whole)

    def beats(self, other: "Finding", margin: float = 2) -> bool:
        if self.at_rounding and other.at_rounding:
            return self.length < other.length - 0.5
        return self.description < other.description - margin


class Findings:
    """The best graph of each size. Constants are fitted to the first `cut` of the `samples`.

    Unless the samples come with errors, each graph is also fitted as if the noise were `relative`.
    """

    def __init__(self, samples: Samples, cut: int, checkpoint: Callable[[], object]) -> None:
        self.samples, self.cut, self._checkpoint = samples, cut, checkpoint
        uneven = samples.view == "plain" and samples.span > _UNEVEN
        self.relative = samples.relative_to(samples.y) if uneven else None
        # Where the small values have as many digits as the large, rounding must be met in relative terms.
        errors = np.quantile(samples.y_error, [0.05, 0.95])
        fine = self.relative is not None and errors[1] > _MANY_DECADES * errors[0]
        self._as_rounded = self.relative if fine and self.relative else samples
        self.by_size: dict[int, Finding] = {}
        self._lowest: dict[tuple[int, tuple[int, ...]], float] = {}
        self.constant = self.judged(evaluate(Graph.constant(len(samples.x)), self._train(samples)), samples)
        self.constant = self.fit(self.constant.train.graph) or self.constant
        self.add(self.constant)

    def relative_view(self, best: Finding) -> Samples:
        """The samples weighed by their size, down to where what `best` leaves might be noise."""
        sizes = np.abs(self.samples.y)
        misses = best.misses[sizes <= np.quantile(sizes, 0.25)]
        return self.samples.relative_to(sizes + min(10 * np.median(np.abs(misses)), np.median(sizes)))

    def _train(self, samples: Samples) -> Samples:
        return samples.take(slice(self.cut))

    def fit(self, graph: Graph) -> Finding | None:
        """The graph fitted under whichever weighting of the rows suits it."""
        first = self.fit_to(graph, self._as_rounded)
        if first:
            self.note(first.train)
        if self.relative is None or (first and first.train.at_rounding):
            return first
        other = self.fit_to(graph, self.relative if self._as_rounded is self.samples else self.samples)
        plain, relative = (first, other) if self._as_rounded is self.samples else (other, first)
        if relative and (not plain or relative.whole.loss < 2 * plain.whole.loss):
            # Weights taken from the target itself would favour the rows that noise has made small.
            relative = self.fit_to(relative.train.graph, self.samples.relative_to(relative.whole.prediction))
        else:
            relative = None
        fits = [finding for finding in (plain, relative) if finding and not finding.train.at_rounding]
        return min(fits, key=lambda finding: finding.description, default=first)

    def fit_to(self, graph: Graph, samples: Samples) -> Finding | None:
        """Under the weighting of these samples."""
        if STEP in graph.kinds:  # only the rows next to a step can place it, whichever split they fell to
            graph = placed.graph if (placed := Fitter(samples, self._checkpoint).fit(graph)) else graph
        fitted = Fitter(self._train(samples), self._checkpoint).fit(graph, 25, 0.1 / len(samples))
        return self.judged(fitted, samples) if fitted else None

    def judged(self, fitted: Candidate, samples: Samples) -> Finding:
        """From a fit to the first rows of these samples."""
        whole = evaluate(fitted.graph, samples)
        if not np.abs(whole.values).max() * np.abs(whole.deltas).max() < 1e280:
            whole.loss = math.inf
        sound = fitted.at_rounding and whole.loss < samples.variance + samples.floor
        return Finding(fitted, whole, Audit(whole) if sound else None)

    def add(self, finding: Finding) -> None:
        rival = self.by_size.get(finding.size)
        if rival is None or (finding.length, finding.description) < (rival.length, rival.description):
            self.by_size[finding.size] = finding

    def note(self, candidate: Candidate) -> None:
        """Remember how close so many constants came without being the law."""
        if candidate.samples.view == self._as_rounded.view and not candidate.at_rounding:
            key = (
                candidate.graph.constants - int(candidate.graph.free[-1, 0]),
                tuple(candidate.graph.inputs_read),
            )
            self._lowest[key] = min(candidate.noise, self._lowest.get(key, math.inf))

    def doubt(self, finding: Finding) -> str | None:
        """Why a finding at rounding is not exact, if it is not."""
        if (audit := finding.audit) is None:
            return None
        inputs, constants = tuple(finding.train.graph.inputs_read), audit.constants
        rivals = (
            loss for (count, read), loss in self._lowest.items() if count < constants and read == inputs
        )
        return audit.doubt(min(rivals, default=math.inf))

    def is_exact(self, finding: Finding) -> bool:
        return finding.at_rounding and self.doubt(finding) is None

    def is_beyond_doubt(self, finding: Finding) -> bool:
        """Exact by so wide a margin that there is no need to look for rivals."""
        if finding.audit is None or not self.is_exact(finding):
            return False
        return finding.train.in_full or finding.audit.margin(math.inf) > _WIDE_MARGIN

    def front(self) -> list[Finding]:
        """Those that no smaller one beats."""
        return [self.by_size[c.size] for c in front(finding.whole for finding in self.by_size.values())]

    def best(self, among: Iterable[Finding] | None = None) -> Finding:
        """The shortest at rounding if that is exact, or else the one with the shortest description."""
        findings = list(self.by_size.values() if among is None else among) or [self.constant]
        shortest = min(findings, key=lambda finding: finding.length)
        if self.is_exact(shortest):
            return shortest
        rivals = [f for f in findings if not f.at_rounding or f.length <= shortest.length + _ABOUT_AS_SHORT]
        ranked = sorted(rivals, key=lambda finding: finding.description)
        return next((f for f in ranked if f is self.constant or self.beats_constant(f)), self.constant)

    def beats_constant(self, finding: Finding) -> bool:
        """On rows left out one at a time. Pure noise hardly ever gives so high a likelihood ratio."""
        constant, loss = (np.mean((f.left_out * self.samples.trust) ** 2) for f in (self.constant, finding))
        evidence = len(self.samples) / 2 * np.log(constant / (loss + TINY))
        return bool(min(evidence, 2 * (self.constant.description - finding.description)) > _EVIDENCE)


def front(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that no smaller one beats."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.size, c.level)):
        if not kept or candidate.level < kept[-1].level:
            kept.append(candidate)
    return kept
