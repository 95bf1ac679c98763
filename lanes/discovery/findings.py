"""What a search has found so far, and which of it is best."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanes.discovery.fitting import Candidate, Fitter, evaluate
from lanes.discovery.samples import Samples
from lanes.discovery.verdict import Audit

_EVIDENCE = math.log(1000)
_EVERY_DIGIT = 6  # how much larger a formula may be for giving every digit
_SETTLED = 3  # and for having no constant that the rows leave open
_NO_OFFSET = 1.5  # and for needing no constant term
_WIDE_MARGIN = 2.5  # digits


@dataclass(eq=False)
class Finding:
    """One graph, on the training samples that it was fitted to and on the validation samples.

    `audit` is on both together, and is there if the graph fits the training samples to rounding error.
    """

    train: Candidate
    validation: Candidate
    audit: Audit | None

    @property
    def size(self) -> int:
        return self.train.size

    @cached_property
    def at_rounding(self) -> bool:
        return self.audit is not None and (self.validation.at_rounding or self.audit.gives_every_digit)

    @cached_property
    def length(self) -> float:
        """Ranks those at rounding, in steps of size, by the Bayesian information criterion."""
        if self.audit is None or not self.at_rounding:
            return math.inf
        rows = len(self.train.samples) + len(self.validation.samples)
        misfit = math.log(max(self.audit.misfit, 0.6)) * rows / math.log(rows + 2)
        flaws = _EVERY_DIGIT * (not self.audit.gives_every_digit) + _SETTLED * (not self.audit.is_settled)
        return self.size + misfit + flaws - _NO_OFFSET * self.audit.has_no_offset

    @property
    def merit(self) -> float:
        """Ranks the others. Lower is better."""
        samples = self.validation.samples
        rows = len(samples)
        return rows * math.log(self.validation.loss + samples.floor) + math.log(rows + 2) * self.size / 2

    def beats(self, other: "Finding") -> bool:
        if self.at_rounding or other.at_rounding:
            return self.length < other.length - 0.5
        return self.merit < other.merit - 3


class Findings:
    """The best graph of each size. The first `cut` of the `samples` are for training."""

    def __init__(self, samples: Samples, cut: int) -> None:
        self.samples = samples
        self.train, self.validation = samples.take(slice(cut)), samples.take(slice(cut, None))
        self.by_size: dict[int, Finding] = {}
        self._lowest: dict[tuple[int, bytes], float] = {}

    def judged(self, fitted: Candidate) -> Finding:
        """From a fit to the training samples."""
        validation, audit = evaluate(fitted.graph, self.validation), None
        if fitted.at_rounding and validation.loss < self.samples.variance + self.samples.floor:
            whole = evaluate(fitted.graph, self.samples)
            audit = Audit(whole) if np.abs(whole.values).max() * np.abs(whole.deltas).max() < 1e280 else None
        return Finding(fitted, validation, audit)

    def add(self, finding: Finding) -> None:
        rival = self.by_size.get(finding.size)
        if rival is None or (finding.length, finding.train.level) < (rival.length, rival.train.level):
            self.by_size[finding.size] = finding

    def note(self, candidate: Candidate) -> None:
        """Remember how close so many constants came without being the law."""
        if not candidate.at_rounding:
            key = int(candidate.graph.fitted.sum()) - 1, _inputs(candidate)
            self._lowest[key] = min(candidate.noise, self._lowest.get(key, math.inf))

    def doubt(self, finding: Finding) -> str | None:
        """Why a finding at rounding is not exact, if it is not."""
        if (audit := finding.audit) is None:
            return None
        inputs, constants = _inputs(finding.train), audit.constants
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
        """Those that no smaller one beats on the training samples."""
        return [self.by_size[c.size] for c in front(finding.train for finding in self.by_size.values())]

    def best(self) -> Finding:
        """The shortest at rounding, or else the one that the validation samples favour for its size."""
        findings = [self.by_size[size] for size in sorted(self.by_size)]
        if (shortest := min(findings, key=lambda finding: finding.length)).at_rounding:
            return shortest
        price = Fitter(self.train).price
        largest = min(findings, key=lambda finding: finding.train.score(price)).size
        best = min((finding for finding in findings if finding.size <= largest), key=lambda f: f.merit)
        # Pure noise hardly ever gives so high a likelihood ratio on samples that were not fitted.
        gain = math.log((findings[0].validation.loss + 1e-300) / (best.validation.loss + 1e-300))
        return best if gain * len(self.validation) / 2 > _EVIDENCE else findings[0]


def front(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that no smaller one beats."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: (c.size, c.level)):
        if not kept or candidate.level < kept[-1].level:
            kept.append(candidate)
    return kept


def _inputs(candidate: Candidate) -> bytes:
    return candidate.graph.used[1 : candidate.graph.inputs + 1].tobytes()
